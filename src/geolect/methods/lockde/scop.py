"""SCoP: does a pair of words cluster more, or less, than samples of each word's own posts?

Ripley's K is area / n² times the edge-corrected count of neighbours within δ. A pair and its
samples share the area and n, so only those counts are compared.
"""

import math
from typing import NamedTuple

import numpy as np

from geolect.geo.grid import Grid
from geolect.geo.sphere import km_to_chord, to_vectors
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.feedback import progress
from geolect.runtime.kernels import kernel, subkernel
from geolect.runtime.threads import parallel_map, spans
from geolect.text.ragged import Ragged, offsets_of

PATTERNS = ("none", "attraction", "repulsion")
NONE, ATTRACTION, REPULSION = range(3)

LEVEL = 0.05
# A more frequent pair is judged by a random sample, so that no cost grows with frequency squared.
MAX_SAMPLE = 2000
_EARLY_VERDICT_RISK = 1e-3
_EDGE_STEPS = 1024  # corrections are multiples of 1/1024, so that float32 sums and ties are exact
_LANES = 32
_FAR = 1e3


class _Population(NamedTuple):
    """Rows of documents to draw from. Drawing shuffles `members` within a row.

    geometry: see `vectors_with_corrections`. reach: δ's squared chord. states: random, by row.
    """

    offsets: Ints
    members: Ints
    geometry: Floats
    reach: np.float32
    states: Ints

    @classmethod
    def of(cls, documents: Ragged, geometry: Floats, delta_km: float, seed: int) -> "_Population":
        reach = np.float32(km_to_chord(delta_km) ** 2)
        states = np.random.default_rng(seed).integers(2**64, size=len(documents), dtype=np.uint64)
        return cls(documents.offsets, documents.ids.copy(), geometry, reach, states)


class _Sample(NamedTuple):
    """geometry: of the documents drawn, by column. running: the neighbour count of the first n."""

    geometry: Floats
    running: Floats

    @classmethod
    def empty(cls) -> "_Sample":
        return cls(np.full((4, MAX_SAMPLE + _LANES), _FAR, np.float32), np.zeros(MAX_SAMPLE + 1))


class _Tests(NamedTuple):
    """offsets: where each word's tests start. sizes, observed: each test's sample size and value.
    reached: how many simulations came out at least as high, and at least as low.
    A test closes after all `simulations`, once `tail` lie on each side, or `enough` all lie on one.
    """

    offsets: Ints
    sizes: Ints
    observed: Floats
    reached: Ints
    simulations: int
    tail: int
    enough: int


def vectors_with_corrections(points: Floats, grid: Grid, delta_km: float) -> Floats:
    """For each point in the grid: its position in space and its edge correction, float32 (n, 4).

    The correction is the area of a square of side 2δ around the point over its part in the grid.
    """
    positions = grid.positions(points)
    km_per_cell = np.full_like(positions, grid.cell_height_km)
    km_per_cell[:, 1] = grid.cell_width_km(positions[:, 0])
    inside_km = np.minimum(positions * km_per_cell, delta_km)
    inside_km += np.minimum((grid.shape - positions) * km_per_cell, delta_km)
    correction = 4 * delta_km**2 / np.maximum(inside_km.prod(axis=1), 1e-3 * delta_km**2)
    vectors = to_vectors(points)
    columns = vectors - vectors.mean(axis=0), np.round(correction * _EDGE_STEPS) / _EDGE_STEPS
    return np.column_stack(columns).astype(np.float32)


def neighbour_counts(documents: Ragged, geometry: Floats, delta_km: float, seed: int) -> Floats:
    """For each row of documents, the sum in Ripley's K: of each correction times neighbours."""
    population = _Population.of(documents, geometry, delta_km, seed)
    totals = np.empty(len(documents))

    def observe(rows: slice) -> None:
        _observe(np.arange(rows.start, rows.stop), population, _Sample.empty(), totals)

    list(parallel_map(observe, spans(len(documents), 4096)))
    return totals


def spatial_patterns(
    word_documents: Ragged,
    pair_documents: Ragged,
    pair_words: Ints,
    geometry: Floats,
    *,
    delta_km: float,
    simulations: int,
    seed: int,
) -> Ints:
    """Each pair's position in `PATTERNS` relative to each of its words, as int8 (pairs, 2)."""
    # 1. List the tests word by word, each word's from the smallest sample to the largest.
    words, sizes = pair_words.ravel(), np.minimum(pair_documents.lengths, MAX_SAMPLE).repeat(2)
    order = np.lexsort((sizes, words))
    observed = neighbour_counts(pair_documents, geometry, delta_km, seed).repeat(2)[order]
    offsets = offsets_of(np.bincount(words, minlength=len(word_documents)))
    reached = np.zeros((len(words), 2), np.int32)
    tail = int(LEVEL * simulations)
    # Of `tail` simulations, all fall after this many with a chance below the risk.
    enough = math.ceil(simulations * (1 - _EARLY_VERDICT_RISK ** (1 / tail)))
    tests = _Tests(offsets, sizes[order], observed, reached, int(simulations), tail, enough)

    # 2. Put the costliest words first, so that tasks which run side by side are of a size.
    tested = np.unique(words).astype(np.int64)
    tested = tested[np.argsort(-tests.sizes[offsets[tested + 1] - 1], kind="stable")]

    # 3. Count the simulations that reach each test's value from above and from below.
    population = _Population.of(word_documents, geometry, delta_km, seed + 1)

    def simulate(task: slice) -> None:
        _simulate(tested[task], population, _Sample.empty(), tests)

    tasks = spans(len(tested), 32)
    list(progress(parallel_map(simulate, tasks), "Testing word pairs", len(tasks)))
    patterns = np.empty(len(words), np.int8)
    rarer_side = np.where(reached[:, 0] < reached[:, 1], ATTRACTION, REPULSION)
    patterns[order] = np.where(reached.min(axis=1) < tail, rarer_side, NONE)
    return patterns.reshape(-1, 2)


@subkernel
def _draw(population: _Population, row: int, size: int, sample: _Sample) -> None:
    """Sample a row without replacement. The running counts let one draw serve smaller sizes too."""
    offsets, members, geometry, reach, states = population
    taken, running = sample
    start, end, state = offsets[row], offsets[row + 1], states[row]
    for drawn in range(size):
        state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
        at = start + drawn
        pick = at + np.int64((state >> np.uint64(32)) * np.uint64(end - at) >> np.uint64(32))
        members[at], members[pick] = members[pick], members[at]

    for drawn in range(size):
        document = members[start + drawn]
        x, y, z = geometry[document, 0], geometry[document, 1], geometry[document, 2]
        correction, gained = geometry[document, 3], np.float32(0)
        # Unused slots lie far away, so the loop can run to a whole number of vectors.
        for other in range(drawn if drawn < 6 else -(-drawn // _LANES) * _LANES):
            dx, dy, dz = taken[0, other] - x, taken[1, other] - y, taken[2, other] - z
            both = taken[3, other] + correction
            gained += both if dx * dx + dy * dy + dz * dz < reach else np.float32(0)
        taken[0, drawn], taken[1, drawn], taken[2, drawn] = x, y, z
        taken[3, drawn] = correction
        running[drawn + 1] = running[drawn] + gained
    for drawn in range(size):
        taken[0, drawn] = _FAR
    states[row] = state


@kernel
def _observe(rows: Ints, population: _Population, sample: _Sample, totals: Floats) -> None:
    for row in rows:
        size = min(population.offsets[row + 1] - population.offsets[row], MAX_SAMPLE)
        _draw(population, row, size, sample)
        totals[row] = sample.running[size]


@kernel
def _simulate(words: Ints, population: _Population, sample: _Sample, tests: _Tests) -> None:
    offsets, sizes, observed, reached, simulations, tail, enough = tests
    running = sample.running
    for word in words:
        size = sizes[offsets[word + 1] - 1]
        for done in range(simulations):
            _draw(population, word, size, sample)
            size = 0
            for test in range(offsets[word], offsets[word + 1]):
                fewer = min(reached[test, 0], reached[test, 1])
                if fewer < tail and (fewer > 0 or done < enough):
                    size = sizes[test]
                    reached[test, 0] += running[size] >= observed[test]
                    reached[test, 1] += running[size] <= observed[test]
            if size == 0:
                break
