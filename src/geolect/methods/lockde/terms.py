"""A model's words and word pairs, and how a post turns into features."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from geolect.methods.lockde.scop import PATTERNS
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.records import check_array, check_keys, require, stored
from geolect.text.keys import KeyFinder
from geolect.text.pairs import Pairs, map_pairs, pair_keys
from geolect.text.ragged import Counts, Ragged
from geolect.text.tokenizer import Tokens
from geolect.text.vocabulary import Vocabulary


@stored("lockde.pairs")
@dataclass(frozen=True, eq=False)
class PairList:
    """The pairs that were frequent enough to consider, in the order of their keys.

    words: (pairs, 2), ids in the vocabulary.
    patterns: (pairs, 2), SCoP's verdict against each word, or None if SCoP was not run.
    replaces: (pairs, 2), whether the pair takes each word's place in a post.
    ordered: bigrams rather than co-occurrences.
    """

    keys: Ints
    words: Ints
    patterns: Ints | None
    replaces: Bools
    ordered: bool

    def check(self) -> None:
        check_keys("the pairs' keys", self.keys)
        each = (len(self.keys), 2)
        check_array("the pairs' words", self.words, np.int32, each, 0)
        check_array("the words that pairs replace", self.replaces, np.bool_, each)
        if self.patterns is not None:
            check_array("SCoP's verdicts", self.patterns, np.integer, each, 0, len(PATTERNS) - 1)
        require((pair_keys(self.words) == self.keys).all(), "a pair's key is not that of its words")

    @classmethod
    def empty(cls) -> "PairList":
        words = np.zeros((0, 2), np.int32)
        return cls(np.zeros(0, np.int64), words, None, words.astype(np.bool_), ordered=True)


@stored("lockde.terms")
@dataclass(frozen=True, eq=False)
class Terms:
    """Terms are the words, then the pairs. Those that are `used` are the features, in that order.

    igr, documents: each term's gain ratio and frequency, before pairs replace words.
    """

    vocabulary: Vocabulary
    pairs: PairList
    igr: Floats
    documents: Ints
    used: Bools

    def check(self) -> None:
        words, each = len(self.vocabulary), (len(self.vocabulary) + len(self.pairs.keys),)
        require((self.pairs.words < words).all(), "a pair's word is not in the vocabulary")
        check_array("the gain ratios", self.igr, np.floating, each, 0, 1.001)
        check_array("the terms' frequencies", self.documents, np.integer, each, 0)
        check_array("the terms in use", self.used, np.bool_, each)

    @cached_property
    def feature_ids(self) -> Ints:
        """Each term's feature, or -1; then one more -1, which the id -1 picks."""
        return np.append(np.where(self.used, self.used.cumsum() - 1, -1), -1).astype(np.int32)

    def count(self, tokens: Tokens, *, binary: bool) -> Counts:
        """Each post's features, with chosen pairs put in and the words they replace taken out."""
        posts, width = self.vocabulary.encode(tokens), int(np.count_nonzero(self.used))
        if not len(self.pairs.keys):
            return posts.translated(self.feature_ids).counts(width, binary=binary)
        batches = map_pairs(
            lambda found: self._features(found).counts(width, binary=binary),
            posts,
            ordered=self.pairs.ordered,
        )
        return Counts.concatenate(batches)

    @cached_property
    def _pair_finder(self) -> KeyFinder:
        return KeyFinder(self.pairs.keys)

    def _features(self, found: Pairs) -> Ragged:
        posts, pair_ids = found.posts, self._pair_finder(found.keys)
        known = np.flatnonzero(pair_ids >= 0)
        replaced = self.pairs.replaces.take(pair_ids[known], axis=0)
        word_ids = posts.ids.copy()
        word_ids[found.positions.take(known, axis=0)[replaced]] = -1

        words = Ragged(posts.offsets, word_ids).translated(self.feature_ids)
        pairs = Ragged(found.offsets, pair_ids).translated(self.feature_ids[len(self.vocabulary) :])
        side_by_side = np.arange(2 * len(posts)).reshape(2, -1).T.ravel()
        both = Ragged.concatenate([words, pairs]).take(side_by_side)
        return Ragged(both.offsets[::2].copy(), both.ids)

    def spellings(self) -> pl.Series:
        """Each term as text."""
        words = pl.Series(self.vocabulary.strings(), dtype=pl.String)
        first, second = (words.gather(side) for side in self.pairs.words.T)
        return pl.concat([words, first + (" " if self.pairs.ordered else " & ") + second])
