"""The shapes of areas on a printed map."""

import json
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl
import shapely
from matplotlib.axes import Axes

from geolect.geo.regions import Regions, flat_polygons
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError
from geolect.views.basemap import add_shapes
from geolect.views.extent import Extent
from geolect.views.palette import INK


def add_outlines(axes: Axes, extent: Extent, regions: Regions | None) -> None:
    rings = [ring for shape in (regions.geometries if regions else ()) for ring in _rings(shape)]
    paint = {"fill": False, "color": INK, "alpha": 0.45, "linewidth": 0.4, "zorder": 2.5}
    add_shapes(axes, rings_to_xy(extent, rings), **paint)


def rings_of(areas: pl.DataFrame, regions: Regions | None) -> list[list[Floats]]:
    """Each area's rings, if it has any: from its edges, its geometry, or the region of its name."""
    if {"south", "west", "north", "east"} <= set(areas.columns):
        edges = areas.select("south", "west", "north", "east").to_numpy()
        return [[ring] for ring in edges[:, [[0, 1], [0, 3], [2, 3], [2, 1], [0, 1]]]]
    if "geometry" in areas.columns:
        with suppress(ValueError, LookupError, TypeError):
            shapes = [json.loads(text) for text in areas["geometry"]]
            if all("type" in shape for shape in shapes):
                return [_rings(shape) for shape in shapes]
        raise GeolectError("the column `geometry` does not hold GeoJSON shapes")
    named = dict(zip(regions.names, regions.geometries, strict=True)) if regions else {}
    return [_rings(named[name]) if name in named else [] for name in areas["area"]]


def rings_to_xy(extent: Extent, rings: Sequence[Floats]) -> list[Floats]:
    """Rings as x and y, each moved as a whole, so that the map's far side does not tear it."""
    middles = (ring.mean(axis=0) for ring in rings)
    return [
        ring[:, ::-1] + (extent.to_xy(middle) - middle[::-1])
        for ring, middle in zip(rings, middles, strict=True)
    ]


def _rings(geometry: dict[str, Any]) -> list[Floats]:
    """A GeoJSON polygon's rings as points, with holes wound against their shells."""
    polygons = shapely.orient_polygons(np.array(list(flat_polygons(geometry)), object))
    return [shapely.get_coordinates(ring)[:, ::-1] for ring in shapely.get_rings(polygons)]
