"""Naive Bayes and Kullback-Leibler divergence, which both score cells by a text's likelihood.

A text's own entropy is the same for every cell, so the least divergence is the highest likelihood
of all its words, repeats included, with no prior.
"""

from dataclasses import dataclass, field
from typing import Annotated, ClassVar

import numpy as np

from geolect.core.corpus import Corpus
from geolect.core.settings import limits
from geolect.geo.sphere import distance_km
from geolect.methods.baselines.cell_models import CellModels
from geolect.methods.lockde.igr import gain_ratios, top_share
from geolect.methods.lockde.selection import PairChoice, PairMode, TermGeolocator
from geolect.methods.lockde.terms import Terms
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.feedback import log, progress
from geolect.runtime.records import require
from geolect.runtime.threads import parallel_map
from geolect.text.ragged import Counts, offsets_of

WordShare = Annotated[float, limits(0.001, 1)]

SHARES = tuple(tenths / 10 for tenths in range(10, 0, -1))
# Folds stop once this many documents are scored, which already tells the shares apart.
ENOUGH_HELD_OUT = 30_000


@dataclass(kw_only=True, eq=False, repr=False)
class LikelihoodGeolocator(TermGeolocator):
    """The cell whose smoothed word frequencies fit a text best.

    alpha: the count added to every feature in every cell; by default 1 over the number of cells.
    share: the share of words to keep, from the highest IGR down; `none` cross-validates it.
    folds: how many folds that takes. Each author stays in one.
    """

    uses_prior: ClassVar[bool]
    search_space = TermGeolocator.search_space | {"alpha": (1e-5, 1.0, "log")}

    alpha: Annotated[float, limits(1e-9, 1000)] | None = None
    share: WordShare | None = 1.0
    folds: Annotated[int, limits(2, 100)] = 10

    share_: float = field(init=False)
    models_: CellModels = field(init=False)

    def _check_learned(self) -> None:
        super()._check_learned()
        require(len(self.models_.gains) == len(self.documents_), "a feature has no gains")
        self._check_occupied(self.models_.cells)

    @property
    def _alpha(self) -> float:
        return 1 / len(self.grid_) if self.alpha is None else float(self.alpha)

    def _fit_counts(self, corpus: Corpus, cells: Ints, counts: Counts) -> None:
        self.models_ = self._cell_models(counts, cells)

    def _cell_models(self, counts: Counts, cells: Ints) -> CellModels:
        return CellModels.fit(counts, cells, self._alpha, with_prior=self.uses_prior)

    def _likeliest(self, counts: Counts) -> Ints:
        return self.models_.best_cells(counts)

    def _probabilities(self, counts: Counts) -> Floats:
        scores = self.models_.log_scores(counts)
        scores = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -60))
        dense = np.zeros((len(counts), len(self.places_)), np.float32)
        dense[:, self.models_.cells] = scores / scores.sum(axis=1, keepdims=True)
        dense[counts.pattern.lengths == 0] = self.places_.prior
        return dense

    def _word_share(self, corpus: Corpus, cells: Ints, words: Terms) -> float:
        self.share_ = self._best_share(corpus, cells, words) if self.share is None else self.share
        return self.share_

    def _best_share(self, corpus: Corpus, cells: Ints, words: Terms) -> float:
        """The share with the least median error on the development split, or else across folds."""

        def count(part: Corpus) -> Counts:
            return part.pool(words.count(part.tokens, binary=not self.counts_repeats))

        counts = count(corpus)
        if corpus.dev is not None:
            errors = self._errors_by_share(counts, cells, count(corpus.dev), corpus.dev.points)
        else:
            fold_of = corpus.folds(self.folds, self.seed)
            sizes = np.bincount(fold_of)
            if len(sizes) < 2:
                log.warning("One author is too few to cross-validate, so all words are kept.")
                return 1.0

            def try_fold(fold: int) -> Floats:
                learn = np.flatnonzero(fold_of != fold)
                held = np.flatnonzero(fold_of == fold)[:ENOUGH_HELD_OUT]
                parts = counts.take(learn), cells[learn], counts.take(held), corpus.points[held]
                return self._errors_by_share(*parts)

            folds = np.flatnonzero(offsets_of(sizes)[:-1] < ENOUGH_HELD_OUT).tolist()
            tried = progress(parallel_map(try_fold, folds), "Cross-validating", len(folds))
            errors = np.hstack(list(tried))
        share = SHARES[int(np.median(errors, axis=1).argmin())]
        log.info("Keeping the %.0f%% of words with the highest IGR.", 100 * share)
        return share

    def _errors_by_share(self, counts: Counts, cells: Ints, held: Counts, points: Floats) -> Floats:
        """For each of `SHARES`, the error of each held-out document."""
        holders = counts.presence()
        known = np.flatnonzero(np.bincount(holders.ids, None, holders.width) >= self.min_posts)
        igr, models = gain_ratios(holders, cells)[known], self._cell_models(counts, cells)
        errors = np.empty((len(SHARES), len(held)))
        for row, share in enumerate(SHARES):
            kept = np.zeros(counts.width, np.bool_)
            kept[known] = top_share(igr, share)
            chosen = models.narrowed(kept, self._alpha).best_cells(held.where(kept[held.ids]))
            errors[row] = distance_km(self.places_.points[chosen], points)
        return errors


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayes(LikelihoodGeolocator):
    """The cell with the highest prior times likelihood of a text's distinct words."""

    method = "nb"
    uses_prior = True


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayesIGR(NaiveBayes):
    """Naive Bayes on the words with the highest IGR, their share chosen by cross-validation."""

    method = "nb-igr"
    search_space = NaiveBayes.search_space | {"share": (0.05, 1.0)}

    share: WordShare | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class NaiveBayesIGRSCoP(NaiveBayesIGR):
    """`NaiveBayesIGR` with the bigrams that change a kept word's spatial pattern added."""

    method = "nb-igr-scop"

    pairs: PairChoice = "scop"
    pair_mode: PairMode = "insert"  # as in sections 4.2.2 and 5.1.2 of the paper


@dataclass(kw_only=True, eq=False, repr=False)
class KL(LikelihoodGeolocator):
    """The cell with the least KL divergence from a text's distribution of words."""

    method = "kl"
    uses_prior = False
    counts_repeats = True


@dataclass(kw_only=True, eq=False, repr=False)
class KLIGR(KL):
    """`KL` on the words with the highest IGR, their share chosen by cross-validation."""

    method = "kl-igr"
    search_space = KL.search_space | {"share": (0.05, 1.0)}

    share: WordShare | None = None
