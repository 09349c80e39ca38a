"""Naming a place to a reader. On a map of a continent that is the city, not its nearest suburb."""

import functools

import numpy as np
import polars as pl

from geolect.geo.sphere import KM_PER_DEGREE, chord_to_km, to_vectors
from geolect.geo.towns import nearest_towns, towns
from geolect.runtime.arrays import Floats


def place_names(points: Floats, reach_km: float) -> pl.DataFrame:
    """For each of a few points, the `town`, `region` and `country` of the town that dominates
    within `reach_km`, or else of the nearest. A NaN point gets nulls."""
    table, lats, vectors, sizes = _towns_by_latitude()
    rows: list[int | None] = []
    for point, nearest_km in zip(points, nearest_towns(points)["nearest_town_km"], strict=True):
        if nearest_km is None:
            rows.append(None)
            continue
        limit = max(reach_km, nearest_km + 0.002)
        first, last = np.searchsorted(lats, point[0] + np.array([-limit, limit]) / KM_PER_DEGREE)
        km = chord_to_km(np.linalg.norm(vectors[first:last] - to_vectors(point), axis=1))
        weights = np.where(km <= limit, (sizes[first:last] + 1) / (km + reach_km / 3) ** 2, 0)
        rows.append(int(first + weights.argmax()))
    return table.select(pl.all().gather(pl.Series(rows, dtype=pl.UInt32)))


@functools.cache
def _towns_by_latitude() -> tuple[pl.DataFrame, Floats, Floats, Floats]:
    table = towns().sort("lat", "lon", "name")
    vectors = to_vectors(table.select("lat", "lon").to_numpy())
    names = table.select(town="name", region="region", country="country")
    return names, table["lat"].to_numpy(), vectors, table["population"].to_numpy()
