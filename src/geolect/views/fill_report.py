"""The report of `geolect fill`: how good the filling is, and what each kind of evidence added."""

import numpy as np
import polars as pl

from geolect.views import charts
from geolect.views.maps import prediction_map
from geolect.views.report import HtmlReport
from geolect.workflows.filling.result import Filling

_DRAWS = 20_000


def fill_report(filling: Filling) -> HtmlReport:
    """It holds no post's text, author or point."""
    inferred = filling.located.filter(located_by="inferred")
    within = filling.expected["within_km"]
    # The distance at which the expected share is nearest to a half tells the methods apart best.
    telling_km = min(within, key=lambda km: abs(within[km] - 0.5), default=None)
    drawn, gains, coverage, held_out = {}, filling.gains(), None, filling.held_out
    if filling.located["pred_lat"].count():
        drawn["map"] = prediction_map(filling.public_places())
    if len(held_out):
        weights = held_out["weight"].to_numpy()
        held_out = held_out.with_columns(in_radius=pl.col("error_km") <= pl.col("radius_km"))
        coverage = np.average(held_out["in_radius"], weights=weights)
        # Calibration's bars should be those of the sample that the weights are worth.
        worth = max(round(weights.sum() ** 2 / (weights**2).sum()), 1)
        many, few = ({"held-out rows": _by_weight(held_out, n)} for n in (_DRAWS, worth))
        drawn["error_curve"] = charts.error_curve(many)
        drawn["error_by_share_kept"] = charts.error_by_share_kept(many)
        drawn["calibration"] = charts.calibration(few)
    if len(gains):
        drawn["gains"] = charts.evidence_gains(gains["evidence"], gains[f"within_{telling_km}_km"])
    return HtmlReport.of(
        "fill.html",
        drawn,
        **filling.summary,
        telling_km=telling_km,
        narrow={km: (inferred["radius_km"] <= float(km)).sum() for km in within},
        median_radius_km=inferred["radius_km"].median(),
        coverage=coverage,
        held_out=len(held_out),
        partly_foretold=len(held_out) < len(filling.errors),
        gains=gains.to_dicts(),
    )


def _by_weight(rows: pl.DataFrame, count: int) -> pl.DataFrame:
    """Rows at even steps through their total `weight`, so that they need none."""
    rows = rows.sort("in_radius", "radius_km")
    running = rows["weight"].cum_sum().to_numpy()
    steps = (np.arange(count) + 0.5) / count * running[-1]
    return rows[pl.Series(np.searchsorted(running, steps))]
