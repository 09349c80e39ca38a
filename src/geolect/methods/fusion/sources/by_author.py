"""Points that go with an author and all their posts, from the file at hand."""

from dataclasses import dataclass

import numpy as np

from geolect.core.distribution import Distribution
from geolect.core.posts import FilePosts, Posts
from geolect.geo.places import Spots
from geolect.geo.sphere import EARTH_RADIUS_KM
from geolect.methods.fusion.sources.points import NARROW, WIDE, PointSource
from geolect.runtime.arrays import Floats
from geolect.text.ragged import Counts

LIKELIEST = 12


@dataclass(frozen=True, eq=False)
class AuthorPoints(PointSource):
    """weights: a row for each author, over the `table` of points."""

    name: str
    column: str
    table: Spots
    weights: Counts

    proposals = ((0, 0), (0, NARROW), (0, WIDE), (1, 0), (1, NARROW), (2, NARROW))

    @property
    def points(self) -> Spots:
        return self.table

    def encode(self, posts: Posts) -> Counts:
        assert isinstance(posts, FilePosts)
        return self.weights.take(posts.authors)


def likeliest_places(distribution: Distribution) -> tuple[Spots, Floats]:
    """LIKELIEST candidates for each row, best first and end to end, and their probabilities."""
    order = np.argsort(-distribution.probabilities, axis=1, kind="stable")
    order = order.take(np.arange(LIKELIEST), axis=1, mode="clip")
    chosen = np.take_along_axis(distribution.candidates, order, axis=1).ravel()
    shares = np.take_along_axis(distribution.probabilities, order, axis=1)
    shares[:, distribution.probabilities.shape[1] :] = 0
    spread_km = np.sqrt(distribution.geometry[chosen, 3]) * EARTH_RADIUS_KM
    return Spots.at(distribution.points[chosen], spread_km), shares
