"""Every feature's probability of every cell, in a fraction of the room that a table would take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geolect.methods.lockde.masses import SIDE, SLOTS, WIDE_VARIANCE, search, tabulate
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.feedback import progress
from geolect.runtime.threads import parallel_map, spans
from geolect.store import stored
from geolect.text.ragged import Counts, offsets_of

VARIANCE_FLOOR = 1e-4  # in cells squared, for features whose points are identical or in line
_MAX_CENTRES = 32
_BLOCKS_PER_TASK = 40_000


@stored
@dataclass(frozen=True, eq=False)
class Densities:
    """A wide feature with few distinct points keeps its kernels; any other keeps tiles.

    steps: each feature's largest mass, over 255.
    ceilings: uint8 (features, blocks), the largest mass in each block, in steps and rounded up.
        It is 0 where the mass is under half a step, and the block then counts as empty.
    tiles: uint8 (tiles, 64), a feature's blocks that are not empty, in 255ths of their ceilings.
    """

    rows: int
    columns: int
    steps: Floats
    ceilings: Ints
    tile_offsets: Ints
    tiles: Ints
    centre_offsets: Ints
    centres: Floats
    covariances: Floats

    @classmethod
    def fit(
        cls, posts_at: Counts, positions: Floats, bandwidths: Floats, rows: int, columns: int
    ) -> "Densities":
        """Estimate as `scipy.stats.gaussian_kde(points, bw_method=bandwidth)` does.

        posts_at: features by sites, how many posts have the feature there.
        positions: (sites, 2), in cells from the grid's corner.
        """
        cells = _cells_of_blocks(rows, columns)

        def fit_some(span: slice) -> tuple[np.ndarray, ...]:
            some = posts_at[span]
            centres, covariances = _kernels(some, positions, bandwidths[span])
            up, across, both = covariances.T
            is_wide = (up + across) / 2 - np.hypot((up - across) / 2, both) >= WIDE_VARIANCE
            sites = some.pattern.lengths
            is_tiled = ~is_wide | (sites > _MAX_CENTRES)
            steps = np.empty(len(some), np.float32)
            ceilings = np.empty((len(some), len(cells)), np.uint8)
            tiles = np.empty((is_tiled.sum() * len(cells), SLOTS), np.uint8)
            scratch = np.zeros(cells.shape, np.float32), np.empty(len(cells), np.float32)
            written = tabulate(
                *(some.offsets, centres, covariances, is_wide, is_tiled, rows, columns, cells),
                *(*scratch, steps, ceilings, tiles),
            )
            return (
                *(steps, ceilings, np.count_nonzero(ceilings, axis=1) * is_tiled),
                *(tiles[:written].copy(), sites * ~is_tiled, centres[~is_tiled.repeat(sites)]),
                covariances,
            )

        tasks = spans(len(posts_at), max(_BLOCKS_PER_TASK // len(cells), 1))
        parts = progress(parallel_map(fit_some, tasks), "Estimating densities", len(tasks))
        steps, ceilings, tile_counts, tiles, centre_counts, centres, covariances = (
            np.concatenate(column) for column in zip(*parts, strict=True)
        )
        tile_offsets, centre_offsets = offsets_of(tile_counts), offsets_of(centre_counts)
        return cls(
            rows,
            columns,
            steps,
            ceilings,
            tile_offsets,
            tiles,
            centre_offsets,
            centres,
            covariances,
        )

    def best_cells(self, weights: Counts) -> Ints:
        """The cell where each row's weighted sum of masses is largest, or -1 if it is nil."""
        return self._search(weights, np.zeros((0, 0), np.float32))

    def sums(self, weights: Counts) -> Floats:
        """Each row's weighted sum of masses, as float32 (rows, cells)."""
        scores = np.zeros((len(weights), self.rows * self.columns), np.float32)
        self._search(weights, scores)
        return scores

    @cached_property
    def _cells(self) -> Ints:
        return _cells_of_blocks(self.rows, self.columns)

    def _search(self, weights: Counts, scores: Floats) -> Ints:
        best = np.full(len(weights), -1, np.int32)
        scratch = np.empty(len(self._cells), np.float32), np.empty(SLOTS, np.float32)
        search(
            *(weights.offsets, weights.ids, weights.values),
            *(self.steps, self.ceilings, self.tile_offsets, self.tiles),
            *(self.centre_offsets, self.centres, self.covariances),
            *(self.columns, self._cells, *scratch, best, scores),
        )
        return best


def _cells_of_blocks(rows: int, columns: int) -> Ints:
    """The cell in each slot of each block, or -1 where the block overhangs the grid."""
    cells = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    padded = np.pad(cells, [(0, -rows % SIDE), (0, -columns % SIDE)], constant_values=-1)
    blocks = padded.reshape(len(padded) // SIDE, SIDE, -1, SIDE).swapaxes(1, 2)
    return np.ascontiguousarray(blocks.reshape(-1, SLOTS))


def _kernels(posts_at: Counts, positions: Floats, bandwidths: Floats) -> tuple[Floats, Floats]:
    """The centres and covariances that `masses` describes."""
    owners, points = posts_at.pattern.rows, positions.take(posts_at.ids, axis=0)

    def total(values: Floats | float) -> Floats:
        return np.bincount(owners, posts_at.values * values, len(posts_at)).astype(np.float64)

    posts = np.maximum(total(1.0), 1)
    up, across = (axis - (total(axis) / posts)[owners] for axis in points.T)
    scatter = np.stack([total(up * up), total(across * across), total(up * across)], axis=1)
    covariances = scatter * (bandwidths**2 / np.maximum(posts - 1, 1))[:, None]
    covariances[:, :2] += VARIANCE_FLOOR
    return np.column_stack([points, posts_at.values / posts[owners]]).astype(
        np.float32
    ), covariances
