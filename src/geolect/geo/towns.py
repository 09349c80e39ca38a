"""Naming a point after the nearest town on its own side of the border.

The borders are those of `tzfpy`'s time zones, which are drawn from OpenStreetMap (ODbL).
"""

import functools
from itertools import product, repeat
from typing import NamedTuple

import numpy as np
import polars as pl
import tzfpy
from numpy.typing import ArrayLike
from pykdtree.kdtree import KDTree
from threadpoolctl import ThreadpoolController

from geolect.geo import geonames
from geolect.geo.sphere import (
    KM_PER_DEGREE,
    chord_to_km,
    distance_km,
    km_to_chord,
    to_points,
    to_vectors,
    wrap_longitude,
)
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.cache import Arrays, cached_arrays
from geolect.runtime.feedback import log
from geolect.text.ragged import Ragged, offsets_of

_LABELS = ("name", "region", "country_code", "country")
_AT_SEA = -1
_AT_THE_TOWN_KM = 0.1  # nearer than borders are drawn
_RINGS_KM = (3, 10)
_RING_POINTS = 12
_TOWNS_OF_A_SHARED_ZONE = 20
_SAMPLE = 2_000
_CITY_KM = 150
_WORLD_KM = 12_000


class _Towns(NamedTuple):
    points: Floats
    vectors: Floats
    population: Ints
    sides: Ints  # a number for each country, or for countries that share a time zone
    clear_km: Floats  # points this near a town need no look at the borders, which takes 70 ms
    zones: np.ndarray  # their names
    zone_sides: Ints
    label_offsets: Ints  # an empty label, then every name and code, in UTF-8
    label_bytes: Ints
    label_rows: Ints  # (4, n): each town's `_LABELS`


def towns() -> pl.DataFrame:
    """About 235,000 towns: name, region, country_code, country, population, lat, lon."""
    known = _load()
    labels = {name: _label(name, slice(None)) for name in _LABELS}
    lat, lon = known.points.T
    return pl.DataFrame({**labels, "population": known.population, "lat": lat, "lon": lon})


def nearest_towns(points: ArrayLike) -> pl.DataFrame:
    """The nearest town to each of `points` (n, 2) in its country, or at sea in any.

    The columns are nearest_town, nearest_region, nearest_country and nearest_town_km. A NaN point
    gets nulls.
    """
    rows, km = nearest_town_rows(points)
    columns = [
        _label(label, rows, np.isnan(km)).alias(f"nearest_{name}")
        for label, name in (("name", "town"), ("region", "region"), ("country", "country"))
    ]
    return pl.DataFrame([*columns, pl.Series("nearest_town_km", km.round(3), nan_to_null=True)])


def nearest_town_rows(points: ArrayLike) -> tuple[Ints, Floats]:
    """As `nearest_towns`: each one's row in `towns()`, which is its id in the gazetteer, and km."""
    given = np.asarray(points, dtype=np.float64).reshape(-1, 2)
    rows, km = _nearest(given)
    apart = np.flatnonzero(km > _load().clear_km[rows])
    sides = _sides(given[apart], _zone_sides())
    across = (sides != _AT_SEA) & (sides != _load().sides[rows[apart]])
    for side in np.unique(sides[across]).tolist():
        moved = apart[across & (sides == side)]
        rows[moved], km[moved] = _nearest(given[moved], side)
    return rows, km


def town_distances_km(points: ArrayLike) -> Floats:
    """How far each of `points` (n, 2) lies from a town of any country."""
    return _nearest(np.asarray(points, dtype=np.float64).reshape(-1, 2))[1]


def describe_area(points: ArrayLike, weights: ArrayLike | None = None) -> str:
    """Say where `points` (n, 2) lie, as in "near Barcelona, ES; 14 km across".

    The width leaves out the 5% of the weight that lies farthest from their middle.
    """
    sample = _even_sample(points, weights)
    if not len(sample):
        return "nowhere"
    vectors = to_vectors(sample)
    middle = to_points(np.median(vectors, axis=0))
    off_centre = distance_km(sample, middle)
    most = sample[np.argsort(off_centre)[: int(0.95 * len(sample))]]
    across = float(distance_km(most, most[distance_km(most, most[-1]).argmax()]).max())
    width = f"{float(f'{across:.2g}'):,g} km across" if across >= 0.1 else "at one spot"
    if across <= _CITY_KM:
        return f"{_describe_spot(middle, across / 2)}; {width}"

    shares = nearest_towns(sample)["nearest_country"].value_counts(normalize=True, name="share")
    countries = shares.sort("share", "nearest_country", descending=True).head(3).rows()
    if countries[0][1] >= 0.9:
        crowds = (vectors @ vectors[::10].T > 1 - km_to_chord(25) ** 2 / 2).sum(axis=0)
        busiest = _describe_spot(sample[::10][crowds.argmax()], 25)
        return f"in {countries[0][0]}, most densely {busiest}; {width}"
    leading = ", ".join(f"{country} {share:.0%}" for country, share in countries)
    if across > _WORLD_KM:
        return f"around the world ({leading})"
    return f"in several countries ({leading}); {width}"


def _even_sample(points: ArrayLike, weights: ArrayLike | None) -> Floats:
    """Points at even steps through the total weight."""
    given = np.asarray(points, dtype=np.float64).reshape(-1, 2)
    mass = np.isfinite(given).all(axis=1) * np.asarray(1.0 if weights is None else weights)
    if not mass.sum() > 0:
        return given[:0]
    steps = (np.arange(_SAMPLE) + 0.5) / _SAMPLE * mass.sum()
    sample: Floats = given[np.searchsorted(mass.cumsum(), steps)]
    return sample


def _describe_spot(point: Floats, radius_km: float) -> str:
    """Name the town that dominates a spot: a city outweighs its nearer suburbs."""
    km = chord_to_km(np.linalg.norm(_load().vectors - to_vectors(point), axis=1))
    pull = (_load().population + 1) / (km + max(radius_km, 2)) ** 2
    best = int(np.where(km <= km.min() + max(radius_km, 15), pull, 0).argmax())
    town = ", ".join(_label(label, np.array([best]))[0] for label in ("name", "country_code"))
    return f"near {town}" if km[best] <= max(radius_km, 30) else f"{km[best]:,.0f} km from {town}"


def _nearest(points: Floats, side: int | None = None) -> tuple[Ints, Floats]:
    """The row of the nearest town, of all or on one side, and how far it is. NaN stays NaN."""
    known = np.isfinite(points).all(axis=1)
    members, tree = _tree(side)
    rows, km = np.zeros(len(points), np.uint32), np.full(len(points), np.nan)
    # Callers have threads of their own, and OpenMP's would hang in a forked process.
    with _openmp().limit(limits=1):
        chords, found = tree.query(to_vectors(points[known]))
    rows[known], km[known] = members[found], chord_to_km(chords)
    return rows, km


def _zones(points: Floats) -> list[str]:
    return (
        tzfpy.get_tz_batch(wrap_longitude(points[:, 1]), points[:, 0].copy()) if len(points) else []
    )


def _sides(points: Floats, zone_sides: dict[str, int]) -> Ints:
    return np.fromiter(map(zone_sides.get, _zones(points), repeat(_AT_SEA)), np.int16, len(points))


@functools.cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


@functools.cache
def _tree(side: int | None) -> tuple[Ints, KDTree]:
    vectors, sides = _load().vectors, _load().sides
    if side is None:
        return np.arange(len(sides)), KDTree(vectors)
    return np.flatnonzero(sides == side), KDTree(vectors[sides == side])


def _label(label: str, rows: Ints | slice, missing: Bools | bool = False) -> pl.Series:
    """One of `_LABELS` for the towns in `rows`. It does without polars' threads, which a forked
    process lacks."""
    known = _load()
    ids = np.where(missing, 0, known.label_rows[_LABELS.index(label), rows])
    distinct, which = np.unique(ids, return_inverse=True)
    labels = Ragged(known.label_offsets, known.label_bytes).strings(distinct)
    return pl.Series([label or None for label in labels], dtype=pl.String).gather(which)


@functools.cache
def _zone_sides() -> dict[str, int]:
    return dict(zip(_load().zones.tolist(), _load().zone_sides.tolist(), strict=True))


@functools.cache
def _load() -> _Towns:
    packages = (*geonames.PACKAGES, "tzfpy")
    return _Towns(**cached_arrays("towns", packages, ("geo/geonames", "geo/towns"), _build))


def _build() -> Arrays:
    log.info("Listing the world's towns. Only the first run does this.")
    listed = geonames.read_towns()
    regions = geonames.read_regions(listed)
    code = pl.col("country_code")
    region = pl.col("region").replace_strict(regions["id"], regions["name"], default=None)
    named = listed.with_columns(region, country=code.replace(geonames.country_names()))
    labels = pl.concat(named[label] for label in _LABELS)
    distinct = pl.concat([labels.clear(1), labels]).unique().sort()
    points = listed["lat", "lon"].to_numpy()

    # A zone belongs to the country with most towns in it. Another country's many towns there
    # (Kosovo's, in Belgrade's zone) join that side; a stray town just over a line keeps its own.
    country = pl.col("country")
    placed = listed.select(
        country=code.rank("dense").cast(pl.Int16), zone=pl.Series(_zones(points))
    )
    placed = placed.with_columns(zone_side=country.mode().min().over("zone"))
    shares_zone = pl.len().over("zone", "country") >= _TOWNS_OF_A_SHARED_ZONE
    on_land = ~pl.col("zone").str.contains("^Etc/|^$")
    sides = placed.select(pl.when(shares_zone & on_land).then("zone_side").otherwise(country))
    zone_sides = dict(placed.filter(on_land)["zone", "zone_side"].rows())
    town_sides = sides.to_series().to_numpy()
    return _Towns(
        points=points,
        vectors=to_vectors(points),
        population=listed["population"].cast(pl.Int32).to_numpy(),
        sides=town_sides,
        clear_km=_clear_km(points, town_sides, zone_sides),
        zones=np.array(list(zone_sides)),
        zone_sides=np.array(list(zone_sides.values())),
        label_offsets=offsets_of(distinct.str.len_bytes().fill_null(0).to_numpy()),
        label_bytes=np.frombuffer("".join(distinct.drop_nulls()).encode(), np.uint8),
        label_rows=labels.rank("dense").fill_null(0).to_numpy().reshape(len(_LABELS), -1),
    )._asdict()


def _clear_km(points: Floats, sides: Ints, zone_sides: dict[str, int]) -> Floats:
    """How far each town's surroundings are free of borders, going by rings of points."""
    clear = np.ones(len(points), np.bool_)
    degrees_per_km = 1 / KM_PER_DEGREE / np.cos(np.radians(points[:, :1]) * (0, 1))
    for km, angle in product(_RINGS_KM, np.arange(_RING_POINTS) * 2 * np.pi / _RING_POINTS):
        there = _sides(points + km * degrees_per_km * (np.sin(angle), np.cos(angle)), zone_sides)
        clear &= (there == sides) | (there == _AT_SEA)
    return np.where(clear, max(_RINGS_KM), _AT_THE_TOWN_KM).astype(np.float32)
