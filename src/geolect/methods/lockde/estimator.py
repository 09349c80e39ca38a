"""LocKDE and LocKDE-SCoP (Ozdikis, Ramampiaro and Nørvåg, 2019). See docs/lockde.md."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from geolect.core.corpus import Corpus
from geolect.methods.lockde.densities import Densities
from geolect.methods.lockde.gaussians import Locations
from geolect.methods.lockde.selection import PairChoice, TermGeolocator
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.records import check_array, require
from geolect.text.ragged import Counts


@dataclass(kw_only=True, eq=False, repr=False)
class LocKDE(TermGeolocator):
    """The cell with the largest weighted sum of the kernel densities of a text's features.

    bandwidth: Scott's rule, or that rule narrowed for local terms by their IGR.
    weights: each feature counts by its IGR, or all count alike.
    """

    method = "lockde"
    search_space = TermGeolocator.search_space | {
        "bandwidth": ["igr", "scott"],
        "weights": ["igr", "uniform"],
    }

    bandwidth: Literal["igr", "scott"] = "igr"
    weights: Literal["igr", "uniform"] = "igr"

    weights_: Floats = field(init=False)
    densities_: Densities = field(init=False)

    def _check_learned(self) -> None:
        super()._check_learned()
        densities, grid = self.densities_, self.grid_
        check_array("the weights", self.weights_, np.float32, self.documents_.shape, 0, 1.001)
        require(len(densities.steps) == len(self.weights_), "a feature has no density")
        same_grid = (densities.rows, densities.columns) == (grid.rows, grid.columns)
        require(same_grid, "the densities are of another grid")

    def _fit_counts(self, corpus: Corpus, cells: Ints, counts: Counts) -> None:
        igr = self.terms_.igr[self.terms_.used]
        holders = counts.presence().transposed()
        bandwidths = np.maximum(self.documents_, 1) ** (-1 / 6)
        if self.bandwidth == "igr":
            bandwidths *= 1 - igr + igr.min(initial=1)
        locations = Locations.of(self.grid_, corpus.points)
        self.densities_ = Densities.fit(holders, locations, bandwidths, self.grid_)
        self.weights_ = (igr if self.weights == "igr" else np.ones_like(igr)).astype(np.float32)

    def _likeliest(self, counts: Counts) -> Ints:
        cells = self.densities_.best_cells(self._weighted(counts))
        return np.where(cells < 0, self.places_.prior.argmax(), cells)

    def _probabilities(self, counts: Counts) -> Floats:
        scores = self.densities_.sums(self._weighted(counts))
        scores[~scores.any(axis=1)] = self.places_.prior
        scores /= scores.sum(axis=1, keepdims=True)
        return scores

    def _weighted(self, counts: Counts) -> Counts:
        return replace(counts, values=counts.values * self.weights_.take(counts.ids))


@dataclass(kw_only=True, eq=False, repr=False)
class LocKDESCoP(LocKDE):
    """LocKDE in which bigrams replace the words whose spatial pattern they change."""

    method = "lockde-scop"

    pairs: PairChoice = "scop"
