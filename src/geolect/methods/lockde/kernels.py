"""Each feature's Gaussian kernels: where they stand and what shape they have."""

from dataclasses import dataclass, replace

import numpy as np

from geolect.geo.clusters import distinct_points
from geolect.geo.grid import Grid
from geolect.methods.lockde.masses import WIDE_VARIANCE, Kernels
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.text.ragged import Counts

VARIANCE_FLOOR = 1e-6  # in cells squared, for features whose points are identical or in line


@dataclass(frozen=True, eq=False)
class Sites:
    """positions: (sites, 2), in cells from the grid's corner. site_of: each document's site."""

    positions: Floats
    site_of: Ints

    @classmethod
    def of(cls, grid: Grid, points: Floats) -> "Sites":
        distinct, which = distinct_points(points)
        return cls(grid.positions(distinct), which.astype(np.int32))


def place_kernels(holders: Counts, sites: Sites, bandwidths: Floats) -> Kernels:
    """One for each site, as `scipy.stats.gaussian_kde(points, bw_method=bandwidth)` builds them.

    holders: features by documents, 1 where the document has the feature.
    """
    at_sites = replace(holders, ids=sites.site_of.take(holders.ids), width=len(sites.positions))
    posts_at = at_sites.take(holders.row_numbers)  # which sums the posts of one site
    posts = holders.pattern.lengths
    points = sites.positions.T.take(posts_at.ids, axis=1)
    covariances = _scatter(posts_at, points)
    covariances *= (bandwidths**2 / np.maximum(posts - 1, 1))[:, None]
    covariances[:, :2] += VARIANCE_FLOOR
    centres = np.empty((len(posts_at.ids), 3), np.float32)
    centres[:, :2] = points.T
    centres[:, 2] = posts_at.values / posts.repeat(posts_at.pattern.lengths)
    return Kernels(posts_at.offsets, centres, covariances)


def are_wide(kernels: Kernels) -> Bools:
    """Which features' kernels have WIDE_VARIANCE or more in every direction."""
    up, across, both = kernels.covariances.T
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
