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
from geolect.runtime.kernels import lean_kernel, subkernel
from geolect.runtime.records import check_array, require, stored

BLOCK = 4  # hidden units and inputs are taken so many at a time, which keeps sums in registers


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
            np.zeros((rows, hidden, candidates), np.float32),
        )

    def score(self, given: Inputs, rows: Ints, scores: Floats, through: Activations) -> None:
        """Write log odds for the candidates of some rows. With no evidence they are the prior's."""
        used = np.empty(len(given.source_of_input) + BLOCK, np.int64)
        _score(self._arrays, given, rows, through, used, scores)

    @cached_property
    def _arrays(self) -> _Weights:
        return _Weights(self.weights, self.modulation, self.context_range)


def softmax(scores: Floats) -> Floats:
    """Turn rows of log odds into probabilities, in place."""
    scores -= scores.max(axis=1, keepdims=True)
    scores[scores < -40] = -np.inf  # which keeps numbers out of the slow subnormal range
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=1, keepdims=True)
    return scores


@lean_kernel
def _score(
    network: _Weights, given: Inputs, rows: Ints, through: Activations, used: Ints, scores: Floats
) -> None:
    units = len(network.weights)
    for row in rows:
        result, log_prior = scores[row], given.log_prior[row]
        for column in range(len(result)):
            result[column] = log_prior[column]
        if not given.informed[row, -1]:
            continue
        kept = row % len(through.hidden)
        modulated, weights = through.modulated[kept], through.weights[kept]
        _modulate(network, given.context[row], through.context[kept], modulated, weights)

        count = 0
        for position in range(len(given.source_of_input)):
            if given.informed[row, given.source_of_input[position]]:
                used[count] = position
                count += 1
        hidden = through.hidden[kept]
        _multiply(weights, given.inputs[row], used[:count], hidden)
        for unit in range(units):
            output, values = modulated[len(modulated) - units + unit], hidden[unit]
            floor = np.float32(0 if unit else -np.inf)
            for column in range(len(result)):
                values[column] = max(values[column], floor)
                result[column] += output * values[column]
        for column in range(len(result)):
            if log_prior[column] <= IMPOSSIBLE:
                result[column] = 10 * IMPOSSIBLE


@subkernel
def _modulate(
    network: _Weights, context: Floats, standardised: Floats, modulated: Floats, weights: Floats
) -> None:
    mean, deviation = network.context_range[0], network.context_range[1]
    least, greatest = network.context_range[2], network.context_range[3]
    for at in range(len(context)):  # scaled so that its length is about 1
        clipped = min(max(context[at], least[at]), greatest[at])
        standardised[at] = (clipped - mean[at]) / (np.float32(8) * deviation[at])
    modulated[:] = 0
    for at in range(len(standardised)):
        value, effects = standardised[at], network.modulation[at]
        for column in range(len(modulated)):
            modulated[column] += value * effects[column]
    units, inputs = weights.shape
    for unit in range(units):
        for at in range(inputs):
            weights[unit, at] = network.weights[unit, at] * modulated[at]
        weights[unit, BIAS] += modulated[inputs + unit]


@subkernel
def _multiply(weights: Floats, inputs: Floats, used: Ints, hidden: Floats) -> None:
    """`hidden = weights[:, used] @ inputs[used]`. BLAS is slow for matrices this small."""
    hidden[:] = 0
    whole = len(used) - len(used) % BLOCK
    for unit in range(0, len(weights), BLOCK):
        first, second, third, fourth = (
            hidden[unit],
            hidden[unit + 1],
            hidden[unit + 2],
            hidden[unit + 3],
        )
        for start in range(0, whole, BLOCK):
            at = used[start], used[start + 1], used[start + 2], used[start + 3]
            a, b, c, d = inputs[at[0]], inputs[at[1]], inputs[at[2]], inputs[at[3]]
            w, x = _four(weights, unit, at), _four(weights, unit + 1, at)
            y, z = _four(weights, unit + 2, at), _four(weights, unit + 3, at)
            for column in range(len(a)):
                values = a[column], b[column], c[column], d[column]
                first[column] += _dot(w, values)
                second[column] += _dot(x, values)
                third[column] += _dot(y, values)
                fourth[column] += _dot(z, values)
    for position in used[whole:]:
        for unit in range(len(weights)):
            weight, sums, a = weights[unit, position], hidden[unit], inputs[position]
            for column in range(len(a)):
                sums[column] += weight * a[column]


Four = tuple[np.float32, np.float32, np.float32, np.float32]


@subkernel
def _four(weights: Floats, unit: int, at: tuple[int, int, int, int]) -> Four:
    return weights[unit, at[0]], weights[unit, at[1]], weights[unit, at[2]], weights[unit, at[3]]


@subkernel
def _dot(left: Four, right: Four) -> np.float32:
    return left[0] * right[0] + left[1] * right[1] + left[2] * right[2] + left[3] * right[3]
