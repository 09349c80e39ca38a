"""A smoothed model of each cell's words, which naive Bayes and KL divergence both score by."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.kernels import kernel
from geolect.runtime.records import check_array, check_keys, require, stored
from geolect.runtime.simd.rows import position_of_largest
from geolect.text.ragged import Counts, Rows

_DENSE_SHARE = 1 / 12  # from this share of the cells, adding a whole row is quicker than picking


class _Arrays(NamedTuple):
    """dense_rows: widespread features' gains in full. dense_row_of: each feature's row, or -1."""

    gains: Rows
    unseen: Floats
    start: Floats
    dense_rows: Floats
    dense_row_of: Ints


@stored("cell_models")
@dataclass(frozen=True, eq=False)
class CellModels:
    """P(feature | cell) is (f + α) / (Σf + α|T|). Its logarithm is held as log(1 + f / α), which is
    sparse, plus a part that all of a cell's features share.

    cells: the cells that hold a training post. No other is ever chosen.
    gains: features by those cells, log(1 + f / α).
    unseen: for each of those cells, the log probability of a feature that never occurred in it.
    start: each one's score before any feature is read.
    """

    cells: Ints
    gains: Counts
    unseen: Floats
    start: Floats

    def check(self) -> None:
        check_keys("the occupied cells", self.cells, np.integer)
        require(self.gains.width == len(self.cells) > 0, "the gains are not those of the cells")
        check_array("the unseen words' scores", self.unseen, np.float32, self.cells.shape, high=0)
        check_array("the cells' first scores", self.start, np.float32, self.cells.shape, high=0)

    @classmethod
    def fit(cls, counts: Counts, cells: Ints, alpha: float, *, with_prior: bool) -> "CellModels":
        """From each document's feature counts and cell."""
        occupied, which, documents = np.unique(cells, return_inverse=True, return_counts=True)
        frequencies = counts.pooled(which, len(occupied)).transposed()
        gains = replace(frequencies, values=np.log1p(frequencies.values / alpha).astype(np.float32))
        # Equal likelihoods go to the busier cell, with or without the prior.
        start = np.log(documents / len(cells)) * (1 if with_prior else 1e-4)
        unseen = _unseen(frequencies, np.ones(len(gains), np.bool_), alpha)
        return cls(occupied, gains, unseen, start.astype(np.float32))

    def narrowed(self, kept: Bools, alpha: float) -> "CellModels":
        """The models that `fit` would give with the `kept` features alone, for texts of those."""
        frequencies = replace(self.gains, values=np.expm1(self.gains.values) * alpha)
        return replace(self, unseen=_unseen(frequencies, kept, alpha))

    def best_cells(self, counts: Counts) -> Ints:
        """The cell under which each row is likeliest."""
        return self.cells[self._score(counts, np.empty((1, len(self.cells)), np.float32))]

    def log_scores(self, counts: Counts) -> Floats:
        """The logarithm of each row's score in each of `cells`."""
        scores = np.empty((len(counts), len(self.cells)), np.float32)
        self._score(counts, scores)
        return scores

    @cached_property
    def _arrays(self) -> _Arrays:
        widespread = np.flatnonzero(self.gains.pattern.lengths > _DENSE_SHARE * len(self.cells))
        row_of = np.full(len(self.gains), -1, np.int32)
        row_of[widespread] = np.arange(len(widespread))
        some, rows = self.gains.take(widespread), np.zeros((len(widespread), len(self.cells)), "f4")
        rows[some.pattern.rows, some.ids] = some.values
        return _Arrays(self.gains.arrays, self.unseen, self.start, rows, row_of)

    def _score(self, counts: Counts, scores: Floats) -> Ints:
        best = np.empty(len(counts), np.int32)
        _score(counts.arrays, self._arrays, scores, best)
        return best


def _unseen(frequencies: Counts, kept: Bools, alpha: float) -> Floats:
    weights = np.where(kept.repeat(frequencies.pattern.lengths), frequencies.values, 0)
    totals = np.bincount(frequencies.ids, weights, frequencies.width)
    unseen: Floats = np.log(alpha / (totals + alpha * max(kept.sum(), 1))).astype(np.float32)
    return unseen


@kernel
def _score(texts: Rows, models: _Arrays, scores: Floats, best: Ints) -> None:
    """`scores` has a row for each text, or one row that they all use in turn."""
    offsets, features, counts = texts
    (gain_offsets, gain_cells, gains), unseen, start, dense_rows, dense_row_of = models
    for text in range(len(best)):
        score, length = scores[text % len(scores)], np.float32(0)
        for entry in range(offsets[text], offsets[text + 1]):
            length += counts[entry]
        for cell in range(len(score)):
            score[cell] = start[cell] + length * unseen[cell]
        for entry in range(offsets[text], offsets[text + 1]):
            feature, count = features[entry], counts[entry]
            row = dense_row_of[feature]
            if row >= 0:
                for cell in range(len(score)):
                    score[cell] += count * dense_rows[row, cell]
            else:
                for at in range(gain_offsets[feature], gain_offsets[feature + 1]):
                    score[np.uint32(gain_cells[at])] += count * gains[at]
        best[text] = position_of_largest(score)
