"""An open file, as unpacked bytes or as blocks of whole UTF-8 lines."""

import codecs
import gzip
import io
import json
import os
import re
import select
import signal
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import IO, Any, NamedTuple, cast

import numpy as np
import polars as pl
from xopen import xopen

from geolect.io.inputs import Input
from geolect.io.options import ReadOptions
from geolect.io.report import RowReport, listed
from geolect.runtime.arrays import Bools, Ints
from geolect.runtime.errors import GeolectError

MEGABYTE = 2**20
MAX_LINE_BYTES = 64 * MEGABYTE
MAX_POST_BYTES = 32 * MEGABYTE
BLOCK_BYTES = 8 * MEGABYTE
HEAD_BYTES = 64 * 1024
SAMPLE_ROWS = 2_000  # by which columns are recognised
PIPE_PATIENCE_S = 0.25

LINE = "#line"  # the column in which readers give each row's line number
CELLS = "#cells"  # and, on request, a table's whole row as a struct


class NotPostsError(GeolectError):
    """The file holds something else. Within a folder, such a file is passed over."""


class Block(NamedTuple):
    """Whole lines, of which the first has the number `first`."""

    first: int
    data: bytes
    line_feeds: int


def _masks(data: bytes, character: bytes) -> Iterator[tuple[int, Bools]]:
    """Which bytes are `character`, in pieces that fit the processor's cache."""
    codes, step = np.frombuffer(data, np.uint8), MEGABYTE // 4
    for start in range(0, len(codes), step) if character in data else ():
        yield start, codes[start : start + step] == ord(character)


def positions(data: bytes, character: bytes) -> Ints:
    """Where one byte occurs."""
    found = (mask.nonzero()[0] + start for start, mask in _masks(data, character))
    return np.concatenate([np.empty(0, np.int64), *found])


def _unpacking(raw: IO[bytes]) -> io.BufferedIOBase:
    # xopen's faster gzip drops the last megabytes of a file that is cut off.
    if cast(io.BufferedReader, raw).peek(2).startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=raw, mode="rb")
    return cast(io.BufferedIOBase, xopen(raw, "rb", threads=0))


class OpenFile:
    """One open input. `head` and `lines` show its start without using it up."""

    def __init__(
        self, given: Input, raw: IO[bytes], options: ReadOptions, report: RowReport, whole: bool
    ) -> None:
        self.name, self.options, self.report = given.name, options, report
        self.given = given
        self.whole = whole  # the caller keeps every row, so batches need not be small
        self.format, self.unit, self.flawed_rows = "", "line", 0
        self.first_values: list[Any] | None = None  # JSON that has been parsed to recognise it
        # A reader that numbers its latest rows loosely says here how to find their lines.
        self.true_lines: Callable[[pl.Series], pl.Series] = pl.Series.clone
        self.ended = False  # whether the last bytes have been read
        self._raw, self.is_pipe = raw, given.is_pipe
        if os.name == "posix":  # polars' handler of Ctrl-C would resume a wait for a pipe
            signal.siginterrupt(signal.SIGINT, True)
        self._stream = _unpacking(raw)
        self.is_as_stored = id(self._stream) == id(raw) and not given.is_pipe
        self._is_plain_file = self.is_as_stored and isinstance(raw, io.BufferedReader)
        self._first = self._read()
        while not self.ended and len(self._first) < HEAD_BYTES and b"\n" not in self._first:
            self._first += self._read()
        self.magic = self._first[:512]
        self._encoding = options.encoding or json.detect_encoding(self.magic)
        self.is_unmarked = self._encoding == "utf-8" and not options.encoding

    def note(
        self, cause: str, lines: pl.Series | Sequence[int], values: pl.Series | None = None
    ) -> None:
        """Report the rows on `lines`. In `cause`, `{rows}` stands for their number."""
        self.flawed_rows += len(lines)
        if len(lines):
            self.report.add(cause, self.name, self.unit, self.true_lines(pl.Series(lines)), values)

    def too_long(self, line: int, what: str = "line", limit: int = MAX_LINE_BYTES) -> GeolectError:
        """The refusal of input past a limit."""
        return GeolectError(
            f"{self.name} {self.unit} {line}: a {what} is longer than the limit of "
            f"{limit // MEGABYTE} MB"
        )

    def sheets_among(self, names: list[str]) -> list[str]:
        """The sheets or layers that may be read: the one that `--sheet` names, or else all."""
        wanted = self.options.sheet
        found = [name for name in names if wanted is None or name.casefold() == wanted.casefold()]
        if wanted and not found:
            raise GeolectError(f"{self.name} has no sheet {wanted!r}. It has: {listed(names)}")
        return found

    @cached_property
    def head(self) -> bytes:
        """The first megabytes, as UTF-8. The last line may be incomplete."""
        if self._encoding == "utf-8":
            return self._first
        return self._first.decode(self._encoding, "replace").removeprefix("\ufeff").encode()

    @cached_property
    def lines(self) -> list[str]:
        """The first lines, by which the format is recognised. The last may be incomplete."""
        text = self.head[:HEAD_BYTES].decode(errors="replace")
        return [line.rstrip("\r") for line in text.split("\r" if self._old_mac else "\n")[:100]]

    @cached_property
    def _old_mac(self) -> bool:
        """Whether lines end in CR alone. A corpus may have more of those than lines, in posts."""
        start = self.head[:HEAD_BYTES]
        first = re.match(rb"([^\r\n]*)\r+[^\r\n]", start)
        if first is None or start.count(b"\r") <= start.count(b"\n"):
            return False
        return b"\n" not in self.head or re.search(rb"\d\.\d", first[1]) is None

    def chunks(self) -> Iterator[bytes]:
        """The rest of the file as UTF-8, cut anywhere. Invalid UTF-8 is passed on as it is."""
        decoder = codecs.getincrementaldecoder(self._encoding)("replace")
        old_mac, chunk, is_first = self._old_mac, self._first, True
        while True:
            if self._encoding != "utf-8":
                try:
                    text = decoder.decode(chunk, self.ended)
                except UnicodeError as error:
                    raise GeolectError(f"{self.name} is not {self._encoding}: {error}") from None
                chunk = (text.removeprefix("\ufeff") if is_first else text).encode()
            yield chunk.replace(b"\r", b"\n") if old_mac else chunk
            if self.ended:
                return
            chunk, is_first = self._read(), False

    def blocks(self) -> Iterator[Block]:
        """The file in whole lines. The last block comes once `ended`."""
        line, rest = 1, b""
        for chunk in self.chunks():
            first_end = chunk.find(b"\n")
            if len(rest) + (first_end if first_end >= 0 else len(chunk)) > MAX_LINE_BYTES:
                raise self.too_long(line)
            if first_end < 0 and not self.ended:
                rest += chunk
                continue
            cut = len(chunk) if self.ended else chunk.rfind(b"\n") + 1
            data, rest = rest + chunk[:cut], chunk[cut:]
            line_feeds = sum(int(np.count_nonzero(mask)) for _, mask in _masks(data, b"\n"))
            yield Block(line, data, line_feeds)
            line += line_feeds

    def decode(self, block: bytes, first_line: int) -> str:
        """A block as text. Lines with invalid UTF-8 are reported, and get U+FFFD in its place."""
        try:
            return block.decode()
        except UnicodeDecodeError:
            lines = enumerate(block.split(b"\n"), first_line)
            self.note(
                "Replaced bytes that are not UTF-8 in {rows} (--encoding names another encoding)",
                [n for n, line in lines if line.decode(errors="ignore").encode() != line],
            )
            return block.decode(errors="replace")

    @contextmanager
    def seekable(self) -> Iterator[IO[bytes]]:
        """The whole file, for binary formats: itself, or else an unpacked temporary copy."""
        self.unit = "row"
        if self._is_plain_file:
            self._raw.seek(0)
            yield self._raw
            return
        with tempfile.TemporaryFile() as copy:
            copy.write(self._first)
            while not self.ended:
                copy.write(self._read())
            copy.seek(0)
            yield copy

    def _read(self) -> bytes:
        """A block's worth of bytes, or what a slow pipe has brought so far."""
        if self._is_plain_file:
            return self._read_to_line_end()
        parts: list[bytes] = []
        size, deadline = 0, None
        while size < BLOCK_BYTES and not self.ended:
            if deadline and not self._arrives_by(deadline):
                break
            parts.append(self._unpack(BLOCK_BYTES - size))
            size += len(parts[-1])
            self.ended = not parts[-1]
            if self.is_pipe and not deadline:
                deadline = time.monotonic() + PIPE_PATIENCE_S
        return b"".join(parts)

    def _read_to_line_end(self) -> bytes:
        """A block that ends with a line needs no copying to cut it up."""
        start = self._raw.tell()
        self._raw.seek(start + BLOCK_BYTES)
        size = BLOCK_BYTES + len(self._raw.readline(HEAD_BYTES))
        self._raw.seek(start)
        data = self._raw.read(size)
        self.ended = size == BLOCK_BYTES
        return data

    def _arrives_by(self, deadline: float) -> bool:
        left = deadline - time.monotonic()
        if left <= 0 or os.name != "posix" or not isinstance(self._raw, io.BufferedReader):
            return left > 0
        return bool(select.select([self._raw], [], [], left)[0])

    def _unpack(self, size: int) -> bytes:
        try:
            return self._stream.read1(size)
        except EOFError:
            self.report.remark(f"{self.name} is cut off: read it up to where it ends")
            return b""
        except Exception as error:  # each decompressor has errors of its own
            raise GeolectError(f"cannot read {self.name}, which seems damaged: {error}") from None
