"""The rule for points in a model: none finer than 100 m unless three authors posted from it."""

import numpy as np

from geolect.geo.clusters import distinct_points
from geolect.geo.sphere import wrap_longitude
from geolect.runtime.arrays import Floats, Ints

MIN_AUTHORS = 3
_STEP_DEGREES = 0.001  # 111 m


def coarsen(points: Floats) -> Floats:
    """The centres of the squares, 111 m a side, that the points lie in."""
    lat = (np.floor(np.clip(points[:, 0], -89.9995, 89.9995) / _STEP_DEGREES) + 0.5) * _STEP_DEGREES
    lon_step = _STEP_DEGREES / np.cos(np.radians(lat))
    lon = (np.floor(points[:, 1] / lon_step) + 0.5) * lon_step
    return np.stack([lat, wrap_longitude(lon)], axis=1)


def authors_per_group(groups: Ints, authors: Ints, count: int) -> Ints:
    """How many distinct authors each group holds."""
    pairs = np.sort(groups.astype(np.int64) << 32 | authors)
    return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] >> 32, minlength=count)


def publishable(points: Floats, authors: Ints) -> Floats:
    """The points as a model may hold them: exact where enough authors share one, else coarsened."""
    distinct, which = distinct_points(points)
    return coarsen_unless_shared(distinct, authors_per_group(which, authors, len(distinct)))[which]


def coarsen_unless_shared(points: Floats, author_counts: Ints | Floats) -> Floats:
    """`publishable` for distinct points, given how many authors posted from each."""
    return np.where(author_counts[:, None] >= MIN_AUTHORS, points, coarsen(points))
