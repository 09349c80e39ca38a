"""Where a model's training posts lay, and the points that stood in for whole cities."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geolect.core.corpus import Corpus
from geolect.geo.clusters import distinct_points
from geolect.geo.privacy import PEOPLE_TO_SHOW, coarsen
from geolect.geo.sphere import distance_km, parse_point
from geolect.geo.towns import describe_area
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.runtime.records import check_points, require, stored

NO_POINTS = np.zeros((0, 2))
_STAND_IN_SHARE = 0.05
_STAND_IN_POSTS = 10  # in a handful of posts, every point holds 5%
_SAMPLE = 2000
_TYPED_WITHIN_KM = 0.015  # four decimals are enough to name a point


@stored("footprint")
@dataclass(frozen=True, eq=False)
class Footprint:
    """area: in words. sample: coarsened training points. stand_ins: those with over 5% of posts."""

    documents: int
    area: str
    sample: Floats
    stand_ins: Floats

    def check(self) -> None:
        check_points("the sample of training points", self.sample)
        check_points("the stand-in points", self.stand_ins)
        require(len(self.sample) <= self.documents, "there are more training points than posts")

    @classmethod
    def of(cls, corpus: Corpus, stand_ins: Floats, documents: int) -> "Footprint":
        """From all the `documents`, or a sample of them."""
        points = corpus.public_points
        # Retweets can make a stand-in of a home, which the corpus knows to hide.
        hidden = corpus.points[(corpus.points != points).any(axis=1)]
        stand_ins = stand_ins[[not lies_at(hidden, point[None]).any() for point in stand_ins]]
        chosen = np.random.default_rng(0).permutation(len(points))[:_SAMPLE]
        # Sorted, so that the sample says nothing of which post was where.
        distinct, which = distinct_points(coarsen(points[chosen]))
        sample = distinct[np.sort(which)]
        return cls(documents, describe_area(sample), sample, stand_ins)


def find_stand_ins(points: Floats, authors: Ints, dropped: Floats = NO_POINTS) -> Floats:
    """Name the points that hold over 5% of posts. Returns those that a model may hold.

    authors: codes, which are negative for unknown authors.
    """
    located = ~np.isnan(points[:, 0])
    distinct, which = distinct_points(points[located])
    known = authors[located] >= 0
    visits = np.unique(which[known].astype(np.int64) << 32 | authors[located][known])
    is_exact = np.bincount(visits >> 32, minlength=len(distinct)) >= PEOPLE_TO_SHOW
    return stand_ins_among(distinct, np.bincount(which), is_exact, dropped)


def stand_ins_among(
    distinct: Floats, posts: Ints | Floats, is_exact: Bools, dropped: Floats = NO_POINTS
) -> Floats:
    """`find_stand_ins`, given each distinct point's posts and whether a model may hold it."""
    heavy = np.flatnonzero((posts > _STAND_IN_SHARE * posts.sum()) & (posts >= _STAND_IN_POSTS))
    kept = heavy[~lies_at(distinct[heavy], dropped)]
    for point in kept[np.argsort(-posts[kept], kind="stable")]:
        named = "{:.6f},{:.6f}".format(*distinct[point])
        log.info(
            "%.1f%% of posts lie at %s. If that point stands in for a whole city, "
            "leave it out with --drop-point=%s",
            *(100 * posts[point] / posts.sum(), named, named),
        )
    return distinct[heavy[is_exact[heavy]]]


def resolve_points(typed: Sequence[str | Sequence[float]], points: Floats) -> Floats:
    """For each typed point, the most used of `points` that it could be a rounding of."""
    resolved = np.empty((len(typed), 2))
    for row, given in enumerate(typed):
        near = points[could_be(points, given)]
        if not len(near):
            raise nothing_to_drop(given)
        distinct, which = distinct_points(near)
        resolved[row] = distinct[np.bincount(which).argmax()]
    return resolved


def could_be(points: Floats, typed: str | Sequence[float]) -> Bools:
    """Which points a typed one could be a rounding of."""
    return distance_km(points, parse_point(typed)) <= _TYPED_WITHIN_KM


def nothing_to_drop(typed: str | Sequence[float]) -> GeolectError:
    return GeolectError(f"cannot drop the point {typed}: no post lies there")


def lies_at(points: Floats, targets: Floats) -> Bools:
    """Which points are one of `targets`, to the 10 cm that a file's rounding may have cost."""
    found = np.zeros(len(points), np.bool_)
    for target in targets:
        found |= (np.abs(points - target) < 1e-6).all(axis=1)
    return found
