"""The table of counts as users get it: rounded, with shares, and with its areas described."""

import polars as pl

from geolect.insight.areas import ATTRIBUTE, PLACELESS, Areas
from geolect.insight.counter import AreaCounter
from geolect.insight.parts import Parts

_FIGURES = ("count", "count_low", "count_high", "count_no_text", "lift", "count_all", "share")


def count_table(counter: AreaCounter, parts: Parts, *, training_prior: bool) -> pl.DataFrame:
    table = counter.table(len(parts), training_prior=training_prior)
    table = table.join(parts.table, "part").sort("area", "period", "group", "chosen")
    # Rounding the running total keeps the parts' sum that of the whole.
    running = pl.col("count").cum_sum().round(3)
    count = (running - running.shift(fill_value=0)).over("area").round(3).abs()
    no_text = pl.col("count_no_text")
    table = table.with_columns(count, no_text.round(3))
    is_used = pl.col("count").max().over("area") > 0
    table = table.filter(is_used | pl.col("area").is_in(counter.listed))
    if parts.share:
        table = _with_shares(table)
    table = table.with_columns(lift=pl.when(no_text > 0).then(pl.col("count") / no_text).round(3))
    return _laid_out(table, counter.areas, parts)


def _with_shares(table: pl.DataFrame) -> pl.DataFrame:
    """Set the chosen posts beside all in the area and period, also where none was chosen."""
    cell = ["period", "area"]
    everyone = table.group_by(cell).agg(count_all=pl.sum("count").round(3))
    rows = everyone.join(table.select("group").unique(), how="cross")
    rows = rows.join(table.filter("chosen"), [*cell, "group"], "left", nulls_equal=True)
    rows = rows.with_columns(pl.col("count", "count_low", "count_high").fill_null(0))
    share = pl.when(pl.col("count_all") > 0).then(pl.col("count") / pl.col("count_all"))
    return rows.with_columns(share=share.round(6))


def _laid_out(table: pl.DataFrame, division: Areas, parts: Parts) -> pl.DataFrame:
    """The columns in their order and under their names, with the areas described."""
    totals = table.group_by("area").agg(pl.sum("count"))
    names = totals.sort("count", "area", descending=[True, False])["area"]
    areas = division.describe(names.filter(~names.is_in(PLACELESS)))
    areas = pl.concat([areas, pl.DataFrame({"area": PLACELESS})], how="diagonal")
    table = areas.join(table, "area", maintain_order="left")
    number = pl.col("group").cast(pl.Float64, strict=False)  # so that 2 comes before 10
    table = table.sort("period", number, "group", nulls_last=True, maintain_order=True)

    figures = [name for name in _FIGURES if name in table.columns]
    own = [name for name in areas.columns[1:] if not name.startswith(ATTRIBUTE)]
    taken = {"period", "area", *_FIGURES, *own}

    def free(name: str, prefix: str) -> str:
        while name in taken:
            name = prefix + name
        taken.add(name)
        return name

    keys = [pl.col("period")] if parts.every else []
    if parts.group:
        keys.append(pl.col("group").alias(free(parts.group, "input_")))
    attributes = [
        pl.col(name).alias(free(name.removeprefix(ATTRIBUTE), "region_"))
        for name in areas.columns
        if name.startswith(ATTRIBUTE)
    ]
    return table.select(*keys, "area", *figures, *own, *attributes)
