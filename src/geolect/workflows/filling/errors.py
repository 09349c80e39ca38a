"""The errors to expect of filled rows, as tables of `error_km`, `radius_km` and `weight`.

A weight is the number of filled rows that an error stands for. `radius_km` is null where the error
was not measured on this file.
"""

from typing import Any

import numpy as np
import polars as pl

from geolect.core.held_out import RADII_KM
from geolect.methods.gazetteer.whole_file import expected_shares
from geolect.runtime.arrays import Floats

_SCHEMA = pl.Schema(dict.fromkeys(("error_km", "radius_km", "weight"), pl.Float64))
NO_ERRORS = _SCHEMA.to_frame()


def errors_of(
    rows: float,
    errors_km: Floats,
    radii_km: Floats | float | None = None,
    weights: Floats | None = None,
) -> pl.DataFrame:
    """Errors that stand for so many `rows`, all alike unless they have `weights`."""
    if not rows or not len(errors_km):
        return NO_ERRORS
    weights = np.ones(len(errors_km)) if weights is None else weights
    columns = {"error_km": errors_km, "radius_km": radii_km, "weight": weights}
    return pl.DataFrame(columns, _SCHEMA).with_columns(pl.col("weight") * (rows / weights.sum()))


def errors_on_curve(km: Floats, shares: Floats) -> Floats:
    """Errors of which these `shares` lie within these distances."""
    steps = (np.arange(200) + 0.5) / 200
    errors_km: Floats = np.exp(np.interp(steps, shares, np.log(km)))
    return errors_km


def errors_of_names(named: pl.DataFrame) -> pl.DataFrame:
    """Those to expect of rows that `Gazetteer.locate_file` placed."""
    if named.is_empty():
        return NO_ERRORS
    return errors_of(len(named), errors_on_curve(*expected_shares(named)))


def expected(errors: pl.DataFrame, unplaced: int = 0) -> dict[str, Any]:
    """The `median_km` of the rows that have a place, and `within_km` as shares of all."""
    errors_km, weights = errors["error_km"].to_numpy(), errors["weight"].to_numpy()
    rows, median = weights.sum() + unplaced, None
    if len(errors):
        median = float(np.quantile(errors_km, 0.5, weights=weights, method="inverted_cdf"))
    shares = {km: weights[errors_km <= km].sum() / rows for km in RADII_KM if rows}
    within = {f"{km:g}": round(float(share), 4) for km, share in shares.items()}
    return {"median_km": median, "within_km": within}
