"""Counts per area, in which each post is shared out by its probabilities. See docs/counts.md."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from geolect.geo.regions import Regions
from geolect.geo.sphere import Bounds
from geolect.insight.areas import Areas
from geolect.insight.nearby import needing_probabilities
from geolect.methods.base import Geolocator
from geolect.methods.pooling import AuthorPool
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.runtime.arrays import Floats
from geolect.runtime.threads import spans
from geolect.text.ragged import Counts

_Z = 1.645  # for 90%


def count_per_area(
    model: Geolocator,
    posts: pl.DataFrame | Iterable[pl.DataFrame],
    per: str | Regions = "grid",
    *,
    cell_km: float | None = None,
    by_author: bool = False,
    within: str | Sequence[float] | None = None,
) -> pl.DataFrame:
    """A row for each area."""
    model = needing_probabilities(model, "count posts per area")
    places, kept = model.places_, slice(None)
    if within is not None:
        places, kept = places.inside(Bounds.parse(within))
    areas = Areas.of(places, per, cell_km)
    batches = [posts] if isinstance(posts, pl.DataFrame) else posts
    total, n = np.zeros(len(places)), 0
    for batch in batches:
        for dense in model.distribution_batches(model.count(batch["text"].to_list())):
            total += dense[:, kept].sum(axis=0)
            n += len(dense)
    count = total @ areas.shares
    return areas.table.with_columns(
        count=count,
        count_low=count,
        count_high=count,
        count_no_text=n * places.prior @ areas.shares,
    )
