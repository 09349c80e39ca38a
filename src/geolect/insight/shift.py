"""How a set of posts is spread compared with the training posts, from their probabilities alone.

Each post's probabilities lean towards the training prior, so their sum understates any difference.
Expectation-maximisation finds the prior under which the posts are likeliest. Left alone it also
magnifies the model's own small biases, so it works on a few large zones, and is held back where
the difference is no larger than those biases.
"""

import numpy as np
from scipy.optimize import minimize_scalar

from geolect.geo.clusters import cluster
from geolect.geo.places import Places
from geolect.insight.totals import PlaceTotals
from geolect.runtime.arrays import Floats

# Chosen on authors held out of five corpora's training splits.
_ZONES = 8
_USUAL_DIFFERENCE = 0.05  # the share of posts that seem to have moved when none has
_PRIOR_POSTS = 30
_COARSE_RESTRAINT, _FINE_RESTRAINT = 0.1, 0.02
_ITERATIONS = 40

_LOCAL_POSTS = 2  # as if seen beforehand, so that without evidence none is from elsewhere
_MOST_RAKINGS = 2000
_TINY = 1e-12


def shifted_counts(totals: PlaceTotals, parts: int, base_rate: float) -> list[Floats]:
    """Three estimates of shape (parts, areas): plain sums, a cautious shift by large zones, and a
    bold one. All estimate how many posts are from elsewhere, since the model's `base_rate` of
    posts from inside its area is only an assumption.

    Each part is shifted by its own posts, and then made to agree with the estimate for the whole.
    """
    shift, sums = _Shift(totals.places, base_rate), totals.sums(parts)
    part_of, sample = totals.sample()
    whole = shift.applied(sums.sum(axis=0), sample) @ totals.shares
    own = np.zeros((len(whole), parts, len(totals.names)))
    for part, row in enumerate(sums):
        own[:, part] = shift.applied(row, sample[part_of == part]) @ totals.shares
    return list(map(_raked, own, whole))


class _Shift:
    def __init__(self, places: Places, base_rate: float) -> None:
        self._base_rate = base_rate
        self._areas = places.areas
        self._prior = np.bincount(places.areas, places.filling).astype(np.float64)
        centres = places.geometry[len(places) :, :3].astype(np.float64)
        zone_of = cluster(centres, self._prior, _ZONES)
        self._zones = np.eye(zone_of.max() + 1)[zone_of]

    def applied(self, sums: Floats, sample: Floats) -> Floats:
        """The three estimates by place, from the `sums` and the `sample` of `PlaceTotals`."""
        sample = sample[sample.sum(axis=1) > 1e-6].astype(np.float64)
        inside, elsewhere = sums[:-1], sums[-1]
        if elsewhere > 0 and len(sample) and self._base_rate < 1:
            sample, factor = _with_own_base_rate(sample, self._base_rate)
            elsewhere = min(elsewhere * factor, sums.sum())
        shifted = inside * self._factors_by_place(sample[:, :-1])
        # Factors from a sample keep the total only roughly.
        shifted *= (sums.sum() - elsewhere) / (shifted.sum(axis=1, keepdims=True) + _TINY)
        return np.column_stack([shifted, np.full(len(shifted), elsewhere)])

    def _factors_by_place(self, sample: Floats) -> Floats:
        prior, zones = self._prior, self._zones
        sample = sample[sample.sum(axis=1) > 1e-6]
        if not len(sample):
            return np.ones((3, 1))
        difference = np.abs((sample.sum(axis=0) / sample.sum() - prior) @ zones).sum() / 2
        doubt = (_USUAL_DIFFERENCE / max(difference, 1e-6)) ** 4
        coarse = zones @ _factors(sample @ zones, prior @ zones, _COARSE_RESTRAINT + doubt)
        fine = _factors(sample, prior, _FINE_RESTRAINT + doubt)
        return np.stack([np.ones(len(fine)), coarse, fine])[:, self._areas]


def _with_own_base_rate(sample: Floats, assumed: float) -> tuple[Floats, float]:
    """The sample under the share of posts from elsewhere that makes it likeliest, and the factor
    by which that changes their number."""
    posts = sample.sum(axis=1)
    inside, elsewhere = sample[:, :-1].sum(axis=1) / assumed, sample[:, -1] / (1 - assumed)

    def surprise(share: float) -> float:
        likelihood = posts @ np.log((1 - share) * inside + share * elsewhere)
        return -float(likelihood + _LOCAL_POSTS * np.log1p(-share))

    share = minimize_scalar(surprise, bounds=(1e-12, 1 - 1e-6), options={"xatol": 1e-10}).x
    weighed = sample * ((1 - share) / assumed)
    weighed[:, -1] = share * elsewhere
    weighed *= (posts / weighed.sum(axis=1))[:, None]
    return weighed, (weighed[:, -1].sum() + _TINY) / (sample[:, -1].sum() + _TINY)


def _factors(probabilities: Floats, prior: Floats, restraint: float) -> Floats:
    """`restraint` is the weight of the training prior, where that of all the posts is 1."""
    likelihoods, estimate, posts = probabilities / prior, prior, probabilities.sum(axis=1)
    weight = restraint * posts.sum() + _PRIOR_POSTS
    for _ in range(_ITERATIONS):
        counts = estimate * ((posts / (likelihoods @ estimate)) @ likelihoods)
        estimate = (counts + weight * prior) / (posts.sum() + weight)
    factors: Floats = (counts + _TINY) / (probabilities.sum(axis=0) + _TINY)
    return factors


def _raked(counts: Floats, column_sums: Floats) -> Floats:
    """Scale rows and columns in turn, until the rows keep their sums and the columns have these."""
    row_sums, by_row = counts.sum(axis=1), np.ones(len(counts))
    for _ in range(_MOST_RAKINGS):
        by_column = column_sums / (by_row @ counts + _TINY)
        sums = counts @ by_column
        if np.abs(by_row * sums - row_sums).max(initial=0) < 1e-4:
            break
        by_row = row_sums / (sums + _TINY)
    raked: Floats = by_row[:, None] * counts
    raked *= column_sums / (raked.sum(axis=0) + _TINY)
    return raked
