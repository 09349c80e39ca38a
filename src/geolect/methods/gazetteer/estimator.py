"""The built-in model `gazetteer`."""

import functools
import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import polars as pl

from geolect.core import model_file
from geolect.core.corpus import Corpus
from geolect.core.distribution import Distribution
from geolect.core.features import Features
from geolect.core.footprint import Footprint
from geolect.core.labels import LabelMap
from geolect.core.posts import PROFILE, TEXT, Posts
from geolect.core.results import Answers, Query, decide
from geolect.geo.gazetteer import find_places, find_places_in_file, index
from geolect.methods.gazetteer import whole_file
from geolect.methods.gazetteer.answers import distribute, largest_towns, places_at, spelled
from geolect.methods.gazetteer.reading import PostPlaces, places_in
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.threads import parallel_map, spans
from geolect.text.ragged import Counts


@dataclass(kw_only=True, eq=False, repr=False)
class Gazetteer(ProbabilisticGeolocator):
    """Locates the finest place that a text names, or else that its `profile_location` does.

    That is where a post is about, which may not be where it was written. A post that names no
    place gets an empty prediction. `locate` adds `named_place`, the words that name it, and
    `p_named`, the chance that the post names any place.
    """

    method = "gazetteer"

    def __post_init__(self) -> None:
        self.places_ = largest_towns()
        towns = self.places_.points
        self.footprint_ = Footprint(len(index()), "around the world", towns, towns[:0])
        self.label_column_, self.label_names_, self.label_map_ = "label", [], None

    @property
    def scope(self) -> str:
        return "The gazetteer says where a post is about, which may not be where it was written."

    @property
    def also_(self) -> list[str]:
        return [PROFILE]

    def fit(self, *given: Any, **options: Any) -> Self:
        raise GeolectError("the gazetteer is built in, and needs no training")

    def _fit(self, corpus: Corpus) -> None:
        self.fit()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that holds nothing, and that `geolect.load` opens as the gazetteer."""
        model_file.write(path, self.method, {"parameters": {}, "learned": {}})

    def encode(self, posts: Posts) -> Features:
        return Features({TEXT: places_in(posts, find_places).counts})

    def distribute(self, features: Features) -> Distribution:
        """It holds spots alone. A row that names no place is all zeros."""
        return _distribution(features.text)

    def locate_file(self, posts: pl.DataFrame, *, by_author: bool = False) -> pl.DataFrame:
        """`locate` for a whole file, row for row, in which rows help each other.

        `posts` has `text`, and may have `profile_location`, `author`, `lat` and `lon`. The added
        column `evidence` says what placed a row: its `text` or `profile`, its `author`'s other
        rows, or the one area that the `file` is about; `spread_km` is how wide that place is.
        With `by_author`, an author's rows agree.
        """
        return whole_file.locate_file(posts, by_author)

    def distribute_file(self, posts: Posts, known: Floats, groups: Ints) -> Iterator[Distribution]:
        """Those of `groups` of posts, numbered from 0, with names settled by the whole file's vote.

        known: each post's own point, or NaN.
        """
        counts = places_in(posts, functools.partial(find_places_in_file, known_points=known)).counts
        pooled = counts.pooled(groups, int(groups.max(initial=-1)) + 1)
        return parallel_map(lambda span: _distribution(pooled[span]), spans(len(pooled), 16_384))

    def _decide(self, features: Features, query: Query, labels: LabelMap | None) -> list[Answers]:
        counts = features.text
        if query.within is not None:
            counts = counts.where(query.within.contains(index().points[counts.ids]))
        return [decide(_distribution(counts), replace(query, within=None), None)]

    def _answers(self, posts: Posts, query: Query, labels: LabelMap | None) -> Iterator[Answers]:
        def answer(span: slice) -> Answers:
            named = places_in(posts[span], functools.partial(find_places, within=query.within))
            return decide(_distribution(named.counts, named), replace(query, within=None), None)

        return parallel_map(answer, posts.spans())


def _distribution(counts: Counts, named: PostPlaces | None = None) -> Distribution:
    """With `named_place` in the posts' own words, or without `named` as the gazetteer has it."""
    found, best = distribute(counts)
    words = spelled(places_at(counts, best)) if named is None else named.words(best)
    return replace(found, columns={"named_place": words, **found.columns})
