"""Telling latitude from longitude: posts come from near towns, and swapped points seldom do."""

import numpy as np

from geolect.geo.towns import describe_area, town_distances_km
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError

SAMPLE = 31

_REMOTE_KM = 30  # nearly all posts come from closer to a town than this
_MENDED = 10  # swapping must bring the points this many times nearer


def sample_of(points: Floats) -> Floats:
    """A few of `points` (n, 2), evenly spread, with none missing or at 0,0."""
    given = np.flatnonzero(np.isfinite(points).all(axis=1) & points.any(axis=1))
    steps = np.linspace(0, len(given) - 1, min(len(given), SAMPLE)).astype(int)
    sample: Floats = points[given[steps]]
    return sample


def lie_near_towns(points: Floats) -> bool:
    """Whether `points` (n, 2), taken as latitude then longitude, could be those of posts."""
    return _typical_km(sample_of(points)) <= _REMOTE_KM


def look_swapped(points: Floats) -> bool:
    """Whether `points` (n, 2) lie near towns only once their coordinates are exchanged."""
    sample = sample_of(points)
    if (given := _typical_km(sample)) <= _REMOTE_KM:
        return False
    swapped = _typical_km(sample[:, ::-1])
    return swapped <= _REMOTE_KM * 10 and swapped * _MENDED < given


def check_not_swapped(points: Floats, subject: str, advice: str) -> None:
    """Refuse `points` (n, 2) that look swapped. The message starts with `subject`."""
    if look_swapped(points):
        sample = sample_of(points)
        km = _typical_km(sample)
        far = f"the points lie some {km:,.0f} km from any town"
        raise GeolectError(
            f"{subject} look swapped: {'most latitudes lie beyond 90°' if np.isinf(km) else far}, "
            f"and swapped they lie {describe_area(sample[:, ::-1])}. {advice}"
        )


def _typical_km(points: Floats) -> float:
    """The distance to a town that two thirds of the points stay within. Off the Earth is far."""
    if not len(points):
        return np.inf
    on_earth = (np.abs(points[:, 0]) <= 90) & (np.abs(points[:, 1]) <= 180)
    km = np.where(on_earth, town_distances_km(np.where(on_earth[:, None], points, np.nan)), np.inf)
    return float(np.sort(km)[(2 * len(km) - 1) // 3])
