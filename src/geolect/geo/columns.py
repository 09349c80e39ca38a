"""Turning callers' columns, from any dataframe library, into plain lists and arrays."""

import re
from contextlib import suppress
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np

from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError

if TYPE_CHECKING:
    import polars as pl

_LAT = r"(?i)(?<![a-z])lat(?![a-z])|latitud|^y$"
_LON = r"(?i)(?<![a-z])(lon|lng|long)(?![a-z])|longitud|^x$"


def is_pandas(value: Any) -> bool:
    """Whether `value` is a pandas or GeoPandas frame."""
    return hasattr(value, "iloc") and hasattr(value, "columns")


def is_frame(value: Any) -> bool:
    """Whether `value` is a table of pandas, GeoPandas, polars or Arrow."""
    return is_pandas(value) or hasattr(type(value), "columns")


def as_polars(frame: Any) -> "pl.DataFrame":
    """Any frame as polars'. Named levels of an index become columns, and shapes keep their CRS."""
    import polars as pl

    if not is_pandas(frame):
        return frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame)
    columns: dict[str, pl.Series] = {}
    levels = [(name, frame.index.get_level_values(name)) for name in frame.index.names if name]
    for name, column in [*frame.items(), *levels]:
        if str(name) not in columns:
            columns[str(name)] = _from_pandas(column)
    return pl.DataFrame(columns)


def _from_pandas(column: Any) -> "pl.Series":
    import polars as pl

    from geolect.geo.geometry import geometry_of

    if str(column.dtype) == "geometry" or hasattr(
        next(iter(column.dropna().array[:1]), None), "wkb"
    ):
        crs = getattr(column.array, "crs", None)
        return geometry_of(column.to_numpy(object, na_value=None), "", crs and crs.to_json_dict())
    is_plain = isinstance(column.dtype, np.dtype)
    if column.dtype != object and (is_plain or find_spec("pyarrow")):  # objects may be of any kind
        with suppress(TypeError, ValueError, pl.exceptions.PolarsError):
            return pl.Series(pl.from_pandas(column))
    strings = as_strings(column, "column")
    try:
        return pl.Series(strings, dtype=pl.String)
    except (UnicodeError, TypeError):  # half an emoji
        return pl.Series([s and s.encode(errors="replace").decode() for s in strings])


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
    return [value if type(value) is str or value is None else _as_string(value) for value in values]


def _as_string(value: Any) -> str | None:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    if isinstance(value, float) and value.is_integer():  # as pandas holds ids beside a missing one
        return str(int(value))
    if isinstance(value, np.ndarray):  # as pandas holds a list from Parquet
        return str(value.tolist())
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


def _latitude_first(columns: Any) -> Any:
    """The coordinates in shapes, or in columns whose names say which is which, or else as given."""
    from geolect.geo.geometry import is_geometry, lat_lon_of, shapes_of

    table = columns.to_frame() if hasattr(columns, "to_frame") else columns
    if not is_frame(table):
        return columns
    if hasattr(type(table), "active_geometry_name") and table.active_geometry_name:
        table = table[[table.active_geometry_name]]
    names = list(getattr(table, "column_names", table.columns))
    lats, lons = (
        [name for name in names if re.search(pattern, str(name))] for pattern in (_LAT, _LON)
    )
    if len(lats) == len(lons) == 1 and lats != lons:
        return np.column_stack([as_floats(table[lats[0]]), as_floats(table[lons[0]])])
    if shapes := list(filter(is_geometry, as_polars(table))):
        return np.column_stack(lat_lon_of(shapes_of(shapes[0])))
    return columns


def as_points(columns: Any, length: int) -> Floats:
    """Latitudes and longitudes as an array of shape (length, 2), with NaN for a missing point."""
    points = as_floats(columns if isinstance(columns, np.ndarray) else _latitude_first(columns))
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
