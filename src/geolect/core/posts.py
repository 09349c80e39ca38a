"""Posts as every method receives them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from geolect.geo.clusters import central_points
from geolect.geo.columns import as_strings, as_texts
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.text.ragged import Ragged
from geolect.text.tokenizer import Tokens, text_spans, tokenize

TEXT, PROFILE, LANGUAGE = "text", "profile_location", "lang"
USUAL_EVIDENCE = (PROFILE, LANGUAGE)  # read wherever the posts have them
MAX_ALSO = 12
_RESERVED = ("<", "places in ")  # how the names begin of the sources that are not a column's words


@dataclass(frozen=True, eq=False)
class Posts:
    """also: other columns of evidence by name, such as `profile_location`, with "" for missing."""

    texts: list[str]
    also: Mapping[str, list[str]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.texts)

    @classmethod
    def of(cls, texts: Any, also: Any = None) -> "Posts":
        """From a caller's column of texts, and a dict or a table of other columns."""
        texts = as_texts(texts)
        names = [] if also is None else list(getattr(also, "columns", also))
        if len(names) > MAX_ALSO:
            raise GeolectError(f"at most {MAX_ALSO} other columns can be evidence: {len(names)}")
        if TEXT in names or not all(isinstance(name, str) for name in names):
            raise GeolectError("also must be a dict or a table of named columns besides text")
        if taken := [name for name in names if name.startswith(_RESERVED)]:
            raise GeolectError(f"a column named {taken[0]!r} cannot be evidence: rename it")
        columns = {name: as_strings(also[name], f"values of {name}", len(texts)) for name in names}
        return cls(texts, {name: [v or "" for v in values] for name, values in columns.items()})

    @cached_property
    def tokens(self) -> Tokens:
        return tokenize(self.texts)

    def column(self, name: str) -> list[str]:
        """The texts or another column, which is all empty if the posts lack it."""
        return self.texts if name == TEXT else self.also.get(name) or [""] * len(self)

    def tokens_of(self, name: str) -> Tokens:
        return self.tokens if name == TEXT else tokenize(self.column(name))

    def __getitem__(self, rows: slice | Ints) -> "Posts":
        def of_list(values: list[str]) -> list[str]:
            return values[rows] if isinstance(rows, slice) else [values[r] for r in rows.tolist()]

        also = {name: of_list(values) for name, values in self.also.items()}
        return Posts(of_list(self.texts), also)

    def spans(self) -> list[slice]:
        """Runs of posts that are each one core's task."""
        return text_spans(self.texts)


@dataclass(frozen=True, eq=False, kw_only=True)
class FilePosts(Posts):
    """Posts with all that their file says of them.

    rows: each one's position in the file.
    authors: int32 codes from 0. A post of an unknown author has a code of its own.
    times: in seconds. points: (posts, 2). Both are NaN where unknown.
    """

    rows: Ints
    authors: Ints
    times: Floats
    points: Floats

    def take(self, rows: Ints) -> "FilePosts":
        posts = self[rows]
        return FilePosts(
            posts.texts,
            posts.also,
            rows=self.rows[rows],
            authors=self.authors[rows],
            times=self.times[rows],
            points=self.points[rows],
        )

    def without_points(self, rows: Ints) -> "FilePosts":
        points = self.points.copy()
        points[rows] = np.nan
        return replace(self, points=points)

    @cached_property
    def author_count(self) -> int:
        return int(self.authors.max(initial=-1)) + 1

    @cached_property
    def has_point(self) -> Bools:
        return ~np.isnan(self.points[:, 0])

    @cached_property
    def has_home(self) -> Bools:
        """Which posts are by an author who has a point."""
        return np.isfinite(self.homes[:, 0]).take(self.authors)

    @cached_property
    def by_author(self) -> Ragged:
        """Each author's posts."""
        return Ragged.grouping(self.authors, self.author_count)

    @cached_property
    def homes(self) -> Floats:
        """Each author's most central point, or NaN."""
        known = np.flatnonzero(self.has_point)
        weights = np.ones(len(known))
        return central_points(self.points[known], weights, self.authors[known], self.author_count)
