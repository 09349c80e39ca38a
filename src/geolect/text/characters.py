"""Normalising texts, and sorting their characters into the kinds that the tokeniser knows."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from geolect.runtime.arrays import Ints
from geolect.runtime.kernels import lean_kernel, subkernel

(
    _UNSEEN,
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

# Python normalises a run of combining marks in quadratic time, so long texts go piece by piece.
_PIECE_LENGTH = 400
_PIECE = re.compile(rf".{{1,{_PIECE_LENGTH}}}(?<=\s)|.{{1,{_PIECE_LENGTH}}}", re.DOTALL)

_ALIKE = str.maketrans("’\0", "' ")
_HTTP, _HTTPS, _WWW = (tuple(map(ord, start)) for start in ("http://", "https://", "www."))
_SMALL_I, _DOT_ABOVE, _BLANK = map(ord, "i\u0307 ")
_KIND, _IS_ALPHANUMERIC = 0x7F, 0x80  # the bits of a character's description below its code point

# The descriptions of the one to three characters that each folds to. Filled as characters turn up:
# classifying all of Unicode would take most of a second.
_folded = np.zeros((0x110000, 3), np.int32)


def characters(texts: Sequence[str]) -> tuple[Ints, Ints]:
    """Code points and kinds of the normalised, case-folded texts, each ended by `END_OF_TEXT`."""
    # NFKC changes "…" too, but is slow for any text that it changes.
    normal = [
        unicodedata.normalize("NFKC", text.replace("…", "..."))
        if len(text) <= _PIECE_LENGTH
        else _normalised_in_pieces(text)
        for text in texts
    ]
    given, ends = code_points(normal)
    codes = np.empty(3 * len(given) + len(texts), np.int32)
    while (count := _fold(given, ends, _folded, codes)) < 0:
        for code in np.unique(given[_folded[given, 0] == _UNSEEN]).tolist():
            for at, letter in reversed([*enumerate(chr(code).casefold().translate(_ALIKE))]):
                flag = _IS_ALPHANUMERIC if letter.isalnum() or letter == "_" else 0
                # The first comes last, as other threads take it to mean that the rest are there.
                _folded[code, at] = ord(letter) << 8 | flag | kind_of(ord(letter))
    kinds = np.empty(count, np.uint8)
    count = _drop_links(codes[:count], kinds)
    return codes[:count], kinds[:count]


def code_points(texts: Sequence[str]) -> tuple[Ints, Ints]:
    """Those of all the texts, and where each text ends."""
    ends = np.fromiter(map(len, texts), np.int64, len(texts)).cumsum()
    return np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), np.uint32), ends


def _normalised_in_pieces(text: str) -> str:
    pieces = [text] if text.isascii() else _PIECE.findall(text.replace("…", "..."))
    return "".join(unicodedata.normalize("NFKC", piece) for piece in pieces)


@lean_kernel
def _fold(given: Ints, ends: Ints, folded: Ints, described: Ints) -> int:
    """Describe the folded characters. Returns how many there are, or -1 if one is unseen."""
    count = start = 0
    for end in ends:
        previous = 0
        for code in given[start:end]:
            if folded[code, 0] == _UNSEEN:
                return -1
            for description in folded[code]:
                if description == 0:
                    break
                described[np.uint64(count)] = description
                count += not (description >> 8 == _DOT_ABOVE and previous == _SMALL_I)  # of İ
                previous = description >> 8
        described[count] = END_OF_TEXT
        count, start = count + 1, end
    return count


@lean_kernel
def _drop_links(codes: Ints, kinds: Ints) -> int:
    """Turn descriptions into code points and kinds, with a space for each link, and without what
    is IGNORED. Returns how many are left."""
    count = at = previous = 0
    while at < len(codes):
        description, end = codes[np.uint64(at)], at + 1
        is_web = _begins(codes, at, _WWW) and not previous & _IS_ALPHANUMERIC
        if _is_http(codes, at) or (
            is_web and _may_be_in_link(codes[at + 4]) and not _is_http(codes, at + 4)
        ):
            description = _BLANK << 8 | SPACE
            while _may_be_in_link(codes[np.uint64(end)]):
                end += 1
        codes[np.uint64(count)], kinds[np.uint64(count)] = description >> 8, description & _KIND
        count += description & _KIND != IGNORED
        at, previous = end, description
    return count


@subkernel
def _begins(described: Ints, at: int, letters: tuple[int, ...]) -> bool:
    """`END_OF_TEXT` matches no letter, so looking ahead is safe."""
    for offset, letter in enumerate(letters):
        if described[np.uint64(at + offset)] >> 8 != letter:
            return False
    return True


@subkernel
def _is_http(described: Ints, at: int) -> bool:
    return _begins(described, at, _HTTP) or _begins(described, at, _HTTPS)


@subkernel
def _may_be_in_link(description: np.int32) -> bool:
    """A link ends at a space or where a script without spaces begins."""
    return bool(0x21 <= description >> 8 <= 0x7E or 0xA1 <= description >> 8 <= 0xDFF)


def kind_of(code: int) -> int:
    """The kind of the character with this code point."""
    category = unicodedata.category(chr(code))
    is_letter = category[0] in "LN"
    for first, last, kind in _RANGES + (_LETTER_RANGES if is_letter else []):
        if first <= code <= last:
            return kind
    return LETTER if is_letter else _BY_CATEGORY.get(category, _BY_CATEGORY.get(category[0], SPACE))
