"""The small network that turns evidence into probabilities.

Each candidate is scored by one hidden layer. The post's context (its length, and how much each
source says) scales that layer's inputs and outputs and shifts its biases. Every product is taken
post by post, so that a post's result does not depend on its batch.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from geolect.methods.fusion.batch import IMPOSSIBLE
from geolect.methods.fusion.shortlist import BIAS
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.kernels import subkernel
from geolect.runtime.records import check_array, require, stored
from geolect.runtime.simd.lanes import LANES, Lanes, lanes, largest, load, store, where, within
from geolect.runtime.simd.rows import copy, zeros
from geolect.runtime.steps import Step, step_kernel

BLOCK = 8  # hidden units are taken so many at a time, which keeps their sums in registers
_NEGLIGIBLE = -40  # as log odds. Dropping these keeps numbers out of the slow subnormal range


class Inputs(NamedTuple):
    """The fields of `Evidence` that a network reads, and each input's column of `informed`."""

    informed: Bools
    inputs: Floats
    context: Floats
    log_prior: Floats
    source_of_input: Ints


class Activations(NamedTuple):
    """With a row for each post, or with one row that all posts pass through.

    context: standardised, then a 1. modulated: input gains, biases and output weights.
    weights: (rows, hidden, inputs), after the gains. hidden: (rows, hidden, candidates).
    """

    context: Floats
    modulated: Floats
    weights: Floats
    hidden: Floats


class _Weights(NamedTuple):
    weights: Floats
    modulation: Floats
    context_range: Floats


@stored("fusion.network")
@dataclass(frozen=True, eq=False)
class Network:
    """weights: (hidden, inputs). The first hidden unit is linear, and the rest are rectified.
    modulation: (context + 1, inputs + 2 hidden): from context to input gains, biases and outputs.
    context_range: the mean, standard deviation, least and greatest usual context. An unusual
        one is clipped to these, because a network extrapolates wildly.
    """

    weights: Floats
    modulation: Floats
    context_range: Floats

    def check(self) -> None:
        check_array("a network's weights", self.weights, np.float32, (None, None))
        check_array("a network's context", self.context_range, np.float32, (4, None))
        (hidden, inputs), context = self.weights.shape, self.context_range.shape[1]
        shape = context + 1, inputs + 2 * hidden
        check_array("a network's modulation", self.modulation, np.float32, shape)
        require(hidden and hidden % BLOCK == 0, "a network's hidden layer is cut")
        _, deviation, least, greatest = self.context_range
        require((deviation > 0).all() and (least <= greatest).all(), "a context range is empty")

    def activations(self, rows: int, candidates: int) -> Activations:
        hidden, inputs = self.weights.shape
        return Activations(
            np.ones((rows, len(self.modulation)), np.float32),
            np.zeros((rows, self.modulation.shape[1]), np.float32),
            np.zeros((rows, hidden, inputs), np.float32),
            zeros(rows, hidden, candidates),
        )

    def step(self, given: Inputs, is_its: Bools, scores: Floats, through: Activations) -> Step:
        """Writes log odds for the candidates of the marked rows, against each row's likeliest.
        With no evidence they are the prior's."""
        used = np.empty(len(given.source_of_input), np.uint32)
        return _score(self._arrays, given, is_its, through, used, scores)

    @cached_property
    def _arrays(self) -> _Weights:
        return _Weights(self.weights, self.modulation, self.context_range)


def softmax(scores: Floats) -> Floats:
    """Turn the rows that `Network.step` wrote into probabilities, in place."""
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


@step_kernel
def _score(
    network: _Weights,
    given: Inputs,
    is_its: Bools,
    through: Activations,
    used: Ints,
    scores: Floats,
    first: int,
    last: int,
) -> None:
    for row in range(first, last):
        if not is_its[row]:
            continue
        result, log_prior = scores[row], given.log_prior[row]
        copy(log_prior, result)
        if given.informed[row, -1]:
            kept = row % len(through.hidden)
            modulated, weights = through.modulated[kept], through.weights[kept]
            _modulate(network, given.context[row], through.context[kept], modulated, weights)
            count = 0
            for position, source in enumerate(given.source_of_input):
                used[count] = position
                count += given.informed[row, source]
            _multiply(
                weights, given.inputs[row % len(given.inputs)], used[:count], through.hidden[kept]
            )
            _add_outputs(through.hidden[kept], modulated[-len(weights) :], result)
        _compare_with_best(result, log_prior)


@subkernel
def _modulate(
    network: _Weights, context: Floats, standardised: Floats, modulated: Floats, weights: Floats
) -> None:
    mean, deviation = network.context_range[0], network.context_range[1]
    least, greatest = network.context_range[2], network.context_range[3]
    for at in range(0, len(context), LANES):  # scaled so that its length is about 1
        clipped = min(max(load(context, at), load(least, at)), load(greatest, at))
        store(standardised[:-1], at, (clipped - load(mean, at)) / (8 * load(deviation, at)))
    for at in range(0, len(modulated), LANES):
        summed = lanes(0.0)
        for position in range(len(standardised)):
            summed += standardised[position] * load(network.modulation[position], at)
        store(modulated, at, summed)
    units, inputs = weights.shape
    for unit in range(units):
        for at in range(0, inputs, LANES):
            store(weights[unit], at, load(network.weights[unit], at) * load(modulated, at))
        weights[unit, BIAS] += modulated[inputs + unit]


@subkernel
def _multiply(weights: Floats, inputs: Floats, used: Ints, hidden: Floats) -> None:
    """`hidden = weights[:, used] @ inputs[used]`. BLAS is slow for matrices this small."""
    for first in range(0, len(weights), BLOCK):
        block = weights[first : first + BLOCK]
        for at in range(0, hidden.shape[1], LANES):
            a = b = c = d = e = f = g = h = lanes(0.0)
            for position in used:
                values, own = load(inputs[position], at), block[:, position]
                a, b = a + own[0] * values, b + own[1] * values
                c, d = c + own[2] * values, d + own[3] * values
                e, f = e + own[4] * values, f + own[5] * values
                g, h = g + own[6] * values, h + own[7] * values
            for unit, summed in enumerate((a, b, c, d, e, f, g, h)):
                store(hidden[first + unit], at, summed)


@subkernel
def _add_outputs(hidden: Floats, outputs: Floats, scores: Floats) -> None:
    """Rectify all hidden units but the first, and add them to the scores."""
    for at in range(0, len(scores), LANES):
        summed = load(scores, at) + outputs[0] * load(hidden[0], at)
        for unit in range(1, len(hidden)):
            rectified = max(load(hidden[unit], at), 0)
            store(hidden[unit], at, rectified)
            summed += outputs[unit] * rectified
        store(scores, at, summed)


@subkernel
def _compare_with_best(scores: Floats, log_prior: Floats) -> None:
    best = lanes(-np.inf)
    for at in range(0, len(scores), LANES):
        best = max(best, _if_possible(scores, log_prior, at))
    for at in range(0, len(scores), LANES):
        behind = _if_possible(scores, log_prior, at) - largest(best)
        store(scores, at, where(behind < _NEGLIGIBLE, -np.inf, behind))


@subkernel
def _if_possible(scores: Floats, log_prior: Floats, at: int) -> Lanes:
    return where(within(scores, at) & (load(log_prior, at) > IMPOSSIBLE), load(scores, at), -np.inf)
