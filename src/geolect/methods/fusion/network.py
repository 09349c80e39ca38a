"""The small network that turns evidence into probabilities, and its training.

Each candidate is scored by one hidden layer. The text's context (its length, and how much each
kind of evidence says) scales that layer's inputs and outputs and shifts its biases.
"""

import math
from dataclasses import dataclass

import numpy as np

from geolect.methods.fusion.evidence import BIAS, QUICK_SCORE, Evidence
from geolect.methods.fusion.examples import Examples
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.feedback import progress
from geolect.runtime.records import stored

HIDDEN = 16  # for posts. A network that starts from another gets as many again
_BATCH = 32
_EPOCHS, _MOST_EPOCHS, _LEAST_STEPS = 3, 12, 500  # few examples get more epochs
_RATE = 0.01
_PULL = 2.0


@stored("fusion.network")
@dataclass(frozen=True, eq=False)
class Network:
    """weights: (hidden, inputs). The first hidden unit is linear, and the rest are rectified.
    steering: (context + 1, inputs + 2 hidden): from context to input gains, biases and outputs.
    context_range: the mean, standard deviation, least and greatest usual context. An unusual
        one is clipped to these, because a network extrapolates wildly.
    """

    weights: Floats
    steering: Floats
    context_range: Floats

    @classmethod
    def fit(
        cls, examples: Examples, rows: Ints, start: "Network | None", rng: np.random.Generator
    ) -> "Network":
        """Train on the given rows by Adam, from a network that trusts the quick score or `start`.

        A pull back to the starting point decides the result where examples are few.
        """
        first = cls._starting_point(examples, start, rng)
        origin = np.concatenate([first.weights.ravel(), first.steering.ravel()])
        values, mean, square = origin.copy(), np.zeros_like(origin), np.zeros_like(origin)
        weights, steering = np.split(values, [first.weights.size])
        fitted = cls(
            weights.reshape(first.weights.shape),
            steering.reshape(first.steering.shape),
            first.context_range,
        )
        batches = _batches(rows, rng)
        for step, batch in enumerate(progress(batches, "Fusing"), start=1):
            gradient = _Pass(fitted, examples.evidence(batch)).gradient(examples.truth[batch])
            gradient += _PULL / len(rows) * (values - origin)
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient * gradient - square)
            rate = _RATE * min(step / 20, 1, 1.5 * (1 - step / (len(batches) + 1)))
            values -= rate * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
        return fitted

    def probabilities(self, evidence: Evidence) -> Floats:
        """The probability of each candidate, of shape (texts, candidates)."""
        return _Pass(self, evidence).probabilities

    @classmethod
    def _starting_point(
        cls, examples: Examples, start: "Network | None", rng: np.random.Generator
    ) -> "Network":
        inputs, context = examples.inputs.shape[1], examples.context
        weights = rng.normal(0, 0.5 * inputs**-0.5, (HIDDEN, inputs)).astype(np.float32)
        gains, biases, outputs = np.ones(inputs), np.zeros(HIDDEN), np.zeros(HIDDEN)
        if start is None:
            weights[0], outputs[0] = np.arange(inputs) == inputs + QUICK_SCORE, 1
        else:
            gains, old_biases, old_outputs = np.split(start.steering[-1], [inputs, inputs + HIDDEN])
            weights = np.vstack([start.weights, weights])
            biases, outputs = np.append(old_biases, biases), np.append(old_outputs, outputs)
        steering = np.zeros((context.shape[1] + 1, inputs + 2 * len(weights)), np.float32)
        steering[-1] = np.concatenate([gains, biases, outputs])
        if not len(context):
            context = np.zeros((1, context.shape[1]))
        summary = context.mean(0), context.std(0) + 0.1, *np.quantile(context, [0.005, 0.995], 0)
        return cls(weights, steering, np.array(summary, np.float32))


def _batches(rows: Ints, rng: np.random.Generator) -> list[Ints]:
    per_epoch = math.ceil(len(rows) / _BATCH)
    epochs = per_epoch and min(max(_EPOCHS, math.ceil(_LEAST_STEPS / per_epoch)), _MOST_EPOCHS)
    shuffles = (rng.permutation(rows) for _ in range(epochs))
    return [batch for shuffled in shuffles for batch in np.array_split(shuffled, per_epoch)]


class _Pass:
    """One batch's way through the network. Every product is per text, so that a text's result
    does not depend on its batch."""

    def __init__(self, network: Network, evidence: Evidence) -> None:
        mean, deviation, least, greatest = network.context_range
        hidden, inputs = network.weights.shape
        self.context = np.ones((len(evidence.context), len(mean) + 1), np.float32)
        centred = evidence.context.clip(least, greatest) - mean
        self.context[:, :-1] = centred / (8 * deviation)  # so that its length is about 1
        steered = self.context[:, None] @ network.steering
        self.gains, self.outputs = steered[:, :, :inputs], steered[:, :, -hidden:]
        self.shared, self.inputs = network.weights, evidence.inputs
        self.weights = network.weights * self.gains
        self.weights[:, :, BIAS] += steered[:, 0, inputs:-hidden]

        self.hidden = self.weights @ evidence.inputs
        np.maximum(self.hidden[:, 1:], 0, out=self.hidden[:, 1:])
        scores = (self.outputs @ self.hidden)[:, 0] + evidence.log_prior
        # The floor keeps numbers out of the subnormal range, where arithmetic is slow.
        odds = np.exp(np.maximum(scores - scores.max(axis=1, keepdims=True), -40))
        self.probabilities: Floats = odds / odds.sum(axis=1, keepdims=True)

    def gradient(self, truth: Ints) -> Floats:
        """Of the mean log loss, for the weights and then the steering, as one flat array."""
        errors = self.probabilities.copy()
        errors[np.arange(len(truth)), truth] -= 1
        active = np.not_equal(self.hidden, 0, out=self.hidden, casting="unsafe")
        active[:, 0] = 1
        active *= errors[:, None] / len(truth)
        by_input = active @ self.inputs.transpose(0, 2, 1)
        outputs = np.einsum("bhi,bhi->bh", by_input, self.weights)
        by_input *= self.outputs.transpose(0, 2, 1)
        gains = np.einsum("bhi,hi->bi", by_input, self.shared)
        steering = self.context.T @ np.hstack([gains, by_input[:, :, BIAS], outputs])
        weights = np.einsum("bhi,bi->hi", by_input, self.gains[:, 0])
        return np.concatenate([weights.ravel(), steering.ravel()])
