"""Turning callers' columns, from any dataframe library, into plain lists and arrays."""

from typing import Any

import numpy as np

from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError


def as_strings(column: Any, name: str, length: int | None = None) -> list[str | None]:
    """One column as strings, with None for each missing value."""
    if isinstance(column, str | bytes):
        raise GeolectError(f"{name} must be a list or a column; put a single one in a list")
    shape: Any = getattr(column, "shape", ())
    if len(shape) == 2:
        if shape[1] != 1:
            raise GeolectError(f"{name} must be one column, not {shape[1]}")
        column = np.asarray(column, dtype=object)[:, 0]
    lister = next((m for m in ("to_pylist", "to_list", "tolist") if hasattr(column, m)), None)
    values = getattr(column, lister)() if lister else list(column)
    if length is not None and len(values) != length:
        raise GeolectError(f"there are {length} texts but {len(values)} {name}")
    return [value if type(value) is str else _as_string(value) for value in values]


def _as_string(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float) and value.is_integer():  # as pandas holds ids beside a missing one
        return str(int(value))
    # NaN, and pandas' NA and NaT, are the values that do not plainly equal themselves.
    equal = value == value
    is_missing = value is None or not (equal is True or equal is np.True_)
    return None if is_missing else str(value)


def as_texts(column: Any) -> list[str]:
    """A column of texts, in which a missing text is an empty one."""
    return [text or "" for text in as_strings(column, "texts")]


def as_floats(columns: Any) -> Floats:
    """A copy of coordinates as an array, with NaN for each missing value."""
    try:
        if hasattr(columns, "iloc"):  # pandas' own NA is no number
            columns = columns.to_numpy(np.float64, na_value=np.nan)
        return np.array(columns, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise GeolectError(f"points must be numbers, latitude then longitude ({error})") from None


def as_points(columns: Any, length: int) -> Floats:
    """Latitudes and longitudes as an array of shape (length, 2), with NaN for a missing point."""
    points = as_floats(columns)
    if points.size == 0 == length:
        return points.reshape(0, 2)
    if points.shape != (length, 2):
        raise GeolectError(
            f"points must have shape ({length}, 2), a latitude and a longitude for each text, "
            f"not {points.shape}"
        )
    outside = np.flatnonzero((np.abs(points) > (90, 180)).any(axis=1))
    if len(outside):
        raise GeolectError(
            f"point {outside[0]} is {points[outside[0]].tolist()}: points are latitude (±90) then "
            "longitude (±180), in degrees. Are they swapped, or projected?"
        )
    points[np.isnan(points).any(axis=1)] = np.nan
    return points


class AuthorCodes:
    """Numbers authors in order of appearance. A post with no author is an author of its own."""

    def __init__(self) -> None:
        self.names: list[str | None] = []
        self._codes: dict[str, int] = {}

    def encode(self, authors: list[str | None]) -> Ints:
        return np.fromiter(map(self._code, authors), np.int32, len(authors))

    def _code(self, author: str | None) -> int:
        code = self._codes.setdefault(author, len(self.names)) if author else len(self.names)
        if code == len(self.names):
            self.names.append(author or None)
        return code
