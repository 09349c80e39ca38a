"""Frames of polars, pandas and GeoPandas in, and the same kind of frame out."""

from collections.abc import Collection, Sequence
from typing import Any

import polars as pl

from geolect.geo.columns import as_polars, is_frame, is_pandas
from geolect.io.options import ReadOptions
from geolect.io.posts import read_batches, read_posts, stacked
from geolect.io.shapes import free_name
from geolect.runtime.errors import GeolectError


def posts_of(frame: Any, extra: Sequence[str] = (), **options: Any) -> pl.DataFrame:
    """A frame's posts row for row, as `read` gives a file's, with its `extra` columns."""
    return read_posts(_checked(frame), ReadOptions(**options), extra)


def posts_to_locate(frame: Any, optional: Sequence[str], **options: Any) -> pl.DataFrame:
    """Likewise, with the `optional` columns that it has. Its points are not checked."""
    batches = read_batches(_checked(frame), ReadOptions(**options), optional=optional)
    return stacked(list(batches))


def _checked(frame: Any) -> Any:
    if not is_frame(frame):
        raise GeolectError(f"give a polars, pandas or GeoPandas frame, not {type(frame).__name__}")
    return frame


def with_columns(frame: Any, added: pl.DataFrame) -> Any:
    """A copy of `frame` with the `added` columns. One of its own so named becomes input_NAME."""
    if not is_pandas(frame):
        frame = as_polars(frame)
        return frame.rename(_making_way(frame.columns, added.columns)).hstack(added)
    renamed = _making_way(list(frame.columns), added.columns)
    return frame.rename(columns=renamed).assign(**{c.name: _for_pandas(c) for c in added})


def _making_way(names: Collection[str], added: Collection[str]) -> dict[str, str]:
    return {name: free_name(name, [*names, *added], "input_") for name in names if name in added}


def _for_pandas(column: pl.Series) -> Any:
    """Values without an index, so that they are placed by position. This needs no pyarrow."""
    import pandas as pd

    has_own_missing_value = column.dtype.is_float() or column.dtype == pl.String
    if column.dtype.is_temporal() or (column.has_nulls() and not has_own_missing_value):
        return pd.array(column.to_list())
    return column.to_numpy()
