"""The options of `geolect locate --aggregate`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

from geolect.runtime.errors import GeolectError

if TYPE_CHECKING:
    import polars as pl

    from geolect.methods.base import Geolocator


@dataclass(frozen=True, kw_only=True)
class AggregateOptions:
    """Counts per area in place of a row per post.

    Parameters
    ----------
    aggregate
        Write probability-weighted counts per area, with 90% intervals, instead of positions.
    per
        The areas to count in. By default, the cells of a grid.
    cell_km
        The side of the grid's cells. By default it follows the model's scale.
    regions
        Polygons in a GeoJSON or GIS file: count in each, or without --aggregate add the column
        region, which names the one that holds each prediction.
    region_name
        The property that names the polygons, where it is not found.
    prior
        Estimate how the posts as a whole are spread, or take the training posts' spread and
        give plain sums of probabilities. It is estimated unless --match chose the posts.
    """

    aggregate: bool = False
    per: Literal["grid", "country", "region", "town"] | None = None
    cell_km: float | None = None
    regions: Path | None = None
    region_name: str | None = None
    prior: Literal["estimated", "training"] | None = None

    def __post_init__(self) -> None:
        refined = self.per or self.prior or self.cell_km is not None
        if refined and not self.aggregate:
            raise GeolectError("--per, --cell-km and --prior go with --aggregate")
        if self.per and self.regions:
            raise GeolectError("give --per or --regions, not both")
        if self.region_name and not self.regions:
            raise GeolectError("--region-name goes with --regions")


Aggregating = Annotated[
    AggregateOptions, Parameter(name="*", group=Group("Counts per area", sort_key=8))
]

DEFAULT_AGGREGATING = AggregateOptions()


def aggregate_table(
    model: "Geolocator",
    batches: "Iterable[pl.DataFrame]",
    options: AggregateOptions,
    *,
    by_author: bool,
    within: str | None,
    output: Path | None = None,
    matched: bool = False,
) -> "pl.DataFrame":
    """The counts that `options` ask for. Only an `output` for maps gets the areas' shapes.

    `matched` says that the posts were chosen by their text, which leaves each one's probabilities
    right as they are.
    """
    from geolect.geo.regions import Regions
    from geolect.insight.counts import count_per_area
    from geolect.io.writers import holds_shapes

    per = Regions.read(options.regions, options.region_name) if options.regions else options.per
    counts = count_per_area(
        model,
        batches,
        per or "grid",
        cell_km=options.cell_km,
        by_author=by_author,
        within=within,
        training_prior=options.prior == "training" if options.prior else matched,
    )
    return counts if holds_shapes(output) else counts.drop("geometry")
