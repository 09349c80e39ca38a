"""What every method shares: fitting, pooling, labels, the table of results, and saving."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl

from geolect.core import model_file
from geolect.core.columns import as_points, as_strings, as_texts
from geolect.core.corpus import Corpus
from geolect.core.estimator import Estimator
from geolect.core.footprint import Footprint, find_stand_ins, lies_at, resolve_points
from geolect.core.held_out import HeldOut
from geolect.core.labels import LabelMap
from geolect.core.people import author_codes
from geolect.core.pooling import AuthorPool
from geolect.core.settings import Seed
from geolect.core.sketch import Sketch, fingerprints
from geolect.geo.clusters import distinct_points
from geolect.geo.sphere import Bounds, distance_km
from geolect.geo.swaps import check_not_swapped
from geolect.geo.towns import nearest_towns
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.runtime.records import require
from geolect.runtime.threads import parallel_map, spans
from geolect.text.ragged import Counts
from geolect.text.tokenizer import Tokens, text_spans, tokenize

Columns = dict[str, np.ndarray]

MAX_TOP = 50
_CHARACTERS_PER_TASK = 150_000
_AUTHORS_PER_TASK = 256


@dataclass(frozen=True)
class Query:
    """What `locate` is asked for besides a point. Its docstring explains the fields."""

    top: int = 0
    within: Bounds | None = None
    max_radius_km: float | None = None

    @classmethod
    def of(
        cls, top: int, within: str | Sequence[float] | None, max_radius_km: float | None
    ) -> "Query":
        if not 0 <= top <= MAX_TOP:
            raise GeolectError(f"top must lie between 0 and {MAX_TOP}, not {top}")
        if max_radius_km is not None and not max_radius_km > 0:
            raise GeolectError(f"the largest radius must be above 0 km, not {max_radius_km}")
        return cls(top, None if within is None else Bounds.parse(within), max_radius_km)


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

    @abstractmethod
    def _count(self, tokens: Tokens) -> Counts:
        """Feature counts with a row for each post, such that rows can be summed."""

    @abstractmethod
    def _predict(self, counts: Counts) -> Floats:
        """A point for each row, even an empty one. Many threads may call it at once."""

    def fit(
        self,
        texts: Any,
        points: Any,
        *,
        authors: Any = None,
        labels: Any = None,
        dev: Sequence[Any] | None = None,
        drop_points: Sequence[str | Sequence[float]] = (),
        trust_coordinates: bool = False,
    ) -> Self:
        """Learn from n texts and their points, of shape (n, 2): latitude, longitude.

        points: also a geometry column, or a frame whose columns are named like `lat` and `lon`.
        authors, labels: a value for each text, where known.
        dev: a development split as `(texts, points, authors, labels)`, the last two optional,
            for methods that stop early or choose a setting.
        drop_points: points, such as a platform's stand-in for a city, to treat as no point.
        trust_coordinates: take the points as they are, even if they look swapped.
        """
        texts = as_texts(texts)
        points = as_points(points, len(texts))
        if not trust_coordinates:
            advice = "Give latitude first, or trust_coordinates=True if they are right"
            check_not_swapped(points, "the points' latitude and longitude", advice)
        fresh = replace(self)  # so that a fit that fails leaves this model as it was
        typed = [drop_points] if isinstance(drop_points, str) else drop_points
        fresh._fit_columns(texts, points, authors, labels, dev, typed)
        for name in list(vars(self)):
            if isinstance(getattr(type(self), name, None), cached_property):
                delattr(self, name)
        vars(self).update(vars(fresh))
        return self

    def _fit_columns(
        self,
        texts: list[str],
        points: Floats,
        authors: Any,
        labels: Any,
        dev: Sequence[Any] | None,
        drop_points: Sequence[str | Sequence[float]],
    ) -> None:
        self.check_parameters()
        ids = as_strings([None] * len(texts) if authors is None else authors, "authors", len(texts))
        unwanted = resolve_points(drop_points, points)
        stand_ins = find_stand_ins(points, author_codes(ids), unwanted)
        if len(unwanted):
            dropped = lies_at(points, unwanted)
            log.info("%d posts lie at a dropped point.", dropped.sum())
            points[dropped] = np.nan

        corpus = Corpus.of(
            texts,
            points,
            ids,
            labels,
            by_author=self.by_author,
            private=self.private,
            keep_duplicates=self.repeats_a_paper and not self.private,
        )
        if dev is not None:
            corpus = corpus.with_dev(dev, self.by_author)
        self._describe(corpus, len(corpus), stand_ins, getattr(labels, "name", None))
        is_used = ~np.isnan(points[:, 0]) | self.by_author
        self.sketch_ = Sketch.of(fingerprints(texts)[is_used])
        self._fit(corpus)
        self.label_map_ = self._fit_label_map(corpus) if corpus.label_names else None

    def predict(self, texts: Any) -> Floats:
        """Latitude and longitude for each text, of shape (n, 2)."""
        texts = as_texts(texts)
        pieces = text_spans(texts, _CHARACTERS_PER_TASK)
        parts = parallel_map(lambda span: self._predict(self.count(texts[span])), pieces)
        return np.concatenate(list(parts))

    def locate(
        self,
        texts: Any,
        *,
        authors: Any = None,
        top: int = 0,
        within: str | Sequence[float] | None = None,
        max_radius_km: float | None = None,
    ) -> pl.DataFrame:
        """A table of predictions with a row for each text, or for each author if given.

        top: add columns for this many distinct candidate places, with their probabilities.
        within: assume that the posts come from this box, as south, west, north, east.
        max_radius_km: leave the prediction empty where the 90% radius is wider than this.
        """
        query = Query.of(top, within, max_radius_km)
        if authors is not None:
            pool = AuthorPool(self.count)
            pool.add(texts, authors)
            return self.locate_pool(pool, query)
        texts = as_texts(texts)
        pieces = text_spans(texts, _CHARACTERS_PER_TASK)
        parts = parallel_map(lambda span: self._answer(self.count(texts[span]), query), pieces)
        return self._table(list(parts), query)

    def locate_pool(self, pool: AuthorPool, query: Query) -> pl.DataFrame:
        """`locate` for authors whose posts were pooled a batch at a time."""
        counts = pool.counts()
        pieces = spans(len(counts), _AUTHORS_PER_TASK)
        parts = parallel_map(lambda span: self._answer(counts[span].in_order(), query), pieces)
        who = pl.DataFrame({"author": pl.Series(pool.names, dtype=pl.String), "posts": pool.posts})
        return who.hstack(self._table(list(parts), query))

    def count(self, texts: Sequence[str]) -> Counts:
        """The model's feature counts, with a row for each text."""
        self._check_fitted()
        tokens = tokenize(texts)
        return self._count(tokens).pooled(tokens.owners, tokens.documents)

    def score(self, texts: Any, points: Any) -> float:
        """Minus the median error in km, so that higher is better."""
        predicted = self.predict(texts)
        return -float(np.nanmedian(distance_km(predicted, as_points(points, len(predicted)))))

    def explain(self, text: str) -> pl.DataFrame:
        """Which words of `text` drew its prediction where, and how strongly."""
        from geolect.insight.explanation import explain

        return explain(self, text)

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

    def _describe(self, sample: Corpus, documents: int, stand_ins: Floats, label: object) -> None:
        """Note and say what the training data are like."""
        self.footprint_ = Footprint.of(sample.public_points, stand_ins, documents)
        kind = "authors" if self.by_author else "posts"
        log.info("Learning from %s %s %s.", f"{documents:,}", kind, self.footprint_.area)
        self.label_column_, self.label_names_ = str(label or "label"), sample.label_names

    def _fit_label_map(self, corpus: Corpus) -> LabelMap | None:
        return LabelMap.fit(corpus, distinct_points(corpus.public_points)[0])

    def _answer(self, counts: Counts, query: Query) -> Columns:
        """`points`, and whichever of `labels`, `radius_km`, `top_points`, `top_shares` apply."""
        if query != Query():
            raise GeolectError(
                f"{self.method} gives a point and no probabilities, so it has no radius, "
                "runners-up or study area. The default method, fusion, has them."
            )
        points = self._predict(counts)
        if self.label_map_ is None:
            return {"points": points}
        return {"points": points, "labels": self.label_map_.at(points)}

    def _table(self, parts: list[Columns], query: Query) -> pl.DataFrame:
        answer = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        if query.max_radius_km is not None:
            unsure = answer["radius_km"] > query.max_radius_km
            for name in answer.keys() - {"radius_km"}:
                answer[name][unsure] = -1 if name == "labels" else np.nan

        def numbers(name: str, values: np.ndarray) -> pl.Series:
            return pl.Series(name, values, nan_to_null=True)

        points = answer["points"]
        columns = [numbers("pred_lat", points[:, 0]), numbers("pred_lon", points[:, 1])]
        if "radius_km" in answer:
            columns.append(numbers("radius_km", np.ceil(answer["radius_km"] * 1000) / 1000))
        if "labels" in answer:
            names = pl.Series("pred_label", [*self.label_names_, None], pl.String)
            columns.append(names.gather(answer["labels"]))
        columns += nearest_towns(points).get_columns()
        for rank in range(query.top):
            columns += [
                numbers(f"top{rank + 1}_lat", answer["top_points"][:, rank, 0]),
                numbers(f"top{rank + 1}_lon", answer["top_points"][:, rank, 1]),
                numbers(f"top{rank + 1}_probability", answer["top_shares"][:, rank].round(6)),
            ]
        return pl.DataFrame(columns)
