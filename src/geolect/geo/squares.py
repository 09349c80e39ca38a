"""Nested squares that cover the Earth: 100 m a side at level 0, and twice that at each next level.

A square's code is its row from the South Pole, then its column from the 180th meridian.
"""

import numpy as np

from geolect.geo.sphere import KM_PER_DEGREE
from geolect.runtime.arrays import Floats, Ints

TOP_LEVEL = 5  # 3.2 km
_ROWS = 200_000
_COLUMN_BITS = 20
SIDE_KM = 180 / _ROWS * KM_PER_DEGREE


def squares_of(points: Floats, level: int = 0) -> Ints:
    """The code of the square that each point lies in."""
    row = np.minimum((points[:, 0] + 90) / 180 * _ROWS, _ROWS - 1).astype(np.int64)
    columns = _columns_in(row)
    column = ((points[:, 1] + 180) / 360 * columns).astype(np.int64) % columns
    return (row >> level) << _COLUMN_BITS | column >> level


def centres_of(squares: Ints, level: int = 0) -> Floats:
    """The point in the middle of each square."""
    row, column = np.divmod(squares, 1 << _COLUMN_BITS)
    lat = (row + 0.5) * 2**level / _ROWS * 180 - 90
    lon = (column + 0.5) * 2**level / _columns_in(row << level) * 360 - 180
    return np.stack([lat, lon], axis=1).round(7)


def _columns_in(rows: Ints) -> Ints:
    """The rows of one top-level square have the same number, so that squares nest."""
    top_rows = _ROWS >> TOP_LEVEL
    widths = np.sin(((rows >> TOP_LEVEL) + 0.5) / top_rows * np.pi)
    top_columns: Ints = np.rint(2 * top_rows * widths).astype(np.int64)
    return top_columns << TOP_LEVEL
