"""Text as spreadsheets and editors save it: UTF-8, UTF-16 with its mark, or Windows-1252."""

from collections.abc import Iterator

import numpy as np

from geolect.io.source import HEAD_BYTES, Block, Source
from geolect.runtime.errors import GeolectError


def saved_blocks(source: Source) -> Iterator[Block]:
    """Blocks in UTF-8. The first that is not ASCII settles the encoding."""
    encoding = None if source.is_unmarked else "utf_8"
    for block in source.blocks():
        if encoding is None and not block.data.isascii():
            encoding = _encoding_of(source, block.data)
        if encoding == "cp1252":
            block = block._replace(data=block.data.decode(encoding, "replace").encode())
        yield block


def _encoding_of(source: Source, block: bytes) -> str:
    start = block.rfind(b"\n", 0, int((np.frombuffer(block, np.uint8) > 127).argmax())) + 1
    sample = block[start : start + 4 * HEAD_BYTES]
    valid = sample.decode(errors="ignore")
    in_characters = len(valid.encode()) - len(valid.encode("ascii", "ignore"))
    if in_characters >= 2 * (len(sample) - len(valid.encode())):  # UTF-8, perhaps with a flaw
        return "utf_8"

    from charset_normalizer import from_bytes

    if from_bytes(sample, cp_isolation=["cp1252"]).best() is None:
        raise GeolectError(
            f"{source.name} is neither UTF-8, UTF-16 nor Windows-1252. "
            "Name its encoding with --encoding, such as cp1251, shift_jis or gb18030"
        )
    source.report.remark(f"Read {source.name} as Windows-1252. If that is wrong, give --encoding.")
    return "cp1252"
