"""The two optimisers, and a first layer that touches only the rows of a batch's words.

The rules are those of Keras, in which the paper's networks were trained. Both are exact on sparse
input: Adagrad leaves a row with no gradient alone, and a row that coasts on its momentum moves by
a geometric series, which can wait until the row is next read.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from geolect.methods.geonn.recipe import Recipe
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.threads import spans
from geolect.text.ragged import Counts

_EPSILON = 1e-8
# An update passes over its rows several times. A CPU wants them to stay in its cache meanwhile.
_CPU_BLOCK, _GPU_BLOCK = 2**17, 2**26


class UpdateRule:
    """How weights and their state (summed squares, or velocity) follow a gradient."""

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self.momentum = recipe.momentum if recipe.optimizer == "nesterov" else 0.0
        self.steps = 0

    def apply(self, weights: Tensor, state: Tensor, gradient: Tensor) -> None:
        """One step, in place. The gradient is used up."""
        rate = self._recipe.learning_rate / (1 + self._recipe.decay * self.steps)
        if self._recipe.optimizer == "adagrad":
            state.addcmul_(gradient, gradient)
            weights.addcdiv_(gradient, state.sqrt().add_(_EPSILON), value=-rate)
        else:
            state.mul_(self.momentum).add_(gradient, alpha=-rate)
            weights.add_(gradient.mul_(-rate).add_(state, alpha=self.momentum))

    def apply_in_blocks(self, weights: Tensor, state: Tensor, gradient: Tensor) -> None:
        for block in _blocks(len(weights), weights):
            self.apply(weights[block], state[block], gradient[block])


class SparseLayer:
    """Weights of shape (words, units) that sparse rows are multiplied by."""

    def __init__(self, weights: Tensor, rule: UpdateRule) -> None:
        self._weights = weights
        self._state = torch.zeros_like(weights)
        self._rule = rule
        self._current_at = np.zeros(len(weights), np.int64)  # each row's last step

    def weights(self) -> Tensor:
        """The weights as dense updates would have left them."""
        self._catch_up(np.arange(len(self._weights)))
        return self._weights

    def forward(self, batch: Counts) -> Tensor:
        """`batch @ weights`, outside of autograd."""
        if self._rule.momentum:
            self._catch_up(np.flatnonzero(np.bincount(batch.ids)))
        offsets, ids, values = self._tensors(batch.offsets, batch.ids, batch.values)
        return _product(offsets, ids, values, self._weights)

    def update(self, batch: Counts, output_gradient: Tensor) -> None:
        """Take the rule's current step, given the gradient at the last `forward` of `batch`."""
        by_word = batch.transposed()
        present = np.flatnonzero(by_word.pattern.lengths)
        starts = np.append(by_word.offsets[present], len(by_word.ids))
        offsets, rows, values, words = self._tensors(starts, by_word.ids, by_word.values, present)
        output_gradient = output_gradient.contiguous()
        for block, weights, state in self._editing(words):
            first, last = int(starts[block.start]), int(starts[block.stop])
            entries = rows[first:last], values[first:last]
            bags = offsets[block.start : block.stop + 1] - first
            self._rule.apply(weights, state, _product(bags, *entries, output_gradient))
        self._current_at[present] = self._rule.steps + 1

    def _catch_up(self, words: Ints) -> None:
        momentum, now = self._rule.momentum, self._rule.steps
        if not momentum:
            return
        behind = words[self._current_at[words] < now]
        left = (momentum ** (now - self._current_at[behind]))[:, None]
        travelled = momentum**2 * (1 - left) / (1 - momentum)
        rows, slowing, moving = self._tensors(behind, left, travelled)
        for block, weights, velocity in self._editing(rows):
            weights.addcmul_(velocity, moving[block])
            velocity.mul_(slowing[block])
        self._current_at[behind] = now

    def _editing(self, words: Tensor) -> Iterator[tuple[slice, Tensor, Tensor]]:
        """Yield the weights and state of `words` a block at a time, and write each block back."""
        for block in _blocks(len(words), self._weights):
            rows = words[block]
            weights, state = self._weights.index_select(0, rows), self._state.index_select(0, rows)
            yield block, weights, state
            self._weights.index_copy_(0, rows, weights)
            self._state.index_copy_(0, rows, state)

    def _tensors(self, *arrays: Ints | Floats) -> list[Tensor]:
        kinds = {"i": torch.int64, "f": self._weights.dtype}
        device = self._weights.device
        return [torch.as_tensor(a, dtype=kinds[a.dtype.kind], device=device) for a in arrays]


def _blocks(rows: int, like: Tensor) -> list[slice]:
    size = _CPU_BLOCK if like.device.type == "cpu" else _GPU_BLOCK
    return spans(rows, max(1, size * len(like) // like.numel())) if rows else []


def _product(offsets: Tensor, ids: Tensor, values: Tensor, dense: Tensor) -> Tensor:
    """A sparse matrix in CSR form times a dense one."""
    return embedding_bag(
        ids, dense, offsets, mode="sum", per_sample_weights=values, include_last_offset=True
    )
