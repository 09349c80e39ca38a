"""From the probabilities of named places to a distribution, with its point and radius."""

import functools
from dataclasses import replace

import numpy as np

from geolect.core.decision import radii_km
from geolect.core.distribution import Distribution, with_areas
from geolect.geo.gazetteer import TOWN, index
from geolect.geo.places import Places, Spots
from geolect.geo.sphere import EARTH_RADIUS_KM
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.kernels import kernel
from geolect.text.ragged import Counts

_MOST_PLACES = 16  # of an author's
_LARGEST_TOWNS = 3000
_SCALE_KM = 800  # which sets runners-up 50 km apart
_SUPPORT_KM = 50  # places this near speak for each other
_COARSE_KM = 1000  # a place this wide counts half against a town
# From the training splits: nine in ten of a place's posts lie within these km plus this many times
# its spread, and words that may well be no name put a post little nearer than chance does.
_REACH_KM, _REACH_SPREADS = 60, 3
_DOUBTFUL, _DOUBTFUL_KM = (0.3, 0.45, 0.5), (10_000, 4_000, 0)
# Some posts lie at none of their places, so a radius must hold more than 90% of the probability
# to hold 90% of the posts of a new event. A file's vote leaves still less to the runners-up.
_LEVEL, LEVEL_IN_A_FILE = 0.96, 0.995


@functools.cache
def largest_towns() -> Places:
    """The places that a dense distribution is laid over."""
    world = index()
    towns = np.flatnonzero(world.kind == TOWN)[:_LARGEST_TOWNS]
    prior = world.population[towns] / world.population[towns].sum()
    areas = np.zeros(len(towns), np.int32)
    return Places(world.points[towns], world.spread_km[towns], prior, areas, _SCALE_KM)


def distribute(counts: Counts, level: float = _LEVEL) -> tuple[Distribution, Ints]:
    """Each row's distribution over its places, which is all zeros if it has none; and the entry
    of `counts` that is its answer, or -1."""
    places, world, ids = largest_towns(), index(), counts.ids
    spots = Spots(world.points[ids], world.spread_km[ids], world.kind[ids].astype(np.int8))
    entries = _heaviest(counts)
    shares = np.append(counts.values, np.float32(0))[entries]
    totals = shares.sum(axis=1)
    shares /= np.maximum(totals, 1e-9)[:, None]

    best = np.full(len(counts), -1)
    _choose(entries, shares, spots.geometry, best)
    points = np.concatenate([spots.points, [(np.nan, np.nan)]])[best]
    candidates = with_areas(places, np.where(entries < 0, 0, entries + len(places.all_points)))
    probabilities = np.pad(shares, ((0, 0), (0, places.area_count)))
    distribution = Distribution(places, candidates, probabilities, spots, chosen=points)

    reaching = replace(spots, spread_km=_REACH_KM + _REACH_SPREADS * spots.spread_km)
    radii = radii_km(replace(distribution, spots=reaching), points, level)
    columns = {
        "radius_km": np.maximum(radii, np.interp(totals, _DOUBTFUL, _DOUBTFUL_KM)),
        "p_named": np.where(best < 0, np.nan, totals.astype(np.float64).clip(max=1).round(3)),
    }
    return replace(distribution, columns=columns), best


def places_at(counts: Counts, entries: Ints) -> Ints:
    """The gazetteer's place at each entry of `counts`, or -1 for -1."""
    return np.append(counts.ids, -1)[entries]


def spelled(places: Ints) -> np.ndarray:
    """Each place's name in the gazetteer, or None for -1."""
    names = np.full(len(places), None, object)
    names[places >= 0] = index().names(places[places >= 0])
    return names


def _heaviest(counts: Counts) -> Ints:
    """The positions of each row's largest few entries, filled up with -1."""
    lengths = counts.pattern.lengths
    width = int(np.clip(lengths.max(initial=0), 1, _MOST_PLACES))
    ranks = np.arange(width)
    entries: Ints = np.where(ranks < lengths[:, None], counts.offsets[:-1, None] + ranks, -1)
    for row in np.flatnonzero(lengths > width):
        start, end = counts.offsets[row : row + 2]
        entries[row] = start + np.argsort(-counts.values[start:end], kind="stable")[:width]
    return entries


@kernel
def _choose(entries: Ints, shares: Floats, geometry: Floats, best: Ints) -> None:
    """The place with most probability close around it, where a wide place counts for less."""
    near, coarse = (_SUPPORT_KM / EARTH_RADIUS_KM) ** 2, _COARSE_KM / EARTH_RADIUS_KM
    for row in range(len(entries)):
        most = 0.0
        for own in entries[row]:
            if own < 0:
                break
            support = 0.0
            for column, other in enumerate(entries[row]):
                if other >= 0:
                    square = 0.0
                    for axis in range(3):
                        square += (geometry[own, axis] - geometry[other, axis]) ** 2
                    fineness = 1 / (1 + np.sqrt(geometry[other, 3]) / coarse)
                    support += shares[row, column] * fineness / (1 + square / near)
            support /= 1 + np.sqrt(geometry[own, 3]) / coarse / 10  # a town before its county
            if support > most:
                most, best[row] = support, own
