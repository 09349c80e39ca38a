"""Reading back what `geolect locate` wrote."""

import polars as pl

from geolect.io.columns import Layout
from geolect.io.inputs import find_inputs
from geolect.io.options import ReadOptions
from geolect.io.report import RowReport
from geolect.io.tables import carried_as, read_file
from geolect.io.values import as_degrees
from geolect.runtime.errors import GeolectError

_OF_PREDICTIONS = ("pred_lat", "pred_lon", "posts")
_OF_COUNTS = ("area", "lat", "lon", "south", "west", "north", "east", "geometry")
_TEXTS = ("area", "geometry")


def read_results(source: str, value: str = "count") -> pl.DataFrame:
    """The columns that a map needs: of predictions, or else of counts with their `value`."""
    options, report, frames = ReadOptions(), RowReport(), []
    names = list(dict.fromkeys([*_OF_PREDICTIONS, *_OF_COUNTS, value]))
    for given in find_inputs(source):
        layout = Layout(given.name, options, (), names, optional=names)
        for batch in read_file(given, layout, options, report, whole=False):
            are_predictions = {"pred_lat", "pred_lon"} <= layout.carried.keys()
            if not (are_predictions or {"lat", "lon", value} <= layout.carried.keys()):
                wanted = f"predictions (pred_lat, pred_lon) and no counts (lat, lon, {value})"
                raise GeolectError(layout.lacks(wanted, "Give it what `geolect locate` wrote"))
            columns = {
                name: batch.frame[carried_as(name)]
                for name in layout.carried
                if (name in _OF_PREDICTIONS) == are_predictions
            }
            typed = {name: c if name in _TEXTS else as_degrees(c) for name, c in columns.items()}
            frames.append(pl.DataFrame(typed))
    report.tell()
    return pl.concat(frames, how="diagonal_relaxed")
