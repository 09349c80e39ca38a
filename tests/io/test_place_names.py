"""Towns and the user's regions."""

import json

import numpy as np
import pytest

from geolect import GeolectError
from geolect.geo import towns
from geolect.geo.regions import Regions
from geolect.geo.sphere import distance_km


def test_the_nearest_town_is_the_nearest_of_all():
    points = np.random.default_rng(0).uniform((-90, -180), (90, 180), (30, 2))
    points = np.vstack([points, [(90, 0), (-17, 180), (-17, -180)]])
    everywhere = towns.towns()["lat", "lon"].to_numpy()
    expected = [distance_km(everywhere, point).min() for point in points]
    assert towns.nearest_towns(points)["nearest_town_km"].to_list() == pytest.approx(
        expected, abs=1e-3
    )
    assert towns.town_distances_km(points) == pytest.approx(expected)


def test_towns_come_with_region_and_country():
    found = towns.nearest_towns([(48.2085, 16.3721), (np.nan, np.nan)]).rows()
    assert found[0][:3] == ("Vienna", "Vienna", "Austria") and found[1] == (None,) * 4
    assert towns.nearest_towns(np.empty((0, 2))).shape == (0, 4)


def test_an_area_in_words():
    around = np.random.default_rng(0).normal((41.39, 2.17), 0.02, (500, 2))
    assert towns.describe_area(around).startswith("near Barcelona, ES; ")
    both = [(41.39, 2.17), (35.68, 139.69)]
    assert towns.describe_area(both, weights=[0, 1]) == "near Tokyo, JP; at one spot"
    assert "Spain 50%" in towns.describe_area(both)


def test_a_damaged_or_unwritable_cache_changes_nothing(tmp_path, monkeypatch):
    expected, load = towns._table(), towns._table.__wrapped__
    monkeypatch.setattr(towns, "_parse", lambda folder: expected)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    load()
    (cached,) = tmp_path.glob("geolect/*")
    cached.write_bytes(cached.read_bytes()[:-9])
    assert load().equals(expected)
    monkeypatch.setenv("XDG_CACHE_HOME", str(cached))  # no folder can be made in a file
    assert load().equals(expected)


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
