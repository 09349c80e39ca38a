"""Telling true points from boxes, placeholders, swapped columns and metres."""

import numpy as np
import polars as pl

from geolect.geo.sphere import KM_PER_DEGREE
from geolect.geo.towns import describe_area, town_distances_km
from geolect.io.columns import BOX_ROLES
from geolect.io.options import ReadOptions
from geolect.io.report import counted
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError

SAMPLE = 31
BOX_SIZES_KM = (1, 5, 25, 100)

_REMOTE_KM = 30  # nearly all posts come from closer to a town than this
_MENDED = 10  # swapping must bring the points this many times nearer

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
    if not len(points):
        return
    sample = points[np.linspace(0, len(points) - 1, min(len(points), SAMPLE)).astype(int)]
    sizes = np.abs(sample).max(axis=1)
    if np.quantile(sizes, 0.5, method="lower") > 360:
        lat, lon = sample[sizes.argmax()]
        raise GeolectError(
            f"{file}: the coordinates ({columns}) are not degrees: {lat:.10g}, {lon:.10g}. They "
            "look projected, in metres, or have lost their decimal mark. Convert them to WGS 84 "
            "latitude and longitude (EPSG:4326)"
        )
    if options.trust_coordinates or (given := _typical_km(sample)) <= _REMOTE_KM:
        return
    if (swapped := _typical_km(sample[:, ::-1])) <= _REMOTE_KM * 10 and swapped * _MENDED < given:
        fault = (
            "most latitudes lie beyond 90°"
            if np.isinf(given)
            else (f"the points lie some {given:,.0f} km from any town")
        )
        mend = "Leave out" if options.swap_coordinates else "Give"
        raise GeolectError(
            f"{file}: latitude and longitude ({columns}) look swapped: {fault}, and swapped they "
            f"lie {describe_area(sample[:, ::-1])}. {mend} --swap-coordinates to exchange them, "
            "or give --trust-coordinates if they are right"
        )


def _typical_km(points: Floats) -> float:
    """The distance to a town that two thirds of the points stay within. Off the Earth is far."""
    on_earth = (np.abs(points[:, 0]) <= 90) & (np.abs(points[:, 1]) <= 180)
    km = np.where(on_earth, town_distances_km(np.where(on_earth[:, None], points, np.nan)), np.inf)
    return float(np.sort(km)[(2 * len(km) - 1) // 3])
