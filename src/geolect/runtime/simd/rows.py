"""What many kernels do with lanes: short loops over a row, and logarithms."""

import math

import numpy as np

from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.kernels import subkernel
from geolect.runtime.simd.lanes import (
    LANES,
    Lanes,
    bits_of,
    lanes,
    largest,
    load,
    look_up,
    store,
    total,
    true_lanes,
    where,
    within,
)

_BITS_OF_ONE = 0x3F800000
_FRACTION_BITS = 0x7FFFFF


def padded(length: int) -> int:
    """The next whole number of lanes."""
    return length + -length % LANES


def aligned(*shape: int) -> Floats:
    """Uninitialised float32 that begin a line of the cache. Lanes across two lines cost double."""
    size = math.prod(shape)
    room = np.empty(size + LANES, np.float32)
    start = -room.ctypes.data // room.itemsize % LANES
    return room[start : start + size].reshape(shape)


def zeros(*shape: int) -> Floats:
    array = aligned(*shape)
    array[:] = 0
    return array


@subkernel
def fill(value: float, out: Floats) -> None:
    for at in range(0, len(out), LANES):
        store(out, at, value)


@subkernel
def copy(values: Floats | Ints, out: Floats | Ints) -> None:
    """As many of the values as `out` holds, and then zeros."""
    for at in range(0, len(out), LANES):
        store(out, at, load(values, at))


@subkernel
def take(values: Floats | Ints, positions: Ints, out: Floats | Ints) -> None:
    """`out[:] = values[positions[: len(out)]]`."""
    for at in range(0, len(out), LANES):
        store(out, at, look_up(values, positions[: len(out)], at))


@subkernel
def sum_of(values: Floats) -> np.float32:
    summed = lanes(0.0)
    for at in range(0, len(values), LANES):
        summed += load(values, at)
    return np.float32(total(summed))


@subkernel
def largest_in(values: Floats) -> np.float32:
    found = lanes(-np.inf)
    for at in range(0, len(values), LANES):
        found = max(found, where(within(values, at), load(values, at), found))
    return np.float32(largest(found))


@subkernel
def position_of_largest(values: Floats) -> int:
    """The first, if several tie."""
    greatest = largest_in(values)
    for at in range(0, len(values), LANES):
        for lane in true_lanes(within(values, at) & (load(values, at) >= greatest)):
            return int(at + lane)
    return 0


@subkernel
def nearest_column(axes: Floats, vector: Floats, scratch: Floats) -> int:
    """Which column of `axes`, of shape (3, n), lies nearest to `vector`. `scratch` holds n."""
    for at in range(0, len(scratch), LANES):
        closeness = lanes(0.0)
        for axis in range(3):
            offset = load(axes[axis], at) - vector[axis]
            closeness -= offset * offset
        store(scratch, at, closeness)
    return position_of_largest(scratch)


@subkernel
def straight_log2(values: Lanes) -> Lanes:
    """From the floats' bits: exact at powers of two, and a straight line between them."""
    return (bits_of(values) - _BITS_OF_ONE) * 2.0**-23


@subkernel
def quick_log(values: Lanes) -> Lanes:
    """The natural logarithm, to within 0.006. No processor has an instruction for the exact one."""
    fraction = (bits_of(values) & _FRACTION_BITS) * 2.0**-23
    return (straight_log2(values) + 0.346 * fraction * (1 - fraction)) * 0.6931472
