"""Every feature's probability of every cell, in a fraction of the room that a table would take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geolect.geo.grid import Grid
from geolect.methods.lockde.kernels import Kernels, Sites
from geolect.methods.lockde.masses import LEVELS, SIDE, SLOTS, search, tabulate, tiles_needed
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.feedback import progress
from geolect.runtime.records import check_array, check_offsets, require, stored
from geolect.runtime.threads import parallel_map, spans
from geolect.text.ragged import Counts, offsets_of

_BLOCKS_PER_TASK = 40_000


@stored("lockde.densities")
@dataclass(frozen=True, eq=False)
class Densities:
    """A wide feature with few distinct points keeps its kernels; any other keeps tiles.

    steps: each feature's largest mass, over 255.
    ceilings: uint8 (features, blocks), the largest mass in each block, in steps and rounded up.
        It is 0 where the mass is under half a step, and the block then counts as empty.
    tiles: uint8 (tiles, 64), a feature's blocks that are not empty, in 255ths of their ceilings.
        A high block has a second row, in 255ths of those, since its best cell may lead by little.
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

    def check(self) -> None:
        features, blocks = len(self.steps), -(-self.rows // SIDE) * -(-self.columns // SIDE)
        check_array("the densities' steps", self.steps, np.float32, (features,), 0, 2 / LEVELS)
        check_array("the densities' ceilings", self.ceilings, np.uint8, (features, blocks))
        check_array("the tiles", self.tiles, np.uint8, (None, SLOTS))
        check_array("the kernels' centres", self.centres, np.float32, (None, 3))
        check_array("the kernels' shares", self.centres[:, 2], np.float32, (None,), 0, 1.001)
        check_array("the kernels' covariances", self.covariances, np.float64, (features, 3))
        check_offsets("the offsets of tiles", self.tile_offsets, features, len(self.tiles))
        check_offsets("the offsets of kernels", self.centre_offsets, features, len(self.centres))
        require((self.covariances[:, :2] > 0).all(), "a kernel has no width")
        is_tiled = np.diff(self.centre_offsets) == 0
        held = np.diff(self.tile_offsets)[is_tiled]
        require((held == tiles_needed(self.ceilings[is_tiled])).all(), "a feature lacks tiles")

    @classmethod
    def fit(cls, holders: Counts, sites: Sites, bandwidths: Floats, grid: Grid) -> "Densities":
        """From features by documents, with 1 where the document has the feature."""
        rows, columns = grid.rows, grid.columns
        cells = _cells_of_blocks(rows, columns)
        # Tiles are quicker to search, but a large model has room for fewer of them.
        most_kept = min(max(len(holders) * len(cells) // 170_000, 16), max(len(cells) // 4, 64))

        def fit_some(span: slice) -> tuple[np.ndarray, ...]:
            some = Kernels.of(holders[span], sites, bandwidths[span], most_kept)
            count, is_kept, lengths = len(some.is_wide), ~some.is_tiled, np.diff(some.offsets)
            steps, tile_ends = np.empty(count, np.float32), np.zeros(count + 1, np.int64)
            ceilings = np.empty((count, len(cells)), np.uint8)
            tiles = np.empty((2 * some.is_tiled.sum() * len(cells), SLOTS), np.uint8)
            scratch = np.zeros(cells.shape, np.float32), np.empty(len(cells), np.float32)
            kernels = some.offsets, some.centres, some.covariances, some.is_wide, some.is_tiled
            tabulate(*kernels, rows, columns, cells, *scratch, steps, ceilings, tile_ends, tiles)
            return (
                *(steps, ceilings, np.diff(tile_ends), tiles[: tile_ends[-1]].copy()),
                *(lengths * is_kept, some.centres[is_kept.repeat(lengths)], some.covariances),
            )

        tasks = spans(len(holders), max(_BLOCKS_PER_TASK // len(cells), 1))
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
        texts = weights.offsets, weights.ids, weights.values
        tiles = self.ceilings, self.tile_offsets, self.tiles
        kernels = self.centre_offsets, self.centres, self.covariances
        layout = self.columns, self._cells
        search(*texts, self.steps, *tiles, *kernels, *layout, *scratch, best, scores)
        return best


def _cells_of_blocks(rows: int, columns: int) -> Ints:
    """The cell in each slot of each block, or -1 where the block overhangs the grid."""
    cells = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
    padded = np.pad(cells, [(0, -rows % SIDE), (0, -columns % SIDE)], constant_values=-1)
    blocks = padded.reshape(len(padded) // SIDE, SIDE, -1, SIDE).swapaxes(1, 2)
    return np.ascontiguousarray(blocks.reshape(-1, SLOTS))
