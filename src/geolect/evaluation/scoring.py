"""The metrics, from a stream of outcomes of which only a few bytes a post are kept."""

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import polars as pl

from geolect.core.held_out import RADII_KM as RADII_KM
from geolect.evaluation.outcomes import outcomes_of_table
from geolect.evaluation.overlap import Overlap
from geolect.methods.base import Geolocator
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log

SHARES = {
    "same_cell": "cell_accuracy",
    "same_label": "label_accuracy",
    "in_radius": "radius_coverage",
}


def evaluate(model: Geolocator, posts: Any, *, by_author: bool = False) -> dict[str, Any]:
    """The figures of `geolect evaluate --json`, for posts as `geolect.read` gives them."""
    overlap = Overlap(model)
    figures = summarise([outcomes_of_table(model, posts, by_author, overlap)]) | overlap.figures()
    if "warning" in figures:
        log.warning("%s", figures["warning"])
    return figures


def summarise(
    batches: Iterable[pl.DataFrame], radii_km: Collection[float] = RADII_KM
) -> dict[str, Any]:
    """The metrics of all outcomes, and under `without_stand_ins` of those at no stand-in point."""
    verdicts = pl.selectors.by_name("at_stand_in", *SHARES, require_all=False)
    kept = [batch.select(pl.col("error_km").cast(pl.Float32), verdicts) for batch in batches]
    if not sum(map(len, kept)):
        raise GeolectError("there is no post with a point to evaluate on")
    table = pl.concat(kept, rechunk=False)
    figures = metrics(table, radii_km)
    if table["at_stand_in"].any() and not table["at_stand_in"].all():
        figures["without_stand_ins"] = metrics(table.filter(~pl.col("at_stand_in")), radii_km)
    return figures


def metrics(table: pl.DataFrame, radii_km: Collection[float] = RADII_KM) -> dict[str, Any]:
    """Errors in km and shares from 0 to 1, for one table of outcomes.

    If some rows got no answer, `located_share` is the share that did. The others count as misses
    in `within_km`, and are left out of the errors and the radius's coverage.
    """
    errors, answered = table["error_km"].to_numpy(), table["error_km"].drop_nulls().to_numpy()
    figures = {
        "n": len(errors),
        "mean_km": float(answered.mean(dtype=np.float64)) if len(answered) else None,
        "median_km": float(np.median(answered)) if len(answered) else None,
        "within_km": {f"{km:g}": float((errors <= km).mean()) for km in sorted(radii_km)},
    }
    if len(answered) < len(errors):
        figures["located_share"] = len(answered) / len(errors)
    shares = {name: table[column].mean() for column, name in SHARES.items() if column in table}
    return figures | {name: share for name, share in shares.items() if share is not None}
