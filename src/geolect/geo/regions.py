"""The user's own areas, from a GeoJSON file, and which of them holds a point."""

import json
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import ArrayLike

from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError

_POINTS_AT_ONCE = 100_000


class Regions:
    """Named areas. `geometries` are GeoJSON objects, one for each of `names`."""

    def __init__(self, names: Sequence[str], geometries: Sequence[dict[str, Any]]) -> None:
        self.names, self.geometries = list(names), list(geometries)
        parts = [
            (owner, part)
            for owner, geometry in enumerate(geometries)
            for rings in _polygons(geometry)
            for part in _flat_parts(rings)
        ]
        self._owners = np.array([owner for owner, _ in parts], np.int64)
        self._tree = shapely.STRtree([part for _, part in parts])
        shapely.prepare(self._tree.geometries)

    @classmethod
    def read(cls, path: str | os.PathLike[str], name: str | None = None) -> "Regions":
        """The polygons of a GeoJSON file. Features of one name become one region.

        `name` is the property that names them. By default it is `name`, or else the first text
        that tells them all apart, with a preference for properties that are called like a name.
        """
        try:
            features = _features(json.loads(Path(path).expanduser().read_bytes()))
            groups: dict[str, list[Any]] = {}
            for label, feature in zip(_names(features, name), features, strict=True):
                groups.setdefault(label, []).extend(_polygons(feature["geometry"]))
            shapes = [{"type": "MultiPolygon", "coordinates": group} for group in groups.values()]
            return cls(list(groups), shapes)
        except GeolectError as error:
            raise GeolectError(f"{path}: {error}") from None
        except OSError as error:
            raise GeolectError(f"cannot read {path}: {error.strerror}") from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise GeolectError(f"{path} is not valid GeoJSON: {error}") from None

    def __len__(self) -> int:
        return len(self.names)

    def assign(self, points: ArrayLike) -> Ints:
        """The index of the first region that holds each of `points` (n, 2), or -1."""
        lat, lon = np.asarray(points, dtype=np.float64).reshape(-1, 2).T
        found = np.full(len(lat), len(self))
        for start in range(0, len(lat), _POINTS_AT_ONCE):
            batch = slice(start, start + _POINTS_AT_ONCE)
            rows, parts = self._tree.query(shapely.points(lon[batch], lat[batch]))
            rows += start
            inside = shapely.intersects_xy(self._tree.geometries[parts], lon[rows], lat[rows])
            np.minimum.at(found, rows[inside], self._owners[parts[inside]])
        return np.where(found < len(self), found, -1)


def _features(document: Any) -> list[dict[str, Any]]:
    if document["type"] == "Topology":
        raise GeolectError("this is TopoJSON. Convert it to GeoJSON")
    lone = document if document["type"] == "Feature" else {"geometry": document}
    features = [each for each in document.get("features", [lone]) if _polygons(each["geometry"])]
    if not features:
        raise GeolectError("there is no Polygon or MultiPolygon in it")
    return features


def _polygons(geometry: dict[str, Any] | None) -> list[Any]:
    """The rings of each polygon in a geometry."""
    match geometry:
        case {"type": "Polygon", "coordinates": [_, *_] as rings}:
            return [rings]
        case {"type": "MultiPolygon", "coordinates": polygons}:
            return [rings for rings in polygons if rings]
        case {"type": "GeometryCollection", "geometries": members}:
            return [rings for member in members for rings in _polygons(member)]
    return []


def _names(features: list[dict[str, Any]], wanted: str | None) -> list[str]:
    rows = [{**(each.get("properties") or {})} for each in features]
    for row, feature in zip(rows, features, strict=True):
        row.setdefault("id", feature.get("id"))
    columns = {key: [row.get(key) for row in rows] for key in rows[0]}
    complete = {
        key: cells for key, cells in columns.items() if None not in cells and "" not in cells
    }
    if wanted is not None:
        key = next(
            (
                key
                for key in (wanted, *complete)
                if key.lower() == wanted.lower() and key in complete
            ),
            None,
        )
        if key is None:
            raise GeolectError(f"not every region has {wanted!r}. All have: {', '.join(complete)}")
        return [str(cell) for cell in complete[key]]

    def rank(key: str) -> tuple[bool, ...]:
        cells, called = complete[key], key.lower()
        is_text = all(isinstance(cell, str) and not cell.isdecimal() for cell in cells)
        distinct = len(set(map(str, cells))) == len(cells)
        return distinct, called == "name", is_text, "nam" in called or called.endswith("nm")

    best = max(complete, key=rank, default=None)
    if best is None or not any(rank(best)[:2]):
        return [f"region {number}" for number in range(1, len(rows) + 1)]
    return [str(cell) for cell in complete[best]]


def _flat_parts(rings: list[Any]) -> Iterator[Any]:
    """A polygon in the plane, with a copy for each side of the 180th meridian that it reaches."""
    shell, *holes = map(_unwrapped, rings)
    middle = (shell[:, 0].min() + shell[:, 0].max()) / 2
    holes = [hole + np.array([360 * round((middle - hole[0, 0]) / 360), 0]) for hole in holes]
    for turn in (0, -360, 360):
        if shell[:, 0].max() + turn >= -180 and shell[:, 0].min() + turn <= 180:
            shift = np.array([turn, 0])
            yield shapely.Polygon(shell + shift, [hole + shift for hole in holes])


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
    if not crosses.any():
        return points
    points[:, 0] = np.unwrap(points[:, 0], period=360)
    if abs(points[-1, 0] - points[0, 0]) > 180:  # it circles a pole
        pole = np.copysign(90, points[:, 1].mean())
        return np.vstack([points, [points[-1, 0], pole], [points[0, 0], pole]])
    return points
