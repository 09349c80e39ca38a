"""A filled file, and how good the filling is."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from geolect.core.corpus import Corpus
from geolect.core.distribution import Distribution
from geolect.geo.clusters import distinct_points
from geolect.geo.privacy import Whereabouts
from geolect.methods.fusion.estimator import Fusion
from geolect.methods.fusion.filling.evidence import NAMES, OWN_POINTS
from geolect.methods.fusion.filling.filler import Filler
from geolect.runtime.arrays import Ints
from geolect.text.ragged import Ragged
from geolect.workflows.filling.errors import errors_of, expected

# Rows of the file, the row of the distribution that is each one's, and the distribution.
RowDistributions = tuple[Ints, Ints, Distribution]


@dataclass(frozen=True, eq=False)
class Filling:
    """located: the added columns, row for row. authors: each row's.
    errors: those to expect of the inferred rows, as `filling.errors` describes them.
    at_homes: whether some rows were simply put at their author's known point.
    model, filler: what was learned, or None where there was too little to learn from.
    distributions: gives them in batches. Rows that have a point, or that `by_author` put at their
        author's, may be left out.
    """

    located: pl.DataFrame
    authors: pl.Series
    errors: pl.DataFrame
    at_homes: bool
    model: Fusion | None = None
    filler: Filler | None = None
    distributions: Callable[[], Iterable[RowDistributions]] = list

    @cached_property
    def expected(self) -> dict[str, Any]:
        """The `median_km` and `within_km` to expect of the inferred rows."""
        return expected(self.errors, self.located["pred_lat"].null_count())

    @property
    def held_out(self) -> pl.DataFrame:
        """Those of the `errors` that were measured on this file's hidden points."""
        return self.errors.drop_nulls("radius_km")

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `fill --json` prints."""
        given = int((self.located["located_by"] == "given").sum())
        rests_on = "gazetteer" if self.model is None else "fusion"
        evidence = [] if self.filler is None else self.filler.kinds
        if self.model is None and "named_place" in self.located.columns:
            evidence = [NAMES]
        return {
            "given": given,
            "inferred": len(self.located) - given,
            "unplaced": self.located["pred_lat"].null_count(),
            "rests_on": rests_on if given < len(self.located) else None,
            "evidence": [*evidence, OWN_POINTS] if self.at_homes else evidence,
            "expected": self.expected,
        }

    def gains(self) -> pl.DataFrame:
        """A row for each kind of `evidence`: the `share` of rows that have it, and the `median_km`
        and shares `within_N_km` on held-out rows with it and the kinds before it."""
        filler, rows = self.filler, []
        if filler is None or not len(filler.weights):
            return pl.DataFrame()
        for count, kind in enumerate(filler.kinds, start=1):
            errors_km = filler.errors_with(filler.kinds[:count])
            figures = expected(errors_of(1, errors_km, weights=filler.weights))
            within = {f"within_{km}_km": share for km, share in figures["within_km"].items()}
            about = {"evidence": kind, "share": filler.share_with(kind)}
            rows.append(about | {"median_km": figures["median_km"]} | within)
        return pl.DataFrame(rows)

    def public_places(self) -> pl.DataFrame:
        """`pred_lat`, `pred_lon` and `located_by`, no finer than a model may hold a point.

        An inferred place may be a copy of a known point, so only given rows count as people.
        """
        table = self.located.select("pred_lat", "pred_lon", "located_by")
        points = table["pred_lat", "pred_lon"].to_numpy(writable=True)
        is_given, is_placed = (table["located_by"] == "given").to_numpy(), ~np.isnan(points[:, 0])
        if not is_given.any():
            return table
        authors = self.authors.filter(is_given)
        given = Corpus.of([""] * len(authors), points[is_given], authors, keep_duplicates=True)
        distinct, which = distinct_points(points[is_placed])
        at_points = Ragged.singly(which[is_given[is_placed]])
        public, _ = Whereabouts(distinct, given.headcount(at_points, len(distinct))).public()
        points[is_placed] = public[which]
        return table.with_columns(pred_lat=points[:, 0], pred_lon=points[:, 1]).fill_nan(None)
