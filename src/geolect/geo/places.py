"""The places that a method spreads its probability over: sites, or the cells of a grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from geolect.geo.clusters import centroids
from geolect.geo.sphere import EARTH_RADIUS_KM, Bounds, to_points, to_vectors
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.kernels import lean_kernel
from geolect.runtime.records import check_array, check_points, require, stored
from geolect.runtime.simd.rows import aligned, nearest_column

NO_KIND = -1


@dataclass(frozen=True, eq=False)
class Spots:
    """Points that are none of a model's places, such as named towns or an author's own points.

    spread_km: as in `Places`. kinds: the gazetteer's for a named place, and otherwise NO_KIND.
    """

    points: Floats
    spread_km: Floats
    kinds: Ints

    def __len__(self) -> int:
        return len(self.points)

    @classmethod
    def at(cls, points: Floats, spread_km: Floats | float = 0) -> "Spots":
        each = len(points)
        return cls(points, np.full(each, spread_km, np.float32), np.full(each, NO_KIND, np.int8))

    @cached_property
    def geometry(self) -> Floats:
        """Unit vector and squared spread, as float32 (n, 4)."""
        columns = to_vectors(self.points), (self.spread_km / EARTH_RADIUS_KM) ** 2
        return np.column_stack(columns).astype(np.float32)

    def take(self, ids: Ints) -> "Spots":
        return Spots(self.points[ids], self.spread_km[ids], self.kinds[ids])

    @staticmethod
    def concatenate(parts: Sequence["Spots"]) -> "Spots":
        return Spots(
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.spread_km for part in parts]),
            np.concatenate([part.kinds for part in parts], dtype=np.int8),
        )


@stored("places")
@dataclass(frozen=True, eq=False)
class Places:
    """Candidate places, grouped into one or two hundred areas.

    points: (n, 2), float64.
    spread_km: the root mean square distance of a place's posts from its point.
    prior: the share of posts at each place, summing to 1.
    areas: each place's area, as int32 counted from 0.
    scale_km: the typical distance between two posts.
    """

    points: Floats
    spread_km: Floats
    prior: Floats
    areas: Ints
    scale_km: float

    def __len__(self) -> int:
        return len(self.points)

    def check(self) -> None:
        check_points("the places", self.points)
        each = (len(self),)
        check_array("the places' spread", self.spread_km, np.floating, each, 0)
        check_array("the prior", self.prior, np.floating, each, 0, 1)
        check_array("the places' areas", self.areas, np.int32, each, 0, len(self) - 1)
        require(abs(self.prior.sum() - 1) < 1e-3, "the prior does not sum to 1")
        require(np.bincount(self.areas).all(), "an area has no place")
        require(0 < self.scale_km < np.inf, "the typical distance is not above 0")

    @cached_property
    def area_count(self) -> int:
        return int(self.areas.max()) + 1

    @cached_property
    def vectors(self) -> Floats:
        return to_vectors(self.points)

    @cached_property
    def axes(self) -> Floats:
        """`vectors` as float32 of shape (3, n)."""
        return np.ascontiguousarray(self.vectors.T, np.float32)

    def nearest_to(self, geometry: Floats) -> Ints:
        """The place nearest to each row of some `geometry`."""
        found = np.empty(len(geometry), np.int32)
        _nearest_places(self.axes, geometry, aligned(len(self)), found)
        return found

    @cached_property
    def filling(self) -> Floats:
        """How an area's probability is shared out: by the prior, or evenly where that is nil."""
        return (self.prior + 1e-12).astype(np.float32)

    @cached_property
    def all_points(self) -> Floats:
        """The places' points, then the areas' centres."""
        return np.concatenate([self.points, to_points(self._area_means)])

    @cached_property
    def geometry(self) -> Floats:
        """For the places and then the areas: unit vector and squared spread, as float32 (n, 4)."""
        squared = (self.spread_km / EARTH_RADIUS_KM) ** 2
        centres = to_vectors(self.all_points[len(self) :])
        around = squared + ((self.vectors - centres[self.areas]) ** 2).sum(axis=1)
        mass = np.maximum(np.bincount(self.areas, self.filling), 1e-30)
        area_squared = np.bincount(self.areas, self.filling * around) / mass
        columns = np.concatenate([self.vectors, centres]), np.concatenate([squared, area_squared])
        return np.column_stack(columns).astype(np.float32)

    @property
    def _area_means(self) -> Floats:
        return centroids(self.vectors, self.filling, self.areas, self.area_count)

    def inside(self, box: Bounds) -> tuple["Places", Ints]:
        """The places within `box`, and their positions here."""
        kept = np.flatnonzero(box.contains(self.points))
        if not len(kept):
            known = ",".join(f"{edge:.4f}" for edge in Bounds.around(self.points))
            raise GeolectError(
                f"the model knows no place within {','.join(map(str, box))}; "
                f"its places lie within {known} (SOUTH,WEST,NORTH,EAST)"
            )
        prior = self.filling[kept] / self.filling[kept].sum()
        areas = np.unique(self.areas[kept], return_inverse=True)[1].astype(np.int32)
        narrowed = replace(
            self, points=self.points[kept], spread_km=self.spread_km[kept], prior=prior, areas=areas
        )
        return narrowed, kept


@lean_kernel
def _nearest_places(axes: Floats, geometry: Floats, scratch: Floats, found: Ints) -> None:
    for row in range(len(found)):
        found[row] = nearest_column(axes, geometry[row], scratch)
