"""The tokeniser that every method shares. docs/methods.md lists its rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from geolect.runtime.arrays import Bools, Ints
from geolect.runtime.records import check_array, require, stored
from geolect.runtime.threads import is_one_task, parallel_map
from geolect.text.characters import LETTER, PUNCTUATION, characters
from geolect.text.keys import intern, span_keys
from geolect.text.ragged import Ragged, offsets_of, positions_of
from geolect.text.scanner import scan

_SMALLEST_TASK, _LARGEST_TASK = 40_000, 800_000  # in characters


@stored("words")
@dataclass(frozen=True, eq=False)
class Words:
    """Distinct tokens: their keys, their code points, and which are lone letters or punctuation."""

    keys: Ints
    codes: Ragged
    minor: Bools

    def __len__(self) -> int:
        return len(self.keys)

    def check(self) -> None:
        codes = self.codes
        check_array("the words' keys", self.keys, np.int64, (len(codes),), 0)
        check_array("the minor words", self.minor, np.bool_, (len(codes),))
        spelled = span_keys(codes.ids, codes.offsets[:-1], codes.offsets[1:])
        agree = (spelled == self.keys) | (codes.lengths == 0)
        require(agree.all(), "a word's key is not that of its spelling")

    def take(self, ids: Ints) -> "Words":
        return Words(self.keys[ids], self.codes.take(ids), self.minor[ids])

    def strings(self) -> list[str]:
        letters = self.codes.ids.astype("<u4").tobytes().decode("utf-32-le")
        return [letters[start:end] for start, end in pairwise(self.codes.offsets.tolist())]

    @staticmethod
    def merge(parts: Sequence["Words"]) -> tuple["Words", list[Ints]]:
        """The distinct words of all parts, and for each part its words' new ids."""
        everything = Words(
            np.concatenate([part.keys for part in parts]),
            Ragged.concatenate([part.codes for part in parts]),
            np.concatenate([part.minor for part in parts]),
        )
        ids, firsts = intern(everything.keys)
        return everything.take(firsts), np.split(ids, np.cumsum([len(p) for p in parts[:-1]]))


@dataclass(frozen=True, eq=False)
class Tokens:
    """Posts as ids into `words`. A document is one post or several: `owners` says whose each is."""

    words: Words
    posts: Ragged
    owners: Ints
    documents: int

    def take(self, documents: Ints) -> "Tokens":
        """The posts of the given distinct documents, which are renumbered in the given order."""
        renumbered = np.full(self.documents, -1, np.int32)
        renumbered[documents] = np.arange(len(documents))
        posts = np.flatnonzero(renumbered[self.owners] >= 0)
        owners = renumbered[self.owners[posts]]
        return Tokens(self.words, self.posts.take(posts), owners, len(documents))

    def of_posts(self, posts: Ints, owners: Ints, documents: int) -> "Tokens":
        """The given posts under new owners, with only the words that they use."""
        rows = self.posts.take(posts)
        ids, firsts = intern(self.words.keys.take(rows.ids))
        return Tokens(
            self.words.take(rows.ids[firsts]), Ragged(rows.offsets, ids), owners, documents
        )

    def to_lists(self) -> list[list[str]]:
        """Each post's tokens as strings."""
        strings, ids = self.words.strings(), self.posts.ids.tolist()
        spans = pairwise(self.posts.offsets.tolist())
        return [[strings[word] for word in ids[start:end]] for start, end in spans]


def tokenize(texts: Sequence[str]) -> Tokens:
    """Tokenise texts, each of which is a document. `|||` parts a document into posts."""
    parts = list(parallel_map(lambda span: _tokenize(texts[span]), text_spans(texts)))
    if len(parts) == 1:
        return parts[0]
    words, new_ids = Words.merge([part.words for part in parts])
    posts = [
        Ragged(p.posts.offsets, ids[p.posts.ids]) for p, ids in zip(parts, new_ids, strict=True)
    ]
    first_documents = offsets_of(np.array([part.documents for part in parts])).tolist()
    owners = [part.owners + first for part, first in zip(parts, first_documents, strict=False)]
    return Tokens(words, Ragged.concatenate(posts), np.concatenate(owners), len(texts))


def text_spans(texts: Sequence[str]) -> list[slice]:
    """Cut texts into runs of about equal work, whether they are single words or whole timelines."""
    return spans_by_length(np.fromiter(map(len, texts), np.int64, len(texts)))


def spans_by_length(lengths: Ints) -> list[slice]:
    if len(lengths) <= 1:
        return [slice(0, len(lengths))]
    cost_of_a_row = 80
    work = np.cumsum(lengths + cost_of_a_row)
    tasks = 1 if is_one_task() else 8  # so that no core waits long
    size = np.clip(work[-1] // tasks + 1, _SMALLEST_TASK, _LARGEST_TASK)
    cuts = np.flatnonzero(np.diff(work // size)) + 1
    return [slice(start, stop) for start, stop in pairwise([0, *cuts.tolist(), len(lengths)])]


def _tokenize(texts: Sequence[str]) -> Tokens:
    codes, kinds = characters(texts)
    starts, ends, post_ends = np.empty((3, len(codes) + 1), np.int64)
    owners = np.empty(len(codes), np.int32)
    token_count, post_count = scan(codes, kinds, starts, ends, post_ends[1:], owners)
    post_ends[0] = 0

    keys = span_keys(codes, starts[:token_count], ends[:token_count])
    ids, firsts = intern(keys)
    starts, lengths = starts[firsts], ends[firsts] - starts[firsts]
    spelling = Ragged(offsets_of(lengths), codes[positions_of(starts, lengths)])
    minor = (lengths == 1) & ((kinds[starts] == LETTER) | (kinds[starts] == PUNCTUATION))
    posts = Ragged(post_ends[: post_count + 1].copy(), ids)
    words = Words(keys[firsts], spelling, minor)
    return Tokens(words, posts, owners[:post_count].copy(), len(texts))
