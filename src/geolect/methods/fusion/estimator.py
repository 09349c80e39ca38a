"""Fusion as an estimator: its steps in order, for training and for locating."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal, Self

import numpy as np
import polars as pl

from geolect.core.corpus import Corpus
from geolect.core.decision import best_points, check_objective, radii_km, runners_up
from geolect.core.distribution import Distribution
from geolect.core.footprint import stand_ins_among
from geolect.methods.base import Columns, Query
from geolect.methods.fusion.atlas import Atlas
from geolect.methods.fusion.evidence import Witness
from geolect.methods.fusion.features import count_features, posts_in
from geolect.methods.fusion.glossary import Glossary
from geolect.methods.fusion.judges import Judge, fit_judges
from geolect.methods.fusion.knowledge import Knowledge
from geolect.methods.fusion.shards import LocalShards, Shards
from geolect.methods.fusion.survey import Survey
from geolect.methods.fusion.tables import Tables
from geolect.methods.probabilistic import RADIUS_LEVEL, ProbabilisticGeolocator
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.runtime.threads import spans
from geolect.text.ragged import Counts
from geolect.text.tokenizer import Tokens

_ENOUGH_AUTHORS = 100
_TEXTS_PER_BATCH = 64  # so that their evidence stays in the processor's cache


@dataclass(kw_only=True, eq=False, repr=False)
class Fusion(ProbabilisticGeolocator):
    """The default method: evidence at several scales, fused by a small calibrated network.

    objective: what the predicted point minimises. "balanced" is the log of the error, "mean" is
        the error itself, and a number is the chance of missing by more than so many km.
    """

    method: ClassVar[str] = "fusion"
    repeats_a_paper: ClassVar[bool] = False
    search_space: ClassVar[dict[str, list[str]]] = {"objective": ["balanced", "mean"]}

    objective: Literal["balanced", "mean"] | float = "balanced"

    atlas_: Atlas = field(init=False)
    lexicon_: Ints = field(init=False)
    familiar_: Ints = field(init=False)
    tables_: Tables = field(init=False)
    judges_: tuple[Judge, Judge] = field(init=False)
    glossary_: Glossary = field(init=False)

    def fit_shards(self, shards: Shards, label_column: str | None = None) -> Self:
        """`fit`, on a new model, for posts that lie in parts, such as those of a cluster."""
        survey, sample = self._learn(shards)
        stand_ins = stand_ins_among(
            survey.whereabouts.points, survey.documents_at, survey.whereabouts.is_exact()
        )
        self._describe(sample, survey.documents, stand_ins, label_column)
        self.label_map_ = self._fit_label_map(sample) if sample.label_names else None
        return self

    def term_table(self) -> pl.DataFrame:
        self._check_fitted()
        return self.glossary_.table()

    def _fit(self, corpus: Corpus) -> None:
        self._learn(LocalShards(corpus))

    def _learn(self, shards: Shards) -> tuple[Survey, Corpus]:
        check_objective(self.objective)
        survey = shards.reduce("Surveying", Survey.of, Survey.total)
        if survey.authors < 2:
            raise GeolectError(
                "fusion learns only what two authors or more have in common, and these posts "
                "have one. Add other authors' posts, or use --method lockde-scop"
            )
        if survey.authors < _ENOUGH_AUTHORS:
            log.warning("%d authors are too few for radius_km to be relied on.", survey.authors)
        knowledge = Knowledge.count(shards, survey)
        sample = shards.sample(self.seed)
        share = len(sample) / survey.documents
        self.judges_ = fit_judges(knowledge, sample, share, self.objective, self.seed)

        tables, locality = knowledge.tables(np.ones(len(knowledge.lexicon), np.bool_))
        self.glossary_ = Glossary.of(sample.tokens, survey.private_keys, knowledge, locality)
        self.tables_, telling = tables.without_silent_features()
        self.lexicon_, self.familiar_ = knowledge.lexicon[telling], knowledge.familiar
        self.atlas_, self.places_ = knowledge.atlas, knowledge.atlas.places
        return survey, sample

    def _count(self, tokens: Tokens) -> Counts:
        return count_features(tokens, self.lexicon_, self.familiar_)

    def _predict(self, counts: Counts) -> Floats:
        return best_points(self._distribution(counts), self.objective)

    def _probabilities(self, counts: Counts) -> Floats:
        return self._distribution(counts).dense()

    def _plain_answer(self, counts: Counts) -> Columns:
        return self._answer_from(self._distribution(counts), counts)

    def _full_answer(self, counts: Counts, query: Query) -> Columns:
        if query.within is not None:
            return super()._full_answer(counts, query)
        distribution = self._distribution(counts)  # once, and not by way of every site
        answer = self._answer_from(distribution, counts)
        if self.label_map_ is not None:
            answer["labels"] = self.label_map_.likeliest(distribution.dense())
        if query.top:
            answer["top_points"], answer["top_shares"] = runners_up(distribution, query.top)
        return answer

    def _answer_from(self, distribution: Distribution, counts: Counts) -> Columns:
        of_posts, of_authors = self.judges_
        levels = np.where(posts_in(counts) > 1, of_authors.level, of_posts.level)
        levels[counts.pattern.lengths <= 1] = RADIUS_LEVEL  # the prior needs no correction
        points = best_points(distribution, self.objective)
        return {"points": points, "radius_km": radii_km(distribution, points, levels)}

    @cached_property
    def _witness(self) -> Witness:
        return Witness(self.atlas_, self.tables_, self.lexicon_)

    def _distribution(self, counts: Counts) -> Distribution:
        candidates, probabilities = [], []
        is_pooled = posts_in(counts) > 1
        for span in spans(len(counts), _TEXTS_PER_BATCH):
            evidence = self._witness.gather(counts[span])
            judged = np.exp(evidence.log_prior)
            for pooled, judge in enumerate(self.judges_):
                rows = evidence.is_informed & (is_pooled[span] == pooled)
                if rows.any():
                    judged[rows] = judge.network.probabilities(evidence.where(rows))
            candidates.append(evidence.candidates)
            probabilities.append(judged)
        return Distribution(self.places_, np.concatenate(candidates), np.concatenate(probabilities))
