"""A box cut into cells that are equal in degrees."""

import math
from dataclasses import dataclass

import numpy as np

from geolect.geo.clusters import typical_distance_km
from geolect.geo.places import Places
from geolect.geo.privacy import publishable
from geolect.geo.sphere import (
    KM_PER_DEGREE,
    Bounds,
    distance_km,
    to_points,
    to_vectors,
    wrap_longitude,
)
from geolect.runtime.arrays import Floats, Ints
from geolect.store import stored

SMALLEST_CELL_KM = 0.1  # a finer cell would give away where a lone author posted
_AREAS_A_SIDE = 10
_STRAY_SHARE = 0.02
_STRAY_FACTOR = 4


@stored
@dataclass(frozen=True)
class Grid:
    """Cells are numbered row by row, from the south-west corner."""

    south: float
    west: float
    north: float
    east: float
    rows: int
    columns: int

    def __len__(self) -> int:
        return self.rows * self.columns

    @classmethod
    def over(cls, box: Bounds, size: int) -> "Grid":
        """`size` by `size` cells, or fewer along a side where they would be finer than 100 m."""
        rows, columns = (max(1, min(size, int(km / SMALLEST_CELL_KM))) for km in _sides_km(box))
        return cls(*box, rows, columns)

    @property
    def box(self) -> Bounds:
        return Bounds(self.south, self.west, self.north, self.east)

    @property
    def shape(self) -> Ints:
        return np.array([self.rows, self.columns])

    @property
    def cell_km(self) -> Floats:
        """A cell's height, and its width at the middle latitude."""
        return np.array(_sides_km(self.box)) / self.shape

    def positions(self, points: Floats) -> Floats:
        """How many cells each point lies north and east of the south-west corner."""
        up = (points[:, 0] - self.south) / (self.north - self.south) * self.rows
        across = (points[:, 1] - self.west) % 360 / self.box.width * self.columns
        return np.stack([up, across], axis=1)

    def publishable_positions(self, points: Floats, authors: Ints) -> Floats:
        """`positions` as a model may hold them. A point that too few authors share moves to the
        middle of its part of its cell, the parts being at least 100 m a side."""
        is_shared = (publishable(points, authors) == points).all(axis=1, keepdims=True)
        exact = np.minimum(self.positions(points), self.shape - 1e-9)
        parts = np.maximum(self.cell_km // SMALLEST_CELL_KM, 1)
        return np.where(is_shared, exact, (np.floor(exact * parts) + 0.5) / parts)

    def cell_of(self, points: Floats) -> Ints:
        """Each point's cell, or -1 outside the grid."""
        row, column = np.minimum(np.floor(self.positions(points)), self.shape - 1).T
        return np.where(self.box.contains(points), row * self.columns + column, -1).astype(np.int32)

    def places(self, points: Floats) -> Places:
        """Every cell as a place, with the share of `points` in it, which must lie in the grid."""
        row, column = np.divmod(np.arange(len(self)), self.columns)
        lat = self.south + (row + 0.5) * (self.north - self.south) / self.rows
        lon = wrap_longitude(self.west + (column + 0.5) * self.box.width / self.columns)
        width_km = self.box.width / self.columns * KM_PER_DEGREE * np.cos(np.radians(lat))
        band, strip = row * _AREAS_A_SIDE // self.rows, column * _AREAS_A_SIDE // self.columns
        return Places(
            points=np.stack([lat, lon], axis=1).round(7),
            spread_km=np.hypot(self.cell_km[0], width_km) / math.sqrt(12),
            prior=np.bincount(self.cell_of(points), minlength=len(self)) / len(points),
            areas=np.unique(band * _AREAS_A_SIDE + strip, return_inverse=True)[1].astype(np.int32),
            scale_km=typical_distance_km(points),
        )


def study_area(points: Floats) -> Bounds:
    """The box around all points but strays, which lie four times as far from the middle as 98% do.

    Its edges are whole hundredths of a degree, so that none gives a point away.
    """
    distances = distance_km(points, to_points(np.median(to_vectors(points), axis=0)))
    last_usual = len(points) - 1 - int(_STRAY_SHARE * len(points) + 0.8)
    reach_km = _STRAY_FACTOR * max(np.partition(distances, last_usual)[last_usual], 1.0)
    tight = Bounds.around(points[distances <= reach_km])
    south, west = (math.floor(edge * 100 - 1e-6) / 100 for edge in tight[:2])
    north, east = (math.ceil(edge * 100 + 1e-6) / 100 for edge in tight[2:])
    if tight.width > 359:
        west, east = -180.0, 180.0
    west, east = wrap_longitude([west, east]).round(2).tolist()
    return Bounds(max(south, -90.0), west, min(north, 90.0), east)


def _sides_km(box: Bounds) -> tuple[float, float]:
    across = math.cos(math.radians((box.south + box.north) / 2))
    return (box.north - box.south) * KM_PER_DEGREE, box.width * across * KM_PER_DEGREE
