"""Text that cannot drive a terminal."""

# Control characters other than tab and line feed, and the marks that reorder a line.
_CONTROLS = [*range(9), *range(11, 32), *range(127, 160)]
_REORDERING = [*range(0x202A, 0x202F), *range(0x2066, 0x206A)]
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in _CONTROLS + _REORDERING}


def printable(text: str) -> str:
    r"""`text` with its control characters spelled out, as in `\x1b`. Tabs and newlines stay."""
    return text.translate(_ESCAPES)
