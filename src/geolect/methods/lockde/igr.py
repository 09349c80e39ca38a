"""The information gain ratio: how much a term's presence says about the cell."""

import numpy as np

from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.threads import spans
from geolect.text.ragged import Counts

_CELLS_AT_A_TIME = 512


def gain_ratios(presence: Counts, cells: Ints) -> Floats:
    """Each term's ratio, from 0 to 1, given which documents hold it and each document's cell.

    The gain is symmetric: it is also the entropy of the term's presence less that entropy within
    each cell. A cell without the term has none, so only the non-zero counts are visited.
    """
    documents_in_cell = np.bincount(cells)
    by_cell = presence.pooled(cells, len(documents_in_cell))
    holding, left = np.zeros((2, presence.width))
    for span in spans(len(by_cell), _CELLS_AT_A_TIME):
        some = by_cell[span]
        within = _total_entropy(some.values, documents_in_cell[span].repeat(some.pattern.lengths))
        holding += np.bincount(some.ids, some.values, presence.width)
        left += np.bincount(some.ids, within, presence.width)
    overall = _total_entropy(holding, len(cells))
    ratios: Floats = np.clip((overall - left) / np.maximum(overall, 1e-300), 0, 1)
    return ratios


def top_share(ratios: Floats, share: float) -> Bools:
    """Which ratios are among the highest `share`, rounded up."""
    is_top = np.zeros(len(ratios), np.bool_)
    is_top[np.argsort(-ratios, kind="stable")[: int(np.ceil(share * len(ratios) - 1e-9))]] = True
    return is_top


def _total_entropy(holding: Floats, documents: Ints | int) -> Floats:
    """`documents` times the entropy of whether one of them holds the term."""
    lacking = documents - holding
    entropy: Floats = holding * np.log(documents / np.maximum(holding, 1))
    entropy += lacking * np.log(documents / np.maximum(lacking, 1))
    return entropy
