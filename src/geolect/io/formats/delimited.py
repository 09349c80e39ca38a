"""CSV and TSV with a header.

Polars parses blocks that follow RFC 4180 to the letter. A block with a stray quote or a row of
too many fields goes to Python's `csv` instead, so that the flaw costs no other row.
"""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from geolect.io.columns import Layout
from geolect.io.formulas import restore, written_by_geolect
from geolect.io.source import HEAD_BYTES, LINE, MAX_LINE_BYTES, NotPostsError, Source
from geolect.runtime.arrays import Ints
from geolect.runtime.errors import GeolectError

SEPARATORS = ",\t;|"

_QUOTE, _LF, _CR, _SPACE = b'"\n\r '
_SURPLUS = "#surplus"


@dataclass(frozen=True)
class _Table:
    """What is known of a file once its header has been read."""

    names: list[str]
    chosen: list[str]
    text: str | None
    separator: str
    escape: str | None
    padded: bool  # a space follows each separator


def read_delimited(
    source: Source, layout: Layout, derived: Mapping[str, str] | None = None
) -> Iterator[pl.DataFrame]:
    """The chosen columns as strings. The caller makes each `derived` column from the one named."""
    header_line = find_header([re.split(f"[{SEPARATORS}]", line) for line in source.lines], layout)
    table, rest, derived = None, b"", derived or {}
    for first, block in _as_utf8(source):
        if table is None:
            *_, header, block = (block + b"\n" * (b"\n" not in block)).split(b"\n", header_line + 1)
            table = _describe(source, layout, header.decode(errors="replace"), derived, header_line)
            first += header_line + 1
        first, block = first - rest.count(b"\n"), rest + block
        frame, rest = _parse_regular(source, table, block, first) or _parse_irregular(
            source, table, block, first
        )
        if len(rest) > MAX_LINE_BYTES:
            raise source.too_long(first + block.count(b"\n") - rest.count(b"\n"), "quoted field")
        if written_by_geolect(table.names):
            frame = frame.with_columns(restore(pl.col(pl.String)))
        yield frame


def find_header(rows: Sequence[Sequence[str]], layout: Layout) -> int:
    """The first row that names a text column, or else the first of the widest. Titles come before."""
    scores = [layout.header_score(row) for row in rows]
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    if max(scores, default=0) >= 2:
        return next(at for at, score in enumerate(scores) if score >= 2)
    usual = max(sorted(set(widths) - {0}), key=widths.count, default=0)
    return next((at for at, width in enumerate(widths) if scores[at] or width >= usual), 0)


def unique_names(cells: Sequence[str]) -> list[str]:
    """A header's names, with blank and repeated ones numbered by their position."""
    names: dict[str, None] = {}
    for position, cell in enumerate(map(str.strip, cells), 1):
        name = cell if cell and cell not in names else f"{cell or 'column'}_{position}"
        names[name + "_" * (name in names)] = None
    return list(names)


def _as_utf8(source: Source) -> Iterator[tuple[int, bytes]]:
    """Blocks in UTF-8. The first that is not ASCII shows whether a spreadsheet used cp1252."""
    encoding = None if source.may_be_legacy else "utf_8"
    for first, block in source.blocks():
        if encoding is None and not block.isascii():
            encoding = _encoding_of(source, block)
        yield first, block.decode(encoding, "replace").encode() if encoding == "cp1252" else block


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


def _describe(
    source: Source, layout: Layout, header: str, derived: Mapping[str, str], header_line: int
) -> _Table:
    separator, escape = _dialect(header, "\n".join(source.lines[header_line : header_line + 20]))
    csv.field_size_limit(MAX_LINE_BYTES)
    try:
        cells = next(csv.reader([header.strip("\r ")], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        cells = []
    if not cells:
        raise NotPostsError(f"{source.name} has no header that names a text column")
    names = unique_names(cells)
    chosen = [derived.get(name, name) for name in layout.choose([*names, *derived])]
    padded = header.count(f"{separator} ") >= max(len(names) - 1, 1)
    return _Table(
        names, list(dict.fromkeys(chosen)), layout.roles.get("text"), separator, escape, padded
    )


def _dialect(header: str, sample: str) -> tuple[str, str | None]:
    """The separator, and the backslash if it escapes quotes, as in Spark's files."""
    candidates = sorted((mark for mark in SEPARATORS if mark in header), key=header.count)
    if len(candidates) <= 1 and '\\"' not in sample:  # nothing to decide, so spare the import
        return (candidates or [","])[0], None

    from clevercsv import Detector

    found = Detector().detect(sample[:10_000], delimiters=candidates or [","])
    if found is None or found.delimiter not in candidates:
        return (candidates or [","])[-1], None
    return found.delimiter, "\\" if (found.quotechar, found.escapechar) == ('"', "\\") else None


def _parse_regular(
    source: Source, table: _Table, block: bytes, first: int
) -> tuple[pl.DataFrame, bytes] | None:
    """The block's whole rows and what is left of it, or None if it is not regular."""
    if table.escape or table.padded or b"\r\r\n" in block[:HEAD_BYTES]:
        return None
    if block and not block.endswith(b"\n"):
        block += b"\n"
    data, separator = np.frombuffer(block, np.uint8), ord(table.separator)
    newlines = np.flatnonzero(data == _LF)
    quotes = np.flatnonzero(data == _QUOTE) if b'"' in block else newlines[:0]
    if not _quotes_are_regular(data, quotes, separator) or (source.ended and len(quotes) % 2):
        return None
    last_lines = np.flatnonzero(np.searchsorted(quotes, newlines) & 1 == 0)
    starts = np.concatenate([[0], newlines[last_lines] + 1])

    # One more column than the header has catches the fields of rows that are too long.
    names = [*table.names, _SURPLUS]
    header = table.separator.encode() * len(table.names) + b"\n"
    try:
        frame = pl.read_csv(
            header + memoryview(block)[: starts[-1]],
            has_header=False,
            separator=table.separator,
            schema=dict.fromkeys(names, pl.String),
            columns=sorted(map(names.index, [*table.chosen, _SURPLUS])),
        )[1:]
    except pl.exceptions.PolarsError:
        return None
    if len(frame) != len(last_lines) or frame[_SURPLUS].null_count() < len(frame):
        return None
    lines = first + np.concatenate([[0], last_lines + 1])[:-1]
    frame = frame.drop(_SURPLUS).hstack([pl.Series(LINE, lines)])
    if len(table.names) > 1 and (blank := _blank_rows(block, starts, separator)):
        frame = frame.filter(~pl.col(LINE).is_in(lines[blank].tolist()))
    return frame, block[starts[-1] :]


def _quotes_are_regular(data: Ints, quotes: Ints, separator: int) -> bool:
    """Whether quotes open only at a field's start and close only at its end, or are doubled."""
    is_edge = np.zeros(256, np.bool_)
    is_edge[[separator, _LF, _QUOTE]] = True
    after = quotes[1::2] + 1
    after += data[after] == _CR
    # A quote at the very start looks back at the block's last byte, which is a line end.
    return bool(is_edge[data[quotes[::2] - 1]].all() and is_edge[data[after]].all())


def _blank_rows(block: bytes, starts: Ints, separator: int) -> list[int]:
    filler = bytes([separator, _SPACE, _CR, _LF]) + b"\t"
    is_filler = np.zeros(256, np.bool_)
    is_filler[list(filler)] = True
    suspects = np.flatnonzero(is_filler[np.frombuffer(block, np.uint8)[starts[:-1]]]).tolist()
    return [row for row in suspects if not block[starts[row] : starts[row + 1]].strip(filler)]


def _parse_irregular(
    source: Source, table: _Table, block: bytes, first: int
) -> tuple[pl.DataFrame, bytes]:
    lines = re.findall(r"[^\n]*\n|[^\n]+", source.decode(block, first))
    width, positions = len(table.names), [table.names.index(name) for name in table.chosen]
    rows, at = [], 0
    while at < len(lines):
        fields, used = _next_row(source, table, lines, at, first)
        if not used:
            break
        if any(fields[width:]):
            source.note("Found more fields than the header has in {rows}", [first + at])
            fields = _mend_surplus(table, fields)
        if width == 1 or any(map(str.strip, fields)):
            fields += [""] * width
            rows.append([*(fields[position] or None for position in positions), first + at])
        at += used
    schema = {**dict.fromkeys(table.chosen, pl.String), LINE: pl.Int64}
    return pl.DataFrame(rows, schema, orient="row"), "".join(lines[at:]).encode()


def _next_row(
    source: Source, table: _Table, lines: list[str], at: int, first: int
) -> tuple[list[str], int]:
    """The fields of the row that starts on `lines[at]`, and its lines: 0 if more are to come."""
    reader = csv.reader(
        (lines[each] for each in range(at, len(lines))),
        delimiter=table.separator,
        escapechar=table.escape,
        skipinitialspace=table.padded,
        strict=True,
    )
    unquoted = lines[at].rstrip("\r\n").split(table.separator)
    fits_unquoted = len(unquoted) == len(table.names)
    try:
        return next(reader), reader.line_num
    except csv.Error as error:
        if "end of data" in str(error):
            if not source.ended:
                return [], 0
            if not lines[-1].endswith("\n") and len(unquoted) < len(table.names):
                source.note("Found {rows} cut off within quotes", [first + at])
                return next(csv.reader(lines[at:], reader.dialect, strict=False)), len(lines) - at
    if not fits_unquoted:
        source.note("Found a stray quote in {rows}", [first + at])
        lenient = csv.reader(
            [lines[at].replace("\r", "").rstrip("\n")], reader.dialect, strict=False
        )
        if len(fields := next(lenient, [])) == len(table.names):
            return fields, 1
    return unquoted, 1


def _mend_surplus(table: _Table, fields: list[str]) -> list[str]:
    """Take surplus separators to be the text's. Fields after it cannot be trusted."""
    if table.text is None:
        return fields[:1]
    start = table.names.index(table.text)
    stop = start + len(fields) - len(table.names) + 1
    return [*fields[:start], table.separator.join(fields[start:stop])]
