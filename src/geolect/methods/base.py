"""The base of every method: it takes callers' columns to the method, and on to the results."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from geolect.core import model_file
from geolect.core.corpus import Corpus
from geolect.core.distribution import Distribution
from geolect.core.estimator import Estimator
from geolect.core.features import Features
from geolect.core.footprint import Footprint, find_stand_ins, lies_at, resolve_points
from geolect.core.held_out import HeldOut
from geolect.core.labels import LabelMap
from geolect.core.people import number_authors
from geolect.core.pooling import AuthorPool
from geolect.core.posts import TEXT, Posts
from geolect.core.results import Answers, Guess, Query, decide, tabulate
from geolect.core.settings import Seed
from geolect.core.sketch import Sketch, fingerprints
from geolect.geo.clusters import distinct_points
from geolect.geo.columns import as_points, as_strings
from geolect.geo.sphere import distance_km
from geolect.geo.swaps import check_not_swapped
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.runtime.records import require
from geolect.runtime.threads import parallel_map
from geolect.text.ragged import Counts
from geolect.text.tokenizer import Tokens


@dataclass(kw_only=True, eq=False, repr=False)
class Geolocator(Estimator, ABC):
    """The base of all methods. A method implements `_fit`, `_count` and `_predict`.

    by_author: learn from each author's pooled posts, at the author's most central point.
    private: hold no person's point or words. False keeps them exactly, as the papers do.
    seed: fixes everything random.
    """

    method: ClassVar[str]
    repeats_a_paper: ClassVar[bool] = True  # so with `private` off it learns from duplicates too

    by_author: bool = False
    private: bool = True
    seed: Seed = 0

    footprint_: Footprint = field(init=False)
    label_column_: str = field(init=False)
    label_names_: list[str] = field(init=False)
    label_map_: LabelMap | None = field(init=False)
    held_out_: HeldOut | None = field(init=False, default=None)
    sketch_: Sketch | None = field(init=False, default=None)

    @abstractmethod
    def _fit(self, corpus: Corpus) -> None:
        """Learn. The parameters have been checked against their annotations."""

    def _count(self, tokens: Tokens) -> Counts:
        """Feature counts with a row for each post, such that rows can be summed."""
        raise NotImplementedError(f"{type(self).__name__} must implement _count")

    def _predict(self, counts: Counts) -> Floats:
        """A point for each row, even an empty one. Many threads may call it at once."""
        raise NotImplementedError(f"{type(self).__name__} must implement _predict")

    @property
    def scope(self) -> str:
        """A sentence on what the fitted model's answers mean."""
        return f"The model assumes that posts come from its area: {self.footprint_.area}."

    @property
    def also_(self) -> list[str]:
        """The columns besides the text that the fitted model reads."""
        return []

    def fit(
        self,
        texts: Any,
        points: Any,
        *,
        authors: Any = None,
        labels: Any = None,
        also: Any = None,
        dev: Sequence[Any] | None = None,
        drop_points: Sequence[str | Sequence[float]] = (),
        trust_coordinates: bool = False,
    ) -> Self:
        """Learn from n texts and their points, of shape (n, 2): latitude, longitude.

        points: also a geometry column, or a frame whose columns are named like `lat` and `lon`.
        authors, labels: a value for each text, where known.
        also: other columns of evidence, as a dict or a table. Only fusion reads them.
        dev: a development split as `(texts, points, authors, labels)`, the last two optional,
            for methods that stop early or choose a setting.
        drop_points: points, such as a platform's stand-in for a city, to treat as no point.
        trust_coordinates: take the points as they are, even if they look swapped.
        """
        posts = Posts.of(texts, also)
        points = as_points(points, len(posts))
        if not trust_coordinates:
            advice = "Give latitude first, or trust_coordinates=True if they are right"
            check_not_swapped(points, "the points' latitude and longitude", advice)
        fresh = replace(self)  # so that a fit that fails leaves this model as it was
        typed = [drop_points] if isinstance(drop_points, str) else drop_points
        fresh._fit_columns(posts, points, authors, labels, dev, typed)
        for name in list(vars(self)):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(self, name)
        vars(self).update(vars(fresh))
        return self

    def _fit_columns(
        self,
        posts: Posts,
        points: Floats,
        authors: Any,
        labels: Any,
        dev: Sequence[Any] | None,
        drop_points: Sequence[str | Sequence[float]],
    ) -> None:
        self.check_parameters()
        texts = posts.texts
        ids = as_strings([None] * len(texts) if authors is None else authors, "authors", len(texts))
        unwanted = resolve_points(drop_points, points)
        stand_ins = find_stand_ins(points, number_authors(ids)[0], unwanted)
        if len(unwanted):
            dropped = lies_at(points, unwanted)
            log.info("%d posts lie at a dropped point.", dropped.sum())
            points[dropped] = np.nan

        corpus = Corpus.of(
            posts,
            points,
            ids,
            labels,
            by_author=self.by_author,
            private=self.private,
            keep_duplicates=self.repeats_a_paper and not self.private,
        )
        if dev is not None:
            corpus = corpus.with_dev(dev, self.by_author)
        is_used = ~np.isnan(points[:, 0]) | self.by_author
        self.sketch_ = Sketch.of(fingerprints(texts)[is_used])
        with self._fitting(corpus, len(corpus), stand_ins, getattr(labels, "name", None)):
            self._fit(corpus)

    def predict(self, texts: Any, *, also: Any = None) -> Floats:
        """Latitude and longitude for each text, of shape (n, 2)."""
        answers = self._answers(self.posts_of(texts, also), Query(), labels=None)
        return np.concatenate([batch["points"] for batch in answers])

    def locate(
        self,
        texts: Any,
        *,
        authors: Any = None,
        also: Any = None,
        top: int = 0,
        within: str | Sequence[float] | None = None,
        max_radius_km: float | None = None,
    ) -> pl.DataFrame:
        """A table of predictions with a row for each text, or for each author if given.

        also: other columns, as a dict or a table. The model reads those in its `also_`.
        top: add columns for this many distinct candidate places, with their probabilities.
        within: assume that the posts come from this box, as south, west, north, east.
        max_radius_km: leave the prediction empty where the 90% radius is wider than this.
        """
        self._check_fitted()
        posts, query = self.posts_of(texts, also), Query.of(top, within, max_radius_km)
        if authors is None:
            return tabulate(self._answers(posts, query, self.label_map_), query, self.label_names_)
        pool = AuthorPool(self.encode)
        pool.add(posts, authors)
        return self.locate_pool(pool, query)

    def locate_pool(self, pool: AuthorPool, query: Query) -> pl.DataFrame:
        """`locate` for authors whose posts were pooled a batch at a time."""
        answers = pool.map(lambda features: self._decide(features, query, self.label_map_))
        who = pl.DataFrame({"author": pl.Series(pool.names, dtype=pl.String), "posts": pool.posts})
        return who.hstack(tabulate(chain.from_iterable(answers), query, self.label_names_))

    def posts_of(self, texts: Any, also: Any = None) -> Posts:
        """The texts, with those of a dict's or a table's columns that the model reads."""
        self._check_fitted()
        given = () if also is None else getattr(also, "columns", also)
        return Posts.of(texts, {name: also[name] for name in self.also_ if name in given})

    def encode(self, posts: Posts) -> Features:
        """What the model finds in each post."""
        self._check_fitted()
        tokens = posts.tokens
        return Features({TEXT: self._count(tokens).pooled(tokens.owners, tokens.documents)})

    def count(self, texts: Sequence[str]) -> Counts:
        """The model's counts of the texts' features, with a row for each text."""
        return self.encode(Posts(list(texts))).text

    def score(self, texts: Any, points: Any) -> float:
        """Minus the median error in km, so that higher is better."""
        predicted = self.predict(texts)
        return -float(np.nanmedian(distance_km(predicted, as_points(points, len(predicted)))))

    def explain(self, text: str, *, also: Any = None) -> pl.DataFrame:
        """Which words of `text`, and of a dict of its other columns, drew its prediction where."""
        from geolect.insight.explanation import explain

        return explain(self, text, also)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, whole or not at all. `geolect.load` opens it."""
        self._check_fitted()
        learned = {name: getattr(self, name) for name in self.learned_names()}
        model_file.write(path, self.method, {"parameters": self.get_params(), "learned": learned})

    @property
    def feature_count(self) -> int:
        """How many features the model knows."""
        return self.count([]).width

    def cell_of(self, points: Floats) -> Ints | None:
        """Each point's cell, -1 outside the grid; None for a method that has no grid."""
        return None

    def _check_learned(self) -> None:
        if self.label_map_ is not None:
            require(self.label_map_.shares.width == len(self.label_names_), "a label has no name")

    @contextmanager
    def _fitting(
        self, sample: Corpus, documents: int, stand_ins: Floats, label: object
    ) -> Iterator[None]:
        """Around a method's learning: say what the data are like, and then learn the labels."""
        self.footprint_ = Footprint.of(sample, stand_ins, documents)
        kind = "authors" if self.by_author else "posts"
        log.info("Learning from %s %s %s.", f"{documents:,}", kind, self.footprint_.area)
        self.label_column_, self.label_names_ = str(label or "label"), sample.label_names
        yield
        self.label_map_ = self._fit_label_map(sample) if sample.label_names else None

    def _fit_label_map(self, corpus: Corpus) -> LabelMap | None:
        return LabelMap.fit(corpus, distinct_points(corpus.public_points)[0])

    def _infer(self, features: Features, in_full: bool) -> Iterator[Distribution | Guess]:
        """A distribution for each run of the rows, or points if the method has none.

        Unless it is asked for `in_full`, a method may give points where that is quicker.
        """
        yield self._guess(features.text)

    def _guess(self, counts: Counts) -> Guess:
        return Guess(self._predict(counts))

    def _decide(self, features: Features, query: Query, labels: LabelMap | None) -> list[Answers]:
        batches = []
        for inferred in self._infer(features, query != Query() or labels is not None):
            if isinstance(inferred, Guess) and query != Query():
                raise GeolectError(
                    f"{self.method} gives a point and no probabilities, so it has no radius, "
                    "runners-up or study area. The default method, fusion, has them."
                )
            batches.append(decide(inferred, query, labels))
        return batches

    def _answers(self, posts: Posts, query: Query, labels: LabelMap | None) -> Iterator[Answers]:
        def answer(span: slice) -> list[Answers]:
            return self._decide(self.encode(posts[span]), query, labels)

        return chain.from_iterable(parallel_map(answer, posts.spans()))
