"""The words that a model knows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geolect.runtime.arrays import Ints
from geolect.runtime.records import check_keys, stored
from geolect.text.keys import KeyFinder, find
from geolect.text.ragged import Ragged
from geolect.text.tokenizer import Tokens, Words

WITHHELD = "@…"


@stored("vocabulary")
@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Words, numbered in the order of their keys.

    A word that may point to a person, such as a mention, keeps its key but loses its spelling.
    """

    words: Words

    def __len__(self) -> int:
        return len(self.words)

    def check(self) -> None:
        check_keys("the vocabulary's keys", self.words.keys)

    @classmethod
    def of(cls, words: Words, chosen: Ints, private_keys: Ints) -> "Vocabulary":
        """The `chosen` ids of `words`, without the spelling of those in sorted `private_keys`."""
        kept = words.take(chosen[np.argsort(words.keys[chosen])])
        codes = kept.codes
        is_mention = (codes.ids[codes.offsets[:-1]] == ord("@")) & (codes.lengths > 1)
        public = ~is_mention & (find(private_keys, kept.keys) < 0)
        return cls(Words(kept.keys, codes.where(public.repeat(codes.lengths)), kept.minor))

    def encode(self, tokens: Tokens) -> Ragged:
        """Each post's known words, in order, as ids into this vocabulary."""
        return tokens.posts.translated(self._finder(tokens.words.keys))

    @cached_property
    def _finder(self) -> KeyFinder:
        return KeyFinder(self.words.keys)

    def strings(self) -> list[str]:
        """Each word's spelling, or `WITHHELD`."""
        return [word or WITHHELD for word in self.words.strings()]


def posts_with_each_word(tokens: Tokens) -> Ints:
    return np.bincount(tokens.posts.counts(len(tokens.words)).ids, minlength=len(tokens.words))


def frequent_words(words: Words, frequencies: Ints, least: int, size: int | None = None) -> Ints:
    """The ids of at most `size` words with that frequency, bar lone letters and punctuation."""
    chosen = np.flatnonzero((frequencies >= max(least, 1)) & ~words.minor)
    if size is None:
        return chosen
    return chosen[np.lexsort((words.keys[chosen], -frequencies[chosen]))[:size]]
