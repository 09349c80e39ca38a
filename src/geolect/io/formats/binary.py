"""Parquet files and workbooks."""

import zipfile
from collections.abc import Iterator
from functools import partial
from typing import IO

import polars as pl

from geolect.io.columns import Layout
from geolect.io.formats.headers import find_header, unique_names
from geolect.io.report import listed
from geolect.io.source import LINE, MEGABYTE, NotPostsError, Source
from geolect.runtime.errors import GeolectError

MAX_WORKBOOK_BYTES = 2048 * MEGABYTE
PARQUET_SLICE_ROWS = 65_536


def is_parquet(source: Source) -> bool:
    """Whether the file starts as Parquet does."""
    return source.magic.startswith(b"PAR1")


def read_parquet(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    """The chosen columns with their own types. A struct's fields go by dotted paths."""
    with source.seekable() as file:
        try:
            scan = pl.scan_parquet(file)
            columns = dict(_leaves(scan.collect_schema(), "", None))
            chosen = {name: columns[name] for name in layout.choose(columns)}
            count = scan.select(pl.len()).collect().item()
            # Polars' own batches read far ahead, so that memory would grow with the file.
            step = max(count, 1) if source.whole else PARQUET_SLICE_ROWS
            for start in range(0, max(count, 1), step):
                frame = scan.slice(start, step).select(**chosen).collect()
                frame = frame.with_row_index(LINE, offset=start + 1)
                whole = source.whole or frame.is_empty()
                yield from [frame] if whole else frame.iter_slices(PARQUET_SLICE_ROWS // 4)
        except pl.exceptions.PolarsError as error:
            raise GeolectError(f"{source.name} is damaged, or is not Parquet: {error}") from None


def _leaves(
    schema: pl.Schema, prefix: str, parent: pl.Expr | None
) -> Iterator[tuple[str, pl.Expr]]:
    for name, dtype in schema.items():
        column = pl.col(name) if parent is None else parent.struct.field(name)
        if isinstance(dtype, pl.Struct):
            yield from _leaves(pl.Schema(dtype.to_schema()), f"{prefix}{name}.", column)
        else:
            yield prefix + name, column


def is_workbook(source: Source) -> bool:
    """Whether the file is a zip, as .xlsx and .ods are, or an old .xls."""
    return source.magic.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))


def read_workbook(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    """The chosen columns as strings, from the sheet whose header looks most like one of posts."""
    import fastexcel

    with source.seekable() as file:
        content = _within_limit(source, file)
    source.ended = True
    try:
        book = fastexcel.read_excel(content)
        load = partial(book.load_sheet, header_row=None, skip_rows=0, dtypes="string")
        name, sheet, scores = "", pl.DataFrame(), {"": -1}
        for candidate in _candidate_sheets(source, book.sheet_names):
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

    header = find_header(_top_rows(sheet), layout, source)
    sheet.columns = unique_names(_top_rows(sheet)[header])
    filled = sheet.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    chosen = sheet[layout.choose(sheet.columns)].with_row_index(LINE, offset=1)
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


def _within_limit(source: Source, file: IO[bytes]) -> bytes:
    if zipfile.is_zipfile(file):
        try:
            size = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
        except zipfile.BadZipFile as error:
            raise NotPostsError(f"{source.name} is not a readable workbook: {error}") from None
        if size > MAX_WORKBOOK_BYTES:
            raise GeolectError(
                f"{source.name} unpacks to more than the limit of "
                f"{MAX_WORKBOOK_BYTES // MEGABYTE:,} MB. Save it as CSV"
            )
    file.seek(0)
    return file.read()


def _candidate_sheets(source: Source, names: list[str]) -> list[str]:
    wanted = source.options.sheet
    found = [name for name in names if wanted is None or name.casefold() == wanted.casefold()]
    if not found:
        raise GeolectError(f"{source.name} has no sheet {wanted!r}. It has: {listed(names)}")
    return found
