"""Normalising texts, and sorting their characters into the kinds that the tokeniser knows."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from geolect.runtime.arrays import Ints

(
    UNSEEN,
    END_OF_TEXT,
    IGNORED,
    SPACE,
    PUNCTUATION,
    LETTER,
    MARK,  # belongs to the character before it
    EMOJI,
    FLAG_HALF,
    IDEOGRAPH,
    HIRAGANA,
    KATAKANA,
    UNSPACED_LETTER,  # Thai, Lao, Khmer and Myanmar
    LEADING_SIGN,  # belongs to the unspaced letter after it
) = range(14)

# Inclusive ranges that Unicode's general category does not settle. The first match wins.
_RANGES = [
    (0, 0, END_OF_TEXT),
    (0x5F, 0x5F, LETTER),
    (0x200B, 0x200B, SPACE),
    (0x200C, 0x200D, MARK),  # joiners, within Persian and Indic words and within emoji
    (0xFE00, 0xFE0F, IGNORED),  # variation selectors
    (0xFFFC, 0xFFFD, SPACE),  # what a decoder leaves of broken bytes
    (0x1F1E6, 0x1F1FF, FLAG_HALF),
    (0x1F3FB, 0x1F3FF, MARK),  # skin tones
    (0xE0020, 0xE007F, MARK),  # the tags of subdivision flags
    (0x1F000, 0x1FAFF, EMOJI),  # also those newer than this Python's Unicode tables
    (0x0E40, 0x0E44, LEADING_SIGN),
    (0x0EC0, 0x0EC4, LEADING_SIGN),
    (0x1039, 0x1039, LEADING_SIGN),
    (0x17D2, 0x17D2, LEADING_SIGN),
    (0x0E30, 0x0E33, MARK),  # Thai and Lao vowels that follow their consonant
    (0x0EB0, 0x0EB3, MARK),
]
_LETTER_RANGES = [
    (0x0E00, 0x0EFF, UNSPACED_LETTER),
    (0x1000, 0x109F, UNSPACED_LETTER),
    (0x1780, 0x17FF, UNSPACED_LETTER),
    (0x3005, 0x3007, IDEOGRAPH),
    (0x3040, 0x309F, HIRAGANA),
    (0x30A0, 0x30FF, KATAKANA),
    (0x3400, 0x9FFF, IDEOGRAPH),
    (0xF900, 0xFAFF, IDEOGRAPH),
    (0x20000, 0x3FFFF, IDEOGRAPH),
]
_BY_CATEGORY = {"M": MARK, "So": EMOJI, "S": PUNCTUATION, "P": PUNCTUATION, "Cf": IGNORED}

# A link ends at a space or where a script without spaces begins. Each pattern starts with a
# literal, which `re` finds many times faster than an alternation.
_LINKS = [
    re.compile(r"https?://[!-~\xa1-\u0dff]*"),
    re.compile(r"www\.(?<!\wwww\.)[!-~\xa1-\u0dff]+"),
]
# Python normalises a run of combining marks in quadratic time, so long texts go piece by piece.
_PIECE_LENGTH = 400
_PIECE = re.compile(rf".{{1,{_PIECE_LENGTH}}}(?<=\s)|.{{1,{_PIECE_LENGTH}}}", re.DOTALL)

# Filled as characters turn up: classifying all of Unicode would take most of a second.
_kinds = np.zeros(0x110000, np.uint8)


def characters(texts: Sequence[str]) -> tuple[Ints, Ints]:
    """Code points and kinds of the normalised, case-folded texts, each ended by `END_OF_TEXT`."""
    joined = "\0".join([*map(_fold, texts), ""]).replace("’", "'").replace("i\u0307", "i")
    for link in _LINKS:
        joined = link.sub(" ", joined)
    codes = np.frombuffer(joined.encode("utf-32-le", "surrogatepass"), np.int32)
    kinds = _kinds.take(codes)
    if not kinds.all():
        for code in np.unique(codes[kinds == UNSEEN]).tolist():
            _kinds[code] = kind_of(code)
        kinds = _kinds.take(codes)
    kept = kinds != IGNORED
    return codes[kept], kinds[kept]


def _fold(text: str) -> str:
    text = text.replace("…", "...")  # as NFKC does, which is slow for any text that it changes
    if text.isascii():
        return text.lower().replace("\0", " ")
    if len(text) <= _PIECE_LENGTH:
        return unicodedata.normalize("NFKC", text).casefold().replace("\0", " ")
    pieces = [unicodedata.normalize("NFKC", piece) for piece in _PIECE.findall(text)]
    return "".join(pieces).casefold().replace("\0", " ")


def kind_of(code: int) -> int:
    """The kind of the character with this code point."""
    category = unicodedata.category(chr(code))
    is_letter = category[0] in "LN"
    for first, last, kind in _RANGES + (_LETTER_RANGES if is_letter else []):
        if first <= code <= last:
            return kind
    return LETTER if is_letter else _BY_CATEGORY.get(category, _BY_CATEGORY.get(category[0], SPACE))
