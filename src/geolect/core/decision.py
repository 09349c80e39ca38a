"""From a distribution over places to a point, a radius and runners-up.

Distances here are squared chords of the unit sphere, which need no trigonometry. Each candidate
counts as lying its own spread further off, because its posts are scattered around its point.
"""

import math
from numbers import Real

import numpy as np

from geolect.core.distribution import Distribution
from geolect.geo.sphere import (
    EARTH_RADIUS_KM,
    chord_to_km,
    distance_km,
    km_to_chord,
    to_points,
    to_vectors,
)
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.kernels import kernel, subkernel

_BALANCED, _MEAN, _WITHIN = range(3)
_OPTIONS_TRIED = 24
_REFINEMENTS = 6
_SMALLEST_RADIUS_KM = 0.01
# As shares of the typical distance between posts:
_NEGLIGIBLE = 1 / 40  # errors below this cost the balanced objective next to nothing
_DISTINCT = 1 / 16  # runners-up lie at least this far apart


def check_objective(objective: str | float) -> None:
    is_radius = isinstance(objective, Real) and 0 < float(objective) < math.inf
    if not is_radius and objective not in ("balanced", "mean"):
        raise GeolectError(
            f"objective must be balanced, mean, or a radius in km above 0, not {objective!r}"
        )


def best_points(distribution: Distribution, objective: str | float) -> Floats:
    """The points with the least expected loss, of shape (texts, 2)."""
    places = distribution.places
    weights, rows = distribution.probabilities, np.arange(len(distribution))
    if isinstance(objective, str):
        loss, km = _MEAN if objective == "mean" else _BALANCED, places.scale_km * _NEGLIGIBLE
    else:
        loss, km = _WITHIN, float(objective)
    units = np.full(len(rows), km_to_chord(km) ** 2, np.float32)
    if loss == _BALANCED:
        # In a model of several cities, a text that is sure of its city still aims for the venue.
        likeliest = places.all_points[distribution.candidates[rows, weights.argmax(axis=1)]]
        reach = radii_km(distribution, likeliest, 0.75) / EARTH_RADIUS_KM
        np.minimum(units, (reach / 4) ** 2, out=units)
    tried = min(_OPTIONS_TRIED, weights.shape[1])
    least_likely = np.partition(weights, -tried, axis=1)[:, -tried].copy()
    chosen = np.empty(len(distribution), np.int32)
    moved = np.zeros((len(distribution), 3), np.float32)
    candidates = places.geometry, distribution.candidates
    _decide(*candidates, weights, least_likely, loss, units, chosen, moved)
    refined = to_points(moved.astype(np.float64))
    return np.where(moved.any(axis=1, keepdims=True), refined, places.all_points[chosen])


def radii_km(distribution: Distribution, points: Floats, level: float | Floats) -> Floats:
    """The distance from each point that holds `level` of the probability."""
    squared = np.empty(len(distribution), np.float32)
    levels = np.full(len(distribution), level, np.float64)
    _quantiles(_squared_chords(distribution, points), distribution.probabilities, levels, squared)
    return _as_radius(squared)


def levels_needed(distribution: Distribution, points: Floats, truth: Floats) -> Floats:
    """The probability that lies nearer to each point than the truth does: above this level,
    `radii_km` reaches the truth."""
    missed_by = distance_km(points, truth)[:, None]
    is_short = _as_radius(_squared_chords(distribution, points)) < missed_by
    levels: Floats = (distribution.probabilities * is_short).sum(axis=1)
    return levels


def runners_up(distribution: Distribution, count: int) -> tuple[Floats, Floats]:
    """Distinct likely places, best first: points (texts, count, 2) and probabilities.

    Each takes the probability of everything near it. Where none is left, the point is NaN.
    """
    places, rows = distribution.places, np.arange(len(distribution))
    left = distribution.probabilities.copy()
    near = np.float32(km_to_chord(places.scale_km * _DISTINCT) ** 2)
    vectors = places.geometry[distribution.candidates, :3]
    spreads = places.geometry[distribution.candidates, 3]
    points, shares = np.empty((len(rows), count, 2)), np.empty((len(rows), count))
    for rank in range(count):
        peak = (left / (1 + spreads / near)).argmax(axis=1)
        offsets = vectors - vectors[rows, peak][:, None]
        taken = np.einsum("ijk,ijk->ij", offsets, offsets) <= near
        points[:, rank] = places.all_points[distribution.candidates[rows, peak]]
        shares[:, rank] = (left * taken).sum(axis=1)
        left[taken] = 0
    points[shares == 0] = np.nan
    order = np.argsort(-shares, axis=1, kind="stable")
    return points[rows[:, None], order], np.minimum(shares[rows[:, None], order], 1)


def _as_radius(squared: Floats) -> Floats:
    """With a metre to spare, so that rounding never decides whether a venue lies inside."""
    km = chord_to_km(np.sqrt(squared, dtype=np.float64))
    return (km + 0.001).clip(min=_SMALLEST_RADIUS_KM)


def _squared_chords(distribution: Distribution, points: Floats) -> Floats:
    squared = np.empty(distribution.candidates.shape, np.float32)
    origins = to_vectors(points).astype(np.float32)
    _measure(distribution.places.geometry, distribution.candidates, origins, squared)
    return squared


@kernel
def _measure(geometry: Floats, candidates: Ints, origins: Floats, squared: Floats) -> None:
    for row in range(len(candidates)):
        for column in range(candidates.shape[1]):
            at = candidates[row, column]
            total = geometry[at, 3]
            for axis in range(3):
                total += (geometry[at, axis] - origins[row, axis]) ** 2
            squared[row, column] = total


@kernel
def _quantiles(values: Floats, weights: Floats, levels: Floats, result: Floats) -> None:
    # Non-negative floats are ordered like their bits, so bisect on those: exact, and no sorting.
    bits, result_bits = values.view(np.int32), result.view(np.int32)
    for row in range(len(values)):
        low, high = np.int32(0), np.int32(0)
        for column in range(values.shape[1]):
            high = max(high, bits[row, column] if weights[row, column] > 0 else low)
        while high - low > 256:
            middle = np.int32(low + (high - low) // 2)
            held = np.float32(0)
            for column in range(values.shape[1]):
                held += weights[row, column] * np.float32(bits[row, column] <= middle)
            low, high = (low, middle) if held >= levels[row] else (middle, high)
        result_bits[row] = high


@kernel
def _decide(
    geometry: Floats,
    candidates: Ints,
    probabilities: Floats,
    least_likely: Floats,
    loss: int,
    units: Floats,
    chosen: Ints,
    moved: Floats,
) -> None:
    """Try the likeliest candidates, then let the best one slide downhill if that pays."""
    around = np.empty((5, candidates.shape[1]), np.float32)  # x, y, z, spread, scratch
    for row in range(len(candidates)):
        weights, unit = probabilities[row], units[row]
        for column in range(candidates.shape[1]):
            for axis in range(4):
                around[axis, column] = geometry[np.uint32(candidates[row, column]), axis]

        least, best = np.inf, 0
        for option in range(len(weights)):
            if weights[option] < least_likely[row]:
                continue
            x, y, z = around[0, option], around[1, option], around[2, option]
            expected = _expected_loss(around, weights, x, y, z, loss, unit)
            if expected < least:
                least, best = expected, option
        chosen[row] = candidates[row, best]

        x, y, z = around[0, best], around[1, best], around[2, best]
        for _ in range(_REFINEMENTS):
            x, y, z = _step_downhill(around, weights, x, y, z, loss, unit)
        # A venue's exact point is worth keeping unless moving gains something real.
        is_exact = around[3, best] < 1e-4 * unit
        worthwhile = (0.05 if loss == _BALANCED else 0.02 * least) if is_exact else 0.0
        if _expected_loss(around, weights, x, y, z, loss, unit) < least - worthwhile:
            moved[row, 0], moved[row, 1], moved[row, 2] = x, y, z


@subkernel
def _scaled_distances(around: Floats, x: float, y: float, z: float, unit: np.float32) -> Floats:
    scaled: Floats = around[4]
    for at in range(len(scaled)):
        east, north, up = around[0, at] - x, around[1, at] - y, around[2, at] - z
        scaled[at] = (east * east + north * north + up * up + around[3, at]) / unit
    return scaled


@subkernel
def _expected_loss(
    around: Floats, weights: Floats, x: float, y: float, z: float, loss: int, unit: np.float32
) -> float:
    scaled = _scaled_distances(around, x, y, z, unit)
    total, one = np.float32(0), np.float32(1)
    if loss == _BALANCED:
        # log(1 + d²) to within 0.006, from the float's bits, because `log` does not vectorise.
        for at in range(len(scaled)):
            bits = np.float32(one + scaled[at]).view(np.int32)
            fraction = np.float32(np.int32(bits & 0x7FFFFF)) * np.float32(2.0**-23)
            straight = np.float32(np.int32(bits - 0x3F800000)) * np.float32(2.0**-23)
            total += weights[at] * (straight + np.float32(0.346) * fraction * (one - fraction))
        total *= np.float32(0.6931472)
    elif loss == _MEAN:
        for at in range(len(scaled)):
            chord_to_arc = one + scaled[at] * unit * np.float32(1 / 16)
            total += weights[at] * np.sqrt(scaled[at]) * chord_to_arc
    else:
        for at in range(len(scaled)):
            total += weights[at] * (one - one / (one + scaled[at] * scaled[at] * scaled[at]))
    return float(total)


@subkernel
def _step_downhill(
    around: Floats, weights: Floats, x: float, y: float, z: float, loss: int, unit: np.float32
) -> tuple[float, float, float]:
    """Move to the candidates' mean, each weighted by the loss's slope at its distance."""
    scaled = _scaled_distances(around, x, y, z, unit)
    one, tiny = np.float32(1), np.float32(1e-12)
    total, east, north, up = tiny * tiny, np.float32(0), np.float32(0), np.float32(0)
    for at in range(len(scaled)):
        if loss == _MEAN:
            pull = weights[at] / np.sqrt(scaled[at] + tiny)
        else:
            pull = weights[at] / (one + (scaled[at] if loss == _BALANCED else scaled[at] ** 3))
        total += pull
        east += pull * (around[0, at] - x)
        north += pull * (around[1, at] - y)
        up += pull * (around[2, at] - z)
    east, north, up = x + east / total, y + north / total, z + up / total
    length = np.sqrt(east * east + north * north + up * up) + tiny
    return east / length, north / length, up / length
