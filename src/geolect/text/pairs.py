"""Pairs of words in a post: bigrams, or co-occurrences in any order."""

from dataclasses import dataclass

import numpy as np

from geolect.runtime.arrays import Ints
from geolect.text.keys import span_keys
from geolect.text.ragged import Ragged, offsets_of, positions_of

# More than a tweet holds; without a limit, a long text would cost the square of its length.
COOCCURRENCE_WINDOW = 40


@dataclass(frozen=True, eq=False)
class Pairs:
    """Every pair in some posts.

    offsets: where each post's pairs start.
    positions: (pairs, 2), where the two words stand in the posts' `ids`.
    keys: equal for equal pairs of ids.
    """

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
        cuts = np.arange(0, positions.size + 1, 2)
        return cls(
            offsets, positions, span_keys(posts.ids.take(positions).ravel(), cuts[:-1], cuts[1:])
        )
