"""CSV and TSV with a header.

Polars parses blocks that follow RFC 4180 to the letter. It would silently merge the rows around
a stray quote, so any other block goes to Python's `csv`, where a flaw costs no other row.
"""

import csv
import re
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import polars as pl

from geolect.io.columns import Layout
from geolect.io.formats.headers import find_header, unique_names
from geolect.io.formats.irregular_rows import Table, parse_irregular
from geolect.io.formats.spreadsheet_text import saved_blocks
from geolect.io.formulas import restore, written_by_geolect
from geolect.io.source import (
    HEAD_BYTES,
    LINE,
    MAX_LINE_BYTES,
    Block,
    NotPostsError,
    Source,
    positions,
)
from geolect.runtime.arrays import Ints
from geolect.runtime.errors import GeolectError

SEPARATORS = ",\t;|"
MAX_COLUMNS = 20_000

_QUOTE, _LF, _CR = b'"\n\r'
_SURPLUS = "#surplus"


class _Rows(NamedTuple):
    """Whole rows whose quotes are regular. Row `i` is on `lines[i]`, from byte `starts[i]`."""

    data: bytes
    first: int
    lines: Ints
    starts: Ints


def read_delimited(
    source: Source, layout: Layout, derived: Mapping[str, str] | None = None
) -> Iterator[pl.DataFrame]:
    """The chosen columns. The caller makes each `derived` column from the one named."""
    header_line = find_header(
        [re.split(f"[{SEPARATORS}]", line) for line in source.lines], layout, source
    )
    blocks = saved_blocks(source)
    header, block = _split_header(next(blocks), header_line)
    table = _describe(source, layout, header, derived or {}, header_line)
    for frame in _frames(source, table, block, blocks):
        yield restore(frame) if written_by_geolect(table.names) else frame


def _split_header(block: Block, header_line: int) -> tuple[str, Block]:
    """The header, and the lines below it. A name in quotes may go on for a line or two."""
    edges = [0, *(block.ends[: header_line + 20] + 1).tolist(), len(block.data)]
    start, stops = edges[header_line], edges[header_line + 1 :]
    is_closed = (block.data.count(b'"', start, stop) % 2 == 0 for stop in stops[:-1])
    more = next((at for at, closed in enumerate(is_closed) if closed), 0)
    stop, used = stops[more], header_line + more + 1
    below = Block(block.first + used, block.data[stop:], block.ends[used:] - stop)
    return block.data[start:stop].decode(errors="replace").strip("\r\n "), below


def _describe(
    source: Source, layout: Layout, header: str, derived: Mapping[str, str], header_line: int
) -> Table:
    if max(map(header.count, SEPARATORS)) >= MAX_COLUMNS:
        raise GeolectError(f"{source.name} has more than the limit of {MAX_COLUMNS:,} columns")
    separator, escape = _dialect(header, "\n".join(source.lines[header_line:])[:HEAD_BYTES])
    csv.field_size_limit(MAX_LINE_BYTES)
    try:
        cells = next(csv.reader([header], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        cells = []
    if not cells:
        raise NotPostsError(f"{source.name} has no header that names a text column")
    names = unique_names(cells)
    chosen = [derived.get(name, name) for name in layout.choose([*names, *derived])]
    as_given = [*layout.carried.values(), layout.roles.get("text")]
    return Table(
        names=names,
        chosen=list(dict.fromkeys(chosen)),
        text=layout.roles.get("text"),
        numbers={layout.roles.get(role) for role in ("lat", "lon")} - {*as_given},
        separator=separator,
        escape=None if written_by_geolect(names) else escape,
        padded=header.count(f"{separator} ") >= max(len(names) - 1, 1),
    )


def _dialect(header: str, sample: str) -> tuple[str, str | None]:
    """The separator, and the backslash if it escapes quotes, as in Spark's files."""
    candidates = sorted((mark for mark in SEPARATORS if mark in header), key=header.count)
    separator = (candidates or [","])[-1]
    if len(candidates) > 1:
        from clevercsv import Detector

        found = Detector().detect(sample[:5_000], delimiters=candidates)
        separator = found.delimiter if found and found.delimiter in candidates else separator
    if '\\"' not in sample:
        return separator, None
    # A text may as well end in a backslash, but then its quotes are regular.
    data = sample[: sample.rfind("\n")].encode() + b"\n"
    regular, without = (
        _are_regular(x, positions(x, b'"'), separator) for x in (data, data.replace(b'\\"', b""))
    )
    return separator, "\\" if without and not regular else None


def _frames(
    source: Source, table: Table, block: Block | None, blocks: Iterator[Block]
) -> Iterator[pl.DataFrame]:
    """Polars parses each block on another thread, while this one reads and checks the next."""
    waiting: list[tuple[_Rows, Future[pl.DataFrame | None]]] = []

    def finished(keep: int) -> Iterator[pl.DataFrame]:
        while len(waiting) > keep:
            rows, parsing = waiting.pop(0)
            frame = parsing.result()
            if frame is None:
                frame, _ = parse_irregular(source, table, rows.data, rows.first, is_last=True)
            yield frame

    rest = b""
    with ThreadPoolExecutor(2) as pool:
        while block is not None:
            if rest:
                ends = np.append(positions(rest, b"\n"), block.ends + len(rest))
                block = Block(block.first - rest.count(b"\n"), rest + block.data, ends)
            if rows := _regular_rows(table, block, source.ended):
                waiting.append((rows, pool.submit(_parse_regular, table, rows)))
                rest = block.data[len(rows.data) :]
                yield from finished(keep=0 if source.is_pipe or source.ended else 2)
            else:
                yield from finished(keep=0)
                frame, rest = parse_irregular(source, table, block.data, block.first, source.ended)
                yield frame
            if len(rest) > MAX_LINE_BYTES:
                line = block.first + len(block.ends) - rest.count(b"\n")
                raise source.too_long(line, "field that opens with a quote")
            block = next(blocks, None)


def _regular_rows(table: Table, block: Block, is_last: bool) -> _Rows | None:
    """The block's whole rows, or None if it is not regular."""
    data, ends = block.data, block.ends
    if table.escape or table.padded or b"\r\r\n" in data[:HEAD_BYTES]:
        return None
    if not data.endswith(b"\n"):
        data, ends = data + b"\n", np.append(ends, len(data))
    quotes = positions(data, b'"')
    if not block.data or not _are_regular(data, quotes, table.separator):
        return None
    last_lines = np.flatnonzero(np.searchsorted(quotes, ends) & 1 == 0)
    if len(last_lines) < len(ends):
        if not len(last_lines) or (is_last and len(quotes) % 2):
            return None
        if table.may_lack_quoting and data.count(b"\t") == len(ends) * (len(table.names) - 1):
            return None
    starts = np.concatenate([[0], ends[last_lines] + 1])
    lines = block.first + np.concatenate([[0], last_lines[:-1] + 1])
    return _Rows(data[: starts[-1]], block.first, lines, starts)


def _are_regular(data: bytes, quotes: Ints, separator: str) -> bool:
    """Whether quotes open only at a field's start and close only at its end, or are doubled."""
    codes, is_edge = np.frombuffer(data, np.uint8), np.zeros(256, np.bool_)
    is_edge[[ord(separator), _LF, _QUOTE]] = True
    after = quotes[1::2] + 1
    after += codes[after] == _CR
    # A quote at the very start looks back at the block's last byte, which is a line end.
    return bool(is_edge[codes[quotes[::2] - 1]].all() and is_edge[codes[after]].all())


def _parse_regular(table: Table, rows: _Rows) -> pl.DataFrame | None:
    """The chosen columns, or None if a row is too long or a byte is not UTF-8."""
    # One more column than the header has catches the fields of rows that are too long.
    names = [*table.names, _SURPLUS]
    for numbers in (table.numbers, set()):
        try:
            frame = pl.read_csv(
                rows.data,
                has_header=False,
                separator=table.separator,
                schema={name: pl.Float64 if name in numbers else pl.String for name in names},
                columns=sorted(map(names.index, [*table.chosen, _SURPLUS])),
                missing_columns="insert",
            )
        except pl.exceptions.PolarsError:
            continue
        if len(frame) != len(rows.lines) or frame[_SURPLUS].null_count() < len(frame):
            return None
        frame = pl.DataFrame([*map(frame.get_column, table.chosen), pl.Series(LINE, rows.lines)])
        blank = _blank_rows(rows, table.separator) if len(table.names) > 1 else []
        return frame.filter(~np.isin(rows.lines, rows.lines[blank])) if blank else frame
    return None


def _blank_rows(rows: _Rows, separator: str) -> list[int]:
    data, starts, filler = rows.data, rows.starts, f"{separator} \t\r\n".encode()
    is_filler = np.zeros(256, np.bool_)
    is_filler[list(filler)] = True
    suspects = np.flatnonzero(is_filler[np.frombuffer(data, np.uint8)[starts[:-1]]]).tolist()
    return [row for row in suspects if not data[starts[row] : starts[row + 1]].strip(filler)]
