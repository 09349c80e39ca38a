"""The first pass over the posts: where they lie, and which features two authors used."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from geolect.geo.clusters import distinct_points
from geolect.geo.privacy import authors_per_group, coarsen_unless_shared
from geolect.methods.corpus import Corpus
from geolect.methods.fusion.atlas import Atlas
from geolect.methods.fusion.features import POST, sightings
from geolect.methods.fusion.tally import author_weights
from geolect.runtime.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Survey:
    """Surveys of separate sets of authors add up.

    points: the distinct points.
    at_points: for each of them the posts' weight, the authors and the documents, as (3, points).
    sightings: each feature's key in sorted order, twice if two authors or more used it.
    """

    points: Floats
    at_points: Floats
    sightings: Ints
    private_keys: Ints
    authors: int

    @classmethod
    def of(cls, corpus: Corpus) -> "Survey":
        points, which = distinct_points(corpus.points)
        at_points = [
            np.bincount(which, author_weights(corpus.authors)),
            authors_per_group(which, corpus.authors, len(points)),
            np.bincount(which),
        ]
        seen = np.sort(sightings(corpus.tokens, corpus.authors))
        authors = len(np.unique(corpus.authors))
        return cls(points, np.array(at_points), seen, corpus.private_keys, authors)

    @staticmethod
    def total(parts: Sequence["Survey"]) -> "Survey":
        points, which = distinct_points(np.concatenate([part.points for part in parts]))
        rows = np.hstack([part.at_points for part in parts])
        seen = np.concatenate([part.sightings for part in parts])
        seen.sort()
        is_kept = np.ones(len(seen), np.bool_)
        np.not_equal(seen[2:], seen[:-2], out=is_kept[2:])
        distinct_keys = {id(part.private_keys): part.private_keys for part in parts}
        return Survey(
            points,
            np.array([np.bincount(which, row) for row in rows]),
            seen[is_kept],
            np.unique(np.concatenate(list(distinct_keys.values()))),
            sum(part.authors for part in parts),
        )

    @property
    def documents(self) -> int:
        return int(self.at_points[2].sum())

    def lexicon(self) -> Ints:
        """The sorted keys of the features that two authors used, the first of which is POST."""
        repeated = self.sightings[1:][self.sightings[1:] == self.sightings[:-1]]
        return np.concatenate([[POST], repeated[repeated != POST]])

    def atlas(self) -> Atlas:
        """Sites at points that a model may hold."""
        weights, authors, _ = self.at_points
        points, which = distinct_points(coarsen_unless_shared(self.points, authors))
        return Atlas.of(points, np.bincount(which, weights))
