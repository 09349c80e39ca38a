"""GIS files as polars tables with a geometry column."""

import json
from typing import IO, Any, NamedTuple

import polars as pl

from geolect.geo.geometry import as_geometry, geometry_of, is_geometry
from geolect.runtime.errors import GeolectError, import_extra

# GDAL would also open formats that point to other files and to servers, so it gets only these.
_SIGNATURES = (b"SQLite format 3\x00", b"fgb\x03", b"\x00\x00\x27\x0a")
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".sbn", ".sbx", ".qix", ".qmd", ".shp.xml")


class Layer(NamedTuple):
    """One table of a GIS file."""

    name: str
    kind: str  # of its shapes, such as "Point" or "MultiPolygon Z"


def is_gis_file(start: bytes) -> bool:
    """Whether a file starts as a GeoPackage, a FlatGeobuf file or a shapefile does."""
    return start.startswith(_SIGNATURES)


def layers_in(path: str) -> list[Layer]:
    """The layers of a file for which `is_gis_file` holds."""
    pyogrio = import_extra("pyogrio", "gis")
    try:
        return [Layer(name, kind or "") for name, kind in pyogrio.list_layers(path)]
    except pyogrio.errors.DataSourceError as error:
        raise GeolectError(f"it is damaged or incomplete: {error}") from None


def read_layer(path: str, layer: str, rows: int | None = None) -> pl.DataFrame:
    """A layer's attributes with their own types, then its shapes, for its first `rows` rows."""
    pyogrio = import_extra("pyogrio", "gis")
    try:
        with pyogrio.open_arrow(path, layer=layer, batch_size=rows or 65_536) as (about, stream):
            table = pl.DataFrame(stream)
    except (RuntimeError, pl.exceptions.PolarsError) as error:
        raise GeolectError(f"it is damaged or incomplete: {error}") from None
    if about["geometry_name"] in ("", None) and "geometry" not in table.columns:
        return table.rename({"wkb_geometry": "geometry"}, strict=False)
    return table


class GeoParquet:
    """What a Parquet file says of its shapes. `primary` is the column that holds the main ones."""

    def __init__(self, file: IO[bytes] | str) -> None:
        try:
            geo = json.loads(pl.read_parquet_metadata(file).get("geo", "{}"))
            self.columns: dict[str, Any] = {**geo.get("columns", {})}
        except (ValueError, AttributeError, TypeError):
            geo, self.columns = {}, {}
        self.primary: str | None = geo.get("primary_column")

    def with_geometry(self, table: pl.DataFrame) -> pl.DataFrame:
        """The rows, with each declared column of shapes as a geometry column in its CRS."""
        return table.with_columns(
            self._geometry(table[name], about)
            for name, about in self.columns.items()
            if name in table.columns
        )

    def _geometry(self, column: pl.Series, about: dict[str, Any]) -> pl.Series:
        if is_geometry(column) and "crs" not in about:
            return column
        if isinstance(column.dtype, pl.Extension):
            column = column.ext.storage()
        if column.dtype == pl.Binary:
            return as_geometry(column, about.get("crs"))
        return geometry_of(_native_shapes(column, about["encoding"]), column.name, about.get("crs"))


def _native_shapes(column: pl.Series, encoding: str) -> Any:
    """Shapely's geometries from GeoArrow's lists, however deep, of x and y."""
    import shapely

    present, offsets = column.is_not_null().to_numpy(), []
    while column.dtype == pl.List:
        offsets.append(pl.Series([0], dtype=pl.UInt32).append(column.list.len().fill_null(0)))
        column = column.explode(empty_as_null=False, keep_nulls=False)
    shapes = shapely.from_ragged_array(
        shapely.GeometryType[encoding.upper()],
        column.struct.unnest()["x", "y"].to_numpy(order="c"),
        [sizes.cum_sum().cast(pl.Int64).to_numpy() for sizes in reversed(offsets)] or None,
    )
    shapes[~present] = None
    return shapes
