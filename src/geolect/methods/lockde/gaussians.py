"""Each feature's Gaussian kernels: where they stand and what shape they have."""

from dataclasses import dataclass, replace

import numpy as np

from geolect.geo.clusters import distinct_points
from geolect.geo.grid import Grid
from geolect.methods.lockde.masses import WIDE_VARIANCE, Gaussians
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.text.ragged import Counts

VARIANCE_FLOOR = 1e-6  # in cells squared, for features whose points are identical or in line


@dataclass(frozen=True, eq=False)
class Locations:
    """positions: the distinct points, in cells from the grid's corner. which: each document's."""

    positions: Floats
    which: Ints

    @classmethod
    def of(cls, grid: Grid, points: Floats) -> "Locations":
        distinct, which = distinct_points(points)
        return cls(grid.positions(distinct), which.astype(np.int32))


def place_gaussians(holders: Counts, locations: Locations, bandwidths: Floats) -> Gaussians:
    """One for each location, as `scipy.stats.gaussian_kde(points, bw_method=bandwidth)` has them.

    holders: features by documents, 1 where the document has the feature.
    """
    placed = replace(holders, ids=locations.which.take(holders.ids), width=len(locations.positions))
    posts_at = placed.summed()
    posts = holders.pattern.lengths
    points = locations.positions.T.take(posts_at.ids, axis=1)
    covariances = _scatter(posts_at, points)
    covariances *= (bandwidths**2 / np.maximum(posts - 1, 1))[:, None]
    covariances[:, :2] += VARIANCE_FLOOR
    centres = np.empty((len(posts_at.ids), 3), np.float32)
    centres[:, :2] = points.T
    centres[:, 2] = posts_at.values / posts.repeat(posts_at.pattern.lengths)
    return Gaussians(posts_at.offsets, centres, covariances)


def are_wide(gaussians: Gaussians) -> Bools:
    """Which features' kernels have WIDE_VARIANCE or more in every direction."""
    up, across, both = gaussians.covariances.T
    is_wide: Bools = (up + across) / 2 - np.hypot((up - across) / 2, both) >= WIDE_VARIANCE
    return is_wide


def _scatter(posts_at: Counts, points: Floats) -> Floats:
    """Each feature's sums of squares and products about its mean."""
    owners = posts_at.pattern.rows

    def total(values: Floats | float) -> Floats:
        return np.bincount(owners, posts_at.values * values, len(posts_at)).astype(np.float64)

    posts = np.maximum(total(1.0), 1)
    up, across = (axis - (total(axis) / posts).take(owners) for axis in points)
    return np.stack([total(up * up), total(across * across), total(up * across)], axis=1)
