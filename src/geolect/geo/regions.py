"""The user's own areas, and which of them holds a point."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import shapely
import shapely.affinity
from numpy.typing import ArrayLike

from geolect.geo.region_files import GisFeatures, features_of_frame, read_features
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.threads import spans

_POINTS_AT_ONCE = 100_000


class Regions:
    """Named areas. `geometries` are GeoJSON objects, and `attributes` has a row for each."""

    def __init__(
        self,
        names: Sequence[str],
        geometries: Sequence[dict[str, Any]],
        attributes: pl.DataFrame | None = None,
    ) -> None:
        self.names, self.geometries = list(names), list(geometries)
        self.attributes = pl.DataFrame() if attributes is None else attributes
        parts = [
            (owner, part)
            for owner, geometry in enumerate(geometries)
            for polygon in flat_polygons(geometry)
            for part in _on_each_side(polygon)
        ]
        self._owners = np.array([owner for owner, _ in parts], np.int64)
        self._tree = shapely.STRtree([part for _, part in parts])
        shapely.prepare(self._tree.geometries)

    @classmethod
    def read(cls, path: str | os.PathLike[str], name: str | None = None) -> "Regions":
        """The polygons of a GeoJSON or GIS file, in any CRS. Those of one name become one region.

        `name` is the attribute that names them. By default it is `name`, or else the first text
        that tells them all apart, with a preference for attributes that are called like a name.
        """
        try:
            return cls._of_features(read_features(Path(path).expanduser(), name), name)
        except GeolectError as error:
            raise GeolectError(f"{path}: {error}") from None
        except OSError as error:
            raise GeolectError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise GeolectError(f"{path} is not valid GeoJSON, nor a GIS file: {error}") from None

    @classmethod
    def of(cls, regions: Any, name: str | None = None) -> "Regions":
        """Regions as they are, or from a path or a GeoPandas frame. `name` is as for `read`."""
        if isinstance(regions, Regions):
            return regions
        if isinstance(regions, str | os.PathLike):
            return cls.read(regions, name)
        return cls._of_features(features_of_frame(regions), name)

    @classmethod
    def _of_features(cls, features: GisFeatures, name: str | None) -> "Regions":
        polygons = list(map(polygons_in, features.geometries))
        rows = [row for row, parts in enumerate(polygons) if parts]
        if not rows:
            raise GeolectError("there is no Polygon or MultiPolygon in it")
        columns = {column.name: column.gather(rows) for column in features.attributes}
        key = _naming_column(columns, None if name == features.layer else name)
        labels = columns.pop(key) if key else [f"region {n}" for n in range(1, len(rows) + 1)]
        groups: dict[str, list[int]] = {}
        for at, label in enumerate(labels):
            groups.setdefault(str(label), []).append(at)
        shapes = [
            {"type": "MultiPolygon", "coordinates": [p for at in group for p in polygons[rows[at]]]}
            for group in groups.values()
        ]
        shared = {key: _shared(column, list(groups.values())) for key, column in columns.items()}
        return cls(list(groups), shapes, pl.DataFrame(shared))

    def names_at(self, points: ArrayLike) -> pl.Series:
        """The name of the region that holds each of `points` (n, 2), or null."""
        return pl.Series("region", [*self.names, None], pl.String).gather(self.assign(points))

    def __len__(self) -> int:
        return len(self.names)

    def assign(self, points: ArrayLike) -> Ints:
        """The index of the first region that holds each of `points` (n, 2), or -1."""
        lat, lon = np.asarray(points, dtype=np.float64).reshape(-1, 2).T
        found = np.full(len(lat), len(self))
        for batch in spans(len(lat), _POINTS_AT_ONCE):
            rows, parts = self._tree.query(shapely.points(lon[batch], lat[batch]))
            rows += batch.start
            inside = shapely.intersects_xy(self._tree.geometries[parts], lon[rows], lat[rows])
            np.minimum.at(found, rows[inside], self._owners[parts[inside]])
        return np.where(found < len(self), found, -1)


def flat_polygons(geometry: dict[str, Any]) -> Iterator[Any]:
    """Shapely's polygons for a GeoJSON geometry, with longitudes that run on past 180."""
    for rings in polygons_in(geometry):
        shell, *holes = map(_unwrapped, rings)
        middle = (shell[:, 0].min() + shell[:, 0].max()) / 2
        holes = [hole + np.array([360 * round((middle - hole[0, 0]) / 360), 0]) for hole in holes]
        yield shapely.Polygon(shell, holes)


def polygons_in(geometry: dict[str, Any] | None) -> list[Any]:
    """The rings of each polygon in a geometry."""
    match geometry:
        case {"type": "Polygon", "coordinates": [[_, *_], *_] as rings}:
            return [rings]
        case {"type": "MultiPolygon", "coordinates": polygons}:
            return [rings for rings in polygons if rings]
        case {"type": "GeometryCollection", "geometries": members}:
            return [rings for member in members for rings in polygons_in(member)]
    return []


def _naming_column(columns: dict[str, pl.Series], wanted: str | None) -> str | None:
    complete = {key: cells.to_list() for key, cells in columns.items() if not cells.has_nulls()}
    complete = {key: cells for key, cells in complete.items() if "" not in cells}
    if wanted is not None:
        for key in (wanted, *complete):
            if key.lower() == wanted.lower() and key in complete:
                return key
        raise GeolectError(f"not every region has {wanted!r}. All have: {', '.join(complete)}")

    def rank(key: str) -> tuple[bool, ...]:
        cells, called = complete[key], key.lower()
        is_text = all(isinstance(cell, str) and not cell.isdecimal() for cell in cells)
        distinct = len(set(map(str, cells))) == len(cells)
        return distinct, called == "name", is_text, "nam" in called or called.endswith("nm")

    best = max(complete, key=rank, default=None)
    return best if best is not None and any(rank(best)[:2]) else None


def _shared(column: pl.Series, groups: list[list[int]]) -> pl.Series:
    """Each group's value, or null where its polygons differ."""
    cells = column.to_list()
    firsts = [g[0] if all(cells[at] == cells[g[0]] for at in g) else None for g in groups]
    return column.gather(pl.Series(firsts, dtype=pl.Int64))


def _on_each_side(polygon: Any) -> Iterator[Any]:
    """A copy of a flat polygon for each side of the 180th meridian that it reaches."""
    west, _, east, _ = polygon.bounds
    for turn in (0, -360, 360):
        if east + turn >= -180 and west + turn <= 180:
            yield shapely.affinity.translate(polygon, turn) if turn else polygon


def _unwrapped(ring: list[Any]) -> Floats:
    """A ring's longitudes and latitudes, with no jump where it crosses the 180th meridian."""
    points = np.array([position[:2] for position in [*ring, ring[0]]], np.float64)
    if not (np.abs(points) <= (361, 90.001)).all():
        raise GeolectError(
            "its coordinates are not longitude then latitude in degrees. They look swapped, or "
            "projected in metres. Convert it to WGS 84 (EPSG:4326)"
        )
    steps, on_meridian = np.diff(points[:, 0]), np.abs(points[:, 0]) >= 179.999
    # An edge goes the short way round, unless it was drawn from the edge of the map.
    crosses = (np.abs(steps) > 180) & ~on_meridian[1:] & ~on_meridian[:-1]
    if not crosses.any() or _is_wide(points, np.abs(steps[crosses]).max()):
        return points
    points[:, 0] = np.unwrap(points[:, 0], period=360)
    if abs(points[-1, 0] - points[0, 0]) > 180:  # it circles a pole
        pole = np.copysign(90, points[:, 1].mean())
        return np.vstack([points, [points[-1, 0], pole], [points[0, 0], pole]])
    return points


def _is_wide(ring: Floats, longest_step: float) -> bool:
    """Whether a ring with edges over 180° wide is meant as it lies on a flat map, as in RFC 7946.

    One that crosses the meridian jumps from near it to near it. So does a box around most of the
    world, but that is tall, and runs anticlockwise on the map.
    """
    flat = shapely.LinearRing(ring)
    is_world = np.ptp(ring[:, 1]) >= 30 and flat.is_ccw
    return bool(flat.is_simple and (longest_step <= 270 or is_world))
