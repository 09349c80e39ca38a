"""Parquet files, workbooks and callers' frames."""

import zipfile
from collections.abc import Collection, Iterator, Mapping
from functools import partial, reduce
from typing import IO, Any

import polars as pl

from geolect.core.columns import as_polars
from geolect.geo.geometry import is_geometry
from geolect.geo.layers import GeoParquet
from geolect.io.columns import Layout
from geolect.io.formats.headers import as_cells, find_header, unique_names
from geolect.io.report import listed
from geolect.io.source import CELLS, LINE, MEGABYTE, NotPostsError, Source
from geolect.runtime.errors import GeolectError

MAX_WORKBOOK_BYTES = 2048 * MEGABYTE
PARQUET_SLICE_ROWS = 65_536


def is_parquet(source: Source) -> bool:
    """Whether the file starts as Parquet does."""
    return source.magic.startswith(b"PAR1")


def read_parquet(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    """Parquet, with GeoParquet's shapes in the CRS that it declares."""
    with source.seekable() as file:
        try:
            geo = GeoParquet(file)
            file.seek(0)
            yield from read_typed(source, layout, pl.scan_parquet(file), geo.primary, geo)
        except pl.exceptions.PolarsError as error:
            raise GeolectError(f"{source.name} is damaged, or is not Parquet: {error}") from None


def read_frame(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    """A caller's frame."""
    table, source.unit = as_polars(source.given.frame), "row"
    active = getattr(source.given.frame, "active_geometry_name", None)
    shapes = active or next((column.name for column in table if is_geometry(column)), None)
    return read_typed(source, layout, table.lazy(), shapes)


def read_typed(
    source: Source,
    layout: Layout,
    scan: pl.LazyFrame,
    shapes: str | None,
    geo: GeoParquet | None = None,
) -> Iterator[pl.DataFrame]:
    """The chosen columns with their own types. A struct's fields go by dotted paths."""
    schema = scan.collect_schema()
    paths = {".".join(path): path for path in _leaves(schema, geo.columns if geo else ())}

    def rows(start: int, length: int, names: Collection[str]) -> pl.DataFrame:
        tops = {paths[name][0] for name in names}
        needed = [at for at, name in enumerate(schema) if layout.keeps_cells or name in tops]
        table = scan.slice(start, length).select(pl.nth(needed)).collect()
        table = geo.with_geometry(table) if geo else table
        columns = {name: reduce(_field, paths[name][1:], table[paths[name][0]]) for name in names}
        return pl.DataFrame(columns | ({CELLS: table.to_struct()} if layout.keeps_cells else {}))

    layout.prefer_shapes(shapes, paths)
    chosen = layout.choose(paths)
    count = scan.select(pl.len()).collect().item()
    # Polars' own batches read far ahead, so that memory would grow with the file.
    step = max(count, 1) if source.whole else PARQUET_SLICE_ROWS
    for start in range(0, max(count, 1), step):
        frame = rows(start, step, chosen).with_row_index(LINE, offset=start + 1)
        whole = source.whole or frame.is_empty()
        yield from [frame] if whole else frame.iter_slices(PARQUET_SLICE_ROWS // 4)


def _leaves(schema: Mapping[str, Any], unsplit: Collection[str]) -> Iterator[tuple[str, ...]]:
    for name, dtype in schema.items():
        if isinstance(dtype, pl.Struct) and name not in unsplit:
            yield from ((name, *path) for path in _leaves(dtype.to_schema(), ()))
        else:
            yield (name,)


def _field(column: pl.Series, name: str) -> pl.Series:
    return column.struct.unnest()[name]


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
    headings = _top_rows(sheet)[header]
    sheet.columns = unique_names(headings)
    filled = sheet.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    chosen = sheet[layout.choose(sheet.columns)].with_row_index(LINE, offset=1)
    if layout.keeps_cells:
        chosen = chosen.with_columns(as_cells(sheet, headings))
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
