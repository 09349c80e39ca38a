"""The points of an author's other posts, from the file at hand. They never enter a model.

They are weighed in three ways: all alike, by nearness in time, and by likeness of their texts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
import polars as pl

from geolect.core.posts import FilePosts, Posts
from geolect.geo.clusters import distinct_points
from geolect.geo.places import Spots
from geolect.methods.fusion.sources.points import NARROW, WIDE, PointSource
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.kernels import kernel
from geolect.text.keys import KeyFinder
from geolect.text.ragged import Counts, Ragged, Rows, offsets_of, positions_of
from geolect.text.tokenizer import Tokens, tokenize

# A post looks at so many of its author's, which bounds the cost of a prolific one.
_NEAREST, _SPREAD_OUT = 24, 24
_HOUR = 3600.0
_SPELLS = 1000  # without times, the rows are taken to be in order, over so many hours


class KnownPosts:
    """The file's posts that have a point, by author and then by time."""

    def __init__(self, file: FilePosts) -> None:
        self.file, is_timed = file, ~np.isnan(file.times)
        is_mostly_timed = is_timed.mean() > 0.5 and np.ptp(file.times[is_timed]) > 0
        in_order = np.arange(len(file)) * _SPELLS / len(file)
        self.hours = file.times / _HOUR if is_mostly_timed else in_order
        by_time = np.lexsort((self.hours, file.authors))
        is_known = file.has_point[by_time]
        self.rows = by_time[is_known]
        self.position = np.empty(len(file), np.int64)  # of each row, were it among them
        self.position[by_time] = is_known.cumsum() - is_known
        self.starts = offsets_of(np.bincount(file.authors[self.rows], minlength=file.author_count))
        points, which = distinct_points(file.points[self.rows])
        self.spots, self.spot_of = Spots.at(points), which.astype(np.int32)
        self._original = _originals(file)

    def near(self, rows: Ints) -> Ragged:
        """For each row of the file, positions in `self.rows` of its author's other posts."""
        authors = self.file.authors[rows]
        first, count = self.starts[authors], self.starts[authors + 1] - self.starts[authors]
        nearest = np.minimum(count, _NEAREST)
        start = np.clip(self.position[rows] - _NEAREST // 2, first, first + count - nearest)
        further = np.minimum(count - nearest, _SPREAD_OUT)
        lengths = nearest + further
        steps = positions_of(np.zeros(len(rows), np.int64), lengths)
        of = np.arange(len(rows)).repeat(lengths)  # whose each step is
        stride = (count - nearest)[of] * (steps - nearest[of]) // np.maximum(further, 1)[of]
        spread_out = first[of] + stride
        spread_out += np.where(spread_out >= start[of], nearest[of], 0)
        others = Ragged(
            offsets_of(lengths), np.where(steps < nearest[of], start[of] + steps, spread_out)
        )
        own = self._original[rows].repeat(lengths)
        return others.where(self._original[self.rows[others.ids]] != own)

    def at_spots(self, others: Ragged, weights: Floats) -> Counts:
        """The weights of some of these posts, summed by point."""
        spots = self.spot_of[others.ids]
        by_post = Counts(others.offsets, spots, weights.astype(np.float32), len(self.spots))
        return by_post.where(by_post.values > 1e-4).summed()


@dataclass(frozen=True, eq=False)
class KnownPoints(PointSource):
    known: KnownPosts

    name = "<own points>"
    column = "<points>"
    proposals: ClassVar[Sequence[tuple[int, float]]] = (
        (0, 0),
        (0, NARROW),
        (0, WIDE),
        (1, 0),
        (1, NARROW),
        (2, 0),
        (3, 0),
        (4, 0),
    )

    @property
    def points(self) -> Spots:
        return self.known.spots

    def encode(self, posts: Posts) -> Counts:
        assert isinstance(posts, FilePosts)
        others = self.known.near(posts.rows)
        return self.known.at_spots(others, self._weights(posts, others))

    def _weights(self, posts: FilePosts, others: Ragged) -> Floats:
        return np.ones(len(others.ids))


class RecentPoints(KnownPoints):
    name = "<recent points>"
    proposals = ((0, 0), (0, NARROW), (1, 0))

    def _weights(self, posts: FilePosts, others: Ragged) -> Floats:
        hours = self.known.hours
        own, theirs = hours[posts.rows].repeat(others.lengths), hours[self.known.rows[others.ids]]
        weights: Floats = np.nan_to_num((1 + np.abs(own - theirs)) ** -0.75)
        return weights


class PointsOfLikeTexts(KnownPoints):
    name = "<points of like texts>"
    proposals = ((0, 0), (0, NARROW), (0, WIDE), (1, 0))

    def _weights(self, posts: FilePosts, others: Ragged) -> Floats:
        words, rarity, known = self._words
        own = _unit_rows(posts.tokens, words, rarity)
        cosines = Rows(others.offsets, others.ids, np.zeros(len(others.ids), np.float32))
        _dot_products(own.arrays, known.arrays, cosines, np.zeros(own.width, np.float32))
        return 2 * cosines.values**3 + 2e-4

    @cached_property
    def _words(self) -> tuple[KeyFinder, Floats, Counts]:
        """The known posts' words, how rare each is, and the posts' vectors."""
        tokens = tokenize([self.known.file.texts[row] for row in self.known.rows.tolist()])
        order = np.argsort(tokens.words.keys)
        users = np.bincount(tokens.posts.ids, minlength=len(order))[order]
        rarity = np.log1p(tokens.documents / np.append(users, 1)).astype(np.float32)
        words = KeyFinder(tokens.words.keys[order])
        return words, rarity, _unit_rows(tokens, words, rarity)


def known_point_sources(file: FilePosts) -> Sequence[KnownPoints]:
    known = KnownPosts(file)
    return [KnownPoints(known), RecentPoints(known), PointsOfLikeTexts(known)]


def _originals(file: FilePosts) -> Ints:
    """Each row, or the first of its copies. Overlapping exports hold a post twice, and a copy would
    give a held-out post its own point."""
    originals, rows = np.arange(len(file)), np.flatnonzero(file.has_point)
    texts = pl.Series([file.texts[row] for row in rows.tolist()], dtype=pl.String)
    posts = pl.DataFrame({"author": file.authors[rows], "time": file.times[rows], "text": texts})
    posts = posts.with_columns(row=rows, lat=file.points[rows, 0], lon=file.points[rows, 1])
    same = ["author", "time", "text", "lat", "lon"]
    firsts = posts.select(pl.col("row").first().over(same)).to_series().to_numpy()
    # Without a time, a repeat is a second check-in, unless repeats are the rule.
    is_copy = ~np.isnan(file.times[rows]) | (len(np.unique(firsts)) < 2 / 3 * len(rows))
    originals[rows[is_copy]] = firsts[is_copy]
    return originals


def _unit_rows(tokens: Tokens, known: KeyFinder, rarity: Floats) -> Counts:
    """Each text's words weighted by rarity, with length 1. Unknown words count as one more."""
    ids = known(tokens.words.keys) % (len(known) + 1)
    by_post = tokens.posts.translated(ids).counts(len(known) + 1)
    words = by_post.pooled(tokens.owners, tokens.documents)
    words = replace(words, values=rarity[words.ids])
    lengths = np.sqrt(np.bincount(words.pattern.rows, words.values**2, len(words)))
    return words.scaled(1 / np.maximum(lengths, 1e-9))


@kernel
def _dot_products(left: Rows, right: Rows, pairs: Rows, scratch: Floats) -> None:
    """Add to `pairs` the product of each row of `left` with those of `right` that it lists."""
    offsets, partners, products = pairs
    for row in range(len(offsets) - 1):
        own = range(left.offsets[row], left.offsets[row + 1])
        for at in own:
            scratch[left.ids[at]] = left.values[at]
        for pair in range(offsets[row], offsets[row + 1]):
            for at in range(right.offsets[partners[pair]], right.offsets[partners[pair] + 1]):
                products[pair] += scratch[right.ids[at]] * right.values[at]
        for at in own:
            scratch[left.ids[at]] = 0
