import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geolect import GeolectError
from geolect.geo.clusters import central_points, cluster
from geolect.geo.privacy import coarsen
from geolect.geo.sphere import EARTH_RADIUS_KM, Bounds, distance_km, to_points, to_vectors

points = st.tuples(st.floats(-90, 90), st.floats(-180, 180))


def haversine(a, b):
    lat1, lon1, lat2, lon2 = map(math.radians, (*a, *b))
    across = math.cos(lat1) * math.cos(lat2) * math.sin((lon2 - lon1) / 2) ** 2
    return (
        2 * EARTH_RADIUS_KM * math.asin(min(1, (math.sin((lat2 - lat1) / 2) ** 2 + across) ** 0.5))
    )


@given(points, points)
def test_distance_is_the_haversine(a, b):
    assert distance_km(a, b) == pytest.approx(haversine(a, b), abs=1e-3)


@given(points, points, points)
def test_triangle_inequality(a, b, c):
    assert distance_km(a, c) <= distance_km(a, b) + distance_km(b, c) + 1e-3


@given(points)
def test_vectors_go_back_to_the_same_place(point):
    assert distance_km(to_points(to_vectors(point)), point) < 1e-6


@given(st.lists(points, min_size=1, max_size=20))
def test_the_box_around_points_holds_them(given_points):
    array = np.array(given_points).round(4)
    box = Bounds.around(array)
    assert Bounds(box.south, box.west - 1e-9, box.north, box.east + 1e-9).contains(array).all()


def test_a_box_may_cross_the_180th_meridian():
    inside = Bounds.parse("-20,170,-10,-170").contains(
        np.array([[-15, 179], [-15, -179], [-15, 0]])
    )
    assert inside.tolist() == [True, True, False]


@pytest.mark.parametrize("box", ["1,2,3", "5,0,4,1", "a,b,c,d", "0,0,91,1", "nan,0,1,1"])
def test_bad_boxes_are_refused(box):
    with pytest.raises(GeolectError, match="SOUTH,WEST,NORTH,EAST"):
        Bounds.parse(box)


@given(points)
def test_coarsening_moves_a_point_by_under_a_square(point):
    assert distance_km(coarsen(np.array([point]))[0], point) < 0.12


def test_clusters_find_separate_towns():
    towns = np.array([[0, 179.99], [40, -70], [-30, 20]])
    near = towns.repeat(50, axis=0) + np.random.default_rng(0).normal(0, 0.1, (150, 2))
    groups = cluster(to_vectors(near), np.ones(150), 3).reshape(3, 50)
    assert sorted(map(set, groups.tolist()), key=min) == [{0}, {1}, {2}]


def test_an_authors_point_ignores_a_trip():
    visited = np.array([[50, 0], [50.01, 0], [50.02, 0], [50.01, 0.001], [-30, 100]])
    home, nobody = central_points(visited, np.ones(5), np.zeros(5, int), 2)
    assert distance_km(home, (50.01, 0)) < 0.1
    assert np.isnan(nobody).all()
