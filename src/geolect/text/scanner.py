"""Where tokens begin and end, in one pass over the characters."""

from geolect.runtime.arrays import Ints
from geolect.runtime.kernels import lean_kernel, subkernel
from geolect.text.characters import (
    EMOJI,
    END_OF_TEXT,
    FLAG_HALF,
    HIRAGANA,
    KATAKANA,
    LEADING_SIGN,
    LETTER,
    MARK,
    PUNCTUATION,
    SPACE,
    UNSPACED_LETTER,
)

_HASH, _AT, _APOSTROPHE, _BAR, _LESS, _THREE, _CARET, _UNDERSCORE, _DASH = map(ord, "#@'|<3^_-")
_EYES = tuple(map(ord, ":;="))
_MOUTHS = tuple(map(ord, ")(][dpo/\\*"))
_JOINER = 0x200D


@lean_kernel
def scan(
    codes: Ints, kinds: Ints, starts: Ints, ends: Ints, post_ends: Ints, owners: Ints
) -> tuple[int, int]:
    """Fill each token's span, and each post's last token and text. Returns how many of each.

    The input ends with `END_OF_TEXT`, which no rule steps over, so looking ahead is safe.
    """
    tokens = posts = text = at = 0
    while at < len(codes):
        kind, code = kinds[at], codes[at]
        if kind == END_OF_TEXT or (code == _BAR and codes[at + 1] == _BAR == codes[at + 2]):
            post_ends[posts], owners[posts] = tokens, text
            posts += 1
            text += kind == END_OF_TEXT
            at += 1 if kind == END_OF_TEXT else 3
        elif kind in (SPACE, MARK):
            at += 1
        else:
            end = _token_end(codes, kinds, at)
            starts[tokens], ends[tokens] = at, end
            tokens += 1
            at = end
            # ":)))" and "!!!" count once.
            while kind == kinds[at] == PUNCTUATION and codes[at] == codes[end - 1] != _BAR:
                if codes[at] in (_HASH, _AT):
                    break
                at += 1
    return tokens, posts


@subkernel
def _token_end(codes: Ints, kinds: Ints, start: int) -> int:
    kind, code, at = kinds[start], codes[start], start + 1
    if kind == LETTER or (code in (_HASH, _AT) and kinds[at] == LETTER):
        while kinds[at] in (LETTER, MARK) or (
            codes[at] == _APOSTROPHE and kind == kinds[at + 1] == LETTER
        ):
            at += 1
        return at
    if kind == PUNCTUATION:
        return max(at, _emoticon_end(codes, kinds, start))
    if kind == FLAG_HALF and kinds[at] == FLAG_HALF:
        return at + 1
    while (
        kinds[at] == MARK
        or (kinds[at] == kind and kind in (HIRAGANA, KATAKANA))
        or (kinds[at] == EMOJI == kind and codes[at - 1] == _JOINER)
        or (kinds[at] == UNSPACED_LETTER and kinds[at - 1] == LEADING_SIGN)
    ):
        at += 1
    return at


@subkernel
def _emoticon_end(codes: Ints, kinds: Ints, start: int) -> int:
    """The end of an emoticon such as `:-)`, `<3` or `^_^`, or `start` where there is none."""
    code, at = codes[start], start + 1
    if code in _EYES:
        at += codes[at] in (_DASH, _APOSTROPHE)
        found = codes[at] in _MOUTHS
    elif code in (_CARET, _DASH) and codes[at] == _UNDERSCORE:
        at += 1
        found = codes[at] == code
    else:
        found = code == _LESS and codes[at] == _THREE
    runs_into_word = found and kinds[at] == LETTER == kinds[at + 1]
    return at + 1 if found and not runs_into_word else start
