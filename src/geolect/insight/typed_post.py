"""A post as it was typed, from which one word at a time can be taken out."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from geolect.core.posts import TEXT, Posts
from geolect.text.tokenizer import tokenize

_GAP = re.compile(r"(\s+|\|\|\|)")
# What a text that says nothing is like. An empty text will not do, as a model learns where people
# post only a photo. This word is in Linear B, so no model knows it.
_UNKNOWN_WORD = "\U00010000\U00010001\U00010002\U00010003"


class Word(NamedTuple):
    """A word as the tokeniser reads it, in the text or in another column."""

    column: str
    word: str


class TypedPost:
    """A text and its other columns.

    words: every word in order. spellings: how each distinct word was first typed.
    """

    def __init__(self, text: str, also: Mapping[str, str]) -> None:
        self.values = {TEXT: text, **also}
        self._typed = {column: TypedText(value) for column, value in self.values.items()}
        self.words = [Word(c, word) for c, typed in self._typed.items() for word in typed.words]
        self.spellings = {w: self._typed[w.column].spellings[w.word] for w in self.words}

    def without(self, word: Word) -> dict[str, str]:
        return self.values | {word.column: self._typed[word.column].without(word.word)}

    def alone(self, word: Word) -> dict[str, str]:
        return {word.column: self.spellings[word]}

    def with_neighbours(self, word: Word) -> dict[str, str]:
        return {word.column: self._typed[word.column].with_neighbours(word.word)}


def as_posts(rows: Sequence[Mapping[str, str]]) -> Posts:
    """Rows of values by column. A row without a text gets one that says nothing."""
    others = {column for row in rows for column in row} - {TEXT}
    also = {column: [row.get(column, "") for row in rows] for column in others}
    return Posts([row.get(TEXT, _UNKNOWN_WORD) for row in rows], also)


class TypedText:
    """The other words keep their capitals and spacing, which tell a place name from a word.

    words: every word in order, as the tokeniser reads it.
    spellings: how each distinct word was first typed.
    """

    def __init__(self, text: str) -> None:
        runs = _GAP.split(text)
        tokens = tokenize(runs)
        words_of: list[list[str]] = [[] for _ in runs]
        for run, words in zip(tokens.owners.tolist(), tokens.to_lists(), strict=True):
            words_of[run] += words
        self._pieces = [piece for run in zip(runs, words_of, strict=True) for piece in _cut(*run)]
        self._positions = [at for at, (word, _) in enumerate(self._pieces) if word]
        self.words = [self._pieces[at][0] for at in self._positions]
        self._first: dict[str, int] = {}
        for number, word in enumerate(self.words):
            self._first.setdefault(word, number)
        self.spellings = {word: self._typed(first, first) for word, first in self._first.items()}

    def without(self, unwanted: str) -> str:
        return "".join([" " if word == unwanted else typed for word, typed in self._pieces])

    def with_neighbours(self, word: str) -> str:
        """Its first use, from the word before to the word after."""
        first = self._first[word]
        return self._typed(max(first - 1, 0), min(first + 1, len(self.words) - 1))

    def _typed(self, first: int, last: int) -> str:
        pieces = self._pieces[self._positions[first] : self._positions[last] + 1]
        return "".join([typed for _, typed in pieces])


def _cut(run: str, words: list[str]) -> Iterator[tuple[str, str]]:
    """Cut a run without spaces before each of its words. Yields the word, or "", and the piece."""
    folded, starts, at = run.casefold(), [], 0
    for word in words:
        starts.append(folded.find(word, at))
        at = starts[-1] + len(word)
    if -1 in starts or len(folded) != len(run):  # the tokeniser changed more than capitals
        for word in words:
            yield from ((word, word), ("", " "))
    else:
        for word, (start, end) in zip(["", *words], pairwise([0, *starts, len(run)]), strict=True):
            yield word, run[start:end]
