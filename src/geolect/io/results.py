"""Reading back what `geolect locate` or `geolect fill` wrote."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from geolect.io.columns import Layout
from geolect.io.inputs import find_inputs
from geolect.io.options import ReadOptions
from geolect.io.report import RowReport
from geolect.io.shapes import as_geojson
from geolect.io.tables import carried_as, read_file
from geolect.io.values import as_degrees, as_text
from geolect.runtime.errors import GeolectError

_OF_PREDICTIONS = ("pred_lat", "pred_lon", "posts", "located_by")
_OF_COUNTS = (
    *("area", "count", "count_low", "count_high", "count_no_text", "count_all"),
    *("lat", "lon", "south", "west", "north", "east", "geometry"),
)
_TEXTS = ("area", "geometry", "located_by")


class _ResultsLayout(Layout):
    """Also loads the columns before `area`, which divide counts into periods and groups."""

    def __init__(self, file: str, value: str) -> None:
        self.parts: list[str] = []
        self._names = list(dict.fromkeys([*_OF_PREDICTIONS, *_OF_COUNTS, value]))
        super().__init__(file, ReadOptions(), (), self._names, optional=self._names)

    def choose(self, names: Iterable[str], **options: Any) -> list[str]:
        names = list(names)
        if not self.names and "area" in names and "pred_lat" not in names:
            self.parts = [name for name in names[: names.index("area")] if name not in _OF_COUNTS]
            self._names[:0] = self.parts
        return super().choose(names, **options)


def read_results(source: str, value: str = "count") -> pl.DataFrame:
    """The columns that a map needs: of predictions, or else of counts with their `value`."""
    report, frames = RowReport(), []
    for given in find_inputs(source):
        layout = _ResultsLayout(given.name, value)
        for batch in read_file(given, layout, report):
            are_predictions = {"pred_lat", "pred_lon"} <= layout.carried.keys()
            if not (are_predictions or {"lat", "lon", value} <= layout.carried.keys()):
                wanted = f"predictions (pred_lat, pred_lon) and no counts (lat, lon, {value})"
                raise GeolectError(layout.lacks(wanted, "Give it what `geolect locate` wrote"))
            columns = {
                name: batch.frame[carried_as(name)]
                for name in layout.carried
                if name in layout.parts or (name in _OF_PREDICTIONS) == are_predictions
            }
            columns = {name: as_geojson(column) for name, column in columns.items()}
            texts = {*_TEXTS, *layout.parts}
            typed = {n: as_text(c) if n in texts else as_degrees(c) for n, c in columns.items()}
            frames.append(pl.DataFrame(typed))
    report.tell()
    return pl.concat(frames, how="diagonal_relaxed")
