"""What methods that give a distribution over places share: radii, runners-up, study areas."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from geolect.core.columns import as_texts
from geolect.core.corpus import Corpus
from geolect.core.decision import radii_km, runners_up
from geolect.core.distribution import Distribution, dense_rows, within
from geolect.core.labels import LabelMap
from geolect.core.pooling import AuthorPool
from geolect.geo.places import Places
from geolect.methods.base import Columns, Geolocator, Query
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError
from geolect.runtime.records import require
from geolect.runtime.threads import parallel_map, spans
from geolect.text.ragged import Counts

RADIUS_LEVEL = 0.9


@dataclass(kw_only=True, eq=False, repr=False)
class ProbabilisticGeolocator(Geolocator):
    """A method that also sets `places_` and implements `_probabilities`."""

    places_: Places = field(init=False)

    @abstractmethod
    def _probabilities(self, counts: Counts) -> Floats:
        """Float32 of shape (rows, places), summing to 1 along each row, even an empty one."""

    def distribution(self, texts: Any, *, authors: Any = None) -> Floats:
        """The probability of each of `places_.points`, of shape (texts or authors, places)."""
        if authors is None:
            counts = self.count(as_texts(texts))
        else:
            pool = AuthorPool(self.count)
            pool.add(texts, authors)
            counts = pool.counts()
        return np.concatenate(list(self.distribution_batches(counts)))

    def distribution_batches(self, counts: Counts) -> Iterator[Floats]:
        """`distribution` for rows of `count`, in batches of a few megabytes."""
        pieces = spans(len(counts), dense_rows(self.places_))
        return parallel_map(lambda span: self._probabilities(counts[span]), pieces)

    def term_table(self) -> pl.DataFrame:
        """The words and phrases that the model knows: `term`, `locality` (higher is more local)
        and `count` (of training posts, or of authors for fusion)."""
        raise GeolectError(f"{self.method} does not score terms")

    def _check_learned(self) -> None:
        super()._check_learned()
        if self.label_map_ is not None:
            same = np.array_equal(self.label_map_.points, self.places_.points)
            require(same, "the labels' places are not the model's")

    def _fit_label_map(self, corpus: Corpus) -> LabelMap | None:
        return LabelMap.fit(corpus, self.places_.points)

    def _answer(self, counts: Counts, query: Query) -> Columns:
        if query == Query() and self.label_map_ is None:
            return self._plain_answer(counts)
        pieces = spans(len(counts), dense_rows(self.places_))
        parts = [self._full_answer(counts[span], query) for span in pieces]
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}

    def _plain_answer(self, counts: Counts) -> Columns:
        return {"points": self._predict(counts)}

    def _full_answer(self, counts: Counts, query: Query) -> Columns:
        dense = self._probabilities(counts)
        if query.within is None:
            answer = self._plain_answer(counts)
            distribution = (
                Distribution.from_dense(self.places_, dense) if query != Query() else None
            )
        else:
            distribution = within(self.places_, dense, query.within)
            answer = self._answer_from(distribution, counts)
            dense = (dense + 1e-20) * query.within.contains(self.places_.points)
        if self.label_map_ is not None:
            answer["labels"] = self.label_map_.likeliest(dense)
        if distribution is not None and query.max_radius_km and "radius_km" not in answer:
            answer["radius_km"] = radii_km(distribution, answer["points"], RADIUS_LEVEL)
        if distribution is not None and query.top:
            answer["top_points"], answer["top_shares"] = runners_up(distribution, query.top)
        return answer

    def _answer_from(self, distribution: Distribution, counts: Counts) -> Columns:
        """The method's own decision, on a distribution that a study area has narrowed."""
        best = distribution.probabilities[:, : distribution.shortlist].argmax(axis=1)
        places = distribution.candidates[np.arange(len(best)), best]
        return {"points": distribution.places.points[places]}
