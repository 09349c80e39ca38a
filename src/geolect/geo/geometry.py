"""Columns of shapes: WKB, in a polars type that carries their coordinate reference system."""

import json
from typing import Any

import numpy as np
import polars as pl

from geolect.runtime.errors import GeolectError, import_extra

_GEOARROW_WKB = "geoarrow.wkb"
_WGS84 = ("EPSG:4326", "OGC:CRS84")


def as_geometry(wkb: pl.Series, crs: Any = None) -> pl.Series:
    """Binary WKB as a geometry column. `crs` is PROJJSON or a name, and None means WGS 84."""
    metadata = json.dumps({} if crs is None else {"crs": crs})
    return wkb.cast(pl.Binary).ext.to(pl.Extension(_GEOARROW_WKB, pl.Binary, metadata))


def geometry_of(shapes: Any, name: str, crs: Any = None) -> pl.Series:
    """Shapely's geometries as a geometry column."""
    import shapely

    wkb = shapely.to_wkb(np.asarray(shapes, dtype=object), flavor="iso")
    return as_geometry(pl.Series(name, wkb.tolist(), pl.Binary), crs)


def is_geometry(column: pl.Series) -> bool:
    """Whether a column is of the type that `as_geometry` gives."""
    return isinstance(column.dtype, pl.Extension) and column.dtype.ext_name() == _GEOARROW_WKB


def crs_of(column: pl.Series) -> Any:
    """The CRS of a geometry column, or None."""
    assert isinstance(column.dtype, pl.Extension)
    return json.loads(column.dtype.ext_metadata() or "{}").get("crs")


def shapes_of(column: pl.Series) -> Any:
    """A geometry column as shapely's geometries in WGS 84. One that is damaged is None."""
    import shapely

    shapes = shapely.from_wkb(column.ext.storage().to_numpy(), on_invalid="ignore")
    return in_degrees(shapes, crs_of(column))


def in_degrees(shapes: Any, crs: Any) -> Any:
    """Shapely's geometries, whose x and y are in `crs`, in WGS 84 longitude and latitude."""
    import shapely

    match crs:
        case {"id": {"authority": authority, "code": code}} if f"{authority}:{code}" in _WGS84:
            return shapes
    if crs is None or crs in _WGS84:
        return shapes
    pyproj = import_extra("pyproj", "gis")
    try:
        to_wgs84 = pyproj.Transformer.from_crs(crs, "OGC:CRS84", always_xy=True)
    except pyproj.exceptions.ProjError:
        name = crs.get("name") if isinstance(crs, dict) else crs
        raise GeolectError(f"the CRS {str(name)[:80]!r} cannot be turned into WGS 84") from None
    return shapely.transform(shapes, to_wgs84.transform, interleaved=False)


def lat_lon_of(shapes: Any) -> tuple[pl.Series, pl.Series]:
    """The coordinates of those geometries that are one point. The others' are null."""
    import shapely

    points = np.full((len(shapes), 2), np.nan)
    is_point = shapely.get_num_coordinates(shapes) == 1
    points[is_point] = shapely.get_coordinates(shapes[is_point])
    points[~np.isfinite(points).all(axis=1)] = np.nan
    lon, lat = (pl.Series(column, nan_to_null=True) for column in points.T)
    return lat, lon
