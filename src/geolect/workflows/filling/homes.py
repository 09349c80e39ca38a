"""How far an author's posts lie from their home, which is the most central known point."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from geolect.core.distribution import RADIUS_LEVEL
from geolect.core.posts import FilePosts
from geolect.geo.sphere import distance_km
from geolect.runtime.arrays import Floats
from geolect.workflows.filling.errors import errors_of

_ENOUGH_HELD_OUT = 200
_FEWEST_HELD_OUT = 10  # for nine in ten to mean anything
_LEAST_RADIUS_KM = 0.01
# Quantiles of the distance between two posts by one author, rounded up from the training splits
# of three cities, a country and the world.
_USUAL_KM = {0: 0.01, 0.25: 0.05, 0.5: 0.5, 0.75: 3, 0.9: 15, 0.97: 100, 1: 1000}


@dataclass(frozen=True, eq=False)
class HomeErrors:
    """is_measured: on known points that were hidden. Where too few authors have two, the errors are
    those that are usual in other files."""

    errors_km: Floats
    is_measured: bool

    @classmethod
    def of(cls, file: FilePosts) -> "HomeErrors":
        rows = np.random.default_rng(0).permutation(np.flatnonzero(file.has_point))
        posts = pl.DataFrame({"author": file.authors[rows]})
        ranks = posts.select(rank=pl.int_range(pl.len()).over("author"))["rank"].to_numpy()
        # Every second point of an author's is hidden: one each, or more where authors are few.
        each = max(_ENOUGH_HELD_OUT // max(int((ranks == 1).sum()), 1), 1)
        hidden = rows[(ranks % 2 == 1) & (ranks < 2 * each)]
        if len(hidden) < _FEWEST_HELD_OUT:
            shares = (np.arange(_ENOUGH_HELD_OUT) + 0.5) / _ENOUGH_HELD_OUT
            usual = np.interp(shares, list(_USUAL_KM), np.log(list(_USUAL_KM.values())))
            return cls(np.exp(usual), is_measured=False)
        homes = file.without_points(hidden).homes[file.authors[hidden]]
        return cls(distance_km(homes, file.points[hidden]), is_measured=True)

    @property
    def radius_km(self) -> float:
        reach = np.quantile(self.errors_km, RADIUS_LEVEL, method="higher")
        return max(float(reach), _LEAST_RADIUS_KM)

    def for_rows(self, rows: int) -> pl.DataFrame:
        return errors_of(rows, self.errors_km, self.radius_km if self.is_measured else None)
