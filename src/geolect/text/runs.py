"""N-grams: runs of neighbouring words in a post, or of characters in a word."""

import numpy as np

from geolect.runtime.arrays import Ints
from geolect.text.keys import span_keys
from geolect.text.ragged import Ragged, positions_of


def between(edge: int, rows: Ragged) -> Ragged:
    """Each row with `edge` before and after it."""
    offsets = rows.offsets + 2 * np.arange(len(rows) + 1)
    padded = np.full(offsets[-1], edge, rows.ids.dtype)
    padded[np.arange(1, len(rows.ids) + 1) + 2 * rows.rows] = rows.ids
    return Ragged(offsets, padded)


def run_keys(rows: Ragged, sizes: Ints, salt: int = 0) -> tuple[Ints, Ints]:
    """Keys of every run of each size within each row, and how many runs each row has."""
    runs = np.maximum(rows.lengths[:, None] - sizes + 1, 0)
    starts = positions_of(rows.offsets[:-1].repeat(len(sizes)), runs.ravel())
    ends = starts + np.tile(sizes, len(rows)).repeat(runs.ravel())
    return span_keys(rows.ids, starts, ends, salt), runs.sum(axis=1)
