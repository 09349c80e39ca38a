"""GIS files as polars tables with a geometry column."""

import io
import json
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl

from geolect.geo.geometry import as_geometry, crs_of, geometry_of, is_geometry
from geolect.runtime.errors import GeolectError, import_extra

_GDAL_UTC = 100
SHAPEFILE_PARTS = (".shx", ".dbf", ".prj", ".cpg", ".sbn", ".sbx", ".qix", ".qmd", ".shp.xml")


class GisLayer(NamedTuple):
    """One table of a GIS file."""

    name: str
    kind: str  # of its shapes, such as "Point" or "MultiPolygon Z"
    fields: list[str]
    key: str  # the column that numbers its rows


def is_gis_file(start: bytes) -> bool:
    """Whether a file starts as a GeoPackage, a FlatGeobuf file or a shapefile does.

    GDAL gets no others, as it would also open formats that refer to other files and to servers.
    """
    is_geopackage = start.startswith(b"SQLite format 3\x00") and start[68:70] == b"GP"
    return is_geopackage or start.startswith((b"fgb\x03", b"\x00\x00\x27\x0a"))


def gdal_path(path: Path, member: str | None = None) -> str:
    """How GDAL names a file, or a member of a zip archive."""
    whole = str(path.absolute())
    if member:
        return f"/vsizip/{{{whole}}}/{member}"
    # pyogrio takes these marks for parts of a URL, except in GDAL's own virtual paths.
    return f"/vsisubfile/0,{whole}" if re.search("[!?#;]", whole) else whole


def layers_in(content: str | bytes, name: str) -> list[GisLayer]:
    """The layers in the file `name`, from its GDAL path or its bytes."""
    with _gdal(name) as pyogrio:
        found = (pyogrio.read_info(content, layer=each) for each, _ in pyogrio.list_layers(content))
        return [
            GisLayer(a["layer_name"], a["geometry_type"] or "", list(a["fields"]), a["fid_column"])
            for a in found
        ]


def read_layer(content: str | bytes, layer: GisLayer, name: str) -> pl.DataFrame:
    """A layer's attributes with their own types, then its shapes, named as in GeoPandas."""
    has_ids = layer.key.lower() not in ("", "fid", "ogc_fid")
    with (
        _gdal(name) as pyogrio,
        pyogrio.open_arrow(content, layer=layer.name, return_fids=has_ids) as (_, stream),
    ):
        table = pl.DataFrame(stream)
    shapes = [column.name for column in table if is_geometry(column)][:1]
    return table if "geometry" in table.columns else table.rename(dict.fromkeys(shapes, "geometry"))


@contextmanager
def _gdal(name: str) -> Iterator[Any]:
    pyogrio = import_extra("pyogrio", "gis")
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "(?i).*non.conformant")
            yield pyogrio
    except (RuntimeError, UnicodeError, pl.exceptions.PolarsError) as error:
        reason = str(error).split(" Set SHAPE_RESTORE_SHX")[0]
        raise GeolectError(f"{name} is damaged or incomplete: {reason}") from None


class GeoParquet:
    """What a Parquet file says of its shapes. `primary` is the column that holds the main ones."""

    def __init__(self, file: IO[bytes] | bytes) -> None:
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


def write_geopackage(file: IO[bytes], layer: str, table: pl.DataFrame, shapes: pl.Series) -> None:
    """Write one layer: strings, numbers and times as attributes, and a geometry column."""
    import shapely

    pyogrio = import_extra("pyogrio", "gis")
    taken = {"geometry"}  # GeoPandas would put the shapes in its place

    def unique(name: str) -> str:  # SQLite takes no blank name, and ignores letter case
        if not name or name.lower() in taken:
            return unique(f"{name}_")
        taken.add(name.lower())
        return name

    fields = {unique(column.name): column for column in table}
    zoned = [name for name, column in fields.items() if getattr(column.dtype, "time_zone", None)]
    wkb = shapes.ext.storage().to_numpy()
    kinds = {shape.geom_type for shape in shapely.from_wkb(wkb[:1000]) if shape} or {"Point"}
    crs, content = crs_of(shapes), io.BytesIO()
    pyogrio.raw.write(
        content,
        wkb,
        [_filled(column).to_numpy() for column in fields.values()],
        list(fields),
        field_mask=[column.is_null().to_numpy() for column in fields.values()],
        layer=re.sub(r"(?i)^(?=gpkg|sqlite_|\W|$)", "layer_", layer),
        driver="GPKG",
        geometry_type=kinds.pop() if len(kinds) == 1 else "Unknown",
        crs=json.dumps(crs) if isinstance(crs, dict) else crs or "EPSG:4326",
        gdal_tz_offsets={name: np.full(len(table), _GDAL_UTC) for name in zoned},
        dataset_options={"VERSION": "1.2"},  # older releases of QGIS warn of later versions
        layer_options={"FID": unique("fid"), "GEOMETRY_NAME": unique("geom")},
    )
    file.write(content.getbuffer())


def _filled(column: pl.Series) -> pl.Series:
    """NumPy's whole numbers and booleans have no null, so a mask says where those were."""
    is_exact = column.dtype.is_integer() or column.dtype == pl.Boolean
    return column.fill_null(strategy="zero") if is_exact else column
