"""Telling true points from boxes, placeholders, swapped columns and metres."""

import numpy as np
import polars as pl

from geolect.geo.sphere import KM_PER_DEGREE
from geolect.geo.swaps import check_not_swapped, sample_of
from geolect.io.columns import BOX_ROLES
from geolect.io.options import ReadOptions
from geolect.io.report import counted
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError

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


class BoxTally:
    """Counts the posts that have only a place's box, by its size."""

    def __init__(self) -> None:
        self._counts = np.zeros(len(BOX_SIZES_KM) + 1, np.int64)

    def add(self, frame: pl.DataFrame) -> None:
        """Count a batch."""
        if BOX_ROLES[0] in frame.columns:
            sizes = frame.select(BOX_KM).to_series().drop_nulls().to_numpy()
            self._counts += [(sizes <= km).sum() for km in (*BOX_SIZES_KM, np.inf)]

    def advice(self) -> str:
        """What `--place-box-km` would add, if anything."""
        if not self._counts[-1]:
            return ""
        gains = (f"{n:,} at {km} km" for n, km in zip(self._counts, BOX_SIZES_KM, strict=False))
        return (
            f"Found {counted(self._counts[-1], 'post')} with a place box but no exact point. "
            f"--place-box-km N admits the centres of boxes up to that size: {', '.join(gains)}."
        )


def check_points(points: Floats, file: str, columns: str, options: ReadOptions) -> None:
    """Refuse `points` (n, 2) that are projected, or that lie near towns only once swapped."""
    if not len(sample := sample_of(points)):
        return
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
