"""Tables whose columns have types: Parquet, GIS files and callers' frames."""

from collections.abc import Collection, Iterator, Mapping
from functools import cache, reduce
from typing import Any

import polars as pl

from geolect.geo.columns import as_polars
from geolect.geo.geometry import is_geometry
from geolect.geo.layers import GeoParquet, is_gis_file, layers_in, read_layer
from geolect.io.columns import Layout
from geolect.io.report import listed
from geolect.io.source import CELLS, LINE, SAMPLE_ROWS, NotPostsError, OpenFile
from geolect.runtime.errors import GeolectError

PARQUET_SLICE_ROWS = 65_536


def is_parquet(source: OpenFile) -> bool:
    """Whether the file starts as Parquet does."""
    return source.magic.startswith(b"PAR1")


def read_parquet(source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
    """Parquet, with GeoParquet's shapes in the CRS that it declares."""
    with source.seekable() as file:
        try:
            geo = GeoParquet(file)
            file.seek(0)
            yield from _read_typed(source, layout, pl.scan_parquet(file), geo.primary, geo)
        except pl.exceptions.PolarsError as error:
            raise GeolectError(f"{source.name} is damaged, or is not Parquet: {error}") from None


def is_gis(source: OpenFile) -> bool:
    """Whether the file is a GeoPackage, a FlatGeobuf file or a shapefile."""
    return is_gis_file(source.magic)


def read_gis(source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
    """The layer whose columns look most like those of posts."""
    with source.seekable() as file:
        path = source.given.gdal_path
        content = path if path and source.is_as_stored else file.read()
    source.ended = True
    layers = {layer.name: layer for layer in layers_in(content, source.name)}
    scores = {
        name: layout.header_score(layers[name].fields) for name in source.sheets_among([*layers])
    }
    if not scores:
        raise NotPostsError(f"{source.name} is empty")
    best = max(scores, key=lambda name: (scores[name], "Point" in layers[name].kind))
    if others := [name for name in scores if name != best and scores[name] >= scores[best] - 1]:
        source.report.remark(
            f"Read the layer {best} of {source.name}. --sheet reads another: {listed(others)}"
        )
    return _read_table(source, layout, read_layer(content, layers[best], source.name))


def read_frame(source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
    """A caller's frame."""
    frame, source.unit = source.given.frame, "row"
    active = frame.active_geometry_name if hasattr(type(frame), "active_geometry_name") else None
    return _read_table(source, layout, as_polars(frame), active)


def _read_table(
    source: OpenFile, layout: Layout, table: pl.DataFrame, shapes: str | None = None
) -> Iterator[pl.DataFrame]:
    shapes = shapes or next((column.name for column in table if is_geometry(column)), None)
    return _read_typed(source, layout, table.lazy(), shapes)


def _read_typed(
    source: OpenFile,
    layout: Layout,
    scan: pl.LazyFrame,
    shapes: str | None,
    geo: GeoParquet | None = None,
) -> Iterator[pl.DataFrame]:
    """The chosen columns with their own types. A struct's fields go by dotted paths."""
    schema = scan.collect_schema()
    paths = {".".join(path): path for path in _leaves(schema, geo.columns if geo else ())}

    def rows(start: int, length: int, names: Collection[str], cells: bool = False) -> pl.DataFrame:
        tops = {paths[name][0] for name in names}
        needed = [at for at, name in enumerate(schema) if cells or name in tops]
        table = scan.slice(start, length).select(pl.nth(needed)).collect()
        table = geo.with_geometry(table) if geo else table
        columns = {name: reduce(_field, paths[name][1:], table[paths[name][0]]) for name in names}
        return pl.DataFrame(columns | ({CELLS: table.to_struct()} if cells else {}))

    @cache
    def sample(name: str) -> pl.Series:
        return rows(0, SAMPLE_ROWS, [name])[name]

    layout.prefer_shapes(shapes, paths, sample)
    chosen = layout.choose(paths, sample=sample)
    count = scan.select(pl.len()).collect().item()
    # Polars' own batches read far ahead, so that memory would grow with the file.
    step = max(count, 1) if source.whole else PARQUET_SLICE_ROWS
    for start in range(0, max(count, 1), step):
        frame = rows(start, step, chosen, layout.keeps_cells).with_row_index(LINE, offset=start + 1)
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
