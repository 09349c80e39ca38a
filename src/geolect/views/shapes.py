"""The shapes of areas on a printed map."""

import json
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from geolect.geo.regions import Regions
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError
from geolect.views.basemap import add_shapes
from geolect.views.extent import Extent
from geolect.views.palette import INK


def add_outlines(axes: Axes, extent: Extent, regions: Regions | None) -> None:
    rings = [ring for shape in (regions.geometries if regions else ()) for ring in _rings(shape)]
    paint = {"fill": False, "color": INK, "alpha": 0.45, "linewidth": 0.4, "zorder": 2.5}
    add_shapes(axes, placed(extent, rings), **paint)


def rings_of(areas: pl.DataFrame, regions: Regions | None) -> list[list[Floats]]:
    """Each area's rings, if it has any: from its edges, its geometry, or the region of its name."""
    if {"south", "west", "north", "east"} <= set(areas.columns):
        edges = areas.select("south", "west", "north", "east").to_numpy()
        return [[ring] for ring in edges[:, [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]]]
    if "geometry" in areas.columns:
        try:
            return [_rings(json.loads(geometry)) for geometry in areas["geometry"]]
        except (ValueError, LookupError, TypeError):
            raise GeolectError("the column `geometry` does not hold GeoJSON shapes") from None
    named = dict(zip(regions.names, regions.geometries, strict=True)) if regions else {}
    return [_rings(named[name]) if name in named else [] for name in areas["area"]]


def placed(extent: Extent, rings: Sequence[Floats]) -> list[Floats]:
    """Rings as x and y, each moved as a whole, so that the map's far side does not tear it."""
    middles = (ring.mean(axis=0) for ring in rings)
    return [
        ring[:, ::-1] + (extent.place(middle) - middle[::-1])
        for ring, middle in zip(rings, middles, strict=True)
    ]


def _rings(geometry: dict[str, Any]) -> list[Floats]:
    """A GeoJSON polygon's rings as points, with holes wound against their shells."""
    coordinates = geometry["coordinates"]
    polygons = {"Polygon": [coordinates], "MultiPolygon": coordinates}.get(geometry["type"], [])
    rings = []
    for polygon in polygons:
        for number, corners in enumerate(polygon):
            lon, lat = np.array([corner[:2] for corner in corners], np.float64).T
            if np.abs(lon).max() < 179.999:  # else it was drawn along the edge of the map
                lon = np.unwrap(lon, period=360)
            is_anticlockwise = lon @ np.roll(lat, -1) > lat @ np.roll(lon, -1)
            rings.append(
                np.column_stack([lat, lon])[:: 1 if is_anticlockwise != bool(number) else -1]
            )
    return rings
