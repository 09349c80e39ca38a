"""Gaussian kernels integrated over cells, and the search for a text's best cell.

Positions are in cells, and the grid is cut into blocks of 8 by 8.
"""

import math
from typing import NamedTuple

import numpy as np

from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.kernels import kernel, subkernel
from geolect.runtime.simd.lanes import LANES, lanes, largest, load, where
from geolect.runtime.simd.rows import position_of_largest
from geolect.text.ragged import Rows

SIDE = 8
SLOTS = SIDE * SIDE
LEVELS = 255
_HIGH = 64  # the ceiling from which a block takes two bytes a cell
# A kernel with this variance in every direction has, to 0.5% of its peak, the same mass in a cell
# as its density at the cell's centre once the cell's own variance is added to it.
WIDE_VARIANCE = 0.5
_CELL_VARIANCE = 1 / 12
_REACH = 4.0  # standard deviations
_SLOT_ROWS, _SLOT_COLUMNS = np.array(np.divmod(np.arange(SLOTS), SIDE), np.float32)


class Gaussians(NamedTuple):
    """offsets: where each feature's kernels start.
    centres: for each kernel its row, its column, and its share of the feature's posts.
    covariances: for each feature the variance along rows, that along columns, and their covariance.
    """

    offsets: Ints
    centres: Floats
    covariances: Floats


class Tiles(NamedTuple):
    """Features' masses by block, as `Densities` describes them."""

    steps: Floats
    ceilings: Ints
    offsets: Ints
    levels: Ints


class Blocks(NamedTuple):
    """rows, columns: of the grid's cells. per_row: how many blocks lie side by side.
    cells: the cell in each slot of each block, or -1 where the block overhangs the grid.
    """

    rows: int
    columns: int
    per_row: int
    cells: Ints

    @classmethod
    def of(cls, rows: int, columns: int) -> "Blocks":
        cells = np.arange(rows * columns, dtype=np.int32).reshape(rows, columns)
        padded = np.pad(cells, [(0, -rows % SIDE), (0, -columns % SIDE)], constant_values=-1)
        blocks = padded.reshape(len(padded) // SIDE, SIDE, -1, SIDE).swapaxes(1, 2)
        return cls(rows, columns, blocks.shape[1], np.ascontiguousarray(blocks.reshape(-1, SLOTS)))


def tiles_needed(ceilings: Ints) -> Ints:
    """For each row of ceilings, the rows of tiles that `fill_tiles` writes and `search` reads."""
    needed: Ints = np.count_nonzero(ceilings, axis=1) + np.count_nonzero(ceilings >= _HIGH, axis=1)
    return needed


@subkernel
def _add_wide(
    gaussians: Gaussians, feature: int, block: int, per_row: int, weight: float, masses: Floats
) -> None:
    """Add a feature's wide kernels to the masses of one block."""
    row, column = block // per_row * SIDE, block % per_row * SIDE
    offsets, centres, covariances = gaussians
    up, across = covariances[feature, 0] + _CELL_VARIANCE, covariances[feature, 1] + _CELL_VARIANCE
    slope = np.float32(covariances[feature, 2] / up)
    residual = across - slope * covariances[feature, 2]
    scale = np.float32(weight / (2 * math.pi * math.sqrt(up * residual)))
    row_rate, column_rate = np.float32(1 / (32 * up)), np.float32(1 / (32 * residual))
    middle, one = np.float32((SIDE - 1) / 2), np.float32(1)
    row_reach = _REACH * math.sqrt(up) + middle
    column_reach = _REACH * math.sqrt(residual) + middle * (1 + abs(slope))
    for at in range(offsets[feature], offsets[feature + 1]):
        north = np.float32(row + 0.5) - centres[at, 0]
        east = np.float32(column + 0.5) - centres[at, 1]
        off_axis = east + middle - slope * (north + middle)
        if (abs(north + middle) > row_reach) | (abs(off_axis) > column_reach):
            continue
        height = scale * centres[at, 2]
        for slot in range(SLOTS):
            dy = north + _SLOT_ROWS[slot]
            dx = east + _SLOT_COLUMNS[slot] - slope * dy
            # exp(-16 u) as a cubic in u squared four times, which vectorises where exp does not.
            u = row_rate * dy * dy + column_rate * dx * dx
            u = u if u < one else one
            value = one - u * (one - u * (np.float32(1 / 2) - u * np.float32(1 / 6)))
            value *= value
            value *= value
            value *= value
            masses[slot] += height * value * value


@subkernel
def _add_narrow(gaussians: Gaussians, feature: int, blocks: Blocks, masses: Floats) -> None:
    """Add kernels of any shape to all blocks, cut into strips across their longer axis.

    A strip's mass is exact. Along the strip it is Gaussian around the kernel's regression line,
    widened by how far that line moves within the strip.
    """
    offsets, centres, covariances = gaussians
    rows, columns, per_row, _ = blocks
    along = 0 if covariances[feature, 0] >= covariances[feature, 1] else 1
    length, breadth = (rows, columns) if along == 0 else (columns, rows)
    deviation = math.sqrt(covariances[feature, along])
    slope = covariances[feature, 2] / covariances[feature, along]
    residual = max(covariances[feature, 1 - along] - slope * covariances[feature, 2], 1e-7)
    # A strip is short, or else the line moves little within it beside the kernel's breadth.
    step = max(min(deviation, 1.0) / 16, math.sqrt(residual) / (4 * abs(slope) + 1e-9))
    rate = math.sqrt(0.5) / deviation
    for at in range(offsets[feature], offsets[feature + 1]):
        centre, beside = float(centres[at, along]), float(centres[at, 1 - along])
        low = max(centre - _REACH * deviation, 0.0)
        last = min(centre + _REACH * deviation, float(length))
        below = math.erf((low - centre) * rate)
        while low < last:
            line = int(low)
            high = min(min(low + step, line + 1.0), last)
            above = math.erf((high - centre) * rate)
            mass = 0.25 * (above - below) * centres[at, 2]
            # The strip's centre of mass leans towards the kernel's.
            middle, spread = (low + high) / 2 - centre, (high - low) ** 2 / 12
            mean = beside + slope * middle * deviation**2 / (deviation**2 + spread)
            width = math.sqrt(residual + slope * slope * min(spread, deviation**2))
            first, stop = int(max(mean - _REACH * width, 0.0)), mean + _REACH * width
            left = -1.0 if first > 0 else math.erf(-mean * math.sqrt(0.5) / width)
            for cell in range(first, min(int(stop + 1), breadth)):
                right = 1.0
                if cell + 1 < stop:
                    right = math.erf((cell + 1 - mean) * math.sqrt(0.5) / width)
                row, column = (line, cell) if along == 0 else (cell, line)
                block = row // SIDE * per_row + column // SIDE
                masses[block, row % SIDE * SIDE + column % SIDE] += mass * (right - left)
                left = right
            low, below = high, above


@kernel
def fill_tiles(
    gaussians: Gaussians, is_wide: Bools, is_tiled: Bools, blocks: Blocks, out: Tiles
) -> None:
    """Fill each feature's step and ceilings, and the tiles of those marked."""
    _, _, per_row, cells = blocks
    steps, ceilings, tile_offsets, tiles = out
    masses, tops = np.zeros(cells.shape, np.float32), np.empty(len(cells), np.float32)
    written = 0
    for feature in range(len(steps)):
        if not is_wide[feature]:
            _add_narrow(gaussians, feature, blocks, masses)
        peak = np.float32(1e-30)
        for block in range(len(cells)):
            in_block = masses[block]
            if is_wide[feature]:
                _add_wide(gaussians, feature, block, per_row, 1.0, in_block)
            top = lanes(0.0)
            for at in range(0, SLOTS, LANES):
                top = max(top, where(load(cells[block], at) >= 0, load(in_block, at), 0))
            tops[block] = largest(top)
            peak = max(peak, tops[block])

        steps[feature] = step = peak / LEVELS
        for block in range(len(cells)):
            ceiling = min(math.ceil(tops[block] / step), LEVELS) if tops[block] > step / 2 else 0
            ceilings[feature, block] = ceiling
            if ceiling and is_tiled[feature]:
                to_levels = np.float32(LEVELS / (ceiling * step))
                rounding = np.float32(0.5 if ceiling < _HIGH else 0.5 / LEVELS)
                for slot in range(SLOTS):
                    level = min(masses[block, slot] * to_levels + rounding, np.float32(LEVELS))
                    tiles[written, slot] = np.int32(level)
                    tiles[written + 1, slot] = np.int32((level - np.floor(level)) * LEVELS)
                written += 1 if ceiling < _HIGH else 2
            for slot in range(SLOTS):
                masses[block, slot] = 0
        tile_offsets[feature + 1] = written


@kernel
def search(
    texts: Rows, tiled: Tiles, gaussians: Gaussians, blocks: Blocks, best: Ints, scores: Floats
) -> None:
    """Score blocks from the highest bound down, until none can beat the best cell so far.

    If `scores` has rows, every block is scored into it. A row without mass keeps its `best`.
    """
    offsets, features, weights = texts
    steps, ceilings, tile_offsets, tiles = tiled
    centre_offsets = gaussians.offsets
    _, _, per_row, cells = blocks
    bounds, masses = np.empty(len(cells), np.float32), np.empty(SLOTS, np.float32)
    wants_all = len(scores) > 0
    for text in range(len(best)):
        for block in range(len(bounds)):
            bounds[block] = 0
        for entry in range(offsets[text], offsets[text + 1]):
            feature = features[entry]
            step = weights[entry] * steps[feature]
            for block in range(len(bounds)):
                bounds[block] += step * np.float32(ceilings[feature, block])

        most = np.float32(0)
        for turn in range(len(bounds)):
            block = turn if wants_all else position_of_largest(bounds)
            if not wants_all and (bounds[block] == 0 or bounds[block] * 1.0001 < most):
                break
            bounds[block] = 0

            for slot in range(SLOTS):
                masses[slot] = 0
            for entry in range(offsets[text], offsets[text + 1]):
                feature, weight = features[entry], weights[entry]
                if not ceilings[feature, block]:
                    continue
                if centre_offsets[feature] < centre_offsets[feature + 1]:
                    _add_wide(gaussians, feature, block, per_row, float(weight), masses)
                    continue
                tile = tile_offsets[feature]
                for earlier in range(block):
                    ceiling = ceilings[feature, earlier]
                    tile += 2 if ceiling >= _HIGH else min(ceiling, 1)
                unit = np.float32(weight * steps[feature] * ceilings[feature, block] / LEVELS)
                for byte in range(1 if ceilings[feature, block] < _HIGH else 2):
                    for slot in range(SLOTS):
                        masses[slot] += unit * np.float32(tiles[tile + byte, slot])
                    unit /= np.float32(LEVELS)

            for slot in range(SLOTS):
                cell, mass = cells[block, slot], masses[slot]
                if wants_all and cell >= 0:
                    scores[text, cell] = mass
                if mass >= most and cell >= 0 and (mass > most or cell < best[text]):
                    most, best[text] = mass, cell
