"""Text as spreadsheets and editors save it, in whatever encoding their system has."""

from collections.abc import Iterator

import numpy as np

from geolect.io.source import HEAD_BYTES, Block, NotPostsError, OpenFile


def saved_blocks(source: OpenFile) -> Iterator[Block]:
    """Blocks in UTF-8. The first that is not ASCII settles the encoding."""
    encoding = None if source.is_unmarked else "utf-8"
    for block in source.blocks():
        if encoding is None and not block.data.isascii():
            encoding = _encoding_of(source, block.data)
        if encoding not in (None, "utf-8"):
            block = block._replace(data=block.data.decode(encoding, "replace").encode())
        yield block


def _encoding_of(source: OpenFile, block: bytes) -> str:
    first = int((np.frombuffer(block, np.uint8) > 127).argmax())
    start = max(first - HEAD_BYTES, 0)  # the words before it show the language too
    sample = block[start : block.find(b"\n", first + 2 * HEAD_BYTES) + 1 or None]
    valid = sample.decode(errors="ignore")
    in_characters = len(valid.encode()) - len(valid.encode("ascii", "ignore"))
    # One damaged byte must not turn a whole file of UTF-8 into something else.
    if in_characters >= 2 * (len(sample) - len(valid.encode())):
        return "utf-8"

    import chardet

    encoding = chardet.detect(sample, prefer_superset=True)["encoding"]
    if encoding is None:
        raise NotPostsError(f"{source.name} is not text, or needs --encoding")
    source.report.remark(f"Read {source.name} as {encoding}. If that is wrong, give --encoding.")
    return encoding
