"""Counting who used which feature where. Counts of separate sets of authors add up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from geolect.core.corpus import Corpus
from geolect.geo.privacy import Headcount
from geolect.methods.fusion.shards import Shards
from geolect.methods.fusion.sites import Sites
from geolect.methods.fusion.sources.text.features import (
    MOST_SIGHTINGS,
    NGRAM_LENGTHS,
    POST,
    count_features,
    sightings,
)
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.kernels import kernel
from geolect.text.keys import KeyFinder
from geolect.text.ragged import Counts, Ragged, Rows

MOST_FEATURES = 3_000_000


def find_lexicon(shards: Shards, column: str) -> Ints:
    """The sorted keys of POST and the features of two authors, or of more if those are many."""
    seen = shards.reduce("Reading", partial(_sightings, column), _all_sightings)
    for _ in range(1, MOST_SIGHTINGS):
        seen = seen[1:][seen[1:] == seen[:-1]]
        keys = seen[np.diff(seen, prepend=POST) > 0]
        if len(keys) <= MOST_FEATURES:
            break
    return np.concatenate([[POST], keys])


def _sightings(column: str, corpus: Corpus) -> Ints:
    return np.sort(sightings(corpus.tokens_of(column), corpus.authors))


def _all_sightings(parts: Sequence[Ints]) -> Ints:
    seen = np.concatenate(parts)
    seen.sort()
    is_kept = np.ones(len(seen), np.bool_)
    np.not_equal(seen[MOST_SIGHTINGS:], seen[:-MOST_SIGHTINGS], out=is_kept[MOST_SIGHTINGS:])
    return seen[is_kept]


@dataclass(frozen=True, eq=False)
class Uses:
    """by_site: sites × features. An author's use of a feature counts 1, shared among their sites.
    authors: how many authors used each feature.
    people: those behind each feature, as the privacy rule counts them.
    """

    by_site: Counts
    authors: Ints
    people: Headcount

    @classmethod
    def of(cls, sites: Sites, lexicon: KeyFinder, column: str, corpus: Corpus) -> "Uses":
        """From all the documents of some authors."""
        tokens = corpus.tokens_of(column)
        counts = count_features(tokens, lexicon, NGRAM_LENGTHS).pooled(tokens.owners, len(corpus))
        distinct, authors = np.unique(corpus.authors, return_inverse=True)
        documents = Ragged.grouping(authors, len(distinct))
        users, shares = np.zeros(counts.width, np.int32), np.empty_like(counts.values)
        totals = np.zeros(counts.width, np.float32)
        _share_out(counts.arrays, documents.offsets, documents.ids, totals, shares, users)
        by_site = Counts(counts.offsets, counts.ids, shares, counts.width).gathered(
            Ragged.grouping(sites.site_of(corpus.points), len(sites.places))
        )
        return cls(by_site, users, corpus.headcount(counts.pattern, counts.width))

    @staticmethod
    def total(parts: Sequence["Uses"]) -> "Uses":
        site_count = len(parts[0].by_site)
        stacked = Counts.concatenate([part.by_site for part in parts])
        return Uses(
            stacked.pooled(np.tile(np.arange(site_count), len(parts)), site_count),
            reduce(np.add, (part.authors for part in parts)),
            Headcount.total([part.people for part in parts]),
        )


@kernel
def _share_out(
    rows: Rows, author_offsets: Ints, documents: Ints, totals: Floats, shares: Floats, users: Ints
) -> None:
    offsets, ids, values = rows
    for author in range(len(author_offsets) - 1):
        own = documents[author_offsets[author] : author_offsets[author + 1]]
        for document in own:
            for entry in range(offsets[document], offsets[document + 1]):
                users[ids[entry]] += totals[ids[entry]] == 0
                totals[ids[entry]] += values[entry]
        for document in own:
            for entry in range(offsets[document], offsets[document + 1]):
                shares[entry] = values[entry] / totals[ids[entry]]
        for document in own:
            for entry in range(offsets[document], offsets[document + 1]):
                totals[ids[entry]] = 0
