"""A distribution over places for each of many texts, in a form that is quick to decide on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geolect.geo.places import Places, Spots
from geolect.geo.sphere import Bounds
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.kernels import kernel

RADIUS_LEVEL = 0.9
LEAST_INSIDE = 0.5  # a text whose `p_inside` is lower is probably from outside the model's area
_CONDENSED_TO = 64  # places, besides the areas
_DENSE_ENTRIES = 2**22


class Reach(NamedTuple):
    """Circles that the radii of some rows must take in."""

    rows: Ints
    centres: Floats
    radii_km: Floats


@dataclass(frozen=True, eq=False)
class Distribution:
    """Probabilities of a few places for each text, and of what is left of each area.

    candidates: (texts, listed + areas), int32 positions in `points`. The areas come last.
    probabilities: the same shape, float32, summing to 1 along each row.
    spots: candidates that are none of `places`, such as a named town. They follow the areas in
        `points`.

    How the method wants its answer made:

    chosen: its own choice of point for each text, NaN for none. Otherwise the answer is
    objective: the point with the least such loss, or without one the likeliest place.
    levels: for each text, the probability that a radius must hold to be right 90% of the time.
        None where the method is not calibrated.
    columns: more columns for the table of results, such as `p_inside`.
    reach: for texts that may come from beyond the candidates, where that is.
    """

    places: Places
    candidates: Ints
    probabilities: Floats
    spots: Spots | None = None
    chosen: Floats | None = None
    objective: str | float | None = None
    levels: Floats | None = None
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    reach: Reach | None = None
    _in_full: Floats | None = None

    def __len__(self) -> int:
        return len(self.candidates)

    @property
    def listed(self) -> int:
        """How many candidates precede the areas."""
        return int(self.candidates.shape[1]) - self.places.area_count

    @cached_property
    def points(self) -> Floats:
        """Of the places, the areas and the spots."""
        own = self.places.all_points
        return own if self.spots is None else np.concatenate([own, self.spots.points])

    @cached_property
    def geometry(self) -> Floats:
        """The unit vector and the squared spread of each of `points`."""
        own = self.places.geometry
        return own if self.spots is None else np.concatenate([own, self.spots.geometry])

    @classmethod
    def from_dense(cls, places: Places, weights: Floats) -> "Distribution":
        """Condense rows of weights over all places. A row of zeros becomes the prior."""
        weights = np.where(weights.sum(axis=1, keepdims=True) > 0, weights, places.filling)
        dense = (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)
        listed = min(_CONDENSED_TO, len(places))
        best = np.argpartition(dense, -listed, axis=1)[:, -listed:].astype(np.int32)
        others = dense.copy()
        np.put_along_axis(others, best, 0, axis=1)
        rest = np.zeros((len(dense), places.area_count), np.float32)
        _sum_by_area(others, places.areas, rest)
        probabilities = np.hstack([np.take_along_axis(dense, best, axis=1), rest])
        return cls(places, with_areas(places, best), probabilities, _in_full=dense)

    def dense(self, *, with_spots: bool = True) -> Floats:
        """The probability of every place, of shape (texts, places).

        A spot counts at the place nearest to it. Without them, rows may sum to less than 1.
        """
        if self._in_full is not None:
            return self._in_full
        places, listed = self.places, self.candidates[:, : self.listed]
        rows, columns = np.nonzero(listed < len(places))
        dense = np.tile(places.filling, (len(self), 1))
        dense[rows, listed[rows, columns]] = 0
        left = np.zeros((len(self), places.area_count), np.float32)
        _sum_by_area(dense, places.areas, left)
        rest = self.probabilities[:, self.listed :]
        dense *= (rest / np.maximum(left, 1e-30)).take(places.areas, axis=1)
        dense[rows, listed[rows, columns]] = self.probabilities[rows, columns]
        if with_spots and self.spots is not None:
            owners, spots, shares = self.at_spots()
            np.add.at(dense, (owners, places.nearest_to(self.spots.geometry)[spots]), shares)
        return dense

    def at_spots(self) -> tuple[Ints, Ints, Floats]:
        """Each probability that lies at a spot: its row, its position in `spots`, and itself."""
        spots = self.candidates - len(self.places.all_points)
        rows, columns = np.nonzero((spots >= 0) & (self.probabilities > 0))
        return rows, spots[rows, columns], self.probabilities[rows, columns]

    def within(self, box: Bounds) -> "Distribution":
        """The same, given that the texts come from `box`."""
        narrowed, kept = self.places.inside(box)
        weights = self.dense(with_spots=False)[:, kept]
        inside = Distribution.from_dense(narrowed, weights)
        if self.spots is not None:
            inside = self._adding_spots(inside, weights.sum(axis=1, keepdims=True), box)
        return replace(inside, objective=self.objective, levels=self.levels, columns=self.columns)

    def _adding_spots(self, inside: "Distribution", mass: Floats, box: Bounds) -> "Distribution":
        """`inside`, which holds `mass` of the probability, with this one's spots in `box`."""
        spots = self.candidates - len(self.places.all_points)
        columns = np.flatnonzero((spots >= 0).any(axis=0))
        spots, points = spots[:, columns], self.points[self.candidates[:, columns]]
        shares = np.where((spots >= 0) & box.contains(points), self.probabilities[:, columns], 0)
        candidates = [spots.clip(min=0) + len(inside.points), inside.candidates]
        weights = np.hstack([shares, inside.probabilities * (mass + np.float32(1e-20))])
        weights /= weights.sum(axis=1, keepdims=True)
        return Distribution(inside.places, np.hstack(candidates), weights, self.spots)


def with_areas(places: Places, listed: Ints) -> Ints:
    """Each row's listed candidates, followed by every area."""
    candidates = np.empty((len(listed), listed.shape[1] + places.area_count), np.int32)
    candidates[:, : listed.shape[1]] = listed
    candidates[:, listed.shape[1] :] = len(places) + np.arange(places.area_count)
    return candidates


def dense_rows(places: Places) -> int:
    """How many texts' dense distributions to hold at a time."""
    return max(1, _DENSE_ENTRIES // len(places))


@kernel
def _sum_by_area(dense: Floats, areas: Ints, sums: Floats) -> None:
    for row in range(len(dense)):
        for place in range(len(areas)):
            sums[row, areas[place]] += dense[row, place]
