"""Records that a model file can hold, and the checks that they run when it is opened."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

T = TypeVar("T", bound=type)

RECORDS: dict[str, type] = {}
TAGS: dict[type, str] = {}


def stored(tag: str) -> Callable[[T], T]:
    """Let a dataclass be part of a model. The tag and the fields' names become file format.

    Its `check()`, if it has one, runs on loading, after those of the records that it holds.
    """

    def register(record: T) -> T:
        earlier = RECORDS.get(tag, record)
        if (earlier.__module__, earlier.__name__) != (record.__module__, record.__name__):
            raise TypeError(f"{earlier.__module__}.{earlier.__name__} has the tag {tag!r}")
        RECORDS[tag], TAGS[record] = record, tag
        return record

    return register


def require(holds: object, otherwise: str) -> None:
    """Refuse the model being opened, with the reason `otherwise`, unless `holds`."""
    if not holds:
        raise ValueError(otherwise)


def check_array(
    name: str,
    array: Any,
    dtype: type,
    shape: tuple[int | None, ...],
    low: float = -math.inf,
    high: float = math.inf,
) -> None:
    """Require a type, a shape (None is any length), and finite values from `low` to `high`."""
    require(isinstance(array, np.ndarray), f"{name} is not an array")
    require(np.issubdtype(array.dtype, dtype), f"{name} holds {array.dtype}")
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    require(fits, f"{name} has the shape {array.shape}, not {shape}")
    can_stray = array.dtype.kind == "f" or (low, high) != (-math.inf, math.inf)
    if array.size and can_stray:
        least, greatest = array.min().item(), array.max().item()  # NaN if any value is
        require(math.isfinite(least) and math.isfinite(greatest), f"{name} is not finite")
        require(low <= least and greatest <= high, f"{name} is not between {low} and {high}")


def check_offsets(name: str, offsets: Any, rows: int | None, total: int) -> None:
    """Require the start of each row, from 0 upwards, and then the `total` length of all rows."""
    check_array(name, offsets, np.int64, (None if rows is None else rows + 1,))
    spans_all = len(offsets) and offsets[0] == 0 and offsets[-1] == total
    require(spans_all and (offsets[1:] >= offsets[:-1]).all(), f"{name} do not fit their rows")


def check_keys(name: str, keys: Any, dtype: type = np.int64) -> None:
    """Require distinct numbers from 0 in rising order, as searching among them does."""
    check_array(name, keys, dtype, (None,))
    require((keys[:1] >= 0).all() and (keys[1:] > keys[:-1]).all(), f"{name} are out of order")


def check_points(name: str, points: Any, count: int | None = None) -> None:
    """Require latitudes and longitudes, of shape (count, 2)."""
    check_array(name, points, np.float64, (count, 2), -180, 180)
    check_array(name, points[:, 0], np.float64, (count,), -90, 90)
