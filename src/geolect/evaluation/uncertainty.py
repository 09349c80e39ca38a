"""How far chance could move a score, or a difference between two methods."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from geolect.evaluation.scoring import SHARES
from geolect.runtime.arrays import Bools, Floats, Ints

LEVEL = 0.95


def intervals(
    outcomes: pl.DataFrame, groups: Ints, radii_km: Sequence[float], resamples: int, seed: int
) -> dict[str, Any]:
    """Percentile bootstrap intervals as `[low, high]`, under the keys of `metrics`.

    Whole groups, numbered from 0, are drawn, since one author's posts tend to err together.
    One group gives no interval.
    """
    count = int(groups.max()) + 1
    if count < 2 or not resamples:
        return {}
    order = np.argsort(outcomes["error_km"].to_numpy(), kind="stable")
    errors, owners = outcomes["error_km"].to_numpy()[order], groups[order]
    radii = sorted(radii_km)
    verdicts = {SHARES[name]: outcomes[name] for name in SHARES if name in outcomes.columns}
    verdicts = {name: column for name, column in verdicts.items() if column.count()}

    # Every metric but the median is a ratio of two sums over the drawn groups.
    everyone = np.ones(len(errors))
    ratios = [(errors, everyone), *((errors <= km, everyone) for km in radii)]
    for column in verdicts.values():
        known = column.is_not_null().to_numpy()
        ratios.append((column.fill_null(False).to_numpy()[order], known[order]))
    sums = np.array([[np.bincount(owners, part, count) for part in pair] for pair in ratios])

    random = np.random.default_rng(seed)
    drawn = np.full((resamples, 1 + len(ratios)), np.nan)
    for row in drawn:
        times = np.bincount(random.integers(count, size=count), minlength=count)
        row[0] = _weighted_median(errors, times[owners])
        above, below = (sums @ times.astype(np.float64)).T
        np.divide(above, below, out=row[1:], where=below > 0)

    tails = [(1 - LEVEL) / 2, (1 + LEVEL) / 2]
    median, mean, *shares = np.nanquantile(drawn, tails, axis=0).T.tolist()
    within = {f"{km:g}": share for km, share in zip(radii, shares, strict=False)}
    others = dict(zip(verdicts, shares[len(radii) :], strict=True))
    return {"mean_km": mean, "median_km": median, "within_km": within, **others}


def _weighted_median(ascending: Floats, repeats: Ints) -> float:
    ends = repeats.cumsum()
    middle = np.searchsorted(ends, [(ends[-1] - 1) // 2, ends[-1] // 2], side="right")
    return float(ascending[middle].mean())


def mcnemar(best: Bools, other: Bools, groups: Ints) -> dict[str, Any]:
    """McNemar's exact two-sided test on which rows each of two methods got right.

    `p` takes the rows as independent. Where groups hold several rows, `p_by_author` does not:
    it sets the total difference against the groups' own, by the normal approximation.
    """
    from scipy.special import bdtr

    only_best, only_other = int((best & ~other).sum()), int((other & ~best).sum())
    tail = bdtr(min(only_best, only_other), only_best + only_other, 0.5)
    test = {"only_best": only_best, "only_this": only_other, "p": min(1.0, 2 * float(tail))}
    differences = np.bincount(groups, best.astype(np.float64) - other)
    if len(differences) < len(groups):
        spread = math.sqrt(2 * (differences**2).sum())
        test["p_by_author"] = math.erfc(abs(differences.sum()) / spread) if spread else 1.0
    return test
