"""Counting who used which feature where. Tallies of separate sets of authors add up."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from geolect.core.corpus import Corpus
from geolect.geo.privacy import Headcount
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.kernels import kernel
from geolect.text.ragged import Counts, Ragged


def author_weights(authors: Ints) -> Floats:
    """Each document's weight, such that an author with n documents counts as √n."""
    weights: Floats = np.bincount(authors)[authors] ** -0.5
    return weights


@dataclass(frozen=True, eq=False)
class Tally:
    """uses: sites × features. An author's use of a feature counts 1, shared among their sites.
    authors: how many authors used each feature.
    posts: the weight of the posts at each site.
    people: those behind each feature, as the privacy rule counts them.
    """

    uses: Counts
    authors: Ints
    posts: Floats
    people: Headcount

    @classmethod
    def of(cls, counts: Counts, sites: Ints, corpus: Corpus, site_count: int) -> "Tally":
        """From the feature counts and the site of every document of some authors."""
        distinct, authors = np.unique(corpus.authors, return_inverse=True)
        documents = Ragged.grouping(authors, len(distinct))
        users = np.zeros(counts.width, np.int32)
        shares = np.empty(len(counts.values), np.float32)
        totals = np.zeros(counts.width, np.float32)
        rows = counts.offsets, counts.ids, counts.values
        _share_out(*rows, documents.offsets, documents.ids, totals, shares, users)
        uses = Counts(counts.offsets, counts.ids, shares, counts.width)
        uses = uses.gathered(Ragged.grouping(sites, site_count))
        posts = np.bincount(sites, author_weights(authors), site_count).astype(np.float64)
        return cls(uses, users, posts, corpus.headcount(counts.pattern, counts.width))

    @staticmethod
    def total(parts: Sequence["Tally"]) -> "Tally":
        site_count = len(parts[0].posts)
        stacked = Counts.concatenate([part.uses for part in parts])
        uses = stacked.pooled(np.tile(np.arange(site_count), len(parts)), site_count)
        authors = reduce(np.add, (part.authors for part in parts))
        posts = reduce(np.add, (part.posts for part in parts))
        return Tally(uses, authors, posts, Headcount.total([part.people for part in parts]))


@kernel
def _share_out(
    offsets: Ints,
    ids: Ints,
    values: Floats,
    author_offsets: Ints,
    documents: Ints,
    totals: Floats,
    shares: Floats,
    users: Ints,
) -> None:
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
