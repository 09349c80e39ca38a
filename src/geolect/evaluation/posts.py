"""A caller's table of posts, as the columns that scoring and experiments use."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from geolect.core.corpus import homes_and_labels
from geolect.core.posts import USUAL_EVIDENCE
from geolect.geo.columns import as_floats, as_points, as_strings, is_frame
from geolect.io.columns import POST_COLUMNS, USUAL_NAMES, plain
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError


def column_names(table: Any) -> list[str]:
    return list(getattr(table, "column_names", getattr(table, "columns", [])))


def posts_table(
    posts: Any, label: str | None, *, timed: bool = False, also: Sequence[str] = ()
) -> pl.DataFrame:
    """The columns that an experiment needs, from a table of any dataframe library.

    It keeps the usual evidence and the columns in `also`, where the table has them.
    """
    names = column_names(posts)
    further = [name for name in also if name in names and name not in POST_COLUMNS]
    if is_frame(posts) and not {"text", "lat", "lon"} <= set(names):
        from geolect.io.frames import posts_of

        posts = posts_of(posts, [label, *further] if label else further)
        if not posts["lat"].count():
            raise GeolectError("the posts have no points: name their columns 'lat' and 'lon'")
        names = posts.columns
    needed = [name for name in ("text", "lat", "lon", label, "time" if timed else None) if name]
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
        author=pl.lit(None, pl.String),
    )
    by_plain_name = {plain(str(name)): name for name in reversed(names)}
    for role in ("author", *USUAL_EVIDENCE):
        usual = (by_plain_name[name] for name in USUAL_NAMES[role] if name in by_plain_name)
        if (found := role if role in names else next(usual, None)) is not None:
            table = table.with_columns(strings(found).alias(role))
    table = table.with_columns(strings(name).alias(name) for name in further)
    if timed:
        table = table.with_columns(time=pl.Series(posts["time"]))
        if table.schema["time"] == pl.String:  # it would sort by spelling
            raise GeolectError("the column 'time' holds text: read the posts with geolect.read")
    return table.with_columns(label=strings(label)) if label else table


def author_truth(posts: pl.DataFrame, count: int, weights: Floats | None = None) -> pl.DataFrame:
    """`lat`, `lon` and any `label` of each of `count` authors, whom the column `row` numbers.

    They are those that training by author gives. weights: how many posts each row stands for.
    """
    labels = posts.get_column("label", default=pl.Series([None] * len(posts), dtype=pl.String))
    codes = labels.rank("dense").cast(pl.Int32).fill_null(0).to_numpy() - 1
    points = posts["lat", "lon"].to_numpy()
    homes, chosen = homes_and_labels(points, codes, posts["row"].to_numpy(), count, weights)
    truth = pl.DataFrame({"lat": homes[:, 0], "lon": homes[:, 1]})
    if "label" not in posts.columns:
        return truth
    names = labels.drop_nulls().unique().sort().extend_constant(None, 1)
    return truth.with_columns(label=names.gather(chosen))
