"""The user's regions."""

import json

import numpy as np
import pytest

from geolect import GeolectError
from geolect.geo.regions import Regions


def ring(west, south, east, north):
    return [[west, south], [east, south], [east, north], [west, north], [west, south]]


def regions(file, *features, name=None):
    members = [
        {"type": "Feature", "properties": properties, "geometry": {"type": kind, "coordinates": at}}
        for properties, kind, at in features
    ]
    content = json.dumps({"type": "FeatureCollection", "features": members})
    return Regions.read(file(content, "areas.geojson"), name)


def test_regions_with_holes_islands_and_the_180th_meridian(file):
    found = regions(
        file,
        ({"name": "ring"}, "Polygon", [ring(0, 0, 10, 10), ring(4, 4, 6, 6)]),
        ({"name": "isles"}, "MultiPolygon", [[ring(20, 0, 21, 1)], [ring(4.9, 4.9, 5.1, 5.1)]]),
        ({"name": "pin"}, "Point", [0, 0]),
        ({"name": "across"}, "Polygon", [ring(170, 0, -170, 10)]),
        ({"name": "beyond"}, "Polygon", [ring(170, 20, 190, 30)]),
        ({"name": "south"}, "Polygon", [ring(-180, -90, 180, -60)]),
        ({"name": "north"}, "Polygon", [[[-120, 80], [0, 80], [120, 80], [-120, 80]]]),
    )
    cases = {
        (1, 1): "ring",
        (4.5, 4.5): None,
        (5, 5): "isles",
        (0.5, 20.5): "isles",
        (5, 175): "across",
        (5, -175): "across",
        (5, 100): None,
        (25, -175): "beyond",
        (-70, 33): "south",
        (85, -170): "north",
        (np.nan, 0): None,
    }
    assert [[*found.names, None][at] for at in found.assign(list(cases))] == list(cases.values())


def test_regions_are_named_by_the_property_that_tells_them_apart(file):
    features = [
        ({"code": n, "city": "London", "BoroName": name}, "Polygon", [ring(n, 0, n + 1, 1)])
        for n, name in enumerate(["Camden", "Brent"])
    ]
    assert regions(file, *features).names == ["Camden", "Brent"]
    assert regions(file, *features, name="City").assign([(0.5, 0.5), (0.5, 1.5)]).tolist() == [0, 0]


def test_unusable_regions_are_refused(file):
    with pytest.raises(GeolectError, match="metres"):
        regions(file, ({}, "Polygon", [ring(5e5, 1e5, 6e5, 2e5)]))
    with pytest.raises(GeolectError, match="no Polygon"):
        regions(file, ({}, "Point", [0, 0]))
    with pytest.raises(GeolectError, match="not valid GeoJSON"):
        Regions.read(file("name,wkt\n"))
