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
from geolect.runtime.kernels import lean_kernel, subkernel
from geolect.runtime.simd.lanes import (
    LANES,
    Lanes,
    count_true,
    lanes,
    largest,
    load,
    sqrt,
    store,
    total,
    true_lanes,
    where,
)
from geolect.runtime.simd.rows import copy, padded, position_of_largest, quick_log, zeros

_BALANCED, _MEAN, _WITHIN = range(3)
_OPTIONS_TRIED = 24
_REFINEMENTS = 6
_SMALLEST_RADIUS_KM = 0.01
_SPARE_KM = 0.001  # so that rounding never decides whether a venue lies inside a radius
# As shares of the typical distance between posts:
_NEGLIGIBLE = 1 / 40  # errors below this cost the balanced objective next to nothing
_DISTINCT = 1 / 16  # runners-up lie at least this far apart
_X, _Y, _Z, _SPREAD, _WEIGHT, _SQUARED = range(6)  # rows of the scratch array, by candidate

Vector = tuple[np.float32, np.float32, np.float32]


class _Rows(NamedTuple):
    """The arrays of a `Distribution`."""

    geometry: Floats
    candidates: Ints
    probabilities: Floats
    listed: int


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
    probabilities = np.ascontiguousarray(distribution.probabilities, np.float32)
    return _Rows(distribution.geometry, distribution.candidates, probabilities, distribution.listed)


def _scratch(distribution: Distribution) -> Floats:
    """With spare columns of no weight, to fill the last lanes."""
    return zeros(_SQUARED + 1, padded(distribution.candidates.shape[1]))


@lean_kernel
def _radii(rows: _Rows, origins: Floats, levels: Floats, around: Floats, squared: Floats) -> None:
    for row in range(len(origins)):
        _load(rows, row, around)
        _measure(around, (origins[row, 0], origins[row, 1], origins[row, 2]))
        squared[row] = _quantile(around, levels[row])


@lean_kernel
def _shares_within(
    rows: _Rows, origins: Floats, squared: Floats, around: Floats, shares: Floats
) -> None:
    for row in range(len(origins)):
        _load(rows, row, around)
        _measure(around, (origins[row, 0], origins[row, 1], origins[row, 2]))
        shares[row] = _weight_within(around, squared[row])


@lean_kernel
def _decide(
    rows: _Rows, loss: int, largest_unit: np.float32, around: Floats, chosen: Ints, moved: Floats
) -> None:
    """Try the likeliest candidates, then let the best one slide downhill if that pays."""
    weights = around[_WEIGHT]
    for row in range(len(chosen)):
        _load(rows, row, around)
        unit = _own_unit(around, largest_unit) if loss == _BALANCED else largest_unit

        least_likely = _nth_largest(weights, _OPTIONS_TRIED)
        least, best = np.float32(np.inf), 0
        for at in range(0, len(weights), LANES):
            for lane in true_lanes(load(weights, at) >= least_likely):
                expected = _expected_loss(around, _vector(around, at + lane), loss, unit)
                if expected < least:
                    least, best = expected, at + lane
        chosen[row] = rows.candidates[row, best]

        point = _vector(around, best)
        for _ in range(_REFINEMENTS):
            point = _step_downhill(around, point, loss, unit)
        # A venue's exact point is worth keeping unless moving gains something real.
        worthwhile = 0.0
        if around[_SPREAD, best] < 1e-4 * unit:
            worthwhile = 0.05 if loss == _BALANCED else 0.02 * float(least)
        if _expected_loss(around, point, loss, unit) < least - worthwhile:
            moved[row, 0], moved[row, 1], moved[row, 2] = point


@subkernel
def _load(rows: _Rows, row: int, around: Floats) -> None:
    """Callers go through the rows from 0. All have the same areas, so only row 0 loads those."""
    for column in range(rows.listed if row else rows.candidates.shape[1]):
        candidate = np.uint32(rows.candidates[row, column])
        for axis in range(_WEIGHT):
            around[axis, column] = rows.geometry[candidate, axis]
    copy(rows.probabilities[row], around[_WEIGHT])


@subkernel
def _vector(around: Floats, column: int) -> Vector:
    return around[_X, column], around[_Y, column], around[_Z, column]


@subkernel
def _offsets(around: Floats, at: int, point: Vector) -> tuple[Lanes, Lanes, Lanes]:
    x, y, z = point
    return load(around[_X], at) - x, load(around[_Y], at) - y, load(around[_Z], at) - z


@subkernel
def _squared_to(around: Floats, at: int, point: Vector) -> Lanes:
    x, y, z = _offsets(around, at, point)
    return x * x + y * y + z * z + load(around[_SPREAD], at)


@subkernel
def _measure(around: Floats, point: Vector) -> None:
    for at in range(0, around.shape[1], LANES):
        store(around[_SQUARED], at, _squared_to(around, at, point))


@subkernel
def _own_unit(around: Floats, most: np.float32) -> np.float32:
    """At most a sixteenth of the squared reach of most of the probability. So in a model of
    several cities, a text that is sure of its city still aims for the venue."""
    _measure(around, _vector(around, position_of_largest(around[_WEIGHT])))
    if _weight_within(around, np.float32(16) * most) < 0.75:
        return most
    chord = np.sqrt(_quantile(around, 0.75))
    km = 2 * EARTH_RADIUS_KM * np.arcsin(min(chord / 2, 1)) + _SPARE_KM
    return min(np.float32((max(km, _SMALLEST_RADIUS_KM) / EARTH_RADIUS_KM / 4) ** 2), most)


@subkernel
def _weight_within(around: Floats, squared: np.float32) -> np.float32:
    held = lanes(0.0)
    for at in range(0, around.shape[1], LANES):
        held += where(load(around[_SQUARED], at) <= squared, load(around[_WEIGHT], at), 0)
    return np.float32(total(held))


@subkernel
def _quantile(around: Floats, level: float) -> np.float32:
    """The squared distance that holds `level` of the weight."""
    farthest = lanes(0.0)
    for at in range(0, around.shape[1], LANES):
        has_weight = load(around[_WEIGHT], at) > 0
        farthest = max(farthest, where(has_weight, load(around[_SQUARED], at), 0))
    # Narrow the bounds, with no sorting. Each moves on to the nearest distance on its side of the
    # middle. Those `outside` are negated, so that the largest is the nearest.
    low, high = np.float32(0), largest(farthest)
    for _ in range(around.shape[1]):
        if low >= high:
            break
        middle = low + (high - low) / np.float32(4)  # squares crowd at the low end
        held, inside, outside = lanes(0.0), lanes(0.0), lanes(-high)
        for at in range(0, around.shape[1], LANES):
            squared = load(around[_SQUARED], at)
            held += where(squared <= middle, load(around[_WEIGHT], at), 0)
            inside = max(inside, where(squared <= middle, squared, 0))
            outside = max(outside, where(squared > middle, 0 - squared, -high))
        is_enough = total(held) >= level
        low, high = (low, largest(inside)) if is_enough else (-largest(outside), high)
    return np.float32(high)


@subkernel
def _nth_largest(shares: Floats, count: int) -> np.float32:
    """A bar that `count` of the shares reach, or more if they tie. It is above 0."""
    low, high = np.int32(1), np.float32(2).view(np.int32)
    while high - low > 1:
        middle, reaching = np.int32(low + (high - low) // 2), 0
        for at in range(0, len(shares), LANES):
            reaching += count_true(load(shares, at) >= middle.view(np.float32))
        low, high = (middle, high) if reaching >= count else (low, middle)
        if reaching == count:
            break
    return np.int32(low).view(np.float32)


@subkernel
def _expected_loss(around: Floats, point: Vector, loss: int, unit: np.float32) -> np.float32:
    summed, per_unit = lanes(0.0), np.float32(1) / unit
    for at in range(0, around.shape[1], LANES):
        squared = _squared_to(around, at, point)
        scaled = squared * per_unit
        if loss == _BALANCED:
            lost = quick_log(1 + scaled)
        elif loss == _MEAN:
            lost = sqrt(scaled) * (1 + squared / 16)  # from the chord to the arc
        else:
            lost = 1 - 1 / (1 + scaled * scaled * scaled)
        summed += load(around[_WEIGHT], at) * lost
    return np.float32(total(summed))


@subkernel
def _step_downhill(around: Floats, point: Vector, loss: int, unit: np.float32) -> Vector:
    """Move to the candidates' mean, each weighted by the loss's slope at its distance."""
    tiny, per_unit = np.float32(1e-12), np.float32(1) / unit
    pulls = east = north = up = lanes(0.0)
    for at in range(0, around.shape[1], LANES):
        scaled, weights = _squared_to(around, at, point) * per_unit, load(around[_WEIGHT], at)
        if loss == _MEAN:
            pull = weights / sqrt(scaled + tiny)
        else:
            pull = weights / (1 + (scaled if loss == _BALANCED else scaled * scaled * scaled))
        x, y, z = _offsets(around, at, point)
        pulls, east, north, up = pulls + pull, east + pull * x, north + pull * y, up + pull * z
    pulled = total(pulls) + tiny * tiny
    x, y, z = point
    x, y, z = x + total(east) / pulled, y + total(north) / pulled, z + total(up) / pulled
    length = np.sqrt(x * x + y * y + z * z) + tiny
    return x / length, y / length, z / length
