"""Shapes and their attributes, from GeoJSON, GIS files and frames."""

import json
import zipfile
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl
import shapely

from geolect.geo.columns import as_polars, is_frame
from geolect.geo.geometry import in_degrees, is_geometry, shapes_of
from geolect.geo.layers import GeoParquet, gdal_path, is_gis_file, layers_in, read_layer
from geolect.runtime.errors import GeolectError

_START_BYTES = 100


class GisFeatures(NamedTuple):
    """GeoJSON geometries in WGS 84, each with a row of attributes."""

    geometries: list[dict[str, Any] | None]
    attributes: pl.DataFrame
    layer: str | None = None


def read_features(path: Path, name: str | None) -> GisFeatures:
    """Where a file has several layers of polygons, `name` is one's own or an attribute's."""
    with path.open("rb") as file:
        start = file.read(_START_BYTES)
        if start.startswith(b"PK"):
            return _of_layers(_gis_members(path), name)
        if is_gis_file(start):
            return _of_layers([gdal_path(path)], name)
        content = start + file.read()
    if not start.startswith(b"PAR1"):
        return _of_geojson(json.loads(content))
    try:
        geo = GeoParquet(content)
        return _of_table(geo.with_geometry(pl.read_parquet(content)), geo.primary)
    except pl.exceptions.PolarsError as error:
        raise GeolectError(f"it is damaged, or is not Parquet: {error}") from None


def features_of_frame(frame: Any) -> GisFeatures:
    """Those of a frame or a series that has a column of shapes."""
    frame = frame.to_frame() if hasattr(frame, "to_frame") else frame
    if not is_frame(frame):
        raise GeolectError(f"regions are a path or a GeoPandas frame, not {type(frame).__name__}")
    return _of_table(as_polars(frame), getattr(frame, "active_geometry_name", None))


def _gis_members(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            return [
                gdal_path(path, member)
                for member in archive.namelist()
                if member.lower().endswith((".shp", ".gpkg", ".fgb"))
                and is_gis_file(archive.open(member).read(_START_BYTES))
            ]
    except (zipfile.BadZipFile, RuntimeError) as error:
        raise GeolectError(f"it cannot be unpacked: {error}") from None


def _of_layers(files: list[str], name: str | None) -> GisFeatures:
    found = [(file, layer) for file in files for layer in layers_in(file, "it")]
    found = [each for each in found if "Polygon" in each[1].kind or each[1].kind == "Unknown"]
    if name is not None:
        called = [each for each in found if each[1].name == name]
        having = [each for each in found if name.lower() in map(str.lower, each[1].fields)]
        found = called or having or found
    if not found:
        raise GeolectError("there is no Polygon or MultiPolygon in it")
    if len(found) > 1:
        layers = ", ".join(layer.name for _, layer in found)
        raise GeolectError(
            f"it has several layers of polygons. Give --region-name one of: {layers}"
        )
    file, layer = found[0]
    own_name = None if layer.name in layer.fields else layer.name
    return _of_table(read_layer(file, layer, "it"), None)._replace(layer=own_name)


def _of_table(table: pl.DataFrame, main: str | None) -> GisFeatures:
    names = [column.name for column in table if is_geometry(column)]
    if not names:
        raise GeolectError("there is no column of shapes in it")
    shapes = shapes_of(table[main if main in names else names[0]])
    return GisFeatures(_as_geojson(shapes), table.drop(names))


def _as_geojson(shapes: Any) -> list[dict[str, Any] | None]:
    return [text and json.loads(text) for text in shapely.to_geojson(shapes)]


def _of_geojson(document: Any) -> GisFeatures:
    if document["type"] == "Topology":
        raise GeolectError("this is TopoJSON. Convert it to GeoJSON")
    lone = document if document["type"] == "Feature" else {"geometry": document}
    features = document.get("features", [lone])
    geometries = [feature["geometry"] for feature in features]
    match document.get("crs"):  # RFC 7946 dropped it, but GDAL still writes it
        case {"properties": {"name": str(crs)}} if not crs.endswith(("CRS84", ":4326")):
            shapes = shapely.from_geojson([g and json.dumps(g) for g in geometries], "ignore")
            geometries = _as_geojson(in_degrees(shapes, crs))
    rows = [{**(feature.get("properties") or {})} for feature in features]
    for row, feature in zip(rows, features, strict=True):
        if "id" in feature:
            row.setdefault("id", feature["id"])
    keys = {key: None for row in rows for key in row}
    columns = {key: _column([row.get(key) for row in rows]) for key in keys}
    return GisFeatures(geometries, pl.DataFrame(columns))


def _column(values: list[Any]) -> pl.Series:
    """Numbers or booleans where all are, and otherwise text."""
    if set(map(type, values)) - {type(None)} in ({bool}, {int}, {float}, {int, float}):
        return pl.Series(values, strict=False)
    texts = [
        v if v is None or type(v) is str else json.dumps(v, ensure_ascii=False) for v in values
    ]
    return pl.Series(texts, dtype=pl.String)
