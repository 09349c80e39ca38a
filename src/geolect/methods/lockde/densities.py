"""Every feature's probability of every cell, in a fraction of the room that a table would take."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geolect.geo.grid import Grid
from geolect.methods.lockde.gaussians import Locations, are_wide, place_gaussians
from geolect.methods.lockde.masses import (
    LEVELS,
    SIDE,
    SLOTS,
    Blocks,
    Gaussians,
    Tiles,
    fill_tiles,
    search,
    tiles_needed,
)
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
    def fit(
        cls, holders: Counts, locations: Locations, bandwidths: Floats, grid: Grid
    ) -> "Densities":
        """From features by documents, with 1 where the document has the feature."""
        blocks = Blocks.of(grid.rows, grid.columns)
        count = len(blocks.cells)
        # Tiles are quicker to search, but a large model has room for fewer of them.
        most_kept = min(max(len(holders) * count // 170_000, 16), max(count // 4, 64))

        def fit_some(span: slice) -> tuple[Tiles, Gaussians]:
            gaussians = place_gaussians(holders[span], locations, bandwidths[span])
            return _tile_or_keep(gaussians, blocks, most_kept)

        tasks = spans(len(holders), max(_BLOCKS_PER_TASK // count, 1))
        parts = progress(parallel_map(fit_some, tasks), "Estimating densities", len(tasks))
        tiled, kept = zip(*parts, strict=True)
        return cls(
            rows=grid.rows,
            columns=grid.columns,
            steps=np.concatenate([part.steps for part in tiled]),
            ceilings=np.concatenate([part.ceilings for part in tiled]),
            tile_offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in tiled])),
            tiles=np.concatenate([part.levels for part in tiled]),
            centre_offsets=offsets_of(np.concatenate([np.diff(part.offsets) for part in kept])),
            centres=np.concatenate([part.centres for part in kept]),
            covariances=np.concatenate([part.covariances for part in kept]),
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
    def _arrays(self) -> tuple[Tiles, Gaussians, Blocks]:
        tiled = Tiles(self.steps, self.ceilings, self.tile_offsets, self.tiles)
        gaussians = Gaussians(self.centre_offsets, self.centres, self.covariances)
        return tiled, gaussians, Blocks.of(self.rows, self.columns)

    def _search(self, weights: Counts, scores: Floats) -> Ints:
        best = np.full(len(weights), -1, np.int32)
        search(weights.arrays, *self._arrays, best, scores)
        return best


def _tile_or_keep(gaussians: Gaussians, blocks: Blocks, most_kept: int) -> tuple[Tiles, Gaussians]:
    """The tiles of features whose kernels are narrow or many, and the kernels of the others."""
    is_wide, lengths = are_wide(gaussians), np.diff(gaussians.offsets)
    is_tiled = ~is_wide | (lengths > most_kept)
    tiled = Tiles(
        steps=np.empty(len(lengths), np.float32),
        ceilings=np.empty((len(lengths), len(blocks.cells)), np.uint8),
        offsets=np.zeros(len(lengths) + 1, np.int64),
        levels=np.empty((2 * is_tiled.sum() * len(blocks.cells), SLOTS), np.uint8),
    )
    fill_tiles(gaussians, is_wide, is_tiled, blocks, tiled)
    kept = gaussians._replace(
        offsets=offsets_of(np.where(is_tiled, 0, lengths)),
        centres=gaussians.centres[~is_tiled.repeat(lengths)],
    )
    return tiled._replace(levels=tiled.levels[: tiled.offsets[-1]].copy()), kept
