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

    words: every word in order. distinct: each of them once.
    When one is taken out, the others keep their capitals and spacing, which tell a place name from
    a word.
    """

    def __init__(self, text: str, also: Mapping[str, str]) -> None:
        self.values = {TEXT: text, **also}
        self._pieces = {column: _pieces(value) for column, value in self.values.items()}
        self.words: list[Word] = []
        self._first: dict[Word, int] = {}  # its position among its column's pieces
        for column, pieces in self._pieces.items():
            for at, (word, _) in enumerate(pieces):
                if word:
                    self.words.append(Word(column, word))
                    self._first.setdefault(self.words[-1], at)
        self.distinct = list(self._first)

    def without(self, word: Word) -> dict[str, str]:
        pieces = self._pieces[word.column]
        rest = "".join([" " if other == word.word else typed for other, typed in pieces])
        return self.values | {word.column: rest}

    def alone(self, word: Word) -> dict[str, str]:
        """The word as it was first typed."""
        _, typed = self._pieces[word.column][self._first[word]]
        return {word.column: typed}

    def with_neighbours(self, word: Word) -> dict[str, str]:
        """Its first use, from the word before to the word after."""
        pieces, first = self._pieces[word.column], self._first[word]
        before = next((at for at in reversed(range(first)) if pieces[at][0]), first)
        after = next((at for at in range(first + 1, len(pieces)) if pieces[at][0]), first)
        return {word.column: "".join([typed for _, typed in pieces[before : after + 1]])}


def posts_from_rows(rows: Sequence[Mapping[str, str]]) -> Posts:
    """Rows of values by column. A row without a text gets one that says nothing."""
    others = {column for row in rows for column in row} - {TEXT}
    also = {column: [row.get(column, "") for row in rows] for column in others}
    return Posts([row.get(TEXT, _UNKNOWN_WORD) for row in rows], also)


def _pieces(text: str) -> list[tuple[str, str]]:
    """The whole text as pairs of a word, or "" between words, and what was typed for it."""
    runs = _GAP.split(text)
    tokens = tokenize(runs)
    words_of: list[list[str]] = [[] for _ in runs]
    for run, words in zip(tokens.owners.tolist(), tokens.to_lists(), strict=True):
        words_of[run] += words
    return [piece for run in zip(runs, words_of, strict=True) for piece in _cut(*run)]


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
