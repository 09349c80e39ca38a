"""Geometry on the sphere. A point is latitude then longitude, in degrees, on the last axis."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from geolect.runtime.arrays import Bools, Floats
from geolect.runtime.errors import GeolectError

EARTH_RADIUS_KM = 6371.0088
KM_PER_DEGREE = EARTH_RADIUS_KM * np.pi / 180


def distance_km(a: ArrayLike, b: ArrayLike) -> Floats:
    """Great-circle distances between points, which broadcast against each other."""
    return chord_to_km(np.linalg.norm(to_vectors(a) - to_vectors(b), axis=-1))


def chord_to_km(chord: Floats) -> Floats:
    """The distance over the surface between unit vectors that lie `chord` apart."""
    km: Floats = 2 * EARTH_RADIUS_KM * np.arcsin(np.minimum(chord / 2, 1))
    return km


def km_to_chord(km: float) -> float:
    """The straight distance between unit vectors that lie `km` apart over the surface."""
    return float(2 * np.sin(min(km / (2 * EARTH_RADIUS_KM), np.pi / 2)))


def to_vectors(points: ArrayLike) -> Floats:
    """Unit vectors, of shape (..., 3). They know no poles and no 180th meridian."""
    radians = np.radians(np.asarray(points, dtype=np.float64))
    lat, lon = radians[..., 0], radians[..., 1]
    across = np.cos(lat)
    return np.stack([across * np.cos(lon), across * np.sin(lon), np.sin(lat)], axis=-1)


def to_points(vectors: Floats) -> Floats:
    """The points that vectors of any length point at."""
    x, y, z = vectors[..., 0], vectors[..., 1], vectors[..., 2]
    points: Floats = np.degrees(np.stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)], -1))
    return points


def wrap_longitude(lon: ArrayLike, centre: float = 0.0) -> Floats:
    """Longitudes moved by whole turns to within 180° of `centre`."""
    degrees = np.asarray(lon, dtype=np.float64)
    return degrees - 360 * np.round((degrees - centre) / 360)


class Bounds(NamedTuple):
    """A box in degrees. `west` is greater than `east` where it crosses the 180th meridian."""

    south: float
    west: float
    north: float
    east: float

    @classmethod
    def parse(cls, given: str | Sequence[float]) -> "Bounds":
        """Check a box given as four numbers or as `SOUTH,WEST,NORTH,EAST`."""
        try:
            box = cls(*map(float, given.split(",") if isinstance(given, str) else given))
        except (TypeError, ValueError):
            raise GeolectError(f"a box is SOUTH,WEST,NORTH,EAST, not {given!r}") from None
        longitudes_valid = abs(box.west) <= 180 and abs(box.east) <= 180 and box.width > 0
        if not (-90 <= box.south < box.north <= 90 and longitudes_valid):
            raise GeolectError(
                f"the box {given} is not SOUTH,WEST,NORTH,EAST: south must be less than north, "
                "latitudes within ±90, and the two longitudes different and within ±180"
            )
        return box

    @classmethod
    def around(cls, points: Floats) -> "Bounds":
        """The narrowest box that holds all `points`."""
        lons = np.unique(points[:, 1])
        widest_gap = int(np.diff(lons, append=lons[0] + 360).argmax())
        west, east = lons[(widest_gap + 1) % len(lons)], lons[widest_gap]
        return cls(float(points[:, 0].min()), float(west), float(points[:, 0].max()), float(east))

    @property
    def width(self) -> float:
        """Degrees of longitude from west to east."""
        return self.east - self.west + (360 if self.west > self.east else 0)

    def contains(self, points: Floats) -> Bools:
        """Which points lie in the box, edges included."""
        lat, lon = points[..., 0], points[..., 1]
        return (lat >= self.south) & (lat <= self.north) & ((lon - self.west) % 360 <= self.width)


def parse_point(given: str | Sequence[float]) -> tuple[float, float]:
    """Check a point given as two numbers or as `LAT,LON`."""
    try:
        lat, lon = map(float, given.split(",") if isinstance(given, str) else given)
    except (TypeError, ValueError):
        raise GeolectError(f"a point is LAT,LON, not {given!r}") from None
    if not (abs(lat) <= 90 and abs(lon) <= 180):
        raise GeolectError(f"the point {given} needs a latitude within ±90, a longitude ±180")
    return lat, lon
