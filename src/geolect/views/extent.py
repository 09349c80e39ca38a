"""The part of the world that a map shows, and the towns that say where that is."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import polars as pl

from geolect.geo.sphere import KM_PER_DEGREE, Bounds, wrap_longitude
from geolect.geo.towns import towns
from geolect.runtime.arrays import Floats

Box = str | Sequence[float] | None

_STRAY_SHARE = 0.01
_MARGIN = 0.06
_SMALLEST_DEGREES = 0.02
_WHOLE_WORLD_FROM = 240
_CITY_KM = 300


class Extent(Bounds):
    """A box whose longitudes run on past 180 where it crosses that meridian: `east > west`."""

    @classmethod
    def of(cls, bounds: str | Sequence[float]) -> "Extent":
        box = Bounds.parse(bounds)
        return cls(box.south, box.west, box.north, box.west + box.width)

    @classmethod
    def fitting(cls, points: Floats, weights: Floats | None = None) -> "Extent":
        """An extent with a margin and a pleasant shape, which a few far points do not stretch."""
        weights = np.ones(len(points)) if weights is None else weights
        radians = np.radians(points[:, 1])
        middle = math.degrees(math.atan2(weights @ np.sin(radians), weights @ np.cos(radians)))
        unwrapped = np.column_stack([points[:, 0], wrap_longitude(points[:, 1], middle)])
        shares = [_STRAY_SHARE, 1 - _STRAY_SHARE]
        low, high = np.quantile(unwrapped, shares, axis=0, weights=weights, method="inverted_cdf")
        reach = (high - low) * 0.15
        near = unwrapped[((unwrapped >= low - reach) & (unwrapped <= high + reach)).all(axis=1)]
        (south, west), (north, east) = near.min(axis=0).tolist(), near.max(axis=0).tolist()
        if east - west > _WHOLE_WORLD_FROM:
            return cls(max(min(south - 5, -56), -90), -180, min(max(north + 5, 74), 90), 180)

        squeeze = cls(south, west, north, east).squeeze
        tall = max(north - south, _SMALLEST_DEGREES) * (1 + 2 * _MARGIN)
        wide = max((east - west) * squeeze, _SMALLEST_DEGREES) * (1 + 2 * _MARGIN)
        tall, wide = max(tall, wide / 2), min(max(wide, tall * 1.1) / squeeze, 360)
        lat, lon = (south + north) / 2, (west + east) / 2
        return cls(
            max(lat - tall / 2, -90), lon - wide / 2, min(lat + tall / 2, 90), lon + wide / 2
        )

    @property
    def is_world(self) -> bool:
        return self.width > _WHOLE_WORLD_FROM

    @property
    def is_city(self) -> bool:
        return self.across_km < _CITY_KM

    @property
    def true_latitude(self) -> float:
        """The latitude at which the map's scale is the same in both directions."""
        return 0 if self.is_world else min(max(self.south + self.north, -170), 170) / 2

    @property
    def squeeze(self) -> float:
        """The length of a degree of longitude, in degrees of latitude."""
        return math.cos(math.radians(self.true_latitude))

    @property
    def across_km(self) -> float:
        return self.width * self.squeeze * KM_PER_DEGREE

    @property
    def aspect(self) -> float:
        """Height over width."""
        return (self.north - self.south) / (self.width * self.squeeze)

    def to_xy(self, points: Floats) -> Floats:
        """Points as x and y: the longitude nearest to the extent, then the latitude."""
        lon = wrap_longitude(points[..., 1], (self.west + self.east) / 2)
        return np.stack([lon, points[..., 0]], axis=-1)

    def towns(self, across: int) -> pl.DataFrame:
        """`name`, `x`, `y` and `population` of the largest town in each patch of the extent, where
        `across` patches make its width. The largest come first."""
        table, points = _towns_by_size()
        inside = np.flatnonzero(self.contains(points))
        xy = self.to_xy(points[inside])
        side = self.width / across
        patches = np.floor(xy / (side, side * self.squeeze)).astype(np.int64) @ (1 << 32, 1)
        first = np.sort(np.unique(patches, return_index=True)[1])
        found = table[inside[first]].with_columns(x=xy[first, 0], y=xy[first, 1])
        # A hamlet that fills a gap between great cities tells nobody where they are.
        return found.filter(pl.col("population") >= pl.col("population").head(5).min() / 40)


@functools.cache
def _towns_by_size() -> tuple[pl.DataFrame, Floats]:
    table = towns().sort("population", "name", descending=True)
    return table.select("name", "population"), table.select("lat", "lon").to_numpy()
