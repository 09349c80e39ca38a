"""Counts per area, in which each post is shared out by its probabilities. See docs/counts.md."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl

from geolect.core.pooling import AuthorPool
from geolect.core.posts import Posts
from geolect.geo.regions import Regions
from geolect.geo.sphere import Bounds
from geolect.insight.areas import Areas
from geolect.insight.nearby import needing_probabilities
from geolect.insight.shift import shift_factors
from geolect.insight.tally import Tally
from geolect.methods.base import Geolocator
from geolect.runtime.arrays import Floats
from geolect.runtime.feedback import log
from geolect.workflows.locate import pool_authors

_Z = 1.645  # for 90%
# The rest were chosen on authors held out of five corpora's training splits.
_AUTHOR_CORRELATION = 0.1  # between the errors of two posts by one author
_MODEL_ERROR = 0.2  # relative, in the part of a count that comes from uncertain posts
_SHIFT_DOUBT, _FINE_SHIFT_DOUBT = 2.0, 1.5


def count_per_area(
    model: Geolocator,
    posts: pl.DataFrame | Iterable[pl.DataFrame],
    per: str | Regions = "grid",
    *,
    cell_km: float | None = None,
    by_author: bool = False,
    within: str | Sequence[float] | None = None,
    training_prior: bool = False,
) -> pl.DataFrame:
    """Count posts, or batches of them, that have `text` and perhaps `author`.

    per: "grid" (with `cell_km`), "country", "region", "town", or polygons.
    by_author: count authors, each located by all their posts. A model trained so always does.
    within: assume that the posts come from this box, as south, west, north, east.
    training_prior: give plain sums of probabilities, without estimating how the posts as a whole
        are spread compared with the training posts. That suits posts chosen by their text.

    Returns a row for each area: `area`, `count`, its 90% interval from `count_low` to
    `count_high`, `count_no_text`, `lift` (the ratio of the two counts), `lat` and `lon` of its
    middle, a cell's edges, and `geometry` as GeoJSON.
    """
    model = needing_probabilities(model, "count posts per area")
    places, kept = model.places_, None
    if within is not None:
        places, kept = places.inside(Bounds.parse(within))
    areas = Areas.of(places, per, cell_km)
    tally, pooled = Tally(places, areas.shares), by_author or model.by_author
    batches = [posts] if isinstance(posts, pl.DataFrame) else posts
    for rows in _rows(model, batches, tally, pooled):
        for dense in (each.dense() for each in model.distributions(rows)):
            tally.add(dense if kept is None else _conditioned(dense[:, kept], places.filling))
    log.info("Counted %s %s.", f"{tally.count:,}", "authors" if pooled else "posts")

    is_calibrated = model.method == "fusion"
    if not is_calibrated:
        log.warning(
            "%s's probabilities are not calibrated, so these counts may be biased beyond their "
            "intervals. The default method, fusion, is made for counting.",
            model.method,
        )
    plain = count = coarse = fine = tally.totals @ areas.shares
    if is_calibrated and tally.count:
        shifted = [tally.totals * factors for factors in shift_factors(places, tally.sample)]
        # Factors from a sample keep the total only roughly.
        coarse, fine = (totals * (tally.count / totals.sum()) @ areas.shares for totals in shifted)
        count = plain if training_prior else coarse
    low, high = _interval(coarse, plain, fine, tally, model.footprint_.documents)
    no_text = (tally.count * places.prior.astype(np.float64)) @ areas.shares
    figures = {
        "count": count.round(3),
        "count_low": np.floor(low + 1e-3).astype(np.int64),
        "count_high": np.ceil(high - 1e-3).astype(np.int64),
        "count_no_text": no_text.round(3),
        "lift": (count / np.where(no_text > 1e-6, no_text, np.nan)).round(3),
    }
    columns = (pl.Series(name, values, nan_to_null=True) for name, values in figures.items())
    table = areas.table.select("area", *columns, pl.exclude("area"))
    if isinstance(per, Regions) or per == "grid":
        return table
    return table.sort("count", descending=True, maintain_order=True)


def _rows(
    model: Geolocator, batches: Iterable[pl.DataFrame], tally: Tally, pooled: bool
) -> Iterator[Posts | AuthorPool]:
    """What is counted: posts as they arrive, or authors once all have."""
    if pooled:
        yield pool_authors(model, batches)
        return
    for batch in batches:
        if "author" in batch.columns:
            tally.add_authors(batch["author"])
        yield model.posts_of(batch["text"], batch)


def _conditioned(dense: Floats, prior: Floats) -> Floats:
    weights: Floats = dense + np.float32(1e-20) * prior  # a row of zeros becomes the prior
    weights /= weights.sum(axis=1, keepdims=True)
    return weights


def _interval(
    count: Floats, plain: Floats, fine: Floats, tally: Tally, trained_on: int
) -> tuple[Floats, Floats]:
    """Add up, as independent errors: chance, the model's own error, and doubt about the shift."""
    unsure = tally.uncertainty()
    # Chance is that of these posts and of the training posts. It is a score interval, which
    # stays wide where the count is nil.
    inflation = (1 + _AUTHOR_CORRELATION * tally.fellow_posts()) * (1 + tally.count / trained_on)
    k = _Z**2 * unsure * inflation
    reach = np.sqrt(k * count + k**2 / 4)
    ends = []
    for sign in (-1, 1):
        errors = [
            reach + sign * k / 2,
            count * np.expm1(sign * _Z * _MODEL_ERROR * unsure),
            _SHIFT_DOUBT * (count - plain),
            _FINE_SHIFT_DOUBT * np.maximum(sign * (fine - count), 0),
        ]
        ends.append(np.clip(count + sign * np.linalg.norm(errors, axis=0), 0, tally.count))
    return ends[0], ends[1]
