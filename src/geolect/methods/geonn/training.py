"""Training the network in PyTorch, on whichever device is chosen."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from geolect.geo.sphere import EARTH_RADIUS_KM, KM_PER_DEGREE
from geolect.methods.geonn.inputs import TrainingSet
from geolect.methods.geonn.network import OutputScale, TrainedLayer
from geolect.methods.geonn.recipe import Recipe
from geolect.methods.geonn.updates import SparseLayer, UpdateRule
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log, progress
from geolect.runtime.threads import spans, thread_count
from geolect.text.ragged import Counts

_SCORED_AT_A_TIME = 1024
# Threads gain little on smaller steps, and on a busy machine they stall waiting for each other.
_SMALL_STEP = 2**15


def haversine_km(predicted: Tensor, true: Tensor, scale: OutputScale) -> Tensor:
    """Great-circle distances between rows of outputs, with no infinite gradient."""
    radians = predicted.new_tensor(np.radians(scale.degrees))
    centre = math.radians(scale.centre[0])
    # Subtracting before the centre is added keeps metres within reach of single precision.
    north, east = ((predicted - true) * radians / 2).sin().square().unbind(1)
    first, second = ((centre + outputs[:, 0] * radians[0]).cos() for outputs in (predicted, true))
    alpha = north + first * second * east
    # The root is infinitely steep at no distance, and the arcsine at the antipodes.
    return 2 * EARTH_RADIUS_KM * alpha.clamp(1e-20, 1 - 1e-6).sqrt().asin()


class Units(nn.Module):
    """What follows a layer's weights: bias or batch norm, activation, dropout."""

    def __init__(self, size: int, recipe: Recipe, *, hidden: bool) -> None:
        super().__init__()
        self.activation = recipe.activation if hidden else None
        self.norm = nn.BatchNorm1d(size) if hidden and recipe.batch_norm else None
        self.bias = nn.Parameter(torch.zeros(size), requires_grad=self.norm is None)
        self.slopes = nn.Parameter(
            torch.full([size], 0.0 if hidden else 1.0), requires_grad=self.activation == "prelu"
        )
        self.dropout = recipe.dropout if hidden else 0.0

    def forward(self, sums: Tensor) -> Tensor:
        values = sums + self.bias if self.norm is None else self.norm(sums)
        if self.activation == "prelu":
            values = nn.functional.prelu(values, self.slopes)
        elif self.activation is not None:
            values = values.relu() if self.activation == "relu" else values.sigmoid()
        if self.training and self.dropout:  # several times as fast on a CPU as `nn.Dropout`
            values = values * (torch.rand_like(values).ge_(self.dropout) / (1 - self.dropout))
        return values

    @torch.no_grad()
    def export(self, weights: Tensor) -> TrainedLayer:
        scale, shift = torch.ones_like(self.bias), self.bias.data
        if self.norm is not None:
            state = self.norm.state_dict()
            scale = state["weight"] / (state["running_var"] + self.norm.eps).sqrt()
            shift = state["bias"] - state["running_mean"] * scale
        slopes = None if self.activation == "sigmoid" else _copy(self.slopes)
        return TrainedLayer(_copy(weights), _copy(scale), _copy(shift), slopes)


class Trainer:
    """A network in training.

    goal: the scale of a regression's outputs, or the number of classes.
    embeddings: fixed word vectors, which take the place of the first layer's weights.
    """

    def __init__(
        self,
        recipe: Recipe,
        words: int,
        goal: OutputScale | int,
        embeddings: Floats | None,
        device: torch.device,
        seed: int,
    ) -> None:
        self.recipe, self.goal, self.device = recipe, goal, device
        self.rule, self.random = UpdateRule(recipe), np.random.default_rng(seed)
        averaging = []
        if recipe.input == "embeddings":
            averaging = [recipe.embedding_size if embeddings is None else embeddings.shape[1]]
        sizes = [*averaging, *[recipe.width] * recipe.depth, goal if isinstance(goal, int) else 2]
        hidden = range(len(averaging), len(sizes) - 1)
        self.units = [Units(size, recipe, hidden=at in hidden) for at, size in enumerate(sizes)]
        self._module = nn.ModuleList(self.units).to(device)

        self._fixed_first = embeddings is not None
        first = self._initial(words, sizes[0]) if embeddings is None else torch.tensor(embeddings)
        self.first = SparseLayer(first.to(device), self.rule)
        self.later = [self._initial(*shape).requires_grad_() for shape in pairwise(sizes)]
        learned = [*self.later, *(p for p in self._module.parameters() if p.requires_grad)]
        self._states = [(weights, torch.zeros_like(weights)) for weights in learned]

    def epoch(self, examples: TrainingSet) -> None:
        """One pass in a new random order."""
        self._module.train()
        # Batch norm needs two rows, so no batch is a short remainder.
        order = np.resize(self.random.permutation(examples.rows), max(len(examples.rows), 2))
        for rows in np.array_split(order, max(1, len(order) // self.recipe.batch_size)):
            self.step(self._thinned(examples.inputs.take(rows)), examples.targets[rows])

    def step(self, batch: Counts, targets: Floats | Ints) -> None:
        sums = self.first.forward(batch).requires_grad_()
        loss = self._losses(self.outputs(sums), targets).mean()
        first, *others = torch.autograd.grad(loss, [sums, *(pair[0] for pair in self._states)])
        with torch.no_grad():
            if not self._fixed_first:
                self.first.update(batch, first)
            for (weights, state), gradient in zip(self._states, others, strict=True):
                self.rule.apply_in_blocks(weights, state, gradient)
        self.rule.steps += 1

    def outputs(self, first_sums: Tensor) -> Tensor:
        values: Tensor = self.units[0](first_sums)
        for weights, units in zip(self.later, self.units[1:], strict=True):
            values = units(values @ weights)
        return values

    @torch.no_grad()
    def error(self, examples: TrainingSet) -> tuple[float, float]:
        """The mean error in km or the share of wrong labels, then the loss, which breaks ties."""
        self._module.eval()
        pieces = [examples.rows[span] for span in spans(len(examples.rows), _SCORED_AT_A_TIME)]
        sums = (self.first.forward(examples.inputs.take(rows)) for rows in pieces)
        outputs = torch.cat([self.outputs(part) for part in sums])
        targets = examples.targets[examples.rows]
        loss = float(self._losses(outputs, targets).mean())
        if not math.isfinite(loss):
            raise GeolectError(
                f"training diverged: set a learning_rate below {self.recipe.learning_rate:g}"
            )
        if isinstance(self.goal, OutputScale):
            return loss * _unit_km(self.goal), loss
        return float((outputs.argmax(1).cpu().numpy() != targets).mean()), loss

    def export(self) -> list[TrainedLayer]:
        weights = [self.first.weights(), *self.later]
        return [units.export(matrix) for units, matrix in zip(self.units, weights, strict=True)]

    def _initial(self, inputs: int, outputs: int) -> Tensor:
        variance = 2 / inputs if self.recipe.init == "he" else 2 / (inputs + outputs)
        return torch.empty(inputs, outputs, device=self.device).normal_(0, math.sqrt(variance))

    def _losses(self, outputs: Tensor, targets: Floats | Ints) -> Tensor:
        true = torch.as_tensor(targets, device=self.device)
        if isinstance(self.goal, OutputScale):
            return haversine_km(outputs, true, self.goal) / _unit_km(self.goal)
        return nn.functional.cross_entropy(outputs, true.long(), reduction="none")

    def _thinned(self, batch: Counts) -> Counts:
        if not (share := self.recipe.word_dropout):
            return batch
        kept = batch.where(self.random.random(len(batch.ids), np.float32) >= share)
        return replace(kept, values=kept.values / (1 - share))


def train_until_best(
    trainer: Trainer, examples: TrainingSet, watched: TrainingSet
) -> tuple[list[TrainedLayer], list[float], int]:
    """Stop once `watched` no longer improves: the best layers, each error, the best epoch."""
    layers: list[TrainedLayer] = []
    errors: list[tuple[float, float]] = []
    best = 0
    for epoch in progress(range(trainer.recipe.max_epochs), "Training"):
        trainer.epoch(examples)
        errors.append(trainer.error(watched))
        log.debug("Epoch %d: error %.4g", epoch + 1, errors[-1][0])
        if not epoch or errors[epoch] < errors[best]:
            layers.clear()  # a wide first layer is too large to hold once more
            layers, best = trainer.export(), epoch
        elif epoch - best >= trainer.recipe.patience:
            break
    return layers, [error for error, _ in errors], best + 1


@contextmanager
def session(device_name: str, seed: int, step_size: float = math.inf) -> Iterator[torch.device]:
    """Seed PyTorch and set its threads, and afterwards leave both as the caller had them.

    step_size: the units of a layer times the documents of a batch.
    """
    if device_name == "auto":
        device_name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.zeros(1, device=device_name).device
    except (RuntimeError, AssertionError, ImportError) as error:  # each backend has its own
        reason = str(error).partition("\n")[0]
        raise GeolectError(f"PyTorch cannot use the device {device_name!r}: {reason}") from None
    threads = torch.get_num_threads()
    with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
        torch.manual_seed(int(seed) % 2**64)
        torch.set_num_threads(min(threads, thread_count() if step_size > _SMALL_STEP else 1))
        try:
            yield device
        except torch.OutOfMemoryError:
            raise GeolectError(
                "the GPU is out of memory: lower width or vocabulary_size, or set device=cpu"
            ) from None
        finally:
            torch.set_num_threads(threads)


def _unit_km(scale: OutputScale) -> float:
    return float(scale.degrees[0] * KM_PER_DEGREE)


def _copy(tensor: Tensor) -> Floats:
    return tensor.detach().to("cpu", copy=True).numpy()
