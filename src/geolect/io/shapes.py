"""The shapes that a table's rows get in a format for maps."""

from collections.abc import Collection
from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl

from geolect.geo.geometry import as_geometry, geometry_of, is_geometry, shapes_of
from geolect.runtime.errors import GeolectError

_WKB_POINT = np.dtype([("is_little_endian", "u1"), ("kind", "<u4"), ("x", "<f8"), ("y", "<f8")])


@dataclass(frozen=True)
class Shapes:
    """The predicted point, or else a `column` of shapes or of GeoJSON, or else `lat` and `lon`."""

    column: str | None = None
    lat: str = "lat"
    lon: str = "lon"

    @classmethod
    def of(cls, table: pl.DataFrame) -> "Shapes | None":
        """What a table has, if anything."""
        numbers = {column.name for column in table if column.dtype.is_numeric()}
        if {"pred_lat", "pred_lon"} <= numbers:
            return cls(None, "pred_lat", "pred_lon")
        has_points = {"lat", "lon"} <= numbers
        if has_points and "text" in table.columns:  # posts, which may carry any column
            return cls()
        for column in table:
            if is_geometry(column) or (column.name == "geometry" and _is_geojson(column)):
                return cls(column.name)
        return cls() if has_points else None

    @classmethod
    def required(cls, table: pl.DataFrame, output: str) -> "Shapes":
        """What a table has, for an `output` that cannot do without."""
        if (shapes := cls.of(table)) is None:
            raise GeolectError(f"this table has no places, so it cannot be {output}. Try .csv")
        return shapes

    def attributes(self, batch: pl.DataFrame) -> pl.DataFrame:
        """The columns that go beside the shapes, for which readers reserve the name `geometry`."""
        batch = batch.drop(self.column) if self.column else batch
        if "geometry" not in batch.columns or not is_geometry(batch["geometry"]):
            return batch
        return batch.rename({"geometry": free_name("geometry", batch.columns, "input_")})

    def geojson(self, batch: pl.DataFrame) -> pl.Series:
        """The shapes as GeoJSON, each on one line."""
        if self.column:
            if batch[self.column].dtype == pl.String and not _is_geojson(batch[self.column]):
                return batch[self.column].clear(len(batch))
            return as_geojson(batch[self.column]).str.replace_all("\n", " ")
        point = pl.format('{{"type":"Point","coordinates":[{},{}]}}', self.lon, self.lat)
        return batch.select(pl.when(self._is_on_earth).then(point)).to_series()

    def wkb(self, batch: pl.DataFrame) -> pl.Series:
        """The shapes as a geometry column."""
        if self.column and is_geometry(batch[self.column]):
            return batch[self.column]
        if self.column:
            import shapely

            return geometry_of(shapely.from_geojson(batch[self.column].to_numpy(), "ignore"), "")
        # Shapely would make an object of each point, which takes longer than locating it.
        points = np.ones(len(batch), _WKB_POINT)
        points["x"], points["y"] = batch[self.lon].to_numpy(), batch[self.lat].to_numpy()
        rows = pl.Series(points.view(np.uint8).reshape(-1, _WKB_POINT.itemsize))
        packed = rows.cast(pl.List(pl.UInt8)).cast(pl.Binary)
        return as_geometry(batch.select(pl.when(self._is_on_earth).then(packed)).to_series())

    @property
    def _is_on_earth(self) -> pl.Expr:
        return (pl.col(self.lat).abs() <= 90) & (pl.col(self.lon).abs() <= 180)


def as_geojson(column: pl.Series) -> pl.Series:
    """A geometry column as GeoJSON. Any other stays as it is."""
    if not is_geometry(column):
        return column
    import shapely

    return pl.Series(column.name, shapely.to_geojson(shapes_of(column)).tolist(), pl.String)


def free_name(name: str, taken: Collection[str], prefix: str) -> str:
    """`name`, with `prefix` before it as often as it takes to be new."""
    return free_name(prefix + name, taken, prefix) if name in taken else name


def _is_geojson(column: pl.Series) -> bool:
    """GeoJSON goes into a file as it is, so other text must not pass for it."""
    if column.dtype != pl.String or not column.count():
        return False
    try:
        return all("type" in msgspec.json.decode(cell, type=dict) for cell in column.drop_nulls())
    except (msgspec.DecodeError, RecursionError):
        return False
