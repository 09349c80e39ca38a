"""Pairs of words in a post: bigrams, or co-occurrences in any order."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeVar

import numpy as np

from geolect.runtime.arrays import Ints
from geolect.runtime.threads import parallel_map
from geolect.text.keys import span_keys
from geolect.text.ragged import Ragged, offsets_of, positions_of

T = TypeVar("T")

# More than a tweet holds; without a limit, a long text would cost the square of its length.
COOCCURRENCE_WINDOW = 40
_WORDS_PER_BATCH = 200_000


@dataclass(frozen=True, eq=False)
class Pairs:
    """Every pair in some posts.

    posts: the posts that they were found in.
    offsets: where each post's pairs start.
    positions: (pairs, 2), where the two words stand in the posts' `ids`.
    keys: equal for equal pairs of ids.
    """

    posts: Ragged
    offsets: Ints
    positions: Ints
    keys: Ints

    @classmethod
    def of(cls, posts: Ragged, *, ordered: bool) -> "Pairs":
        """Bigrams if `ordered`; else any two different words, the lower id first."""
        at = np.arange(len(posts.ids))
        words_after = posts.offsets[1:].repeat(posts.lengths) - at - 1
        partners = np.minimum(words_after, 1 if ordered else COOCCURRENCE_WINDOW)
        offsets = offsets_of(partners)[posts.offsets]
        positions = np.empty((offsets[-1], 2), np.int32)
        positions[:, 0], positions[:, 1] = at.repeat(partners), positions_of(at + 1, partners)
        if not ordered:
            first, second = posts.ids.take(positions).T
            positions[first > second] = positions[first > second, ::-1]
            offsets, positions = offsets_of(first != second)[offsets], positions[first != second]
        return cls(posts, offsets, positions, pair_keys(posts.ids.take(positions)))


def pair_keys(words: Ints) -> Ints:
    """A key for each row of two words' ids."""
    cuts = np.arange(0, words.size + 1, 2)
    return span_keys(words.ravel(), cuts[:-1], cuts[1:])


def map_pairs(work: Callable[[Pairs], T], posts: Ragged, *, ordered: bool) -> list[T]:
    """`work` on the pairs of each batch of posts, since all of them at once would fill memory."""
    cuts = np.flatnonzero(np.diff(posts.offsets[:-1] // _WORDS_PER_BATCH)) + 1
    batches = [posts.offsets[start : end + 1] for start, end in pairwise([0, *cuts, len(posts)])]

    def work_on(offsets: Ints) -> T:
        batch = Ragged(offsets - offsets[0], posts.ids[offsets[0] : offsets[-1]])
        return work(Pairs.of(batch, ordered=ordered))

    return list(parallel_map(work_on, batches))
