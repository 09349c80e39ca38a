"""The options of every command that trains, and the posts that they select."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Group, Parameter

from geolect.cli.parameters import Coordinates
from geolect.io import ReadOptions
from geolect.runtime.errors import GeolectError

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, kw_only=True)
class TrainingOptions:
    """What to learn from.

    Parameters
    ----------
    by_author
        Pool each author's posts, and locate authors rather than posts.
    label
        Also predict this column, such as a state or a district.
    regions
        Also predict which polygon of this GeoJSON file a post lies in.
    region_name
        The property that names those polygons.
    also
        Read this column as evidence too. A profile's location and a post's language are read
        without it. Repeat it for more.
    clean
        Leave out duplicates, check-ins and very active or very connected accounts.
    dev
        A development split, for early stopping and tuning. Repeat it for more files.
    drop_point
        Leave out the posts at LAT,LON, such as a platform's stand-in for a city.
    seed
        Fixes everything random.
    """

    by_author: bool = False
    label: str | None = None
    regions: Path | None = None
    region_name: str | None = None
    also: tuple[str, ...] = ()
    clean: bool = False
    dev: tuple[str, ...] = ()
    drop_point: Annotated[tuple[str, ...], Coordinates] = ()
    seed: int = 0

    def __post_init__(self) -> None:
        check_labels(self.label, self.regions, self.region_name)
        if self.label in self.also:
            raise GeolectError(f"{self.label!r} cannot be both the label to predict and evidence")

    @property
    def inputs(self) -> list[str | Path | None]:
        """The files that these options read."""
        return [*self.dev, self.regions]

    @property
    def label_column(self) -> str | None:
        """The column of `read`'s posts that holds their labels, if they have any."""
        return self.label or ("label" if self.regions else None)

    def read(self, sources: Sequence[str], reading: ReadOptions) -> "pl.DataFrame":
        """The usable posts, with a column `label` if there is one to learn."""
        from geolect.io import read_located

        extra = [self.label, *self.also] if self.label else self.also
        posts = read_located(
            sources, reading, by_author=self.by_author, clean=self.clean, extra=extra
        )
        return next(labelled([posts], self.label, self.regions, self.region_name))

    def read_dev(self, reading: ReadOptions) -> "pl.DataFrame | None":
        return self.read(self.dev, reading) if self.dev else None

    def experiment_arguments(self, reading: ReadOptions) -> dict[str, Any]:
        """These options as `geolect.compare` and `geolect.tune` take them."""
        return {
            "dev": self.read_dev(reading),
            "by_author": self.by_author,
            "label": self.label_column,
            "also": self.also,
            "drop_points": self.drop_point,
            "seed": self.seed,
        }


def check_labels(column: str | None, regions: Path | None, name: str | None) -> None:
    if column and regions:
        raise GeolectError("give --label or --regions, not both")
    if name and not regions:
        raise GeolectError("--region-name names an attribute of --regions, which is missing")


def labelled(
    batches: "Iterable[pl.DataFrame]", column: str | None, regions: Path | None, name: str | None
) -> "Iterator[pl.DataFrame]":
    """The batches with a column `label`, copied from `column` or found from `regions`."""
    if regions is None:
        return (posts.with_columns(label=column) if column else posts for posts in batches)

    from geolect.geo.regions import Regions

    polygons = Regions.read(regions, name)
    return (
        posts.with_columns(label=polygons.names_at(posts["lat", "lon"].to_numpy()))
        for posts in batches
    )


Training = Annotated[TrainingOptions, Parameter(name="*", group=Group("Training", sort_key=5))]

DEFAULT_TRAINING = TrainingOptions()
