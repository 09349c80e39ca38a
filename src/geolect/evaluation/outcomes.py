"""Predictions beside the truth: what every metric, interval and chart is computed from."""

from collections.abc import Iterable, Iterator
from typing import Any

import polars as pl

from geolect.core.footprint import could_be, lies_at, nothing_to_drop
from geolect.core.results import Query
from geolect.core.usable import usable
from geolect.evaluation.overlap import Overlap
from geolect.evaluation.posts import author_truth, column_names, posts_table
from geolect.geo.sphere import distance_km
from geolect.methods.base import Geolocator
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.workflows.locate import pool_authors

_HAS_POINT = pl.col("lat").is_finite() & pl.col("lon").is_finite()


def outcomes(
    model: Geolocator,
    batches: Iterable[pl.DataFrame],
    *,
    by_author: bool = False,
    stand_ins: Floats | None = None,
) -> Iterator[pl.DataFrame]:
    """Locate batches of posts that have `text`, `lat`, `lon`, and perhaps `author` and `label`.

    Yields the posts' columns, or with `by_author` each author's point and commonest label, beside
    the columns of `locate` and these: `error_km`, `at_stand_in`, and where they apply `same_cell`,
    `same_label` and `in_radius`. Rows that have no point are left out. Where the model gives no
    answer, `error_km` is null.
    """
    if stand_ins is None:
        stand_ins = model.footprint_.stand_ins
    if by_author:
        located: Iterable[pl.DataFrame] = [_locate_authors(model, batches)]
    else:
        with_points = (batch.filter(_HAS_POINT) for batch in batches)
        located = (
            batch.with_columns(model.locate(batch["text"], also=batch)) for batch in with_points
        )
    for table in located:
        yield with_errors(table, model, stand_ins)


def with_stand_in(batches: Iterable[pl.DataFrame], typed: str) -> Iterator[pl.DataFrame]:
    """Batches of outcomes, in which a typed point is one more stand-in."""
    is_found = False
    for batch in batches:
        there = pl.Series(could_be(batch.select("lat", "lon").to_numpy(), typed))
        is_found |= there.any()
        yield batch.with_columns(pl.col("at_stand_in") | there)
    if not is_found:
        raise nothing_to_drop(typed)


def outcomes_of_table(
    model: Geolocator, posts: Any, by_author: bool, overlap: Overlap | None = None
) -> pl.DataFrame:
    """`outcomes` of the posts that `geolect evaluate` would score, from a table of any library."""
    labels = [model.label_column_, "label"] if model.label_names_ else []
    label = next(filter(column_names(posts).__contains__, labels), None)
    table = posts_table(posts, label, also=model.also_)
    pooled = by_author or model.by_author
    table = usable(table, pooled and table["author"].count() > 0)
    watched = [table] if overlap is None else overlap.watch([table])
    return pl.concat(outcomes(model, watched, by_author=pooled))


def with_errors(table: pl.DataFrame, model: Geolocator | None, stand_ins: Floats) -> pl.DataFrame:
    """Add the verdicts to a table that has `lat`, `lon`, `pred_lat` and `pred_lon`."""
    truth = table.select("lat", "lon").to_numpy()
    predicted = table.select("pred_lat", "pred_lon").to_numpy()
    table = table.with_columns(
        error_km=pl.Series(distance_km(truth, predicted), nan_to_null=True),
        at_stand_in=lies_at(truth, stand_ins),
    )
    if model is not None and (cells := model.cell_of(truth)) is not None:
        table = table.with_columns(same_cell=cells == model.cell_of(predicted))
    if "pred_label" in table.columns and "label" in table.columns:
        label = pl.col("label").cast(pl.String).replace("", None)
        if model is not None:
            table = table.with_columns(label=_as_spelled(label, model.label_names_))
        table = table.with_columns(same_label=pl.col("pred_label") == label)
    if "radius_km" in table.columns:
        table = table.with_columns(in_radius=pl.col("error_km") <= pl.col("radius_km"))
    return table


def _as_spelled(label: pl.Expr, names: list[str]) -> pl.Expr:
    """Labels as the model spells them, where only letter case or a spreadsheet's `.0` differs."""

    def plain(labels: pl.Expr) -> pl.Expr:
        return labels.str.to_lowercase().str.replace(r"^(-?\d+)[.,]0+$", "${1}")

    plain_names = pl.select(plain(pl.lit(pl.Series(names, dtype=pl.String)))).to_series()
    respelled = plain(label).replace_strict(
        dict(zip(plain_names, names, strict=True)), default=None
    )
    return pl.coalesce(pl.when(label.is_in(names)).then(label), respelled, label)


def _locate_authors(model: Geolocator, batches: Iterable[pl.DataFrame]) -> pl.DataFrame:
    seen: list[pl.DataFrame] = []

    def note_truth(batch: pl.DataFrame, rows: Ints) -> None:
        truth = batch.select(pl.selectors.by_name("lat", "lon", "label", require_all=False))
        seen.append(truth.with_columns(row=rows, posts=pl.lit(1)))
        if sum(map(len, seen[1:])) > len(seen[0]):
            seen[:] = [_summed(seen)]

    pool = pool_authors(model, batches, note_truth)
    if not any(pool.names):
        raise GeolectError("evaluating by author needs each post's author, and none is given")

    visits = _summed(seen)
    truth = author_truth(visits, len(pool.names), visits["posts"].cast(pl.Float64).to_numpy())
    table = model.locate_pool(pool, Query()).hstack(truth)
    return table.filter(pl.col("lat").is_finite())


def _summed(parts: list[pl.DataFrame]) -> pl.DataFrame:
    merged = pl.concat(parts, how="vertical_relaxed")
    return merged.group_by(pl.exclude("posts"), maintain_order=True).agg(pl.col("posts").sum())
