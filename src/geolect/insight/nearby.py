"""The probability that a text comes from around a point."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from geolect.core.posts import Posts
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


def nearby_km(places: Places, point: Sequence[float] | Floats, spot_km: ArrayLike = ()) -> float:
    """How far "around a point" reaches: a share of the data's scale, and at least to one place or
    to one of the spots that lie `spot_km` from it."""
    nearest_km = np.append(distance_km(places.points, point), spot_km).min()
    return max(places.scale_km * _NEARBY, 1.01 * float(nearest_km))


def probability_near(
    model: ProbabilisticGeolocator, posts: Posts, point: Sequence[float] | Floats
) -> Floats:
    """For each post, the probability of the places and spots within `nearby_km` of `point`.

    The first post's spots have a say in that reach, since `point` may be a far town that it names.
    """
    places, found = model.places_, []
    reach_km = None
    for batch in model.distributions(posts):
        rows, spots, shares = batch.at_spots()
        spot_km = distance_km(batch.points[len(places.all_points) + spots], point)
        if reach_km is None:
            reach_km = nearby_km(places, point, spot_km[rows == 0])
        near = distance_km(places.points, point) <= reach_km
        at_places = batch.dense(with_spots=False)[:, near].sum(axis=1, dtype=np.float64)
        near = spot_km <= reach_km
        found.append(at_places + np.bincount(rows[near], shares[near], len(batch)))
    return np.concatenate(found)
