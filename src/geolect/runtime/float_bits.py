"""Logarithms and maxima from a float's bits, for kernels. Unlike `log` and `max`, they vectorise.

Numba's cache does not watch this file for its callers: clear `__pycache__` after a change.
"""

import numpy as np

from geolect.runtime.arrays import Floats
from geolect.runtime.kernels import subkernel

_BITS_OF_ONE = 0x3F800000
_FRACTION_BITS = 0x7FFFFF


@subkernel
def straight_log2(value: np.float32) -> np.float32:
    """Exact at powers of two, and a straight line between them."""
    bits = np.float32(value).view(np.int32)
    return np.float32(np.int32(bits - _BITS_OF_ONE)) * np.float32(2.0**-23)


@subkernel
def quick_log(value: np.float32) -> np.float32:
    """The natural logarithm, to within 0.006."""
    bits = np.float32(value).view(np.int32)
    fraction = np.float32(np.int32(bits & _FRACTION_BITS)) * np.float32(2.0**-23)
    bulge = np.float32(0.346) * fraction * (np.float32(1) - fraction)
    return (straight_log2(value) + bulge) * np.float32(0.6931472)


@subkernel
def largest(values: Floats) -> np.float32:
    """The largest value, or 0. Positive floats are ordered like their bits."""
    bits = np.int32(0)
    for at in range(len(values)):
        bits = max(bits, np.float32(values[at]).view(np.int32))
    return np.int32(bits).view(np.float32)
