"""A box cut into cells that are equal in degrees."""

import math
from dataclasses import dataclass

import numpy as np

from geolect.geo.clusters import typical_distance_km
from geolect.geo.places import Places
from geolect.geo.sphere import (
    KM_PER_DEGREE,
    Bounds,
    distance_km,
    to_points,
    to_vectors,
    wrap_longitude,
)
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.records import require, stored

SMALLEST_CELL_KM = 0.1  # as the smallest square that a model may hold
_AREAS_A_SIDE = 10
_STRAY_SHARE = 0.02
_STRAY_FACTOR = 4


@stored("grid")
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

    def check(self) -> None:
        require(-90 <= self.south < self.north <= 90, "the grid's latitudes are impossible")
        require(abs(self.west) <= 180 and abs(self.east) <= 180, "the grid is off the globe")
        require(self.rows > 0 and len(self) > 0, "the grid has no cell")

    @classmethod
    def over(cls, box: Bounds, size: int) -> "Grid":
        """`size` by `size` cells, or fewer along a side where they would be finer than 100 m."""
        whole = cls(*box, 1, 1)
        sides_km = whole.cell_height_km, whole.cell_width_km(np.array(0.5))
        rows, columns = (max(1, min(int(size), int(km / SMALLEST_CELL_KM))) for km in sides_km)
        return cls(*box, rows, columns)

    @property
    def box(self) -> Bounds:
        return Bounds(self.south, self.west, self.north, self.east)

    @property
    def shape(self) -> Ints:
        return np.array([self.rows, self.columns])

    @property
    def cell_height_km(self) -> float:
        return (self.north - self.south) / self.rows * KM_PER_DEGREE

    def cell_width_km(self, up: Floats) -> Floats:
        """The width of a cell at each of some distances, in cells, from the southern edge."""
        at_equator = self.box.width / self.columns * KM_PER_DEGREE
        widths: Floats = at_equator * np.cos(np.radians(self._latitudes(up)))
        return widths

    def positions(self, points: Floats) -> Floats:
        """How many cells each point in the grid lies north and east of the south-west corner."""
        up = (points[:, 0] - self.south) / (self.north - self.south) * self.rows
        across = (points[:, 1] - self.west) % 360 / self.box.width * self.columns
        positions: Floats = np.minimum(np.stack([up, across], axis=1), self.shape - 1e-9)
        return positions

    def moved_inside(self, points: Floats) -> Floats:
        """The points, with any outside the grid moved to just within its nearest edge."""
        middle, reach = self.west + self.box.width / 2, self.box.width / 2 - 1e-9
        lon = np.clip(wrap_longitude(points[:, 1], middle), middle - reach, middle + reach)
        moved = np.stack([points[:, 0].clip(self.south, self.north), wrap_longitude(lon)], axis=1)
        return np.where(self.box.contains(points)[:, None], points, moved)

    def cell_of(self, points: Floats) -> Ints:
        """Each point's cell, or -1 outside the grid."""
        row, column = np.floor(self.positions(points)).T
        return np.where(self.box.contains(points), row * self.columns + column, -1).astype(np.int32)

    def places(self, points: Floats) -> Places:
        """Every cell as a place, with the share of `points` in it, which must lie in the grid."""
        row, column = np.divmod(np.arange(len(self)), self.columns)
        lat = self._latitudes(row + 0.5)
        lon = wrap_longitude(self.west + (column + 0.5) * self.box.width / self.columns)
        band, strip = row * _AREAS_A_SIDE // self.rows, column * _AREAS_A_SIDE // self.columns
        return Places(
            points=np.stack([lat, lon], axis=1).round(7),
            spread_km=np.hypot(self.cell_height_km, self.cell_width_km(row + 0.5)) / math.sqrt(12),
            prior=np.bincount(self.cell_of(points), minlength=len(self)) / len(points),
            areas=np.unique(band * _AREAS_A_SIDE + strip, return_inverse=True)[1].astype(np.int32),
            scale_km=typical_distance_km(points),
        )

    def _latitudes(self, up: Floats) -> Floats:
        return self.south + up * (self.north - self.south) / self.rows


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
