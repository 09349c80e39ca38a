"""From a stream of known points and distributions to counts per area, with their intervals."""

import math
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from geolect.core.distribution import LEAST_INSIDE, Distribution
from geolect.geo.places import NO_KIND, Places, Spots
from geolect.geo.sphere import Bounds, distance_km
from geolect.insight.areas import ELSEWHERE, TOO_WIDE, UNNAMED, Areas
from geolect.insight.shift import shifted_counts
from geolect.insight.totals import AuthorRepeats, GroupSums, PlaceTotals
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.errors import GeolectError

MAX_ROWS = 20_000_000

_Z = 1.645  # for 90%
# The rest were chosen on authors held out of five corpora's training splits.
_AUTHOR_CORRELATION = 0.1  # between the errors of two posts by one author
_MODEL_ERROR = 0.2  # relative, in the part of a count that comes from uncertain posts
_SHIFT_DOUBT, _FINE_SHIFT_DOUBT = 2.0, 1.5


class AreaCounter:
    """Counts rows, which are posts or authors, in each part and area.

    per, cell_km: the areas, as `Areas.of` takes them.
    within: a box that all rows without a known point are assumed to come from.
    near: points whose spread a grid should suit, if the model has no places of its own.
    """

    def __init__(
        self,
        model: ProbabilisticGeolocator,
        per: Any,
        cell_km: float | None = None,
        within: Bounds | None = None,
        near: Floats | None = None,
    ) -> None:
        self.repeats, self.is_calibrated = AuthorRepeats(), model.method in ("fusion", "gazetteer")
        self._within = within
        places = None if model.method == "gazetteer" else model.places_
        if places is not None and within is not None:
            places, self._kept = places.inside(within)
        self.areas = Areas.of(per, near if places is None else places, cell_km)
        self._at_places = None if places is None else PlaceTotals(places, self.areas)
        self._trained_on = math.inf if places is None else model.footprint_.documents
        area = getattr(model, "area_", None)
        self._base_rate = 1.0 if area is None or within is not None else area.base_rate
        # What lies at no place of the model: known points, named places and placeless rows.
        keys = {"part": pl.Int64, "area": pl.String}
        self._others = GroupSums(keys, ["known", "inferred", "variance"])
        self.known = self.inferred = 0

    @property
    def listed(self) -> list[str]:
        """The areas that get a row even when they are empty."""
        return [*self.areas.listed, *(self._at_places.names[:-1] if self._at_places else ())]

    def add_known(self, members: Any, points: Floats) -> None:
        """Count each row at its point. `members` is a SciPy matrix of rows by parts."""
        self.known += round(members.sum())
        if len(points):
            shares = self.areas.names_at(points).to_frame().with_row_index("row")
            self._add_others(members, shares.with_columns(share=1.0), "known")

    def add(self, members: Any, distribution: Distribution) -> None:
        """Share each row out by its probabilities. One that is in no part is left out."""
        counted = members.sum(axis=1) > 0
        if not counted.any():
            return
        self.inferred += int(counted.sum())

        # 1. The probabilities at spots, which are none of the model's places.
        rows, at, shares = distribution.at_spots()
        spots = (distribution.spots or Spots.at(np.zeros((0, 2)))).take(at)
        is_wide = ~self.areas.can_hold(spots.kinds, spots.spread_km)
        is_away, inside = np.zeros(len(spots), np.bool_), np.ones(len(distribution))
        if self._within is not None:
            is_away = ~self._within.contains(spots.points)
        elif self._at_places is not None:
            inside = distribution.columns.get("p_inside", inside)
            is_away = _are_far(spots, distribution.places) | (inside[rows] < LEAST_INSIDE)

        # 2. Those at its places, which also share a spot that is wider than the areas.
        if (totals := self._at_places) is not None:
            dense = distribution.dense(with_spots=False)
            if self._within is not None:
                shares[is_away] = 0
                dense = dense[:, self._kept] + np.float32(1e-20) * totals.places.filling
            wide = np.flatnonzero(is_wide & ~is_away)
            is_spread = _spread(dense, spots.take(wide), rows[wide], shares[wide], totals.places)
            shares[wide[is_spread]] = 0
            at_places = dense.sum(axis=1)
            in_all = at_places + np.bincount(rows, shares, len(dense))
            scale = np.where(counted, 1 / (in_all + 1e-30), 0)
            shares = shares * scale[rows]
            totals.add(members, dense, scale * inside, at_places * scale * (1 - inside))

        # 3. The other spots by their areas, and the rows that have no probability anywhere.
        names = self.areas.names_at(spots.points)
        names = names.set(pl.Series(is_wide), TOO_WIDE).set(pl.Series(is_away), ELSEWHERE)
        (empty,) = np.nonzero(counted & ~distribution.probabilities.any(axis=1))
        placed = pl.DataFrame({"row": rows, "area": names, "share": shares.astype(np.float64)})
        unnamed = pl.DataFrame({"row": empty}).with_columns(area=pl.lit(UNNAMED), share=1.0)
        if len(others := pl.concat([placed.filter(pl.col("share") > 0), unnamed])):
            self._add_others(members, others, "inferred")

    def table(self, parts: int, *, training_prior: bool) -> pl.DataFrame:
        """`part`, `area`, `count`, `count_low`, `count_high` and `count_no_text`."""
        listed = pl.DataFrame({"area": self.areas.listed}, {"area": pl.String})
        empty = pl.DataFrame({"part": np.arange(parts)}).join(listed, how="cross")
        others = self._others.table().with_columns(coarse="inferred", fine="inferred")
        table = pl.concat([others, self._of_places(parts), empty], how="diagonal")
        table = table.group_by("part", "area").sum()

        posts = pl.col("inferred").sum().over("part")
        prior = pl.col("prior") if "prior" in table.columns else pl.lit(None, pl.Float64)
        low, high = self._interval(posts)
        return table.select(
            "part",
            "area",
            count=pl.col("known") + pl.col("inferred" if training_prior else "coarse"),
            count_low=(pl.col("known") + low + 1e-3).floor().cast(pl.Int64),
            count_high=(pl.col("known") + high - 1e-3).ceil().cast(pl.Int64),
            count_no_text=pl.col("known") + posts * prior,
        )

    def _add_others(self, members: Any, shares: pl.DataFrame, column: str) -> None:
        """`shares` has a `row` of `members`, an `area`, and the row's `share` in it."""
        shares = shares.group_by("row", "area").agg(pl.col("share").cast(pl.Float64).sum())
        links = members.tocoo()
        weights = pl.DataFrame({"row": links.row, "part": links.col, "weight": links.data})
        rows = shares.join(weights.cast({"row": shares.schema["row"]}), "row")
        count = pl.col("weight") * pl.col("share")
        variance = count * (1 - pl.col("share")).clip(0)
        self._others.add(rows.select("part", "area", count.alias(column), variance=variance))

    def _of_places(self, parts: int) -> pl.DataFrame:
        """What the probabilities at the model's own places come to in each part and area."""
        if (totals := self._at_places) is None:
            return pl.DataFrame()
        if parts * len(totals.names) > MAX_ROWS:
            raise GeolectError(
                f"{parts:,} periods and groups in {len(totals.names):,} areas make over "
                f"{MAX_ROWS:,} rows. Choose a longer period, or larger areas"
            )
        plain, coarse, fine = shifted_counts(totals, parts, self._base_rate)
        if not self.is_calibrated:
            coarse = fine = plain
        figures = {"inferred": plain, "coarse": coarse, "fine": fine}
        figures["variance"] = plain * totals.uncertainty()
        figures["prior"] = np.tile(np.append(totals.places.prior, 0) @ totals.shares, (parts, 1))
        part, area = np.indices(plain.shape).reshape(2, -1)
        columns = {name: values.ravel() for name, values in figures.items()}
        return pl.DataFrame({"part": part, "area": totals.names.gather(area), **columns})

    def _interval(self, posts: pl.Expr) -> list[pl.Expr]:
        """Of the count among the `posts` without a point. It adds up, as independent errors:
        chance, the model's own error, and doubt about the shift."""
        plain, count, fine = pl.col("inferred"), pl.col("coarse"), pl.col("fine")
        unsure = pl.when(plain > 0).then(pl.col("variance") / plain).otherwise(1)
        # Chance is that of these posts and of the training posts. It is a score interval, which
        # stays wide where the count is nil.
        by_authors = 1 + _AUTHOR_CORRELATION * self.repeats.fellow_posts()
        k = _Z**2 * unsure * by_authors * (1 + posts / self._trained_on)
        reach = (k * count + k**2 / 4).sqrt()
        ends = []
        for sign in (-1, 1):
            errors = [
                reach + sign * k / 2,
                count * ((sign * _Z * _MODEL_ERROR * unsure).exp() - 1),
                _SHIFT_DOUBT * (count - plain),
                _FINE_SHIFT_DOUBT * (sign * (fine - count)).clip(0),
            ]
            error = pl.sum_horizontal(each**2 for each in errors).sqrt()
            ends.append((count + sign * error).clip(0, posts))
        return ends


def _spread(dense: Floats, spots: Spots, rows: Ints, shares: Floats, places: Places) -> Bools:
    """Add the `shares` that `rows` have at spots to the places around those, by the prior.

    Returns which spots have any place around them.
    """
    if not len(spots):
        return np.zeros(0, np.bool_)
    distinct, which = np.unique(spots.geometry.astype(np.float64), axis=0, return_inverse=True)
    squared_chords = 2 - 2 * distinct[:, :3] @ places.vectors.T
    squared_spreads = squared_chords / np.maximum(distinct[:, 3:], 1e-14)
    weights = np.where(squared_spreads < 4, np.exp(-squared_spreads.clip(0, 4)) * places.filling, 0)
    sums = weights.sum(axis=1, keepdims=True)
    changed, row = np.unique(rows, return_inverse=True)
    by_row = csr_array((shares, (row, which)), (len(changed), len(distinct)), np.float32)
    dense[changed] += by_row @ (weights / (sums + 1e-300)).astype(np.float32)
    is_spread: Bools = sums[which, 0] > 0
    return is_spread


def _are_far(spots: Spots, places: Places) -> Bools:
    """Which spots are named places outside the model's area."""
    nearest = places.points[places.nearest_to(spots.geometry)]
    is_named: Bools = spots.kinds != NO_KIND
    return is_named & (distance_km(spots.points, nearest) > places.scale_km)
