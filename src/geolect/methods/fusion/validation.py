"""Fitting a network, and finding out on held-out examples how far to trust it."""

from dataclasses import dataclass

import numpy as np

from geolect.core.decision import best_points, levels_needed, radii_km
from geolect.core.distribution import Distribution
from geolect.geo.sphere import distance_km
from geolect.methods.fusion.calibration import Calibration, patterns_of
from geolect.methods.fusion.descent import fit_network, forward
from geolect.methods.fusion.evidence import Gatherer
from geolect.methods.fusion.examples import Examples
from geolect.methods.fusion.inference import CalibratedNetwork
from geolect.methods.fusion.network import Network
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.threads import parallel_map, spans

_GROUPS = 3  # of people. One is held out, or each in turn where they are few
_FEW_PEOPLE = 2000


@dataclass(frozen=True, eq=False)
class Validation:
    """The answers for some of the examples, from networks that never saw their people.

    parts: each of those networks, with its rows of the examples.
    """

    examples: Examples
    parts: list[tuple[Network, Ints]]
    distribution: Distribution
    points: Floats

    @classmethod
    def of(
        cls,
        gatherer: Gatherer,
        examples: Examples,
        parts: list[tuple[Network, Ints]],
        objective: str | float,
    ) -> "Validation":
        def probabilities(task: tuple[Network, Ints]) -> Floats:
            return forward(task[0], examples.given(task[1], gatherer))[0]

        tasks = [(network, rows[span]) for network, rows in parts for span in spans(len(rows), 64)]
        shares = np.concatenate(list(parallel_map(probabilities, tasks)))
        rows = np.concatenate([rows for _, rows in parts])
        spots, candidates = gatherer.proposed_spots(examples.candidates[rows])
        places = gatherer.sites.places
        distribution = Distribution(places, candidates, shares, spots, objective=objective)
        return cls(examples, parts, distribution, best_points(distribution))

    @property
    def rows(self) -> Ints:
        return np.concatenate([rows for _, rows in self.parts])

    @property
    def errors_km(self) -> Floats:
        return distance_km(self.points, self.examples.points[self.rows])

    def calibration(self, weights: Floats | None = None) -> Calibration:
        examples, rows = self.examples, self.rows
        needed = levels_needed(self.distribution, self.points, examples.points[rows])
        weights = examples.weights[rows] if weights is None else weights
        return Calibration.fit(needed, self._patterns, examples.people[rows], weights)

    def radii_km(self, calibration: Calibration) -> Floats:
        return radii_km(self.distribution, self.points, calibration.levels_of(self._patterns))

    @property
    def _patterns(self) -> Ints:
        return patterns_of(self.examples.informed[self.rows])


def fit_and_validate(
    gatherer: Gatherer, examples: Examples, start: Network | None, objective: str | float, seed: int
) -> tuple[CalibratedNetwork, Validation]:
    from threadpoolctl import threadpool_limits

    people, which = np.unique(examples.people, return_inverse=True)
    groups = (np.random.default_rng(seed).permutation(len(people)) % _GROUPS)[which]
    # Where people are few, each group is held out in turn. The last network learns from all.
    left_out = [*range(_GROUPS), -1] if len(people) < _FEW_PEOPLE else [0, -1]

    def fit(group: int) -> Network:
        return fit_network(gatherer, examples, np.flatnonzero(groups != group), start, seed)

    with threadpool_limits(1, "blas"):  # its threads only wait on matrices this small
        networks = list(parallel_map(fit, left_out))
    held_out = [np.flatnonzero((groups == group) & examples.is_real) for group in left_out]
    parts: list[tuple[Network, Ints]] = list(zip(networks, held_out, strict=True))
    validation = Validation.of(gatherer, examples, parts, objective)
    return CalibratedNetwork(networks[-1], validation.calibration()), validation
