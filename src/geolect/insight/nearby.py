"""The probability that a text comes from around a point."""

from collections.abc import Sequence

import numpy as np

from geolect.geo.places import Places
from geolect.geo.sphere import distance_km
from geolect.methods.base import Geolocator
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError

_NEARBY = 1 / 8  # of the typical distance between two posts


def needing_probabilities(model: Geolocator, purpose: str) -> ProbabilisticGeolocator:
    """The same model, if it gives a distribution over places."""
    if not isinstance(model, ProbabilisticGeolocator):
        raise GeolectError(
            f"{model.method} gives a point and no probabilities, so it cannot {purpose}. "
            "The default method, fusion, can."
        )
    return model


def nearby_km(places: Places, point: Sequence[float] | Floats) -> float:
    """How far "around a point" reaches: a share of the data's scale, and to one place at least."""
    return max(places.scale_km * _NEARBY, 1.01 * float(distance_km(places.points, point).min()))


def probability_near(
    model: ProbabilisticGeolocator, texts: Sequence[str], point: Sequence[float] | Floats
) -> Floats:
    """For each text, the probability of the places within `nearby_km` of `point`."""
    places = model.places_
    near = distance_km(places.points, point) <= nearby_km(places, point)
    batches = (each.dense() for each in model.distributions(model.posts_of(texts)))
    return np.concatenate([dense[:, near].sum(axis=1, dtype=np.float64) for dense in batches])
