"""A text as it was typed, from which one word at a time can be taken out."""

import re
from collections.abc import Iterator
from itertools import pairwise

from geolect.text.tokenizer import tokenize

_GAP = re.compile(r"(\s+|\|\|\|)")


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
        self.words = [word for word, _ in self._pieces if word]
        self.spellings: dict[str, str] = {}
        for word, typed in self._pieces:
            if word:
                self.spellings.setdefault(word, typed)

    def without(self, unwanted: str) -> str:
        return "".join([" " if word == unwanted else typed for word, typed in self._pieces])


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
