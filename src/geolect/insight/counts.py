"""Counts per area, in which each post is shared out by its probabilities. See docs/counts.md."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from geolect.core.columns import is_frame
from geolect.core.distribution import Distribution
from geolect.core.usable import HAS_POINT
from geolect.geo.clusters import central_points
from geolect.geo.sphere import Bounds
from geolect.insight.areas import ATTRIBUTE, PLACELESS
from geolect.insight.counter import AreaCounter
from geolect.insight.nearby import needing_probabilities
from geolect.insight.parts import Parts
from geolect.io.frames import posts_of
from geolect.methods.base import Geolocator
from geolect.runtime.arrays import Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.workflows.locate import chosen, in_small_batches, pool_authors

_HAS_POINT = pl.sql_expr(HAS_POINT)
_FIGURES = ("count", "count_low", "count_high", "count_no_text", "lift", "count_all", "share")
_AUTHORS_POSTS = pl.Schema(
    {"lat": pl.Float64, "lon": pl.Float64, "row": pl.Int64, "part": pl.Int64, "posts": pl.Float64}
)


def count_per_area(
    model: Geolocator,
    posts: Any,
    per: Any = "grid",
    *,
    cell_km: float | None = None,
    every: str | None = None,
    group: str | None = None,
    match: str | None = None,
    share: bool = False,
    by_author: bool = False,
    within: str | Sequence[float] | None = None,
    training_prior: bool | None = None,
) -> pl.DataFrame:
    """Count a polars, pandas or GeoPandas frame of posts, or batches of them.

    A post with a point counts there, and any other by the model's probabilities.

    per: "grid" (with `cell_km`), "country", "region" or "town"; or polygons, as a GeoPandas frame,
        a file's path or `Regions`.
    every: count each "day", "week" or "month" apart. group: likewise each value of this column.
    match: count only the posts whose text matches this regular expression.
    share: add `count_all`, of all posts in the area and period, and the `share` of those.
    by_author: count authors, each located by all their posts. A model trained so always does.
    within: assume that the posts come from this box, as south, west, north, east.
    training_prior: give plain sums of probabilities, without estimating how the posts as a whole
        are spread. That suits posts chosen by their text, and is the default with `match`.

    Returns a row for each period, group and area: `area`, `count`, its 90% interval from
    `count_low` to `count_high`, `count_no_text`, `lift` (the ratio of the two counts), `lat` and
    `lon` of its middle, a cell's edges, `geometry` as GeoJSON, and polygons' other attributes.
    """
    counting = Counting(
        model,
        per,
        cell_km=cell_km,
        every=every,
        group=group,
        match=match,
        share=share,
        within=within,
    )

    def as_posts(frame: Any) -> pl.DataFrame:
        also = [name for name in model.also_ if name in frame.columns]
        return posts_of(frame, [*also, group] if group else also)

    counting.locate(map(as_posts, [posts] if is_frame(posts) else posts), by_author)
    return counting.table(training_prior)


class Counting:
    """One table of counts in the making. `count_per_area` explains the arguments.

    It takes posts as `geolect.read` gives them, with the `group` column.
    """

    def __init__(
        self,
        model: Geolocator,
        per: Any,
        *,
        cell_km: float | None = None,
        every: str | None = None,
        group: str | None = None,
        match: str | None = None,
        share: bool = False,
        within: str | Sequence[float] | None = None,
    ) -> None:
        if share and match is None and group is None:
            raise GeolectError("a share is that of some posts among all: give --match or --group")
        self._model = needing_probabilities(model, "count posts per area")
        chosen([], match, only_unlocated=False)  # refuses a faulty expression
        self._match = None if match is None else pl.col("text").str.contains(match)
        self._share = share
        self._parts = Parts(every, group, self._match if share else None)
        box = None if within is None else Bounds.parse(within)
        self._counter = AreaCounter(self._model, per, cell_km, box)
        self._known, self._inferred, self._unit = 0, 0, "posts"

    def locate(self, batches: Iterable[pl.DataFrame], by_author: bool) -> None:
        """Count posts, or their authors, by the model's own distributions."""
        model = self._model
        batches = (batch.filter(self.takes(batch)) for batch in in_small_batches(batches))
        if by_author or model.by_author:
            self._locate_authors(batches)
            return
        for batch in batches:
            unknown = self.add_known(batch)
            self.add_inferred(
                unknown, model.distributions(model.posts_of(unknown["text"], unknown))
            )

    def takes(self, posts: pl.DataFrame) -> pl.Series:
        """Which posts are counted. For a share, so are those that do not match."""
        if self._match is None or self._share:
            return pl.repeat(True, len(posts), eager=True)
        return posts.select(self._match).to_series()

    def add_known(self, posts: pl.DataFrame) -> pl.DataFrame:
        """Count the posts that have a point, and return the others."""
        known = posts.filter(_HAS_POINT)
        members = self._parts.members(self._parts.number(known))
        self._counter.add_known(members, known["lat", "lon"].to_numpy())
        self._known += len(known)
        return posts.remove(_HAS_POINT)

    def add_inferred(self, posts: pl.DataFrame, distributions: Iterable[Distribution]) -> None:
        """Count posts by their distributions, which come in the same order."""
        parts = self._parts.number(posts)
        self._counter.repeats.add(posts["author"], parts)
        self._counter.add(self._parts.members(parts), distributions, np.ones(len(posts), np.bool_))
        self._inferred += len(posts)

    def table(self, training_prior: bool | None = None) -> pl.DataFrame:
        """The counts of all that has been added."""
        self._tell()
        plain = self._match is not None if training_prior is None else training_prior
        table = self._counter.table(len(self._parts), training_prior=plain)
        table = table.join(self._parts.table, "part").sort("area", "period", "group", "chosen")
        # Rounding the running total keeps the parts' sum that of the whole.
        running = pl.col("count").cum_sum().round(3)
        count = (running - running.shift(fill_value=0)).over("area").round(3)
        table = table.with_columns(count.abs(), pl.col("count_no_text").round(3))
        is_used = pl.col("count").max().over("area") > 0
        table = table.filter(is_used | pl.col("area").is_in(self._counter.listed))
        if self._share:
            table = _with_shares(table)
        no_text = pl.col("count_no_text")
        table = table.with_columns(
            lift=pl.when(no_text > 0).then(pl.col("count") / no_text).round(3)
        )
        return self._laid_out(table)

    def _locate_authors(self, batches: Iterable[pl.DataFrame]) -> None:
        """An author counts at their central point if they have any, and once over all parts."""
        seen = [pl.DataFrame(schema=_AUTHORS_POSTS)]

        def merged() -> pl.DataFrame:
            return pl.concat(seen).group_by(pl.exclude("posts"), maintain_order=True).sum()

        def note(batch: pl.DataFrame, rows: Ints) -> None:
            points = batch.select(pl.when(_HAS_POINT).then(pl.col("lat", "lon")))
            table = points.with_columns(row=rows, part=self._parts.number(batch), posts=1)
            seen.append(table.cast(_AUTHORS_POSTS))
            if sum(map(len, seen[1:])) > len(seen[0]):
                seen[:] = [merged()]

        pool = pool_authors(self._model, batches, note)
        posts = merged()
        members = self._parts.members(
            *(posts[name].to_numpy() for name in ("part", "row", "posts"))
        )
        located = posts.drop_nulls("lat")
        points, weights = located["lat", "lon"].to_numpy(), located["posts"].to_numpy()
        homes = central_points(points, weights, located["row"].to_numpy(), len(pool.names))
        is_known = ~np.isnan(homes[:, 0])
        self._counter.add_known(members[is_known], homes[is_known])
        self._counter.add(members, self._model.distributions(pool), ~is_known)
        self._known, self._inferred, self._unit = is_known.sum(), (~is_known).sum(), "authors"

    def _tell(self) -> None:
        at_points = f", {self._known:,} of them at their own point" if self._known else ""
        log.info("Counted %s %s%s.", f"{self._known + self._inferred:,}", self._unit, at_points)
        if self._inferred and not self._counter.is_calibrated:
            log.warning(
                "%s's probabilities are not calibrated, so these counts may be biased beyond their "
                "intervals. The default method, fusion, is made for counting.",
                self._model.method,
            )
        periods = self._parts.table["period"]
        if self._parts.every and periods.has_nulls():
            if not periods.count():
                raise GeolectError("--every needs the posts' times. Name them with --time-column")
            log.warning("Some posts have no time. They are counted under an empty period.")

    def _laid_out(self, table: pl.DataFrame) -> pl.DataFrame:
        """The columns in their order and under their names, with the areas described."""
        totals = table.group_by("area").agg(pl.sum("count"))
        names = totals.sort("count", "area", descending=[True, False])["area"]
        areas = self._counter.areas.describe(names.filter(~names.is_in(PLACELESS)))
        areas = pl.concat([areas, pl.DataFrame({"area": PLACELESS})], how="diagonal")
        table = areas.join(table, "area", maintain_order="left")
        table = table.sort("period", "group", nulls_last=True, maintain_order=True)

        figures = [name for name in _FIGURES if name in table.columns]
        own = [name for name in areas.columns[1:] if not name.startswith(ATTRIBUTE)]
        taken = {"period", "area", *_FIGURES, *own}

        def free(name: str, prefix: str) -> str:
            while name in taken:
                name = prefix + name
            taken.add(name)
            return name

        keys = [pl.col("period")] if self._parts.every else []
        if self._parts.group:
            keys.append(pl.col("group").alias(free(self._parts.group, "input_")))
        attributes = [
            pl.col(name).alias(free(name.removeprefix(ATTRIBUTE), "region_"))
            for name in areas.columns
            if name.startswith(ATTRIBUTE)
        ]
        return table.select(*keys, "area", *figures, *own, *attributes)


def _with_shares(table: pl.DataFrame) -> pl.DataFrame:
    """Set the chosen posts beside all in the area and period, also where none was chosen."""
    cell = ["period", "area"]
    everyone = table.group_by(cell).agg(count_all=pl.sum("count").round(3))
    rows = everyone.join(table.select("group").unique(), how="cross")
    rows = rows.join(table.filter("chosen"), [*cell, "group"], "left", nulls_equal=True)
    rows = rows.with_columns(pl.col("count", "count_low", "count_high").fill_null(0))
    share = pl.when(pl.col("count_all") > 0).then(pl.col("count") / pl.col("count_all"))
    return rows.with_columns(share=share.round(6))
