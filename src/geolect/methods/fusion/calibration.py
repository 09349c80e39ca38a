"""How much of a network's probability a radius must hold to be right 90% of the time.

This is split conformal calibration, done apart for each combination of sources that a post has.
"""

from dataclasses import dataclass

import numpy as np

from geolect.core.distribution import RADIUS_LEVEL
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.records import check_array, check_keys, require, stored

_LOWEST_LEVEL = 0.5  # where nearly all posts are hit exactly, an unsure one still gets a radius
# One person may stand behind several made-up ones, in different folds. On posts from homes, that
# cost one to two points of coverage.
_MADE_UP_MARGIN = 0.01
_FEWEST_EXAMPLES = 30  # for a combination to have a level of its own
_BORROWED_EXAMPLES = 100  # what all the examples count for in each combination's level


@stored("fusion.calibration")
@dataclass(frozen=True, eq=False)
class Calibration:
    """patterns: sorted combinations of sources, as bits, each with one of `levels`.
    level: for any other combination.
    """

    patterns: Ints
    levels: Floats
    level: float

    def check(self) -> None:
        check_keys("the calibrated patterns", self.patterns)
        check_array("the levels", self.levels, np.floating, (len(self.patterns),), 0, 1)
        require(0 < self.level <= 1, "the radius's level is not from 0 to 1")

    @classmethod
    def fit(cls, needed: Floats, patterns: Ints, people: Ints, weights: Floats) -> "Calibration":
        """From the level at which the radius reaches each held-out example.

        people: whose each is; negative for those made up for posts of unknown authors.
        """
        if not len(needed):
            return cls(np.zeros(0, np.int64), np.zeros(0), 1.0)
        order = np.argsort(needed, kind="stable")
        needed, patterns, weights = needed[order], patterns[order], weights[order] / weights.mean()
        owners = np.unique(people, return_inverse=True)[1][order]
        aim = RADIUS_LEVEL + _MADE_UP_MARGIN * np.mean(people < 0)

        def level(counted: Floats) -> float:
            # An author's posts are one piece of evidence. Where few authors carry the weight, the
            # radius aims higher, by half the standard error of its coverage.
            by_person = np.bincount(owners, counted)
            effective = by_person.sum() ** 2 / (by_person @ by_person)
            share = aim + np.sqrt(aim * (1 - aim) / effective) / 2
            at = np.searchsorted(counted.cumsum(), share * counted.sum())
            return float(np.clip(np.append(needed, 1)[at] + 1e-6, _LOWEST_LEVEL, 1))

        kinds, counts = np.unique(patterns, return_counts=True)
        kinds = kinds[counts >= _FEWEST_EXAMPLES]
        borrowed = _BORROWED_EXAMPLES / len(needed)
        levels = [level(weights * ((patterns == kind) + borrowed)) for kind in kinds]
        return cls(kinds, np.array(levels, np.float64), level(weights))

    def levels_of(self, patterns: Ints) -> Floats:
        at = np.searchsorted(self.patterns, patterns)
        is_known = np.append(self.patterns, -1)[at] == patterns
        return np.where(is_known, np.append(self.levels, 0)[at], self.level)


def patterns_of(informed: Bools) -> Ints:
    """Each row of `Evidence.informed` as bits."""
    patterns: Ints = informed[:, :-1] @ (1 << np.arange(informed.shape[1] - 1))
    return patterns
