"""Each feature's Gaussian kernels: where they stand and what shape they have.

A model must not give away where a lone author posted, so kernels stand on sites, which are
coarsened points. That would cost a few texts in a hundred their cell. So a kernel moves back to its
posts where it is wide, overlaps others, and is kept only as part of their sum over cells.
"""

from dataclasses import dataclass

import numpy as np

from geolect.geo.clusters import distinct_points
from geolect.geo.grid import Grid
from geolect.methods.lockde.masses import WIDE_VARIANCE
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.text.ragged import Counts, offsets_of

VARIANCE_FLOOR = 1e-6  # in cells squared, for features whose points are identical or in line
_CROWD = 3
_CROWD_SIDE = 3  # standard deviations


@dataclass(frozen=True, eq=False)
class Sites:
    """Where documents lie, in cells from the grid's corner.

    positions: (sites, 2), as a model may hold them.
    site_of: each document's site.
    shifts: (2, documents), from that site to the document's own point.
    """

    positions: Floats
    site_of: Ints
    shifts: Floats

    @classmethod
    def of(cls, grid: Grid, points: Floats, public_points: Floats) -> "Sites":
        distinct, which = distinct_points(points)
        is_shared = np.bincount(which, (points != public_points).any(axis=1)) == 0
        exact = grid.positions(distinct)
        public = np.where(is_shared[:, None], exact, grid.coarsened(exact))
        positions, site_of = distinct_points(public)
        shifts = (exact - public).T.astype(np.float32).take(which, axis=1)
        return cls(positions, site_of.astype(np.int32)[which], shifts)


@dataclass(frozen=True, eq=False)
class Kernels:
    """Some features' kernels, one for each site, laid out as `masses` describes.

    is_tiled: whether a model keeps the feature's masses, rather than these kernels.
    """

    offsets: Ints
    centres: Floats
    covariances: Floats
    is_wide: Bools
    is_tiled: Bools

    @classmethod
    def of(cls, holders: Counts, sites: Sites, bandwidths: Floats, most_kept: int) -> "Kernels":
        """As `scipy.stats.gaussian_kde(points, bw_method=bandwidth)` builds them.

        holders: features by documents, 1 where the document has the feature.
        most_kept: a feature with more sites than this is tiled.
        """
        site_ids = sites.site_of.take(holders.ids)

        def sum_by_site(values: Floats) -> Counts:
            repeated = Counts(holders.offsets, site_ids, values, len(sites.positions))
            return repeated.take(holders.row_numbers)

        posts_at = sum_by_site(holders.values)
        site_counts, posts = posts_at.pattern.lengths, holders.pattern.lengths
        points = sites.positions.T.take(posts_at.ids, axis=1)
        covariances = _scatter(posts_at, points)
        covariances *= (bandwidths**2 / np.maximum(posts - 1, 1))[:, None]
        covariances[:, :2] += VARIANCE_FLOOR
        up, across, both = covariances.T
        is_wide = (up + across) / 2 - np.hypot((up - across) / 2, both) >= WIDE_VARIANCE
        has_many = site_counts > most_kept

        may_move = _is_crowded(points, site_counts, covariances, is_wide & has_many)
        for axis, shifts in zip(points, sites.shifts, strict=True):
            axis += sum_by_site(shifts.take(holders.ids)).values / posts_at.values * may_move
        centres = np.empty((len(posts_at.ids), 3), np.float32)
        centres[:, :2], centres[:, 2] = points.T, posts_at.values / posts.repeat(site_counts)
        return cls(posts_at.offsets, centres, covariances, is_wide, has_many | ~is_wide)


def _scatter(posts_at: Counts, points: Floats) -> Floats:
    """Each feature's sums of squares and products about its mean."""
    owners = posts_at.pattern.rows

    def total(values: Floats | float) -> Floats:
        return np.bincount(owners, posts_at.values * values, len(posts_at)).astype(np.float64)

    posts = np.maximum(total(1.0), 1)
    up, across = (axis - (total(axis) / posts).take(owners) for axis in points)
    return np.stack([total(up * up), total(across * across), total(up * across)], axis=1)


def _is_crowded(points: Floats, site_counts: Ints, covariances: Floats, chosen: Bools) -> Bools:
    """Which kernels of the chosen features share a box of a few deviations with enough others."""
    boxes_per_cell = chosen / (_CROWD_SIDE * np.sqrt(covariances[:, :2].T))
    row, column = (points * boxes_per_cell.repeat(site_counts, axis=1)).astype(np.int64)
    rows, columns = (points.max(initial=0) * boxes_per_cell).astype(np.int64) + 1
    first_box = offsets_of(rows * columns)[:-1]
    box = first_box.repeat(site_counts) + row * columns.repeat(site_counts) + column
    is_crowded: Bools = (np.bincount(box) >= _CROWD).take(box) & chosen.repeat(site_counts)
    return is_crowded
