"""The words that a model knows."""

from dataclasses import dataclass

import numpy as np

from geolect.runtime.arrays import Ints
from geolect.runtime.records import check_keys, stored
from geolect.text.keys import find
from geolect.text.ragged import Ragged
from geolect.text.tokenizer import Tokens, Words

WITHHELD = "@…"


@stored("vocabulary")
@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Words, numbered in the order of their keys.

    Mentions and authors' ids name people, so they keep their key but lose their spelling.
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

    @classmethod
    def frequent(
        cls, tokens: Tokens, private_keys: Ints, *, min_posts: int, size: int | None = None
    ) -> "Vocabulary":
        """Words in `min_posts` posts or more, bar lone letters and punctuation; at most `size`."""
        words = tokens.words
        posts_with = np.bincount(tokens.posts.counts(len(words)).ids, minlength=len(words))
        chosen = np.flatnonzero((posts_with >= max(min_posts, 1)) & ~words.minor)
        if size is not None:
            chosen = chosen[np.lexsort((words.keys[chosen], -posts_with[chosen]))[:size]]
        return cls.of(words, chosen, private_keys)

    def encode(self, tokens: Tokens) -> Ragged:
        """Each post's known words, in order, as ids into this vocabulary."""
        return tokens.posts.translated(find(self.words.keys, tokens.words.keys))

    def strings(self) -> list[str]:
        """Each word's spelling, or `WITHHELD`."""
        return [word or WITHHELD for word in self.words.strings()]
