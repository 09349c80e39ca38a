"""Counts per area, in which each post is shared out by its probabilities. See docs/counts.md."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import diags_array

from geolect.core.distribution import Distribution
from geolect.core.people import as_names
from geolect.core.usable import HAS_POINT
from geolect.geo.clusters import central_points
from geolect.geo.columns import AuthorCodes, is_frame
from geolect.geo.sphere import Bounds
from geolect.insight.count_table import count_table
from geolect.insight.counter import AreaCounter
from geolect.insight.nearby import needing_probabilities
from geolect.insight.parts import Parts
from geolect.insight.totals import GroupSums
from geolect.io.frames import posts_of
from geolect.methods.base import Geolocator
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.feedback import log
from geolect.workflows.locate import in_small_batches, pool_authors

_HAS_POINT = pl.sql_expr(HAS_POINT)
_POINT = pl.when(_HAS_POINT).then(pl.col("lat", "lon"))  # null where it is not usable
_AUTHORS_POSTS = {"lat": pl.Float64, "lon": pl.Float64, "row": pl.Int64, "part": pl.Int64}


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
    parts = Parts(every, group, match, share)
    counting = Counting(model, per, parts, cell_km=cell_km, within=within)

    def read(frame: Any) -> pl.DataFrame:
        also = [name for name in model.also_ if name in frame.columns]
        return posts_of(frame, [*also, group] if group else also)

    counting.locate(map(read, [posts] if is_frame(posts) else posts), by_author)
    return counting.table(training_prior)


class Counting:
    """One table of counts in the making. `count_per_area` explains the arguments.

    It takes posts as `geolect.read` gives them, with the column of their groups.
    near: points whose spread a grid should suit, if the model has no places of its own.
    """

    def __init__(
        self,
        model: Geolocator,
        per: Any,
        parts: Parts,
        *,
        cell_km: float | None = None,
        within: str | Sequence[float] | None = None,
        near: Floats | None = None,
    ) -> None:
        self._model, self._parts = needing_probabilities(model, "count posts per area"), parts
        box = None if within is None else Bounds.parse(within)
        self._counter, self._unit = AreaCounter(self._model, per, cell_km, box, near), "posts"

    def locate(self, batches: Iterable[pl.DataFrame], by_author: bool) -> None:
        """Count posts, or their authors, by the model's own distributions."""
        model, parts = self._model, self._parts
        batches = (batch.filter(parts.takes) for batch in in_small_batches(batches))
        if by_author or model.by_author:
            self._locate_authors(batches)
            return
        for batch in batches:
            known, others = batch.filter(_HAS_POINT), batch.remove(_HAS_POINT)
            points = known["lat", "lon"].to_numpy()
            self._counter.add_known(parts.members(parts.number(known)), points)
            numbers = parts.number(others)
            self._counter.repeats.add(others["author"], numbers)
            distributions = model.distributions(model.posts_of(others["text"], others))
            self._add_in_order(parts.members(numbers), distributions)

    def add_file(
        self,
        posts: pl.DataFrame,
        distributions: Iterable[tuple[Ints, Ints, Distribution]],
        by_author: bool,
    ) -> None:
        """Count a whole file by `distributions` as `Filling` gives them."""
        units: Ints = np.arange(len(posts))
        if by_author:
            names = as_names(posts["author"].to_list()).to_list()
            self._unit, units = "authors", AuthorCodes().encode(names)
        is_taken = posts.with_columns(self._parts.takes.alias("#taken"))["#taken"].to_numpy()
        numbers = self._parts.number(posts.filter(is_taken))
        members = self._parts.members(numbers, units[is_taken], rows=units.max(initial=-1) + 1)
        homes = posts.select(_POINT).to_numpy()
        if by_author:
            homes = _homes(homes, np.ones(len(homes)), units, members.shape[0])
        else:
            is_inferred = np.isnan(homes[is_taken, 0])
            authors = posts["author"].filter(is_taken).filter(is_inferred)
            self._counter.repeats.add(authors, numbers[is_inferred])
        members = self._add_known(members, homes)
        for rows, positions, distribution in distributions:
            first_rows = np.zeros(len(distribution), np.int64)
            first_rows[positions] = rows
            self._counter.add(members[units[first_rows]], distribution)

    def table(self, training_prior: bool | None = None) -> pl.DataFrame:
        """The counts of all that has been added."""
        known, inferred = self._counter.known, self._counter.inferred
        at_points = f", {known:,} of them at their own point" if known else ""
        log.info("Counted %s %s%s.", f"{known + inferred:,}", self._unit, at_points)
        if inferred and not self._counter.is_calibrated:
            log.warning(
                "%s's probabilities are not calibrated, so these counts may be biased beyond their "
                "intervals. The default method, fusion, is made for counting.",
                self._model.method,
            )
        self._parts.check_periods()
        plain = self._parts.match is not None if training_prior is None else training_prior
        return count_table(self._counter, self._parts, training_prior=plain)

    def _locate_authors(self, batches: Iterable[pl.DataFrame]) -> None:
        """An author counts at their central point if they have any, and once over all parts."""
        seen = GroupSums(_AUTHORS_POSTS, ["posts"])

        def note(batch: pl.DataFrame, rows: Ints) -> None:
            parts = self._parts.number(batch)
            seen.add(batch.select(_POINT).with_columns(row=rows, part=parts, posts=1))

        pool = pool_authors(self._model, batches, note)
        table, self._unit = seen.table(), "authors"
        numbers, authors, posts = (table[name].to_numpy() for name in ("part", "row", "posts"))
        members = self._parts.members(numbers, authors, posts, len(pool.names))
        homes = _homes(table["lat", "lon"].to_numpy(), posts, authors, len(pool.names))
        self._add_in_order(self._add_known(members, homes), self._model.distributions(pool))

    def _add_known(self, members: Any, points: Floats) -> Any:
        """Count the rows whose point is not NaN. Returns `members` with those rows emptied."""
        is_known = ~np.isnan(points[:, 0])
        self._counter.add_known(members[is_known], points[is_known])
        return diags_array(~is_known, format="csr", dtype=np.float64) @ members

    def _add_in_order(self, members: Any, distributions: Iterable[Distribution]) -> None:
        rows = slice(0, 0)
        for distribution in distributions:
            rows = slice(rows.stop, rows.stop + len(distribution))
            self._counter.add(members[rows], distribution)


def _homes(points: Floats, posts: Floats, authors: Ints, count: int) -> Floats:
    located = ~np.isnan(points[:, 0])
    return central_points(points[located], posts[located], authors[located], count)
