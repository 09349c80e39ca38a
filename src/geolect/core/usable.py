"""Which posts can be learned from or scored: those with a text and a true point.

Where authors are located, a post needs an author instead, and adds its text even with no point.
The tests of a point are SQL, which polars and Spark both run.
"""

import polars as pl

SOME_TEXT = r"\S"
# Each fault, as a report words it, with its test. The first that holds is the cause.
POINT_FAULTS = {
    "no point": "lat IS NULL AND lon IS NULL",
    "no latitude ({lat!r})": "lat IS NULL",
    "no longitude ({lon!r})": "lon IS NULL",
    "a latitude ({lat!r}) beyond 90°": "abs(lat) > 90",
    "a longitude ({lon!r}) beyond 180°": "abs(lon) > 180",
    "the placeholder 0,0 as the point": "lat = 0 AND lon = 0",
}
HAS_POINT = f"NOT ({' OR '.join(POINT_FAULTS.values())})"


def post_faults(by_author: bool) -> dict[str, pl.Expr]:
    """The faults that leave nothing of a post to use, with their tests."""
    faults = {"an empty text (column {text!r})": ~pl.col("text").str.contains(SOME_TEXT)}
    return faults | {"no author": pl.col("author").is_null()} if by_author else faults


def usable(posts: pl.DataFrame, by_author: bool) -> pl.DataFrame:
    """The usable posts. With `by_author`, a point that is not true becomes null."""
    posts = posts.remove(pl.any_horizontal(post_faults(by_author).values()))
    has_point = pl.sql_expr(HAS_POINT)
    if by_author:
        return posts.with_columns(pl.when(has_point).then(pl.col("lat", "lon")))
    return posts.filter(has_point)
