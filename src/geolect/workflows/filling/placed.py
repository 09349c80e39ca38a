"""The places of a file's rows, as one step after another finds them."""

import numpy as np
import polars as pl

from geolect.core.posts import FilePosts
from geolect.core.results import Query, tabulate
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.workflows.filling.homes import HomeErrors


class Placed:
    """points, radii_km: NaN for a row that has no place yet."""

    def __init__(self, file: FilePosts) -> None:
        self._file, self.points = file, file.points.copy()
        self.radii_km = np.where(file.has_point, 0, np.nan)

    @property
    def is_left(self) -> Bools:
        return np.isnan(self.radii_km)

    def put(self, rows: Ints, points: Floats, radii_km: Floats) -> None:
        self.points[rows], self.radii_km[rows] = points, radii_km

    def put_at_homes(self, is_put: Bools, errors: HomeErrors) -> pl.DataFrame:
        """Returns the errors to expect of these rows."""
        file, rows = self._file, np.flatnonzero(is_put)
        radii_km, expected = errors.of_rows(file, rows)
        self.put(rows, file.homes[file.authors[rows]], radii_km)
        return expected

    def table(self) -> pl.DataFrame:
        """The columns that `fill` adds."""
        answers = {"points": self.points, "radius_km": self.radii_km}
        located_by = pl.Series("located_by", ["inferred", "given"])
        return tabulate([answers], Query(), []).hstack(
            [located_by.gather(self._file.has_point.astype(np.uint32))]
        )
