"""The information gain ratio: how much a term's presence says about the cell."""

import numpy as np

from geolect.runtime.arrays import Floats, Ints
from geolect.text.ragged import Counts


def gain_ratios(presence: Counts, cells: Ints) -> Floats:
    """Each term's ratio, from 0 to 1, given which documents hold it and each document's cell.

    The gain is symmetric: it is also the entropy of the term's presence less that entropy within
    each cell. A cell without the term has none, so only the non-zero counts are visited.
    """
    documents_in_cell = np.bincount(cells)
    by_cell = presence.pooled(cells, len(documents_in_cell))
    holding = by_cell.values.astype(np.float64)
    within = _total_entropy(holding, documents_in_cell[by_cell.pattern.rows])
    overall = _total_entropy(np.bincount(by_cell.ids, holding, presence.width), len(cells))
    gain = overall - np.bincount(by_cell.ids, within, presence.width)
    ratios: Floats = np.clip(gain / np.maximum(overall, 1e-300), 0, 1)
    return ratios


def top_share(ratios: Floats, share: float) -> Ints:
    """The positions of the highest `share` of the ratios, rounded up."""
    return np.argsort(-ratios, kind="stable")[: int(np.ceil(share * len(ratios) - 1e-9))]


def _total_entropy(holding: Floats | Ints, documents: Ints | int) -> Floats:
    """`documents` times the entropy of whether one of them holds the term."""
    lacking = documents - holding
    entropy: Floats = holding * np.log(documents / np.maximum(holding, 1))
    return entropy + lacking * np.log(documents / np.maximum(lacking, 1))
