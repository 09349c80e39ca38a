"""From a distribution over places to a point, a radius and runners-up.

Distances here are squared chords of the unit sphere, which need no trigonometry. Each candidate
counts as lying its own spread further off, because its posts are scattered around its point.
"""

from typing import NamedTuple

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
from geolect.runtime.float_bits import quick_log
from geolect.runtime.kernels import lean_kernel, subkernel

_BALANCED, _MEAN, _WITHIN = range(3)
_OPTIONS_TRIED = 24
_REFINEMENTS = 6
_SMALLEST_RADIUS_KM = 0.01
_SPARE_KM = 0.001  # so that rounding never decides whether a venue lies inside a radius
# As shares of the typical distance between posts:
_NEGLIGIBLE = 1 / 40  # errors below this cost the balanced objective next to nothing
_DISTINCT = 1 / 16  # runners-up lie at least this far apart
_X, _Y, _Z, _SPREAD, _SQUARED = range(5)  # rows of the scratch array, by candidate

Vector = tuple[np.float32, np.float32, np.float32]


class _Rows(NamedTuple):
    """The arrays of a `Distribution`."""

    geometry: Floats
    candidates: Ints
    probabilities: Floats


def best_points(distribution: Distribution) -> Floats:
    """The answer for each text, of shape (texts, 2)."""
    objective, count = distribution.objective, len(distribution)
    if distribution.chosen is not None:
        return distribution.chosen
    if objective is None:
        likeliest = distribution.probabilities[:, : distribution.listed].argmax(axis=1)
        points: Floats = distribution.points[distribution.candidates[np.arange(count), likeliest]]
        return points
    if isinstance(objective, str):
        loss = _MEAN if objective == "mean" else _BALANCED
        km = distribution.places.scale_km * _NEGLIGIBLE
    else:
        loss, km = _WITHIN, float(objective)
    chosen, moved = np.empty(count, np.int32), np.zeros((count, 3), np.float32)
    unit = np.float32(km_to_chord(km) ** 2)
    _decide(_rows(distribution), loss, unit, _scratch(distribution), chosen, moved)
    refined = to_points(moved.astype(np.float64))
    return np.where(moved.any(axis=1, keepdims=True), refined, distribution.points[chosen])


def radii_km(distribution: Distribution, points: Floats, level: float | Floats) -> Floats:
    """The distance from each point that holds `level` of the probability."""
    squared = np.empty(len(distribution), np.float32)
    levels = np.full(len(distribution), level, np.float64)
    origins = to_vectors(points).astype(np.float32)
    _radii(_rows(distribution), origins, levels, _scratch(distribution), squared)
    return np.where(np.isnan(points[:, 0]), np.nan, _as_radius(squared))


def levels_needed(distribution: Distribution, points: Floats, truth: Floats) -> Floats:
    """The probability that lies nearer to each point than the truth does: above this level,
    `radii_km` reaches the truth."""
    missed_by = distance_km(points, truth)
    reach = 2 * np.sin((missed_by - _SPARE_KM) / (2 * EARTH_RADIUS_KM))
    squared = np.where(missed_by > _SMALLEST_RADIUS_KM, reach**2, -1).astype(np.float32)
    levels, origins = np.empty(len(points)), to_vectors(points).astype(np.float32)
    _shares_within(_rows(distribution), origins, squared, _scratch(distribution), levels)
    return levels


def runners_up(distribution: Distribution, count: int) -> tuple[Floats, Floats]:
    """Distinct likely places, best first: points (texts, count, 2) and probabilities.

    Each takes the probability of everything near it. Where none is left, the point is NaN.
    """
    rows, left = np.arange(len(distribution)), distribution.probabilities.copy()
    near = np.float32(km_to_chord(distribution.places.scale_km * _DISTINCT) ** 2)
    vectors = distribution.geometry[distribution.candidates, :_SPREAD]
    spreads = distribution.geometry[distribution.candidates, _SPREAD]
    points, shares = np.empty((len(rows), count, 2)), np.empty((len(rows), count))
    for rank in range(count):
        peak = (left / (1 + spreads / near)).argmax(axis=1)
        offsets = vectors - vectors[rows, peak][:, None]
        taken = np.einsum("ijk,ijk->ij", offsets, offsets) <= near
        points[:, rank] = distribution.points[distribution.candidates[rows, peak]]
        shares[:, rank] = (left * taken).sum(axis=1)
        left[taken] = 0
    points[shares == 0] = np.nan
    order = np.argsort(-shares, axis=1, kind="stable")
    return points[rows[:, None], order], np.minimum(shares[rows[:, None], order], 1)


def _as_radius(squared: Floats) -> Floats:
    km = chord_to_km(np.sqrt(squared, dtype=np.float64))
    return (km + _SPARE_KM).clip(min=_SMALLEST_RADIUS_KM)


def _rows(distribution: Distribution) -> _Rows:
    return _Rows(distribution.geometry, distribution.candidates, distribution.probabilities)


def _scratch(distribution: Distribution) -> Floats:
    return np.empty((_SQUARED + 1, distribution.candidates.shape[1]), np.float32)


@lean_kernel
def _radii(rows: _Rows, origins: Floats, levels: Floats, around: Floats, squared: Floats) -> None:
    for row in range(len(origins)):
        _load(rows, row, around)
        _measure(around, (origins[row, 0], origins[row, 1], origins[row, 2]))
        squared[row] = _quantile(around[_SQUARED], rows.probabilities[row], levels[row])


@lean_kernel
def _shares_within(
    rows: _Rows, origins: Floats, squared: Floats, around: Floats, shares: Floats
) -> None:
    for row in range(len(origins)):
        _load(rows, row, around)
        _measure(around, (origins[row, 0], origins[row, 1], origins[row, 2]))
        shares[row] = _weight_up_to(around[_SQUARED], rows.probabilities[row], squared[row])


@lean_kernel
def _decide(
    rows: _Rows, loss: int, largest_unit: np.float32, around: Floats, chosen: Ints, moved: Floats
) -> None:
    """Try the likeliest candidates, then let the best one slide downhill if that pays."""
    for row in range(len(chosen)):
        weights, unit = rows.probabilities[row], largest_unit
        _load(rows, row, around)
        if loss == _BALANCED:
            unit = _own_unit(around, weights, unit)

        least_likely = _nth_largest(weights, _OPTIONS_TRIED)
        least, best = np.float32(np.inf), 0
        for option in range(len(weights)):
            if weights[option] >= least_likely:
                expected = _expected_loss(around, weights, _vector(around, option), loss, unit)
                if expected < least:
                    least, best = expected, option
        chosen[row] = rows.candidates[row, best]

        point = _vector(around, best)
        for _ in range(_REFINEMENTS):
            point = _step_downhill(around, weights, point, loss, unit)
        # A venue's exact point is worth keeping unless moving gains something real.
        worthwhile = 0.0
        if around[_SPREAD, best] < 1e-4 * unit:
            worthwhile = 0.05 if loss == _BALANCED else 0.02 * float(least)
        if _expected_loss(around, weights, point, loss, unit) < least - worthwhile:
            moved[row, 0], moved[row, 1], moved[row, 2] = point


@subkernel
def _load(rows: _Rows, row: int, around: Floats) -> None:
    for column in range(around.shape[1]):
        candidate = np.uint32(rows.candidates[row, column])
        for axis in range(_SQUARED):
            around[axis, column] = rows.geometry[candidate, axis]


@subkernel
def _vector(around: Floats, column: int) -> Vector:
    return around[_X, column], around[_Y, column], around[_Z, column]


@subkernel
def _squared_to(around: Floats, column: int, point: Vector) -> np.float32:
    x, y, z = point
    x, y, z = around[_X, column] - x, around[_Y, column] - y, around[_Z, column] - z
    return np.float32(x * x + y * y + z * z + around[_SPREAD, column])


@subkernel
def _measure(around: Floats, point: Vector) -> None:
    squared = around[_SQUARED]
    for column in range(len(squared)):
        squared[column] = _squared_to(around, column, point)


@subkernel
def _own_unit(around: Floats, weights: Floats, largest: np.float32) -> np.float32:
    """At most a sixteenth of the squared reach of most of the probability. So in a model of
    several cities, a text that is sure of its city still aims for the venue."""
    likeliest = 0
    for column in range(len(weights)):
        if weights[column] > weights[likeliest]:
            likeliest = column
    _measure(around, _vector(around, likeliest))
    if _weight_up_to(around[_SQUARED], weights, np.float32(16) * largest) < 0.75:
        return largest
    chord = np.sqrt(_quantile(around[_SQUARED], weights, 0.75))
    km = 2 * EARTH_RADIUS_KM * np.arcsin(min(chord / 2, 1)) + _SPARE_KM
    return min(np.float32((max(km, _SMALLEST_RADIUS_KM) / EARTH_RADIUS_KM / 4) ** 2), largest)


@subkernel
def _weight_up_to(values: Floats, weights: Floats, limit: np.float32) -> np.float32:
    held = np.float32(0)
    for at in range(len(values)):
        held += weights[at] if values[at] <= limit else np.float32(0)
    return held


@subkernel
def _quantile(values: Floats, weights: Floats, level: float) -> np.float32:
    # Non-negative floats are ordered like their bits, so bisect on those, with no sorting.
    low, high = np.int32(0), np.int32(0)
    for at in range(len(values)):
        high = max(high, np.float32(values[at]).view(np.int32) if weights[at] > 0 else low)
    while high - low > 256:
        middle = np.int32(low + (high - low) // 2)
        is_enough = _weight_up_to(values, weights, middle.view(np.float32)) >= level
        low, high = (low, middle) if is_enough else (middle, high)
    return np.int32(high).view(np.float32)


@subkernel
def _nth_largest(shares: Floats, count: int) -> np.float32:
    """A bar that `count` of the shares reach, or more if they tie. It is above 0."""
    low, high = np.int32(1), np.float32(2).view(np.int32)
    while high - low > 1:
        middle, reaching = np.int32(low + (high - low) // 2), np.int32(0)
        for at in range(len(shares)):
            reaching = np.int32(reaching + np.int32(shares[at] >= middle.view(np.float32)))
        low, high = (middle, high) if reaching >= count else (low, middle)
        if reaching == count:
            break
    return np.int32(low).view(np.float32)


@subkernel
def _expected_loss(
    around: Floats, weights: Floats, point: Vector, loss: int, unit: np.float32
) -> np.float32:
    total, one = np.float32(0), np.float32(1)
    per_unit = one / unit
    if loss == _BALANCED:
        for at in range(len(weights)):
            total += weights[at] * quick_log(one + _squared_to(around, at, point) * per_unit)
    elif loss == _MEAN:
        for at in range(len(weights)):
            squared = _squared_to(around, at, point)
            chord_to_arc = one + squared * np.float32(1 / 16)
            total += weights[at] * np.sqrt(squared * per_unit) * chord_to_arc
    else:
        for at in range(len(weights)):
            scaled = _squared_to(around, at, point) * per_unit
            total += weights[at] * (one - one / (one + scaled * scaled * scaled))
    return total


@subkernel
def _step_downhill(
    around: Floats, weights: Floats, point: Vector, loss: int, unit: np.float32
) -> Vector:
    """Move to the candidates' mean, each weighted by the loss's slope at its distance."""
    one, tiny = np.float32(1), np.float32(1e-12)
    total, east, north, up = tiny * tiny, np.float32(0), np.float32(0), np.float32(0)
    (x, y, z), per_unit = point, one / unit
    for at in range(len(weights)):
        scaled = _squared_to(around, at, point) * per_unit
        if loss == _MEAN:
            pull = weights[at] / np.sqrt(scaled + tiny)
        else:
            pull = weights[at] / (one + (scaled if loss == _BALANCED else scaled * scaled * scaled))
        total += pull
        east += pull * (around[_X, at] - x)
        north += pull * (around[_Y, at] - y)
        up += pull * (around[_Z, at] - z)
    east, north, up = x + east / total, y + north / total, z + up / total
    length = np.sqrt(east * east + north * north + up * up) + tiny
    return east / length, north / length, up / length
