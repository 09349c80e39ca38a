"""The base of methods that give a distribution over places."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from geolect.core.corpus import Corpus
from geolect.core.distribution import Distribution, dense_rows
from geolect.core.features import Features
from geolect.core.labels import LabelMap
from geolect.core.pooling import AuthorPool
from geolect.core.posts import Posts
from geolect.core.results import Guess
from geolect.geo.places import Places
from geolect.methods.base import Geolocator
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.records import require
from geolect.runtime.threads import parallel_map, spans
from geolect.text.ragged import Counts


@dataclass(kw_only=True, eq=False, repr=False)
class ProbabilisticGeolocator(Geolocator):
    """A method that also sets `places_` and implements `_probabilities`."""

    places_: Places = field(init=False)

    def _probabilities(self, counts: Counts) -> Floats:
        """Float32 of shape (rows, places), summing to 1 along each row, even an empty one."""
        raise NotImplementedError(f"{type(self).__name__} must implement _probabilities")

    def distribute(self, features: Features) -> Distribution:
        """The distribution for some rows of `encode`, at most `dense_rows` of them."""
        return Distribution.from_dense(self.places_, self._probabilities(features.text))

    def distribution(self, texts: Any, *, authors: Any = None, also: Any = None) -> Floats:
        """The probability of each of `places_.points`, of shape (texts or authors, places)."""
        posts = self.posts_of(texts, also)
        if authors is None:
            return np.concatenate([each.dense() for each in self.distributions(posts)])
        pool = AuthorPool(self.encode)
        pool.add(posts, authors)
        return np.concatenate([each.dense() for each in self.distributions(pool)])

    def distributions(self, rows: Posts | AuthorPool) -> Iterator[Distribution]:
        """Those of posts or of pooled authors, in order, in batches of a few megabytes."""
        if isinstance(rows, AuthorPool):
            batches = rows.map(self._pieces)
        else:
            batches = (self._pieces(self.encode(rows[span])) for span in rows.spans())
        return chain.from_iterable(parallel_map(self.distribute, pieces) for pieces in batches)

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

    def _predict(self, counts: Counts) -> Floats:
        return self.places_.points[self._likeliest(counts)]

    def _likeliest(self, counts: Counts) -> Ints:
        """Each row's likeliest place. A method overrides this where it knows a quicker way."""
        pieces = spans(len(counts), dense_rows(self.places_))
        return np.concatenate([self._probabilities(counts[span]).argmax(axis=1) for span in pieces])

    def _infer(self, features: Features, in_full: bool) -> Iterator[Distribution | Guess]:
        if not in_full:
            yield self._guess(features.text)
            return
        for piece in self._pieces(features):
            yield replace(self.distribute(piece), chosen=self._predict(piece.text))

    def _pieces(self, features: Features) -> list[Features]:
        return [features[span] for span in spans(len(features), dense_rows(self.places_))]
