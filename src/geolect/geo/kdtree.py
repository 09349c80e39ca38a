"""A k-d tree that is nothing but an order of its points, so that it can be stored as a table.

The point in the middle of a range splits it along that point's axis. SciPy's tree would do, were
importing and building it not slower than a whole `locate` of one text.
"""

import functools
from collections.abc import Callable

import numpy as np

from geolect.runtime.arrays import Floats, Ints

LEAF = 12


def build(vectors: Floats) -> tuple[Ints, Ints]:
    """The order that makes `vectors` (n, 3) a tree, and each position's splitting axis."""
    order, axes = np.arange(len(vectors)), np.zeros(len(vectors), np.int8)
    ranges = [(0, len(vectors))]
    while ranges:
        start, stop = ranges.pop()
        if stop - start > LEAF:
            middle, members = (start + stop) // 2, vectors[order[start:stop]]
            axes[middle] = axis = np.ptp(members, axis=0).argmax()
            order[start:stop] = order[start:stop][members[:, axis].argpartition(middle - start)]
            ranges += [(start, middle), (middle + 1, stop)]
    return order, axes


def search(tree: Floats, axes: Ints, queries: Floats, rows: Ints, squares: Floats) -> None:
    """Fill in each query's nearest row of `tree` and its squared distance. NaN is passed over."""
    ranges = np.empty((64, 2), np.int64)
    gaps = np.empty((64, 3))  # how far the query lies outside each waiting range, by axis
    for query in range(len(queries)):
        x, y, z = queries[query, 0], queries[query, 1], queries[query, 2]
        if np.isnan(x):
            continue
        best, best_row, waiting = np.inf, -1, 1
        ranges[0, 0], ranges[0, 1] = 0, len(tree)
        gaps[0, 0] = gaps[0, 1] = gaps[0, 2] = 0.0
        while waiting:
            waiting -= 1
            start, stop = ranges[waiting, 0], ranges[waiting, 1]
            gap_x, gap_y, gap_z = gaps[waiting, 0], gaps[waiting, 1], gaps[waiting, 2]
            if gap_x * gap_x + gap_y * gap_y + gap_z * gap_z >= best:
                continue
            while stop - start > LEAF:
                # Go on into the query's half. The other waits, as does the splitting point.
                middle = (start + stop) // 2
                axis = axes[middle]
                offset = queries[query, axis] - tree[middle, axis]
                halves = (
                    (middle + 1, stop) if offset < 0 else (start, middle),
                    (middle, middle + 1),
                )
                for half in halves:
                    ranges[waiting, 0], ranges[waiting, 1] = half
                    gaps[waiting, 0], gaps[waiting, 1], gaps[waiting, 2] = gap_x, gap_y, gap_z
                    gaps[waiting, axis] = offset
                    waiting += 1
                start, stop = (start, middle) if offset < 0 else (middle + 1, stop)
            for row in range(start, stop):
                dx, dy, dz = tree[row, 0] - x, tree[row, 1] - y, tree[row, 2] - z
                square = dx * dx + dy * dy + dz * dz
                if square < best:
                    best, best_row = square, row
        rows[query], squares[query] = best_row, best


@functools.cache
def compiled_search() -> Callable[[Floats, Ints, Floats, Ints, Floats], None]:
    """`search` as machine code. Numba is imported only now, which reading a file never needs."""
    from geolect.runtime.kernels import kernel

    return kernel(search)
