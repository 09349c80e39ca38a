"""The places of a file's rows, as one step after another finds them."""

import numpy as np
import polars as pl

from geolect.core.posts import FilePosts
from geolect.core.results import Query, tabulate
from geolect.methods.fusion.estimator import Fusion
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.workflows.filling.errors import NO_ERRORS, errors_of_names
from geolect.workflows.filling.homes import HomeErrors
from geolect.workflows.filling.result import Filling


class Placed:
    """points, radii_km: NaN for a row that has no place yet."""

    def __init__(self, posts: pl.DataFrame, file: FilePosts) -> None:
        self.posts, self.file, self.points = posts, file, file.points.copy()
        self.radii_km = np.where(file.has_point, 0, np.nan)
        self._errors, self._at_homes = [NO_ERRORS], False

    @property
    def is_left(self) -> Bools:
        return np.isnan(self.radii_km)

    def put(self, rows: Ints, points: Floats, radii_km: Floats, errors: pl.DataFrame) -> None:
        self.points[rows], self.radii_km[rows] = points, radii_km
        self._errors.append(errors)

    def put_at_homes(self, rows: Ints, homes: HomeErrors) -> None:
        self.put(rows, self.file.homes[self.file.authors[rows]], *homes.of_rows(self.file, rows))
        self._at_homes |= len(rows) > 0

    def put_by_names(self, rows: Ints, named: pl.DataFrame) -> None:
        """`named` has what `Gazetteer.locate_file` gave for each row, which may be no place."""
        points, radii_km = named["pred_lat", "pred_lon"].to_numpy(), named["radius_km"].to_numpy()
        self.put(rows, points, radii_km, errors_of_names(named.drop_nulls("pred_lat")))

    def result(self, model: Fusion | None = None) -> Filling:
        located = tabulate([{"points": self.points, "radius_km": self.radii_km}], Query(), [])
        located_by = pl.Series("located_by", ["inferred", "given"])
        located = located.hstack([located_by.gather(self.file.has_point.astype(np.uint32))])
        return Filling(
            located, self.posts["author"], pl.concat(self._errors), self._at_homes, model
        )
