"""A caller's table of posts, as the columns that scoring and experiments use."""

from typing import Any

import numpy as np
import polars as pl

from geolect.core.columns import as_floats, as_points, as_strings, is_frame
from geolect.runtime.errors import GeolectError


def column_names(table: Any) -> list[str]:
    return list(getattr(table, "column_names", getattr(table, "columns", [])))


def as_posts(posts: Any, label: str | None, *, timed: bool = False) -> pl.DataFrame:
    """The columns that an experiment needs, from a table of any dataframe library."""
    names = column_names(posts)
    if is_frame(posts) and not {"text", "lat", "lon"} <= set(names):
        from geolect.io.frames import posts_of

        posts = posts_of(posts, [label] if label else [])
        if not posts["lat"].count():
            raise GeolectError("the posts have no points: name their columns 'lat' and 'lon'")
        names = posts.columns
    needed = ["text", "lat", "lon", *[label] * bool(label), *["time"] * timed]
    if missing := [name for name in needed if name not in names]:
        raise GeolectError(
            f"the posts have no column {missing[0]!r}: pass a table as geolect.read gives it"
        )

    def strings(name: str) -> pl.Series:
        if isinstance(posts, pl.DataFrame) and posts.schema[name] == pl.String:
            return posts[name].replace("", None)
        return pl.Series(
            [value or None for value in as_strings(posts[name], name)], dtype=pl.String
        )

    points = as_points(
        np.column_stack([as_floats(posts["lat"]), as_floats(posts["lon"])]), len(posts)
    )
    table = pl.DataFrame(points, ["lat", "lon"], orient="row", nan_to_null=True).with_columns(
        text=strings("text").fill_null(""),
        author=strings("author") if "author" in names else pl.lit(None, pl.String),
    )
    if timed:
        table = table.with_columns(time=pl.Series(posts["time"]))
        if table.schema["time"] == pl.String:  # it would sort by spelling
            raise GeolectError("the column 'time' holds text: read the posts with geolect.read")
    return table.with_columns(label=strings(label)) if label else table
