"""The first pass over the posts: where they lie, and which other columns they have."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from geolect.core.corpus import Corpus
from geolect.geo.clusters import distinct_points
from geolect.geo.privacy import Whereabouts
from geolect.methods.fusion.sites import Sites
from geolect.runtime.arrays import Floats, Ints


def author_weights(authors: Ints) -> Floats:
    """Each document's weight, such that an author with n documents counts as √n."""
    weights: Floats = np.bincount(authors)[authors] ** -0.5
    return weights


@dataclass(frozen=True, eq=False)
class PointCounts:
    """Counts of separate sets of authors add up.

    whereabouts: the distinct points, with the weight and the documents at each.
    private_keys: as in `Corpus`.
    columns: those besides the text in which some post has a value.
    """

    whereabouts: Whereabouts
    weight_at: Floats
    documents_at: Ints | Floats
    private_keys: Ints
    authors: int
    columns: list[str]

    @classmethod
    def of(cls, corpus: Corpus) -> "PointCounts":
        whereabouts, which = corpus.whereabouts()
        also = corpus.posts.also
        return cls(
            whereabouts,
            np.bincount(which, author_weights(corpus.authors)).astype(np.float64),
            np.bincount(which),
            corpus.private_keys,
            len(np.unique(corpus.authors)),
            [name for name in also if any(also[name][row] for row in corpus.post_rows)],
        )

    @staticmethod
    def total(parts: Sequence["PointCounts"]) -> "PointCounts":
        whereabouts, which = Whereabouts.total([part.whereabouts for part in parts])

        def summed(name: str) -> Floats:
            values = np.concatenate([getattr(part, name) for part in parts])
            return np.bincount(which, values).astype(np.float64)

        private_keys = parts[0].private_keys
        for part in parts:
            if part.private_keys is not private_keys:  # the shards of one corpus share theirs
                private_keys = np.union1d(private_keys, part.private_keys)
        return PointCounts(
            whereabouts,
            summed("weight_at"),
            summed("documents_at"),
            private_keys,
            sum(part.authors for part in parts),
            sorted({name for part in parts for name in part.columns}),
        )

    @property
    def documents(self) -> int:
        return int(self.documents_at.sum())

    def sites(self) -> Sites:
        """Sites at points that a model may hold."""
        public, side_km = self.whereabouts.public()
        points, which = distinct_points(public)
        sites = Sites.of(points, np.bincount(which, self.weight_at).astype(np.float64))
        # Posts lie anywhere in their squares, which widens their sites.
        owners, places = sites.site_of(points)[which], sites.places
        in_squares = np.bincount(owners, self.weight_at * side_km**2 / 6, len(places))
        squared = places.spread_km**2 + in_squares / np.bincount(
            owners, self.weight_at, len(places)
        )
        sites = sites.with_weights(self.weight_by_site(sites))
        spread_km = np.sqrt(squared, dtype=np.float32)
        return replace(sites, places=replace(places, spread_km=spread_km, prior=sites.prior))

    def weight_by_site(self, sites: Sites) -> Floats:
        owners = sites.site_of(self.whereabouts.points)
        return np.bincount(owners, self.weight_at, len(sites.places)).astype(np.float64)
