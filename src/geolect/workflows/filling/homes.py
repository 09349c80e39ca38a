"""How far an author's posts lie from their home, which is the most central known point."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from geolect.core.distribution import RADIUS_LEVEL
from geolect.core.posts import FilePosts
from geolect.geo.sphere import distance_km
from geolect.runtime.arrays import Floats, Ints
from geolect.workflows.filling.errors import errors_of, errors_on_curve

_ENOUGH_HELD_OUT = 200
_FEWEST_HELD_OUT = 10  # for nine in ten to mean anything
_LEAST_RADIUS_KM = 0.01
# Quantiles of the distance between two posts by one author, rounded up from the training splits
# of three cities, a country and the world.
_USUAL_SHARES = np.array([0, 0.25, 0.5, 0.75, 0.9, 0.97, 1])
_USUAL_KM = np.array([0.01, 0.05, 0.5, 3, 15, 100, 1000])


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
            return cls(errors_on_curve(_USUAL_KM, _USUAL_SHARES), is_measured=False)
        homes = file.without_points(hidden).homes[file.authors[hidden]]
        return cls(distance_km(homes, file.points[hidden]), is_measured=True)

    @property
    def radius_km(self) -> float:
        reach = np.quantile(self.errors_km, RADIUS_LEVEL, method="higher")
        return max(float(reach), _LEAST_RADIUS_KM)

    def of_rows(self, file: FilePosts, rows: Ints) -> tuple[Floats, pl.DataFrame]:
        """The radii of rows that are put at their homes, and the errors to expect of them.

        An author with enough points is judged by those alone, since some roam and some stay put.
        """
        known = np.flatnonzero(file.has_point)
        km = distance_km(file.homes[file.authors[known]], file.points[known])
        own = pl.DataFrame({"author": file.authors[known], "error_km": km})
        own = own.filter(pl.len().over("author") >= _FEWEST_HELD_OUT).with_columns(
            radius_km=pl.col("error_km").quantile(RADIUS_LEVEL, "higher").over("author")
        )
        authors, reach = own["author"].to_numpy(), np.full(file.author_count, np.nan)
        reach[authors] = own["radius_km"].to_numpy().clip(min=_LEAST_RADIUS_KM)
        radii_km = reach[file.authors[rows]]
        is_usual = np.isnan(radii_km)

        filled = np.bincount(file.authors[rows], minlength=file.author_count)
        weights = filled[authors] / np.bincount(authors)[authors]
        usual_km = self.radius_km if self.is_measured else None
        errors = [
            errors_of(is_usual.sum(), self.errors_km, usual_km),
            errors_of((~is_usual).sum(), own["error_km"].to_numpy(), reach[authors], weights),
        ]
        radii_km[is_usual] = self.radius_km
        return radii_km, pl.concat(errors).filter(pl.col("weight") > 0)
