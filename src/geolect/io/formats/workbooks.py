"""Excel and OpenDocument workbooks."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial, reduce
from typing import IO

import polars as pl

from geolect.io.columns import Layout
from geolect.io.formats.headers import as_cells, find_header, unique_names
from geolect.io.report import listed
from geolect.io.source import BLOCK_BYTES, LINE, MEGABYTE, SAMPLE_ROWS, NotPostsError, OpenFile
from geolect.runtime.errors import GeolectError

MAX_WORKBOOK_BYTES = 2048 * MEGABYTE
MAX_EMPTY_CELLS = 4_000_000  # and this many more for each that is filled:
EMPTY_CELLS_PER_FILLED = 20

_XLSX_COLUMN = re.compile(rb""" r=["']([A-Z]{1,3})\d+["'][^>/]*>""")  # of a cell with a value
_XLSX_LAST_ROW = re.compile(rb"""(?s).* r=["'][A-Z]{1,3}(\d{1,18})["'][^>/]*>""")
_ODS_TAG = re.compile(rb"<table:(table|table-row|(?:covered-)?table-cell)( [^>]*)?/?>")


def is_workbook(source: OpenFile) -> bool:
    """Whether the file is a zip, as .xlsx and .ods are, or an old .xls."""
    return source.magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_workbook(source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
    """The chosen columns as strings, from the sheet whose header looks most like one of posts."""
    import fastexcel

    with source.seekable() as file:
        content = _within_limit(source, file)
    source.ended = True
    try:
        book = fastexcel.read_excel(content)
        load = partial(book.load_sheet, header_row=None, skip_rows=0, dtypes="string")
        name, sheet, scores = "", pl.DataFrame(), {"": -1}
        for candidate in source.sheets_among(book.sheet_names):
            cells = load(candidate).to_polars()
            scores[candidate] = max(map(layout.header_score, _top_rows(cells)), default=-1)
            if scores[candidate] > scores[name]:
                name, sheet = candidate, cells
    except fastexcel.FastExcelError as error:
        reason = str(error).splitlines()[0]
        raise NotPostsError(f"{source.name} is not a readable workbook: {reason}") from None
    if sheet.is_empty():
        raise NotPostsError(f"{source.name} is empty")
    if others := [other for other in scores if other != name and scores[other] >= 2]:
        source.report.remark(
            f"Read the sheet {name} of {source.name}. --sheet reads another: {listed(others)}"
        )

    top = _top_rows(sheet)
    header = find_header(top, layout, source)
    sheet.columns = unique_names(top[header])
    filled = sheet.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    names = layout.choose(sheet.columns, sample=sheet.slice(header + 1, SAMPLE_ROWS).get_column)
    chosen = sheet[names].with_row_index(LINE, offset=1)
    if layout.keeps_cells:
        chosen = chosen.with_columns(as_cells(sheet, top[header]))
    for column in {layout.roles[role] for role in ("id", "author") if role in layout.roles}:
        if (is_long := chosen[column].str.contains(r"^\d{16,}$")).any():
            # A cell that holds a number keeps 15 digits. Only such a cell reads as a boolean.
            kinds = load(name, dtypes="boolean").to_polars().to_series(sheet.columns.index(column))
            rows = (is_long & kinds.is_not_null()).arg_true()
            rounded = [f"{float(digits):.14e}" for digits in chosen[column].gather(rows)]
            chosen = chosen.with_columns(chosen[column].scatter(rows, rounded))
    yield chosen.filter(filled, pl.col(LINE) > header + 1)


def _top_rows(sheet: pl.DataFrame) -> list[tuple[str, ...]]:
    return sheet.head(100).fill_null("").rows()


def _within_limit(source: OpenFile, file: IO[bytes]) -> bytes:
    if zipfile.is_zipfile(file):
        try:
            with zipfile.ZipFile(file) as book:
                if sum(member.file_size for member in book.infolist()) > MAX_WORKBOOK_BYTES:
                    raise GeolectError(
                        f"{source.name} unpacks to more than the limit of "
                        f"{MAX_WORKBOOK_BYTES // MEGABYTE:,} MB. Save it as CSV"
                    )
                for name in book.namelist():
                    if re.fullmatch(r"(?i)xl/worksheets/[^/]*\.xml", name):
                        _require_compact(source, *_xlsx_extent(_whole_tags(book.open(name))))
                    elif name == "content.xml":
                        for extent in _ods_extents(_whole_tags(book.open(name))):
                            _require_compact(source, *extent)
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise NotPostsError(f"{source.name} is not a readable workbook: {error}") from None
    file.seek(0)
    return file.read()


def _require_compact(source: OpenFile, rows: int, columns: int, filled: int) -> None:
    """The parser holds every cell up to the last, and aborts the process if they do not fit."""
    if rows * columns > MAX_EMPTY_CELLS + EMPTY_CELLS_PER_FILLED * filled:
        raise GeolectError(
            f"{source.name} has a stray cell far from its table: {filled:,} filled cells reach to "
            f"row {rows:,} and column {columns:,}. Delete it (Ctrl+End goes there) and save again"
        )


def _whole_tags(xml: IO[bytes]) -> Iterator[bytes]:
    rest = b""
    while chunk := xml.read(BLOCK_BYTES):
        tags, end, after = chunk.rpartition(b">")
        yield rest + tags + end if end else b""
        rest = after


def _xlsx_extent(chunks: Iterator[bytes]) -> tuple[int, int, int]:
    """The last row and column that have a value, and how many cells do."""
    rows = columns = filled = 0
    for chunk in chunks:
        if last_row := _XLSX_LAST_ROW.match(chunk):
            letters = _XLSX_COLUMN.findall(chunk)
            last = max(set(letters), key=lambda name: (len(name), name))
            columns = max(columns, reduce(lambda number, code: 26 * number + code - 64, last, 0))
            rows, filled = max(rows, int(last_row[1])), filled + len(letters)
    return rows, columns, filled


def _ods_extents(chunks: Iterator[bytes]) -> Iterator[tuple[int, int, int]]:
    """The same for each sheet of OpenDocument, in which one tag may stand for many."""
    row = column = rows = columns = filled = 0
    for tag, attributes in (found for chunk in chunks for found in _ODS_TAG.findall(chunk)):
        repeated = re.search(rb'-repeated="(\d{1,18})', attributes)
        count = int(repeated[1]) if repeated else 1
        if tag == b"table":
            yield rows, columns, filled
            row = rows = columns = filled = 0
        elif tag == b"table-row":
            row, column = row + count, 0
        else:
            column += count
            if b"value-type" in attributes:
                rows, columns, filled = row, max(columns, column), filled + 1
    yield rows, columns, filled
