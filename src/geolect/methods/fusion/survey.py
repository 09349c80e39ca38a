"""The first pass over the posts: where they lie, and which features two authors used."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from geolect.core.corpus import Corpus
from geolect.geo.clusters import distinct_points
from geolect.geo.privacy import Whereabouts
from geolect.methods.fusion.atlas import Atlas
from geolect.methods.fusion.features import MOST_SIGHTINGS, POST, sightings
from geolect.methods.fusion.tally import author_weights
from geolect.runtime.arrays import Floats, Ints

MOST_FEATURES = 3_000_000


@dataclass(frozen=True, eq=False)
class Survey:
    """Surveys of separate sets of authors add up.

    whereabouts: the distinct points, with the weight and the documents at each.
    sightings: features' keys in sorted order, once for each author up to MOST_SIGHTINGS.
    private_keys: as in `Corpus`.
    """

    whereabouts: Whereabouts
    weight_at: Floats
    documents_at: Ints | Floats
    sightings: Ints
    private_keys: Ints
    authors: int

    @classmethod
    def of(cls, corpus: Corpus) -> "Survey":
        whereabouts, which = corpus.whereabouts()
        return cls(
            whereabouts,
            np.bincount(which, author_weights(corpus.authors)).astype(np.float64),
            np.bincount(which),
            np.sort(sightings(corpus.tokens, corpus.authors)),
            corpus.private_keys,
            len(np.unique(corpus.authors)),
        )

    @staticmethod
    def total(parts: Sequence["Survey"]) -> "Survey":
        whereabouts, which = Whereabouts.total([part.whereabouts for part in parts])

        def summed(name: str) -> Floats:
            values = np.concatenate([getattr(part, name) for part in parts])
            return np.bincount(which, values).astype(np.float64)

        seen = np.concatenate([part.sightings for part in parts])
        seen.sort()
        is_kept = np.ones(len(seen), np.bool_)
        np.not_equal(seen[MOST_SIGHTINGS:], seen[:-MOST_SIGHTINGS], out=is_kept[MOST_SIGHTINGS:])
        private_keys = parts[0].private_keys
        for part in parts:
            if part.private_keys is not private_keys:  # the shards of one corpus share theirs
                private_keys = np.union1d(private_keys, part.private_keys)
        at_points = summed("weight_at"), summed("documents_at")
        authors = sum(part.authors for part in parts)
        return Survey(whereabouts, *at_points, seen[is_kept], private_keys, authors)

    @property
    def documents(self) -> int:
        return int(self.documents_at.sum())

    def lexicon(self) -> Ints:
        """The sorted keys of POST and the features of two authors, or more if those are many."""
        seen = self.sightings
        for _ in range(1, MOST_SIGHTINGS):
            seen = seen[1:][seen[1:] == seen[:-1]]
            keys = seen[np.diff(seen, prepend=POST) > 0]
            if len(keys) <= MOST_FEATURES:
                break
        return np.concatenate([[POST], keys])

    def atlas(self) -> Atlas:
        """Sites at points that a model may hold."""
        public, side_km = self.whereabouts.public()
        points, which = distinct_points(public)
        atlas = Atlas.of(points, np.bincount(which, self.weight_at).astype(np.float64))
        # Posts lie anywhere in their squares, which widens their sites.
        sites, places = atlas.site_of(points)[which], atlas.places
        in_squares = np.bincount(sites, self.weight_at * side_km**2 / 6, len(places))
        squared = places.spread_km**2 + in_squares / np.bincount(sites, self.weight_at, len(places))
        return replace(atlas, places=replace(places, spread_km=np.sqrt(squared, dtype=np.float32)))
