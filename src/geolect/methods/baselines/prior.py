"""The class prior, which reads no text."""

from dataclasses import dataclass

import numpy as np

from geolect.core.corpus import Corpus
from geolect.methods.gridded import GridGeolocator
from geolect.runtime.arrays import Floats, Ints
from geolect.text.ragged import Counts
from geolect.text.tokenizer import Tokens


@dataclass(kw_only=True, eq=False, repr=False)
class Prior(GridGeolocator):
    """Always the cell with the most training posts: the score that any method has to beat."""

    method = "prior"

    def _fit_cells(self, corpus: Corpus, cells: Ints) -> None:
        """The prior is part of `places_`, so nothing is left to learn."""

    def _count(self, tokens: Tokens) -> Counts:
        return Counts.empty(len(tokens.posts))

    def _likeliest(self, counts: Counts) -> Ints:
        return np.full(len(counts), self.places_.prior.argmax())

    def _probabilities(self, counts: Counts) -> Floats:
        return np.tile(self.places_.prior.astype(np.float32), (len(counts), 1))
