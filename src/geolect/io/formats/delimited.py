"""CSV and TSV with a header.

Polars parses blocks that follow RFC 4180 to the letter. It would silently merge the rows around
a stray quote, so any other block goes to Python's `csv`, where a flaw costs no other row.
"""

import csv
import re
from collections.abc import Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from copy import copy
from dataclasses import replace
from functools import cache, cached_property
from itertools import islice

import numpy as np
import polars as pl

from geolect.io.columns import Layout
from geolect.io.formats.headers import SEPARATORS, as_cells, find_header, rough_cells, unique_names
from geolect.io.formats.irregular_rows import Table, parse_irregular, unwrapped, with_whole_points
from geolect.io.formats.spreadsheet_text import saved_blocks
from geolect.io.formulas import has_bare_formula, restore, written_by_geolect
from geolect.io.report import RowReport
from geolect.io.source import (
    HEAD_BYTES,
    LINE,
    MAX_LINE_BYTES,
    SAMPLE_ROWS,
    Block,
    NotPostsError,
    OpenFile,
    positions,
)
from geolect.runtime.arrays import Ints

MAX_COLUMNS = 20_000

_QUOTE, _LF, _CR = b'"\n\r'
_SURPLUS = "#surplus"


class _RegularRows:
    """Whole rows whose quotes are regular. Where each starts is worked out only on demand."""

    def __init__(self, block: Block, quotes: Ints) -> None:
        self.block, self._quotes = block, quotes

    @cached_property
    def bounds(self) -> tuple[Ints, Ints]:
        """The byte and the line at which each row starts, and then those after the last."""
        ends = positions(self.block.data, b"\n")
        last_lines = np.flatnonzero(np.searchsorted(self._quotes, ends) & 1 == 0)
        return np.append(0, ends[last_lines] + 1), np.append(0, last_lines + 1) + self.block.first

    def has_lone_quoted_field(self) -> bool:
        """Whether a whole row is in one pair of quotes."""
        codes = np.frombuffer(self.block.data, np.uint8)
        quotes = self._quotes[self._quotes < len(codes)]
        before, after = codes[quotes[::2] - 1], codes[quotes[1::2] + 1]
        before, after = before[before != _QUOTE], after[after != _QUOTE]  # doubled quotes
        return bool(((before == _LF) & ((after == _LF) | (after == _CR))).any())

    def true_lines(self, numbers: pl.Series) -> pl.Series:
        """The lines of rows that were numbered as if each took one."""
        return pl.Series(LINE, self.bounds[1][numbers.to_numpy() - self.block.first])


def read_delimited(
    source: OpenFile, layout: Layout, derived: Mapping[str, str] | None = None
) -> Iterator[pl.DataFrame]:
    """The chosen columns. The caller makes each `derived` column from the one named."""
    blocks = saved_blocks(source)
    block = next(blocks)
    lines = block.data[:HEAD_BYTES].decode(errors="replace").split("\n")[:100]
    lines = [line.rstrip("\r") for line in lines]
    header_line = find_header(list(map(rough_cells, lines)), layout, source)
    header, block = _split_header(block, header_line)
    table = _describe(source, header, lines[header_line:])
    table = _with_chosen(source, layout, table, derived or {}, block)
    is_ours = written_by_geolect(table.names)
    for frame in _frames(source, table, block, blocks):
        is_ours = is_ours and not has_bare_formula(frame)
        frame = _without_repeated_header(source, table, frame)
        frame = restore(frame) if is_ours else frame
        if layout.keeps_cells:
            frame = frame.with_columns(as_cells(frame[table.names], table.headings))
        yield frame


def _without_repeated_header(source: OpenFile, table: Table, frame: pl.DataFrame) -> pl.DataFrame:
    """Files that were joined end to end bring their headers along."""
    cells = [frame[name] for name in table.chosen]
    if len(cells) < 2 or any(each.dtype != pl.String for each in cells):
        return frame
    is_header = cells[-1].eq_missing(cells[-1].name)
    if not is_header.any():
        return frame
    for each in cells:
        is_header &= each.str.strip_prefix("\ufeff").eq_missing(each.name)
    source.note("Passed over {rows} that repeat the header", frame[LINE].filter(is_header))
    return frame.filter(~is_header)


def _split_header(block: Block, header_line: int) -> tuple[str, Block]:
    """The header, and the lines below it. A name in quotes may go on for a line or two."""
    ends = islice(re.finditer(b"\n", block.data), header_line + 20)
    edges = [0, *(end.end() for end in ends), len(block.data)]
    start, stops = edges[header_line], edges[header_line + 1 :]
    is_closed = (block.data.count(b'"', start, stop) % 2 == 0 for stop in stops[:-1])
    more = next((at for at, closed in enumerate(is_closed) if closed), 0)
    stop, used = stops[more], header_line + more + 1
    below = Block(block.first + used, block.data[stop:], max(block.line_feeds - used, 0))
    return block.data[start:stop].decode(errors="replace").strip("\r\n "), below


def _describe(source: OpenFile, header: str, lines: list[str]) -> Table:
    if max(map(header.count, SEPARATORS)) >= MAX_COLUMNS:
        raise NotPostsError(f"{source.name} has more than the limit of {MAX_COLUMNS:,} columns")
    inner = _rewrapped_header(header)
    separator, escape = _dialect(inner or header, inner or "\n".join(lines))
    header = inner or header
    csv.field_size_limit(MAX_LINE_BYTES)
    try:
        cells = next(csv.reader([header], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        cells = []
    if not cells:
        raise NotPostsError(f"{source.name} has no header that names a text column")
    below = lines[1:2]
    if below and below[0].startswith(f'"1"{separator}'):  # R names its rows, but not that column
        fields = next(csv.reader([below[0].replace("\r", "")], delimiter=separator))
        if cells[0] and len(with_whole_points(fields)) == len(cells) + 1:
            cells = ["", *cells]
    names = unique_names(cells)
    return Table(
        names=names,
        headings=cells,
        chosen=names,
        separator=separator,
        escape=None if written_by_geolect(names) else escape,
        padded=header.count(f"{separator} ") >= max(len(names) - 1, 1),
        is_rewrapped=inner is not None,
    )


def _rewrapped_header(header: str) -> str | None:
    """The header's own row, if it is all in one pair of quotes or is padded as `a,b,c;;` is."""
    for separator, other in (",;", ";,"):
        inner = unwrapped(header, separator)
        if inner and inner != header and inner.count(separator) > 1 and other not in inner:
            return inner
    return None


def _with_chosen(
    source: OpenFile, layout: Layout, table: Table, derived: Mapping[str, str], below: Block
) -> Table:
    @cache
    def first_rows() -> pl.DataFrame:
        data = below.data[: below.data.find(b"\n", 4 * HEAD_BYTES) + 1 or None]
        start = Block(below.first, data, data.count(b"\n"))
        rows = _regular_rows(table, start, is_last=False)
        frame = _parse_regular(table, rows) if rows else None
        if frame is None:
            quiet = copy(source)  # flaws are reported when the rows are read in earnest
            quiet.report = RowReport()
            frame = parse_irregular(quiet, table, start, is_last=True)[0]
        return frame.head(SAMPLE_ROWS)

    def sample(name: str) -> pl.Series:
        return first_rows().get_column(name, default=pl.Series(dtype=pl.String))

    chosen = layout.choose([*table.names, *derived], sample=sample)
    text = layout.roles.get("text")
    if layout.keeps_cells:
        return replace(table, text=text)
    coordinates = {layout.roles[role] for role in ("lat", "lon") if role in layout.roles}
    return replace(
        table,
        chosen=list(dict.fromkeys(derived.get(name, name) for name in chosen)),
        text=text,
        numbers=coordinates - {text, *layout.carried.values()},
    )


def _dialect(header: str, sample: str) -> tuple[str, str | None]:
    """The separator, and the backslash if it escapes quotes, as in Spark's files."""
    candidates = sorted((mark for mark in SEPARATORS if mark in header), key=header.count)
    separator = (candidates or [","])[-1]
    if len(candidates) > 1:
        from clevercsv import Detector

        found = Detector().detect(sample[:5_000].replace("\0", ""), delimiters=candidates)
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
    source: OpenFile, table: Table, block: Block | None, blocks: Iterator[Block]
) -> Iterator[pl.DataFrame]:
    """Polars parses each block on another thread, while this one reads and checks the next."""
    waiting: list[tuple[_RegularRows, Future[pl.DataFrame | None]]] = []

    def finished(keep: int) -> Iterator[pl.DataFrame]:
        while len(waiting) > keep:
            rows, parsing = waiting.pop(0)
            if (frame := parsing.result()) is None:
                yield parse_irregular(source, table, rows.block, is_last=True)[0]
                continue
            source.true_lines = rows.true_lines
            yield frame
            source.true_lines = pl.Series.clone

    rest = b""
    with ThreadPoolExecutor(2) as pool:
        while block is not None:
            held = rest.count(b"\n")
            block = Block(block.first - held, rest + block.data, block.line_feeds + held)
            if rows := _regular_rows(table, block, source.ended):
                waiting.append((rows, pool.submit(_parse_regular, table, rows)))
                rest = block.data[len(rows.block.data) :]
                yield from finished(keep=0 if source.is_pipe or source.ended else 2)
            else:
                yield from finished(keep=0)
                frame, rest = parse_irregular(source, table, block, source.ended)
                yield frame
            if len(rest) > MAX_LINE_BYTES:
                line = block.first + block.line_feeds - rest.count(b"\n")
                raise source.too_long(line, "field that opens with a quote")
            block = next(blocks, None)


def _regular_rows(table: Table, block: Block, is_last: bool) -> _RegularRows | None:
    """The block's whole rows, or None if it is not regular."""
    first, data, line_feeds = block
    needs_csv_module = table.escape or table.padded or table.is_rewrapped
    if not data or needs_csv_module or b"\r\r\n" in data[:HEAD_BYTES]:
        return None
    if not data.endswith(b"\n"):
        data, line_feeds = data + b"\n", line_feeds + 1
    if data.count(table.separator.encode(), 0, data.find(b"\n")) > MAX_COLUMNS:
        return None  # polars would make a column of each field in the first row
    quotes = positions(data, b'"')
    if not _are_regular(data, quotes, table.separator) or (is_last and len(quotes) % 2):
        return None
    cut, before = len(data), len(quotes)
    while before % 2:  # go back to a line that starts outside quotes
        cut = data.rfind(b"\n", 0, quotes[before - 1]) + 1
        before = int(np.searchsorted(quotes, cut))
    if table.may_lack_quoting and len(quotes):
        spans_lines = np.any(np.searchsorted(quotes, positions(data, b"\n")) & 1)
        if spans_lines and data.count(b"\t") == line_feeds * (len(table.names) - 1):
            return None
    whole = Block(first, data[:cut], line_feeds - data.count(b"\n", cut))
    return _RegularRows(whole, quotes) if cut else None


def _are_regular(data: bytes, quotes: Ints, separator: str) -> bool:
    """Whether quotes open only at a field's start and close only at its end, or are doubled."""
    codes, is_edge = np.frombuffer(data, np.uint8), np.zeros(256, np.bool_)
    is_edge[[ord(separator), _LF, _QUOTE]] = True
    after = quotes[1::2] + 1
    after += codes[after] == _CR
    # A quote at the very start looks back at the block's last byte, which is a line end.
    return bool(is_edge[codes[quotes[::2] - 1]].all() and is_edge[codes[after]].all())


def _parse_regular(table: Table, rows: _RegularRows) -> pl.DataFrame | None:
    """The chosen columns, or None if a row is too long or rewrapped, or a byte is not UTF-8."""
    # One more column than the header has catches the fields of rows that are too long.
    names = [*table.names, _SURPLUS]
    for numbers in (table.numbers, set()):
        try:
            frame = pl.read_csv(
                rows.block.data,
                has_header=False,
                separator=table.separator,
                schema={name: pl.Float64 if name in numbers else pl.String for name in names},
                columns=sorted(map(names.index, [*table.chosen, _SURPLUS])),
                missing_columns="insert",
                infer_schema_length=1,
            )
        except pl.exceptions.PolarsError:
            continue
        if frame[_SURPLUS].null_count() < len(frame):
            return None
        lines = pl.Series(LINE, np.arange(len(frame)) + rows.block.first)
        frame = pl.DataFrame([*map(frame.get_column, table.chosen), lines])
        further = (frame[name] for name in table.chosen if name != table.names[0])
        if len(table.names) == 1 or not all(column.has_nulls() for column in further):
            return frame
        return None if rows.has_lone_quoted_field() else _without_blank_rows(table, rows, frame)
    return None


def _without_blank_rows(table: Table, rows: _RegularRows, frame: pl.DataFrame) -> pl.DataFrame:
    """A row of nothing but separators and spaces is no post."""
    data, starts, filler = rows.block.data, rows.bounds[0], f"{table.separator} \t\r\n".encode()
    suspects = np.isin(np.frombuffer(data, np.uint8)[starts[:-1]], list(filler))
    for row in np.flatnonzero(suspects & (np.diff(starts) > 2)).tolist():
        suspects[row] = not data[starts[row] : starts[row + 1]].strip(filler)
    return frame.filter(~suspects) if suspects.any() else frame
