"""Counting the people behind a point or a term, so that a model holds only what several share.

A post's *source* is an int64 that says who may have written it. For a known author it is a hash of
their id, which is not negative. For an unknown one it is `~square`, by position in a `Squares`.
docs/responsible-use.md states the rule.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from geolect.geo.clusters import distinct_points
from geolect.geo.sphere import km_to_chord, to_vectors
from geolect.geo.squares import SIDE_KM, TOP_LEVEL, centres_of, squares_of
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.kernels import kernel, subkernel

PEOPLE_TO_KEEP = 2  # a feature
PEOPLE_TO_SHOW = 3  # a spelling, a point or a square

_TOUCHING = km_to_chord(1.9 * SIDE_KM)  # between centres: 1.4 sides corner to corner, else 2
_BUSY_POSTS = 10
_TIGHT_SHARE = 0.9  # GPS noise of up to 50 m leaves more than this in nine squares


class Squares(NamedTuple):
    """The 100 m squares in which posts of unknown authors lie.

    codes: sorted. vectors: of their centres. posts: how many lie in each.
    spots: the square at the heart of each one's spot. A busy square draws the squares around it
        into one spot, since they may hold only its GPS noise.
    """

    codes: Ints
    vectors: Floats
    posts: Ints
    spots: Ints

    @classmethod
    def of(cls, codes: Ints, posts: Ints) -> "Squares":
        """From sorted, distinct squares and the number of posts in each."""
        vectors = to_vectors(centres_of(codes))
        return cls(codes, vectors, posts, _spots(vectors, posts))


def _spots(vectors: Floats, posts: Ints) -> Ints:
    """Climb from each square to its busiest busy neighbour, until there is none busier.

    A square joins that peak if it touches it, or if nearly all the posts that reach the peak do.
    """
    if not (posts >= _BUSY_POSTS).any():
        return np.arange(len(posts))
    from scipy.spatial import KDTree

    quietest_first = np.argsort(posts, kind="stable")
    ranks = np.argsort(quietest_first)
    first, second = KDTree(vectors).query_pairs(_TOUCHING, output_type="ndarray").T
    best = ranks.copy()
    for square, neighbour in ((first, second), (second, first)):
        is_busy = posts[neighbour] >= _BUSY_POSTS
        np.maximum.at(best, square[is_busy], ranks[neighbour[is_busy]])
    peaks = quietest_first[best]
    while (peaks != peaks[peaks]).any():
        peaks = peaks[peaks]
    touches = np.linalg.norm(vectors - vectors[peaks], axis=1) < _TOUCHING
    at_peak = np.bincount(peaks[touches], posts[touches], len(posts))
    is_tight = at_peak >= _TIGHT_SHARE * np.bincount(peaks, posts, len(posts))
    return np.where(touches | is_tight[peaks], peaks, np.arange(len(posts)))


@dataclass(frozen=True, eq=False)
class Headcount:
    """How many people used each item, up to PEOPLE_TO_SHOW. Those of separate posts add up.

    Unknown authors count as one person for each square, of squares that neither touch nor share a
    spot. They may be known authors who left their name out, so the two counts are never summed.

    items, sources: for each item, a few of its users who are surely different people.
    people: the larger of the two counts, for each item.
    private: whether the privacy rule applies. If not, any number of people is enough.
    """

    items: Ints
    sources: Ints
    people: Ints
    squares: Squares
    private: bool

    @classmethod
    def of(
        cls, items: Ints, sources: Ints, width: int, squares: Squares, private: bool
    ) -> "Headcount":
        """From every use: its item, which is below `width`, and its source."""
        items, kept = items.astype(np.int32, copy=False), np.zeros(len(items), np.bool_)
        uses = _Uses(items, sources, kept, np.empty(len(items), np.int64))
        latest, people = np.full(width, -1), np.zeros(width, np.int8)
        _count_heads(uses, squares, latest, people)
        return cls(items[kept], sources[kept], people, squares, private)

    @staticmethod
    def total(parts: Sequence["Headcount"]) -> "Headcount":
        items = np.concatenate([part.items for part in parts])
        sources = np.concatenate([part.sources for part in parts])
        first = parts[0]
        return Headcount.of(items, sources, len(first.people), first.squares, first.private)

    def grouped(self, groups: Ints, count: int) -> "Headcount":
        """The people who used any item of each group."""
        return Headcount.of(groups[self.items], self.sources, count, self.squares, self.private)

    def reaches(self, people: int) -> Bools:
        """Which items have so many people behind them, or need none."""
        return self.people >= (people if self.private else 0)


def coarsen(points: Floats) -> Floats:
    """The centres of the 100 m squares that the points lie in."""
    return centres_of(squares_of(points))


class _Uses(NamedTuple):
    items: Ints
    sources: Ints
    kept: Bools
    earlier: Ints  # the kept use of the same item before this one, or -1


@kernel
def _count_heads(uses: _Uses, squares: Squares, latest: Ints, people: Ints) -> None:
    """Keep each use by a new person. `latest` is each item's last kept use, or -1."""
    for use in range(len(uses.items)):
        item, source = uses.items[use], uses.sources[use]
        if people[item] >= PEOPLE_TO_SHOW:
            continue
        heads, other = 1, latest[item]
        while other >= 0 and not _may_be_one(source, uses.sources[other], squares):
            if (source < 0) == (uses.sources[other] < 0):
                heads += 1
            other = uses.earlier[other]
        if other < 0:
            uses.kept[use], uses.earlier[use], latest[item] = True, latest[item], use
            people[item] = max(people[item], heads)


@subkernel
def _may_be_one(first: int, second: int, squares: Squares) -> bool:
    if first >= 0 or second >= 0:
        return first == second
    if squares.spots[~first] == squares.spots[~second]:
        return True
    squared = 0.0
    for axis in range(3):
        squared += (squares.vectors[~first, axis] - squares.vectors[~second, axis]) ** 2
    return squared < _TOUCHING**2


@dataclass(frozen=True, eq=False)
class Whereabouts:
    """The distinct points of some posts, and who posted from each. Separate posts' add up."""

    points: Floats
    users: Headcount

    @staticmethod
    def total(parts: Sequence["Whereabouts"]) -> tuple["Whereabouts", Ints]:
        """The sum, and the position in it of each part's points, end to end."""
        points, which = distinct_points(np.concatenate([part.points for part in parts]))
        positions = np.split(which, np.cumsum([len(part.points) for part in parts[:-1]]))
        users = [
            part.users.grouped(at, len(points)) for part, at in zip(parts, positions, strict=True)
        ]
        return Whereabouts(points, Headcount.total(users)), which

    def is_exact(self) -> Bools:
        """Which points a model may hold as they are. Unknown authors at one point count as one."""
        return self.users.reaches(PEOPLE_TO_SHOW)

    def public(self) -> tuple[Floats, Floats]:
        """Each point as a model may hold it, and the side in km of the square that it stands for.

        That is the point itself if three known authors share it, or else the centre of the smallest
        square that three people share, or of the largest square.
        """
        public, side_km, is_placed = self.points.copy(), np.zeros(len(self.points)), self.is_exact()
        for level in range(TOP_LEVEL + 1):
            squares, which = np.unique(squares_of(self.points, level), return_inverse=True)
            is_shared = self.users.grouped(which, len(squares)).reaches(PEOPLE_TO_SHOW)
            fits = ~is_placed & (is_shared[which] | (level == TOP_LEVEL))
            public[fits] = centres_of(squares[which[fits]], level)
            side_km[fits] = SIDE_KM * 2**level
            is_placed |= fits
        return public, side_km
