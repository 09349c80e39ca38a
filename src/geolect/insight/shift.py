"""How a set of posts is spread compared with the training posts, from their probabilities alone.

Each post's probabilities lean towards the training prior, so their sum understates any difference.
Expectation-maximisation finds the prior under which the posts are likeliest. Left alone it also
magnifies the model's own small biases, so it works on a few large zones, and is held back where
the difference is no larger than those biases.
"""

import numpy as np

from geolect.geo.clusters import cluster
from geolect.geo.places import Places
from geolect.runtime.arrays import Floats

# Chosen on authors held out of five corpora's training splits.
_ZONES = 8
_USUAL_DIFFERENCE = 0.05  # the share of posts that seem to have moved when none has
_PRIOR_POSTS = 30
_COARSE_RESTRAINT, _FINE_RESTRAINT = 0.1, 0.02
_ITERATIONS = 40


def shift_factors(places: Places, sample: Floats) -> tuple[Floats, Floats]:
    """What to multiply each place's summed probabilities by, given posts' probabilities of
    `places.areas`: a cautious estimate by large zones, then a bold one by those areas."""
    prior = np.bincount(places.areas, places.filling).astype(np.float64)
    centres = places.geometry[len(places) :, :3].astype(np.float64)
    zone_of = cluster(centres, prior, _ZONES)
    zones = np.eye(zone_of.max() + 1)[zone_of]
    difference = np.abs((sample.mean(axis=0, dtype=np.float64) - prior) @ zones).sum() / 2
    doubt = (_USUAL_DIFFERENCE / max(difference, 1e-6)) ** 4
    coarse = _factors(sample @ zones, prior @ zones, _COARSE_RESTRAINT + doubt)
    fine = _factors(sample.astype(np.float64), prior, _FINE_RESTRAINT + doubt)
    return coarse[zone_of[places.areas]], fine[places.areas]


def _factors(probabilities: Floats, prior: Floats, restraint: float) -> Floats:
    """`restraint` is the weight of the training prior, where that of all the posts is 1."""
    likelihoods, estimate = probabilities / prior, prior
    weight = restraint * len(probabilities) + _PRIOR_POSTS
    for _ in range(_ITERATIONS):
        counts = estimate * ((1 / (likelihoods @ estimate)) @ likelihoods)
        estimate = (counts + weight * prior) / (len(probabilities) + weight)
    factors: Floats = counts / np.maximum(probabilities.sum(axis=0), 1e-30)
    return factors
