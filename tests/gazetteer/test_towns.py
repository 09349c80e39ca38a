"""Naming points."""

import multiprocessing

import numpy as np
import pytest
import tzfpy

from geolect.geo import towns
from geolect.geo.sphere import distance_km


def test_distances_are_to_the_nearest_town_of_all():
    points = np.random.default_rng(0).uniform((-90, -180), (90, 180), (30, 2))
    points = np.vstack([points, [(90, 0), (-17, 180), (-17, -180)]])
    everywhere = towns.towns()["lat", "lon"].to_numpy()
    expected = [distance_km(everywhere, point).min() for point in points]
    assert towns.town_distances_km(points) == pytest.approx(expected)


def test_the_town_is_the_nearest_in_the_country_that_it_names():
    points = np.random.default_rng(0).uniform((-40, -120), (60, 140), (60, 2))
    everywhere = towns.towns()
    for point, (*_, country, km) in zip(points, towns.nearest_towns(points).rows(), strict=True):
        there = everywhere.filter(country=country)["lat", "lon"].to_numpy()
        assert km == pytest.approx(distance_km(there, point).min(), abs=1e-3)


@pytest.mark.parametrize(
    ("point", "region", "country"),
    [
        ((48.8597, -113.4360), "Montana", "United States"),
        ((49.01, -113.45), "Alberta", "Canada"),
        ((31.47, 34.51), "Southern District", "Israel"),
        ((31.51, 34.46), "Gaza Strip", "Palestine"),
        ((48.2085, 16.3721), "Vienna", "Austria"),
        ((30.05, 31.24), "Cairo", "Egypt"),
        ((41.3, 2.4), "Catalonia", "Spain"),  # at sea
        ((21.03, 105.85), "Hanoi", "Vietnam"),  # in Bangkok's time zone
        ((42.67, 21.17), "Pristina", "Kosovo"),  # in Belgrade's
        ((32.88, 13.19), "Tripoli", "Libya"),
    ],
)
def test_a_point_is_named_on_its_side_of_the_border(point, region, country):
    assert towns.nearest_towns([point]).row(0)[1:3] == (region, country)


def test_points_near_towns_are_named_for_the_country_of_their_time_zone():
    known, random = towns.towns().filter(country_code="DE"), np.random.default_rng(0)
    points = known["lat", "lon"].to_numpy().repeat(5, axis=0)
    points += random.normal(0, 0.05, points.shape)
    zones = np.array(tzfpy.get_tz_batch(points[:, 1].copy(), points[:, 0].copy()))
    countries = towns.nearest_towns(points)["nearest_country"].to_numpy()
    for zone, country in [("Europe/Berlin", "Germany"), ("Europe/Prague", "Czechia")]:
        assert (countries[zones == zone] == country).mean() > 0.995


def test_a_town_is_named_for_itself():
    known = towns.towns().unique(["lat", "lon"], keep="none")
    assert towns.nearest_towns(known["lat", "lon"])["nearest_town"].equals(known["name"])


def test_missing_points_get_nulls():
    assert towns.nearest_towns([(48.2, 16.4), (np.nan, np.nan)]).row(1) == (None,) * 4
    assert towns.nearest_towns(np.empty((0, 2))).shape == (0, 4)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_a_forked_process_can_search():
    points = np.random.default_rng(0).uniform(-60, 60, (1000, 2))
    expected = towns.nearest_towns(points)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(towns.nearest_towns, [points]).get(60).equals(expected)


def test_an_area_in_words():
    around = np.random.default_rng(0).normal((41.39, 2.17), 0.02, (500, 2))
    assert towns.describe_area(around).startswith("near Barcelona, ES; ")
    both = [(41.39, 2.17), (35.68, 139.69)]
    assert towns.describe_area(both, weights=[0, 1]) == "near Tokyo, JP; at one spot"
    assert "Spain 50%" in towns.describe_area(both)
