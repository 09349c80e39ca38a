"""Noticing that the posts being scored are those that the model learned from."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from geolect.core.sketch import fingerprints
from geolect.methods.base import Geolocator
from geolect.runtime.arrays import Ints

# Bots and stock phrases put up to 3% of a true test split's texts in the training split too.
_SHARE_WORTH_SAYING = 0.2


class Overlap:
    """Compares batches of posts with a model's sketch of its training texts as they pass."""

    def __init__(self, model: Geolocator) -> None:
        self._model = model
        self._prints: list[Ints] = []

    def watch(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        """The same batches."""
        for batch in batches:
            self._prints.append(fingerprints(batch["text"].to_list()))
            yield batch

    def figures(self) -> dict[str, Any]:
        """Nothing for unseen posts. Else `training_share`, a `warning`, and perhaps `held_out`."""
        sketch, held_out = self._model.sketch_, self._model.held_out_
        share = 0 if sketch is None else sketch.share_of(np.concatenate(self._prints))
        if share < _SHARE_WORTH_SAYING:
            return {}
        how_many = "All or nearly all" if share >= 0.9 else "Many"
        warning = (
            f"{how_many} of these posts were in the model's training data, so the scores are "
            "better than new posts would get."
        )
        figures = {"training_share": round(share, 2), "warning": warning}
        if held_out is None:
            return figures
        warning += f" On authors held out of training, {held_out.in_words()}."
        return figures | {"warning": warning, "held_out": held_out.figures()}
