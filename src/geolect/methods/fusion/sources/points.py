"""Weighted points as evidence: named places, an author's known points, or those of their friends.

The weightiest points become candidates, the first also in wider forms. Every candidate is then
described by how near it lies to all the points, at three scales.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np

from geolect.core.corpus import Corpus
from geolect.core.posts import Posts
from geolect.geo.places import Spots
from geolect.methods.fusion.batch import Evidence, Offsets, Steps
from geolect.methods.fusion.sites import SiteArrays, Sites
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.kernels import subkernel
from geolect.runtime.simd.lanes import LANES, lanes, load, store, total
from geolect.runtime.simd.rows import aligned, nearest_column, quick_log, sum_of
from geolect.runtime.steps import step_kernel
from geolect.text.ragged import Counts, Rows

# As shares of the typical distance between two posts.
SCALES = (1 / 500, 1 / 60, 1 / 8)
NARROW, WIDE = 1 / 200, 1 / 25

# With the weight that an untrained network gives each.
_INPUTS = {
    **{f"lift at scale {scale}": 0.4 for scale in range(len(SCALES))},
    **{f"votes at scale {scale}": 0.0 for scale in range(len(SCALES))},
    **{"is its spot": 0.0, "is widened": 0.0, "spot's weight": 0.0, "spot's remoteness": -1.5},
}
_LIFT, _VOTES, _IS_SPOT = 0, len(SCALES), 2 * len(SCALES)
_IS_WIDENED, _WEIGHT, _REMOTENESS = range(_IS_SPOT + 1, _IS_SPOT + 4)
_CONTEXT = ("weight", "points", "first's share", "first's spread", "first's remoteness")
_LARGEST_INPUT = 10
_ONE = np.float32(1)


class _Proposals(NamedTuple):
    """geometry, hosts: of all the points, and each one's nearest site, or -1 until it is needed.
        Threads that need one at once write the same value.
    ranks, widths: for each spot, whose it is and its widening.
    """

    geometry: Floats
    hosts: Ints
    ranks: Ints
    widths: Floats


class PointSource(ABC):
    """A source whose features are ids into `points`, weighted by the trust that they deserve."""

    # Each spot's rank among the points, and how much it is widened.
    proposals: ClassVar[Sequence[tuple[int, float]]]

    inputs = _INPUTS
    context = _CONTEXT

    @property
    @abstractmethod
    def points(self) -> Spots: ...

    @property
    def geometry(self) -> Floats:
        return self.points.geometry

    @abstractmethod
    def encode(self, posts: Posts) -> Counts: ...

    def source(self, sites: Sites, needed: Counts | None, without: Corpus | None) -> Self:
        """As a learner it has nothing to forget."""
        return self

    def finished(self) -> Self:
        return self

    @property
    def spot_widths(self) -> Sequence[float]:
        return [width for _, width in self.proposals]

    def spots(self, ids: Ints) -> Spots:
        return self.points.take(ids)

    def steps(self, counts: Counts, sites: Sites, evidence: Evidence, at: Offsets) -> Steps:
        given = counts.arrays, self._proposals, sites.arrays, evidence, at
        around = aligned(_DENSITY + 1, evidence.candidates.shape[1])
        return Steps(_propose(*given, aligned(len(sites.places))), _describe(*given, around))

    @cached_property
    def _proposals(self) -> _Proposals:
        ranks, widths = zip(*self.proposals, strict=True)
        hosts = np.full(len(self.points), -1, np.int16)
        return _Proposals(self.geometry, hosts, np.array(ranks), np.array(widths, np.float32))


@step_kernel
def _propose(
    rows: Rows,
    own: _Proposals,
    sites: SiteArrays,
    evidence: Evidence,
    at: Offsets,
    scratch: Floats,
    first: int,
    last: int,
) -> None:
    for row in range(first, last):
        span = slice(rows.offsets[row], rows.offsets[row + 1])
        ids, weights = rows.ids[span], rows.values[span]
        evidence.informed[row, at.source] = len(ids) > 0
        whole, position, rank, site = max(sum_of(weights), _ONE), -1, -1, 0
        for spot in range(len(own.ranks)):
            if own.ranks[spot] >= len(ids):
                break
            if own.ranks[spot] > rank:
                position, rank = _next_weightiest(weights, position), rank + 1
                if own.hosts[ids[position]] < 0:
                    own.hosts[ids[position]] = nearest_column(
                        sites.vectors, own.geometry[ids[position]], scratch
                    )
                site = own.hosts[ids[position]]
            column = at.spot + spot
            evidence.candidates[row, column], evidence.nodes[row, 0, column] = ids[position], site
            evidence.log_prior[row, column] = np.log(weights[position] / whole) - 3
            geometry = evidence.spot_geometry[row, column]
            for axis in range(4):
                geometry[axis] = own.geometry[ids[position], axis]
            geometry[3] += own.widths[spot] ** 2 * sites.squared_scale + np.float32(1e-14)


@subkernel
def _next_weightiest(weights: Floats, last: int) -> int:
    """The position after `last` in order of falling weight, or the first if `last` is -1."""
    best = -1
    for at in range(len(weights)):
        is_left = last < 0 or (weights[at], -at) < (weights[last], -last)
        if is_left and (best < 0 or weights[at] > weights[best]):
            best = at
    return best


_X, _Y, _Z, _SPREAD, _PRIOR, _SQUARED, _DENSITY = range(7)  # rows of the scratch, by candidate


@step_kernel
def _describe(
    rows: Rows,
    own: _Proposals,
    sites: SiteArrays,
    evidence: Evidence,
    at: Offsets,
    around: Floats,
    first: int,
    last: int,
) -> None:
    loaded = evidence.candidates.shape[1]
    for row in range(first, last):
        span = slice(rows.offsets[row], rows.offsets[row + 1])
        ids, weights = rows.ids[span], rows.values[span]
        if not len(ids):
            continue
        inputs, whole = (
            evidence.inputs[row % len(evidence.inputs), at.input : at.input + _REMOTENESS + 1],
            sum_of(weights),
        )
        inputs[:] = 0
        _load(sites, evidence.candidates[row, :loaded], evidence.spot_geometry[row], around)
        loaded = evidence.nodes.shape[2]  # the areas are the same for every post
        for point in range(len(ids)):
            geometry = own.geometry[ids[point]]
            _measure(around, geometry[0], geometry[1], geometry[2])
            for scale in range(len(SCALES)):
                reach = geometry[3] + np.float32(SCALES[scale] ** 2) * sites.squared_scale
                _add_kernel(
                    around, reach, weights[point], inputs[_LIFT + scale], inputs[_VOTES + scale]
                )
        for scale in range(len(SCALES)):
            _compress(inputs[_LIFT + scale], np.float32(4) / max(whole, _ONE))
            _compress(inputs[_VOTES + scale], np.float32(20))

        for spot in range(len(own.ranks)):
            column = at.spot + spot
            if evidence.candidates[row, column] >= 0:
                site, squared = evidence.nodes[row, 0, column], np.float32(0)
                for axis in range(3):
                    squared += (around[axis, column] - sites.geometry[site, axis]) ** 2
                remoteness = np.log1p(squared / (SCALES[1] ** 2 * sites.squared_scale)) / 2
                inputs[_IS_SPOT, column] = 2
                inputs[_IS_WIDENED, column] = 2 * np.sqrt(own.widths[spot] / WIDE)
                inputs[_WEIGHT, column] = max(evidence.log_prior[row, column] + 3, -10)
                inputs[_REMOTENESS, column] = min(remoteness, _LARGEST_INPUT)

        context = evidence.context[row, at.context :]
        context[0], context[1] = np.log1p(4 * whole), np.log1p(len(ids))
        context[2] = weights[_next_weightiest(weights, -1)] / whole
        context[3] = np.log1p(around[_SPREAD, at.spot] / (SCALES[0] ** 2 * sites.squared_scale)) / 4
        context[4] = inputs[_REMOTENESS, at.spot]


@subkernel
def _load(sites: SiteArrays, candidates: Ints, spot_geometry: Floats, around: Floats) -> None:
    for column in range(len(spot_geometry)):
        around[_PRIOR, column] = 0
        for axis in range(4):
            around[axis, column] = spot_geometry[column, axis]
    for column in range(len(spot_geometry), len(candidates)):
        at, candidate = np.uint64(column), np.uint32(candidates[column])
        around[_PRIOR, at] = sites.prior[candidate]
        for axis in range(4):
            around[axis, at] = sites.geometry[candidate, axis]


@subkernel
def _measure(around: Floats, x: np.float32, y: np.float32, z: np.float32) -> None:
    for at in range(0, around.shape[1], LANES):
        east, north, up = (
            load(around[_X], at) - x,
            load(around[_Y], at) - y,
            load(around[_Z], at) - z,
        )
        store(around[_SQUARED], at, east * east + north * north + up * up)


@subkernel
def _add_kernel(
    around: Floats, reach: np.float32, weight: np.float32, lift: Floats, votes: Floats
) -> None:
    """Add a point's density relative to its mean under the prior, and its nearness from 0 to 1."""
    mean = lanes(0.0)
    for at in range(0, len(lift), LANES):
        width = reach + load(around[_SPREAD], at)
        inverse = 1 / (width + load(around[_SQUARED], at))
        density = width * inverse * inverse
        mean += density * load(around[_PRIOR], at)
        store(around[_DENSITY], at, density)
        store(votes, at, load(votes, at) + weight * (reach * inverse) * (reach * inverse))
    share = weight / (total(mean) + np.float32(1e-12))
    for at in range(0, len(lift), LANES):
        store(lift, at, load(lift, at) + share * load(around[_DENSITY], at))


@subkernel
def _compress(values: Floats, factor: np.float32) -> None:
    for at in range(0, len(values), LANES):
        store(values, at, min(quick_log(1 + factor * load(values, at)) / 2, _LARGEST_INPUT))
