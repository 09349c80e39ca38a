"""The areas that posts are counted in. Each is known by its name, so that any point can add one."""

import functools
import json
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from geolect.geo.clusters import best_of_each, centroids, typical_distance_km
from geolect.geo.gazetteer import COUNTRY, REGION, TOWN
from geolect.geo.grid import SMALLEST_CELL_KM
from geolect.geo.places import Places
from geolect.geo.regions import Regions, flat_polygons, polygons_in
from geolect.geo.sphere import KM_PER_DEGREE, to_points, to_vectors, wrap_longitude
from geolect.geo.towns import nearest_towns, towns
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.errors import GeolectError

# The rows that have no place on a map, in their order at the end of a table.
OUTSIDE, ELSEWHERE = "(outside all regions)", "(elsewhere)"
TOO_WIDE, UNNAMED = "(only a wider place named)", "(no place named)"
PLACELESS = (OUTSIDE, ELSEWHERE, TOO_WIDE, UNNAMED)
ATTRIBUTE = "#attribute "  # before the name of a polygon's own column, which may be any

LARGEST_CELL_KM = 5000
_WORLD_CELL_KM, _WORLD_LATITUDE = 100, 30  # for a model that has no places of its own
# The columns that name each kind of area, and the kinds of named place that fit into it.
_NAMED = {
    "country": (["nearest_country"], [TOWN, REGION, COUNTRY]),
    "region": (["nearest_region", "nearest_country"], [TOWN, REGION]),
    "town": (["nearest_town", "nearest_region", "nearest_country"], [TOWN]),
}
_POINTS_PER_PLACE = 24
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))


class Areas(ABC):
    """A division of the world. `listed` are the areas that get a row even when they are empty."""

    listed: tuple[str, ...] = ()

    @staticmethod
    def of(per: Any, near: Places | Floats | None, cell_km: float | None = None) -> "Areas":
        """`per` is grid, country, region or town, or else polygons as `Regions.of` takes them.

        `near` are the places or the points whose spread a grid should suit.
        """
        word = per if isinstance(per, str) else ""
        if word == "grid":
            return Cells.suiting(near, cell_km)
        if cell_km is not None:
            raise GeolectError("a cell size applies only to counts per grid cell")
        if word in _NAMED:
            return NamedAreas(word)
        if word.isalpha():
            raise GeolectError(f"counts are per grid, {', '.join(_NAMED)} or polygons: {per!r}")
        return Polygons(Regions.of(per))

    @abstractmethod
    def names_at(self, points: Floats) -> pl.Series:
        """The area of each point."""

    @abstractmethod
    def can_hold(self, kinds: Ints, spread_km: Floats) -> Bools:
        """Which named places are small enough to be counted in one area."""

    @abstractmethod
    def describe(self, names: pl.Series) -> pl.DataFrame:
        """Areas in the order to list them: `area`, `lat`, `lon`, `geometry` and perhaps more.

        `names` are distinct, the fullest first.
        """

    def shares_of(self, places: Places) -> tuple[pl.Series, Any]:
        """The areas of a model's places, and a SciPy matrix of each place's share in each."""
        names = self.names_at(_scattered(places))
        distinct = names.unique().sort()
        owners = names.rank("dense").to_numpy().astype(np.int64) - 1
        rows = np.arange(len(places)).repeat(_POINTS_PER_PLACE)
        parts = np.full(len(rows), 1 / _POINTS_PER_PLACE)
        return distinct, csr_array((parts, (rows, owners)), shape=(len(places), len(distinct)))


class Cells(Areas):
    """Cells that are equal in degrees, and square at one latitude."""

    def __init__(self, km: float, latitude: float) -> None:
        if not SMALLEST_CELL_KM <= km <= LARGEST_CELL_KM:
            raise GeolectError(
                f"a cell's side must be from {SMALLEST_CELL_KM} to {LARGEST_CELL_KM} km, not {km}"
            )
        self._km, self._corner, size = km, np.array([-90.0, -180.0]), np.array([180.0, 360.0])
        # A whole number goes round the globe, so none is cut by a pole or the 180th meridian.
        around = size * (1, math.cos(math.radians(latitude))) * KM_PER_DEGREE / km
        self._counts = np.maximum(np.round(around), 4)
        self._steps = size / self._counts

    @classmethod
    def suiting(cls, near: Places | Floats | None, km: float | None) -> "Cells":
        if near is None or not len(near):
            return cls(_WORLD_CELL_KM if km is None else km, _WORLD_LATITUDE)
        if isinstance(near, Places):
            scale_km, latitude = near.scale_km, np.average(near.points[:, 0], weights=near.filling)
        else:
            scale_km, latitude = typical_distance_km(near), near[:, 0].mean()
        if km is None:
            round_sizes = np.outer(10.0 ** np.arange(-1, 3), [1, 2, 5]).ravel()
            km = float(round_sizes[np.abs(np.log(round_sizes * 5 / scale_km)).argmin()])
        return cls(km, round(float(latitude)))

    def names_at(self, points: Floats) -> pl.Series:
        cells = np.minimum((points - self._corner) // self._steps, self._counts - 1)
        table = pl.DataFrame({"row": cells[:, 0], "column": cells[:, 1]}).cast(pl.Int64)
        return table.select(area=pl.format("r{}c{}", "row", "column")).to_series()

    def can_hold(self, kinds: Ints, spread_km: Floats) -> Bools:
        return spread_km <= self._km

    def describe(self, names: pl.Series) -> pl.DataFrame:
        cells = names.str.extract_groups(r"r(\d+)c(\d+)").struct.unnest().cast(pl.Int64).to_numpy()
        edges = [(self._corner + (cells + part) * self._steps).round(6).T for part in (0.5, 0, 1)]
        columns = ("lat", "lon", "south", "west", "north", "east")
        table = pl.DataFrame({"area": names, **dict(zip(columns, np.vstack(edges), strict=True))})
        ring = ("west", "south", "east", "south", "east", "north", "west", "north", "west", "south")
        polygon = '{{"type":"Polygon","coordinates":[[[{},{}],[{},{}],[{},{}],[{},{}],[{},{}]]]}}'
        return table.with_columns(geometry=pl.format(polygon, *ring)).sort("lat", "lon")


class NamedAreas(Areas):
    """The countries, regions or towns of points' nearest towns. They have no outline."""

    def __init__(self, per: str) -> None:
        self._per, (self._columns, self._kinds) = per, _NAMED[per]

    def names_at(self, points: Floats) -> pl.Series:
        return nearest_towns(points).select(self._name).to_series()

    def can_hold(self, kinds: Ints, spread_km: Floats) -> Bools:
        return np.isin(kinds, self._kinds)

    @functools.cached_property
    def towns(self) -> pl.DataFrame:
        """Every town's `area`, `lat`, `lon` and `population`."""
        names = {"name": "nearest_town", "region": "nearest_region", "country": "nearest_country"}
        return towns().rename(names).select(self._name, "lat", "lon", "population")

    def describe(self, names: pl.Series) -> pl.DataFrame:
        # The middle is a town's point: a mean may lie in the sea, and a post's is someone's home.
        own = self.towns.filter(pl.col("area").is_in(names.implode()))
        owners = own["area"].rank("dense").to_numpy().astype(np.int64) - 1
        vectors = to_vectors(own["lat", "lon"].to_numpy())
        means = centroids(vectors, own["population"].to_numpy() + 1.0, owners, len(names))
        middles = own[best_of_each((vectors * means[owners]).sum(axis=1), owners)]
        table = names.to_frame("area").join(middles, "area", "left", maintain_order="left")
        point = pl.format('{{"type":"Point","coordinates":[{},{}]}}', "lon", "lat")
        return table.select("area", "lat", "lon", geometry=point)

    @property
    def _name(self) -> pl.Expr:
        parts = pl.col(self._columns).replace("", None)
        return pl.concat_str(parts, separator=", ", ignore_nulls=True).alias("area")


class Polygons(Areas):
    """The user's regions, with their other attributes."""

    def __init__(self, regions: Regions) -> None:
        self._regions, self.listed = regions, tuple(regions.names)

    def names_at(self, points: Floats) -> pl.Series:
        return self._regions.names_at(points).fill_null(OUTSIDE).alias("area")

    def can_hold(self, kinds: Ints, spread_km: Floats) -> Bools:
        return spread_km <= self._typical_km

    def shares_of(self, places: Places) -> tuple[pl.Series, Any]:
        names, shares = super().shares_of(places)
        if names.to_list() == [OUTSIDE]:
            raise GeolectError("none of the regions holds a place that the model knows")
        return names, shares

    def describe(self, names: pl.Series) -> pl.DataFrame:
        shapes = [json.dumps(shape, separators=(",", ":")) for shape in self._regions.geometries]
        lat, lon = self._middles.round(6).T
        table = pl.DataFrame({"area": self.listed, "lat": lat, "lon": lon, "geometry": shapes})
        attributes = (column.alias(ATTRIBUTE + column.name) for column in self._regions.attributes)
        return table.hstack(list(attributes)).unique("area", keep="first", maintain_order=True)

    @functools.cached_property
    def _middles(self) -> Floats:
        return np.array([_middle(shape) for shape in self._regions.geometries])

    @functools.cached_property
    def _typical_km(self) -> float:
        """The side of a square as large as the median region."""
        shapes = map(flat_polygons, self._regions.geometries)
        degrees = np.array([sum(polygon.area for polygon in shape) for shape in shapes])
        squeeze = np.cos(np.radians(self._middles[:, 0]))
        return float(np.sqrt(np.median(degrees * squeeze)) * KM_PER_DEGREE)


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


def _middle(shape: dict[str, Any]) -> Floats:
    """The mean position along the longest outer ring."""
    rings = [to_vectors([corner[1::-1] for corner in polygon[0]]) for polygon in polygons_in(shape)]
    lengths = [np.linalg.norm(np.diff(ring, axis=0), axis=1) for ring in rings]
    longest = max(range(len(rings)), key=lambda at: lengths[at].sum())
    return to_points(lengths[longest] @ (rings[longest][1:] + rings[longest][:-1]))
