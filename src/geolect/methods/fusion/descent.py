"""Training a network by gradient descent."""

import math

import numpy as np

from geolect.methods.fusion.batch import POSTS_PER_BATCH
from geolect.methods.fusion.evidence import Gatherer
from geolect.methods.fusion.examples import Examples
from geolect.methods.fusion.network import Activations, Inputs, Network, softmax
from geolect.methods.fusion.shortlist import BIAS
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.steps import run

HIDDEN = 8  # and as many again for many inputs, and for a network that starts from another
_MANY_INPUTS = 60
_BATCH = 32
_EPOCHS, _MOST_EPOCHS, _LEAST_STEPS = 3, 12, 500  # few examples get more epochs
_RATE = 0.01
_PULL = 2.0


def fit_network(
    gatherer: Gatherer, examples: Examples, rows: Ints, start: Network | None, seed: int
) -> Network:
    """Train on the given rows by Adam, from `start` or from the weights that the sources suggest.

    A pull back to the starting point decides the result where examples are few.
    """
    rng = np.random.default_rng(seed)
    rows = rows[examples.informed[rows, -1]]
    first = _starting_point(gatherer, examples.context[rows], start, rng)
    origin = np.concatenate([first.weights.ravel(), first.modulation.ravel()])
    values, mean, square = origin.copy(), np.zeros_like(origin), np.zeros_like(origin)
    weights, modulation = np.split(values, [first.weights.size])
    network = Network(
        weights.reshape(first.weights.shape),
        modulation.reshape(first.modulation.shape),
        first.context_range,
    )
    batches = _batches(rows, rng)
    per_row = (
        (examples.weights / examples.weights[rows].mean()).astype(np.float32)
        if len(rows)
        else examples.weights
    )
    for step, batch in enumerate(batches, start=1):
        given = examples.given(batch, gatherer)
        slope = gradient(network, given, examples.fits[batch], per_row[batch] / len(batch))
        slope += _PULL / len(rows) * (values - origin)
        mean += 0.1 * (slope - mean)
        square += 0.01 * (slope * slope - square)
        rate = _RATE * min(step / 20, 1, 1.5 * (1 - step / (len(batches) + 1)))
        values -= rate * mean / (np.sqrt(square / (1 - 0.99**step)) + 1e-8)
    return network


def forward(network: Network, given: Inputs) -> tuple[Floats, Activations]:
    """The probabilities of all rows' candidates, and how they came about."""
    scores = np.empty_like(given.log_prior)
    through = network.activations(*scores.shape)
    step = network.step(given, np.ones(len(scores), np.bool_), scores, through)
    run([step], len(scores), POSTS_PER_BATCH)
    return softmax(scores), through


def gradient(network: Network, given: Inputs, fits: Floats, row_weights: Floats) -> Floats:
    """Of minus the weighted log density of the true points, for the weights and the modulation."""
    probabilities, through = forward(network, given)
    credit = (probabilities + np.float32(1e-18)) * fits
    errors = (probabilities - credit / credit.sum(axis=1, keepdims=True)) * row_weights[:, None]

    hidden, inputs = network.weights.shape
    active = np.not_equal(through.hidden, 0, out=through.hidden, casting="unsafe")
    active[:, 0] = 1
    active *= errors[:, None]
    by_input = active @ given.inputs.transpose(0, 2, 1)
    outputs = np.einsum("bhi,bhi->bh", by_input, through.weights)
    by_input *= through.modulated[:, -hidden:, None]
    gains = np.einsum("bhi,hi->bi", by_input, network.weights)
    modulation = through.context.T @ np.hstack([gains, by_input[:, :, BIAS], outputs])
    weights = np.einsum("bhi,bi->hi", by_input, through.modulated[:, :inputs])
    return np.concatenate([weights.ravel(), modulation.ravel()])


def _starting_point(
    gatherer: Gatherer, context: Floats, start: Network | None, rng: np.random.Generator
) -> Network:
    inputs = len(gatherer.inputs)
    added = 2 * HIDDEN if start is None and inputs > _MANY_INPUTS else HIDDEN
    weights = rng.normal(0, 0.5 * inputs**-0.5, (added, inputs)).astype(np.float32)
    gains, biases, outputs = np.ones(inputs), np.zeros(added), np.zeros(added)
    if start is None:
        weights[0], outputs[0] = list(gatherer.inputs.values()), 1
    else:
        cuts = [inputs, inputs + len(start.weights)]
        gains, old_biases, old_outputs = np.split(start.modulation[-1], cuts)
        weights = np.vstack([start.weights, weights])
        biases, outputs = np.append(old_biases, biases), np.append(old_outputs, outputs)
    modulation = np.zeros((context.shape[1] + 1, inputs + 2 * len(weights)), np.float32)
    modulation[-1] = np.concatenate([gains, biases, outputs])
    if not len(context):
        context = np.zeros((1, context.shape[1]))
    summary = context.mean(0), context.std(0) + 0.1, *np.quantile(context, [0.005, 0.995], 0)
    return Network(weights, modulation, np.array(summary, np.float32))


def _batches(rows: Ints, rng: np.random.Generator) -> list[Ints]:
    per_epoch = math.ceil(len(rows) / _BATCH)
    epochs = per_epoch and min(max(_EPOCHS, math.ceil(_LEAST_STEPS / per_epoch)), _MOST_EPOCHS)
    shuffles = (rng.permutation(rows) for _ in range(epochs))
    return [batch for shuffled in shuffles for batch in np.array_split(shuffled, per_epoch)]
