"""The options of `--aggregate`."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Group, Parameter

from geolect.runtime.errors import GeolectError

if TYPE_CHECKING:
    import polars as pl

    from geolect.geo.regions import Regions
    from geolect.insight.counts import Counting
    from geolect.insight.parts import Parts
    from geolect.methods.base import Geolocator
    from geolect.runtime.arrays import Floats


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
    every
        Count each period apart, in UTC. Weeks start on Monday.
    group
        Count each value of this column apart.
    share
        With --match or --group, add each count's share of all posts in its area and period.
    prior
        Estimate how the posts as a whole are spread, or take the training posts' spread and
        give plain sums of probabilities. It is estimated unless --match chose the posts.
    """

    aggregate: bool = False
    per: Literal["grid", "country", "region", "town"] | None = None
    cell_km: float | None = None
    regions: Path | None = None
    region_name: str | None = None
    every: Literal["day", "week", "month"] | None = None
    group: str | None = None
    share: bool = False
    prior: Literal["estimated", "training"] | None = None

    def __post_init__(self) -> None:
        for name in ("per", "cell_km", "every", "group", "share", "prior"):
            if getattr(self, name) not in (None, False) and not self.aggregate:
                raise GeolectError(f"--{name.replace('_', '-')} goes with --aggregate")
        if self.per and self.regions:
            raise GeolectError("give --per or --regions, not both")
        if self.region_name and not self.regions:
            raise GeolectError("--region-name goes with --regions")

    @cached_property
    def polygons(self) -> "Regions | None":
        from geolect.geo.regions import Regions

        return Regions.read(self.regions, self.region_name) if self.regions else None

    def with_regions(self, located: "pl.DataFrame") -> "pl.DataFrame":
        """Add the column `region`, if there are polygons."""
        from geolect.io.frames import with_columns

        if self.polygons is None:
            return located
        names = self.polygons.names_at(located["pred_lat", "pred_lon"].to_numpy())
        added: pl.DataFrame = with_columns(located, names.to_frame())
        return added

    def check(self, match: str | None) -> None:
        """Refuse faulty polygons or parts before any long work."""
        if self.polygons is not None or self.aggregate:
            self.parts(match)

    def parts(self, match: str | None) -> "Parts":
        from geolect.insight.parts import Parts

        return Parts(self.every, self.group, match, self.share)

    def counting(
        self,
        model: "Geolocator",
        match: str | None,
        within: str | None = None,
        near: "Floats | None" = None,
    ) -> "Counting":
        """An empty table of the counts that these options ask for."""
        from geolect.insight.counts import Counting

        per, parts = self.polygons or self.per or "grid", self.parts(match)
        return Counting(model, per, parts, cell_km=self.cell_km, within=within, near=near)

    def write(self, counting: "Counting", output: Path | None) -> None:
        """Write the counts. Only a format for maps gets the areas' shapes."""
        from geolect.io.writers import holds_shapes, write_table

        counts = counting.table(None if self.prior is None else self.prior == "training")
        write_table([counts if holds_shapes(output) else counts.drop("geometry")], output)


Aggregating = Annotated[
    AggregateOptions, Parameter(name="*", group=Group("Counts per area", sort_key=8))
]

DEFAULT_AGGREGATING = AggregateOptions()
