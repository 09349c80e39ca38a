"""Texts as words, for matching names.

Unlike the methods' tokeniser, this keeps capitals and positions, and folds accents away. A key
covers letters alone, so that "Puerto Rico", "#PuertoRico" and "puertorico" share one.
"""

import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from geolect.runtime.arrays import Ints, Records
from geolect.runtime.kernels import kernel, lean_kernel
from geolect.text import characters

# What parts a word from the one before, weakest first. A name runs over gaps up to DOT.
GLUED, SPACE, DOT, COMMA, STOP = range(5)
# The other kinds of character. An UNSPACED one is a word by itself.
_IGNORED, _HASH, _AT, LOWER, UPPER, CASELESS, _HIRAGANA, _KATAKANA, UNSPACED, FLAG = range(5, 15)
# A word's shape is the kind of its first letter, or this where all of several are capitals.
ALL_UPPER = 15

WORD = np.dtype(
    [
        ("key", np.uint64),
        ("start", np.int32),  # in its text
        ("end", np.int32),
        ("first", np.int32),  # in `SplitTexts.letters`
        ("last", np.int32),
        ("gap", np.uint8),
        ("shape", np.uint8),
        ("in_hashtag", np.bool_),
    ],
    align=True,
)
KEY_FACTOR = np.uint64(0x9E3779B97F4A7C15)  # key = (key + letter) * KEY_FACTOR, letter by letter

_CODES = 0x20000  # rarer characters are passed over
_SIGNS = {
    **dict.fromkeys(" \t-‐‑_'’‘ʻʼʽ`´・", SPACE),
    **dict.fromkeys('!?\n\r:"“”。؟', STOP),
    **dict.fromkeys("\u200e\u200f\u202a\u202b\u202c\u2066\u2067\u2068\u2069", SPACE),  # direction
    ".": DOT,
    "#": _HASH,
    "@": _AT,
    "ـ": _IGNORED,
}
# Letters that people write for one another, which no decomposition joins.
_ALIKE = str.maketrans("ıłøđðħةىیکヶ", "iloddhهييكケ")
_KINDS = {
    characters.IGNORED: _IGNORED,
    characters.SPACE: SPACE,
    characters.FLAG_HALF: FLAG,
    characters.IDEOGRAPH: UNSPACED,
    characters.UNSPACED_LETTER: UNSPACED,
    characters.LEADING_SIGN: UNSPACED,
    characters.HIRAGANA: _HIRAGANA,
    characters.KATAKANA: _KATAKANA,
}
_INDIC, _THAI, _HANGUL = range(0x900, 0xE00), range(0xE00, 0xF00), range(0xAC00, 0xD7A4)
_COLON, _SLASH, _BLANK, _UNDERSCORE = map(ord, ":/ _")


class SplitTexts(NamedTuple):
    """Text `i` is `words[offsets[i]:offsets[i + 1]]`. `letters` are all their folded letters."""

    offsets: Ints
    words: Records
    letters: Ints


def folding_table() -> Ints:
    """For each code point, its folded letter times 256 plus its kind."""
    folded = (_fold(chr(code)) for code in range(_CODES))
    return np.array([ord(letter) << 8 | kind for letter, kind in folded], np.uint32)


def _fold(given: str) -> tuple[str, int]:
    plain = unicodedata.normalize("NFKC", given)
    if given in _SIGNS or plain in _SIGNS:
        return given, _SIGNS.get(given, _SIGNS.get(plain, COMMA))
    letter = plain[0]
    kind = characters.kind_of(ord(letter))
    if kind == characters.MARK:  # an accent, except in the scripts that write vowels so
        return letter, UNSPACED if ord(letter) in _THAI else CASELESS if ord(
            letter
        ) in _INDIC else _IGNORED
    if ord(letter) in _HANGUL:  # Korean joins particles to its names
        return letter, UNSPACED
    if kind in _KINDS:
        return letter.translate(_ALIKE), _KINDS[kind]
    if not plain.isalpha():
        return letter, COMMA
    bare = unicodedata.normalize("NFD", letter.casefold())[0].translate(_ALIKE)
    return bare, UPPER if letter.isupper() else LOWER if letter.islower() else CASELESS


def split_words(texts: Sequence[str], folding: Ints) -> SplitTexts:
    """The words of `texts`, cut also at capitals, without links and @handles."""
    codes, ends = characters.code_points(texts)
    found = SplitTexts(
        np.zeros(len(texts) + 1, np.int64), np.empty(len(codes), WORD), np.empty_like(codes)
    )
    _split(codes, ends, folding, found)
    return found._replace(words=found.words[: found.offsets[-1]])


@lean_kernel
def _split(codes: Ints, ends: Ints, folding: Ints, found: SplitTexts) -> None:
    offsets, words, letters = found
    at = count = written = 0
    last_code = np.uint32(len(folding) - 1)
    for text in range(len(ends)):
        origin, end = at, ends[text]
        gap, in_hashtag = STOP, False
        while at < end:
            code = codes[np.uint64(at)]
            folded = folding[min(code, last_code)]
            kind = folded & 255
            at += 1
            if kind < LOWER:
                if kind == _AT:
                    while at < end and (
                        codes[at] == _UNDERSCORE
                        or 48 <= codes[at] <= 57
                        or 97 <= (codes[at] | 32) <= 122
                    ):
                        at += 1
                    gap = max(gap, COMMA)
                elif kind == _HASH:
                    gap, in_hashtag = max(gap, COMMA), True
                elif kind != _IGNORED:
                    if code == _COLON and at < end and codes[at] == _SLASH:
                        while at < end and _BLANK < codes[at] < 128:
                            at += 1
                    gap = max(gap, kind)
                    if in_hashtag and code != _UNDERSCORE:
                        gap, in_hashtag = max(gap, COMMA), False
                continue

            word = words[np.uint64(count)]
            word["start"], word["first"] = at - 1 - origin, written
            letters[np.uint64(written)] = folded >> 8
            key = np.uint64(folded >> 8) * KEY_FACTOR
            written += 1
            shape = previous = kind
            limit = min(at + 1, end) if kind == FLAG else at if kind == UNSPACED else end
            while at < limit:
                folded = folding[min(codes[np.uint64(at)], last_code)]
                kind = folded & 255
                if kind != previous:
                    if kind == _IGNORED:
                        at += 1
                        continue
                    if not (previous == UPPER and kind == LOWER):
                        break
                    previous = LOWER
                elif kind == UPPER:
                    starts_word = at + 1 < end and (
                        folding[min(codes[at + 1], last_code)] & 255 == LOWER
                    )
                    if in_hashtag and starts_word:  # #TXFlood
                        break
                    shape = ALL_UPPER
                letters[np.uint64(written)] = folded >> 8
                key = (key + np.uint64(folded >> 8)) * KEY_FACTOR
                written += 1
                at += 1
            word["key"], word["end"], word["last"] = key, at - origin, written
            word["gap"], word["shape"], word["in_hashtag"] = gap, shape, in_hashtag
            count += 1
            gap = GLUED
        offsets[text + 1] = count


@kernel
def running_keys(split: SplitTexts, keys: Ints) -> None:
    """For each word, the key of its text up to that word's end."""
    offsets, words, letters = split
    for text in range(len(offsets) - 1):
        key = np.uint64(0)
        for at in range(offsets[text], offsets[text + 1]):
            for letter in letters[words[at]["first"] : words[at]["last"]]:
                key = (key + np.uint64(letter)) * KEY_FACTOR
            keys[at] = key
