"""The areas that posts are counted in, and how a model's places are shared among them."""

import functools
import json
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from geolect.geo.clusters import best_of_each, centroids
from geolect.geo.grid import SMALLEST_CELL_KM
from geolect.geo.places import Places
from geolect.geo.regions import Regions
from geolect.geo.sphere import KM_PER_DEGREE, to_points, to_vectors, wrap_longitude
from geolect.geo.towns import nearest_towns, towns
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError

OUTSIDE = "(outside all regions)"
LARGEST_CELL_KM = 5000

_NAMED_BY = {
    "country": ["nearest_country"],
    "region": ["nearest_region", "nearest_country"],
    "town": ["nearest_town", "nearest_region", "nearest_country"],
}
_POINTS_PER_PLACE = 24
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


@dataclass(frozen=True, eq=False)
class Areas:
    """table: a row for each area, with `area` (its name), `lat`, `lon` and `geometry` (GeoJSON).
    shares: a SciPy matrix of places by areas, whose rows sum to 1.
    """

    table: pl.DataFrame
    shares: Any

    @classmethod
    def of(cls, places: Places, per: str | Regions, cell_km: float | None = None) -> "Areas":
        """`per` is grid, country, region, town, or polygons."""
        if cell_km is not None and per != "grid":
            raise GeolectError("a cell size applies only to counts per grid cell")
        points = _scattered(places)
        weights = places.filling.repeat(_POINTS_PER_PLACE)
        if isinstance(per, Regions):
            table, owners = _polygons(points, per)
        elif per == "grid":
            table, owners = _cells(points, weights, _checked_cell_km(places, cell_km))
        elif per in _NAMED_BY:
            table, owners = _named(points, weights, per)
        else:
            raise GeolectError(f"counts are per grid, {', '.join(_NAMED_BY)} or Regions: {per!r}")
        parts = np.full(len(points), 1 / _POINTS_PER_PLACE, np.float32)
        rows = np.arange(len(places)).repeat(_POINTS_PER_PLACE)
        return cls(table, csr_array((parts, (rows, owners)), shape=(len(places), len(table))))


def area_names(points: Floats, per: str) -> pl.Series:
    """The name of each point's country, region or town."""
    return nearest_towns(points).select(_name(_NAMED_BY[per])).to_series()


@functools.cache
def towns_by_area(per: str) -> pl.DataFrame:
    """Every town's `lat`, `lon` and `population`, and as `area` its name in counts `per`."""
    names = {"name": "nearest_town", "region": "nearest_region", "country": "nearest_country"}
    return towns().rename(names).select(_name(_NAMED_BY[per]), "lat", "lon", "population")


def _name(columns: list[str]) -> pl.Expr:
    parts = pl.col(columns).replace("", None)
    return pl.concat_str(parts, separator=", ", ignore_nulls=True).alias("area")


def _scattered(places: Places) -> Floats:
    """Points that lie evenly in a Gaussian around each place, as its posts were scattered."""
    steps = np.arange(_POINTS_PER_PLACE)
    reach = np.sqrt(-np.log(1 - (steps + 0.5) / _POINTS_PER_PLACE))
    degrees = places.spread_km[:, None] * reach / KM_PER_DEGREE
    lat, lon = places.points.T[:, :, None]
    north = degrees * np.sin(steps * _GOLDEN_ANGLE)
    east = degrees * np.cos(steps * _GOLDEN_ANGLE) / np.maximum(np.cos(np.radians(lat)), 0.01)
    points = np.stack([np.clip(lat + north, -90, 90), wrap_longitude(lon + east)], axis=-1)
    return points.reshape(-1, 2)


def _checked_cell_km(places: Places, cell_km: float | None) -> float:
    if cell_km is None:
        round_sizes = np.outer(10.0 ** np.arange(-1, 3), [1, 2, 5]).ravel()
        return float(round_sizes[np.abs(np.log(round_sizes * 5 / places.scale_km)).argmin()])
    if not SMALLEST_CELL_KM <= cell_km <= LARGEST_CELL_KM:
        raise GeolectError(
            f"a cell's side must be from {SMALLEST_CELL_KM} to {LARGEST_CELL_KM} km, not {cell_km}"
        )
    return cell_km


def _cells(points: Floats, weights: Floats, km: float) -> tuple[pl.DataFrame, Ints]:
    """Cells that are equal in degrees, and square at the posts' mean latitude."""
    middle = round(float(np.average(points[:, 0], weights=weights)))
    corner, size = np.array([-90.0, -180.0]), np.array([180.0, 360.0])
    # A whole number of cells goes round the globe, so none is cut by a pole or the 180th meridian.
    counts = np.maximum(
        np.round(size * (1, math.cos(math.radians(middle))) * KM_PER_DEGREE / km), 4
    )
    steps = size / counts
    row, column = np.minimum((points - corner) // steps, counts - 1).astype(np.int64).T
    cells, owners = np.unique(row << 32 | column, return_inverse=True)
    positions = np.column_stack(np.divmod(cells, 1 << 32))
    edges = [(corner + (positions + part) * steps).round(6).T for part in (0.5, 0, 1)]
    names = ("lat", "lon", "south", "west", "north", "east")
    table = pl.DataFrame(dict(zip(names, np.concatenate(edges), strict=True)))
    ring = ("west", "south", "east", "south", "east", "north", "west", "north", "west", "south")
    polygon = '{{"type":"Polygon","coordinates":[[[{},{}],[{},{}],[{},{}],[{},{}],[{},{}]]]}}'
    name = pl.format("r{}c{}", *(pl.lit(pl.Series(each)) for each in positions.T))
    return table.select(name.alias("area"), pl.all(), geometry=pl.format(polygon, *ring)), owners


def _named(points: Floats, weights: Floats, per: str) -> tuple[pl.DataFrame, Ints]:
    """Areas named after each point's nearest town. They have a middle and no outline."""
    names = area_names(points, per)
    owners = names.rank("dense").to_numpy().astype(np.int64) - 1
    vectors = to_vectors(points)
    means = centroids(vectors, weights, owners, int(owners.max()) + 1)
    # The mean itself may lie in the sea, or abroad.
    lat, lon = points[best_of_each((vectors * means[owners]).sum(axis=1), owners)].round(3).T
    table = pl.DataFrame({"area": names.unique().sort(), "lat": lat, "lon": lon})
    point = pl.format('{{"type":"Point","coordinates":[{},{}]}}', "lon", "lat")
    return table.with_columns(geometry=point), owners


def _polygons(points: Floats, regions: Regions) -> tuple[pl.DataFrame, Ints]:
    """The regions, then a row with no shape for whatever lies outside them."""
    owners = regions.assign(points)
    lat, lon = np.array([_middle(shape) for shape in regions.geometries]).round(6).T
    shapes = [json.dumps(shape, separators=(",", ":")) for shape in regions.geometries]
    table = pl.DataFrame({"area": regions.names, "lat": lat, "lon": lon, "geometry": shapes})
    if (owners < 0).all():
        raise GeolectError("none of the regions holds a place that the model knows")
    if (owners < 0).any():
        table = pl.concat([table, pl.DataFrame({"area": [OUTSIDE]})], how="diagonal")
    return table, np.where(owners < 0, len(regions), owners)


def _middle(shape: dict[str, Any]) -> Floats:
    """The mean position along the longest outer ring."""
    polygons = shape["coordinates"] if shape["type"] == "MultiPolygon" else [shape["coordinates"]]
    rings = [to_vectors([corner[1::-1] for corner in polygon[0]]) for polygon in polygons]
    lengths = [np.linalg.norm(np.diff(ring, axis=0), axis=1) for ring in rings]
    longest = max(range(len(rings)), key=lambda at: lengths[at].sum())
    return to_points(lengths[longest] @ (rings[longest][1:] + rings[longest][:-1]))
