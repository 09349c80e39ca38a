"""Telling true points from boxes, placeholders, swapped columns and metres."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
import polars as pl

from geolect.geo.sphere import KM_PER_DEGREE
from geolect.geo.swaps import SAMPLE, check_not_swapped, sample_of
from geolect.io.columns import BOX_ROLES, POINT_ROLES, Layout
from geolect.io.report import counted
from geolect.io.tables import FileBatch
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log

BOX_SIZES_KM = (1, 5, 25, 100)

_west, _south, _east, _north = map(pl.col, BOX_ROLES)
_width = (_east - _west) % 360
_centre_lat = (_south + _north) / 2
_centre_lon = pl.when((_lon := _west + _width / 2) > 180).then(_lon - 360).otherwise(_lon)
_diagonal = ((_width * _centre_lat.radians().cos()) ** 2 + (_north - _south) ** 2).sqrt()
BOX_KM = pl.when(pl.col("lat").is_null()).then(_diagonal * KM_PER_DEGREE)


def with_box_centres(frame: pl.DataFrame, largest_km: float) -> pl.DataFrame:
    """Give posts with no point the centre of their place's box, if it is small enough."""
    admitted = pl.when(BOX_KM.le(largest_km))
    return frame.with_columns(
        lat=admitted.then(_centre_lat).otherwise("lat"),
        lon=admitted.then(_centre_lon).otherwise("lon"),
    )


def count_boxes(frame: pl.DataFrame) -> Ints:
    """How many posts have only a place's box: up to each of `BOX_SIZES_KM`, and then in all."""
    sizes = np.empty(0)
    if BOX_ROLES[0] in frame.columns:
        sizes = frame.select(BOX_KM).to_series().drop_nulls().to_numpy()
    return np.array([(sizes <= km).sum() for km in (*BOX_SIZES_KM, np.inf)])


def advise_on_boxes(counts: Ints) -> None:
    """Say what `--place-box-km` would add, if anything, given the sum of `count_boxes`."""
    if counts[-1]:
        gains = (f"{n:,} at {km} km" for n, km in zip(counts, BOX_SIZES_KM, strict=False))
        log.warning(
            "Found %s with a place box but no exact point. "
            "--place-box-km N admits the centres of boxes up to that size: %s.",
            counted(counts[-1], "post"),
            ", ".join(gains),
        )


def with_checked_points(batches: Iterator[FileBatch]) -> Iterator[FileBatch]:
    """One file's batches. Its points are checked as soon as there are enough, or no more."""
    seen = np.empty((0, 2))
    for batch in batches:
        given = batch.frame["lat", "lon"].drop_nulls()
        some = given.gather_every(len(given) // 1000 + 1).to_numpy()
        seen = np.vstack([seen, some[some.any(axis=1)]])
        if len(seen) >= SAMPLE or (len(seen) and batch.source.ended):
            _check(seen, batch.layout)
            yield from chain([batch], batches)
            return
        yield batch
    _check(seen, batch.layout)


def _check(points: Floats, layout: Layout) -> None:
    """Refuse `points` (n, 2) that are projected, or that lie near towns only once swapped."""
    if not len(sample := sample_of(points)):
        return
    file, options = layout.file, layout.options
    names = [layout.roles[role] for role in POINT_ROLES if role in layout.roles]
    columns = ", ".join(names) or f"from {options.join}"
    sizes = np.abs(sample).max(axis=1)
    if np.quantile(sizes, 0.5, method="lower") > 360:
        lat, lon = sample[sizes.argmax()]
        raise GeolectError(
            f"{file}: the coordinates ({columns}) are not degrees: {lat:.10g}, {lon:.10g}. They "
            "look projected, in metres, or have lost their decimal mark. Convert them to WGS 84 "
            "latitude and longitude (EPSG:4326)"
        )
    if not options.trust_coordinates:
        mend = "Leave out" if options.swap_coordinates else "Give"
        check_not_swapped(
            sample,
            f"{file}: latitude and longitude ({columns})",
            f"{mend} --swap-coordinates to exchange them, or give --trust-coordinates if they are "
            "right",
        )
