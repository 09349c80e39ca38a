from dataclasses import replace

import numpy as np
import pytest

from geolect.core import decision
from geolect.core.decision import levels_needed, radii_km, runners_up
from geolect.core.distribution import Distribution
from geolect.geo.places import Places
from geolect.geo.sphere import Bounds, distance_km


def best_points(distribution, objective):
    return decision.best_points(replace(distribution, objective=objective))


def places_at(points, areas=None):
    count = len(points)
    areas = np.zeros(count, np.int32) if areas is None else areas.astype(np.int32)
    prior = np.full(count, 1 / count, np.float32)
    return Places(np.array(points, float), np.zeros(count, np.float32), prior, areas, 100.0)


@pytest.fixture
def scattered():
    random = np.random.default_rng(0)
    places = places_at(random.normal((45, 10), 0.5, (20, 2)))
    dense = random.dirichlet(np.full(20, 0.3), 50).astype(np.float32)
    return places, dense, Distribution.from_dense(places, dense)


@pytest.mark.parametrize(
    ("objective", "loss", "slack"),
    [("mean", lambda km: km, 0.2), ("balanced", lambda km: np.log1p((km / 2.5) ** 2), 0.1)],
)
def test_the_point_is_as_good_as_the_best_place(scattered, objective, loss, slack):
    places, dense, distribution = scattered
    chosen = best_points(distribution, objective)
    expected = (dense * loss(distance_km(chosen[:, None], places.points))).sum(axis=1)
    of_each_place = dense @ loss(distance_km(places.points[:, None], places.points))
    assert (expected <= of_each_place.min(axis=1) + slack).all()


def test_objectives_differ_as_they_should():
    places = places_at([(0, 0), (0, 10), (0, 10.5), (0, 11)])
    distribution = Distribution.from_dense(places, np.array([[0.45, 0.19, 0.18, 0.18]]))
    assert best_points(distribution, 5).tolist() == [[0, 0]]
    assert best_points(distribution, 100)[0, 1] == pytest.approx(10.5, abs=0.3)
    assert best_points(distribution, "mean")[0, 1] == pytest.approx(10, abs=0.3)


def test_the_radius_is_the_weighted_quantile(scattered):
    places, dense, distribution = scattered
    points = best_points(distribution, "balanced")
    km = distance_km(points[:, None], places.points)
    expected = np.quantile(km, 0.9, axis=1, weights=dense, method="inverted_cdf")
    assert radii_km(distribution, points, 0.9) == pytest.approx(expected, abs=0.02)


def test_the_level_needed_just_reaches_the_truth(scattered):
    _, _, distribution = scattered
    points, truth = best_points(distribution, "balanced"), np.full((50, 2), (45.2, 10.1))
    levels = levels_needed(distribution, points, truth)
    assert (radii_km(distribution, points, levels + 1e-5) >= distance_km(points, truth)).all()


def test_runners_up_are_distinct_places():
    places = places_at([(0, 0), (0, 0.01), (0, 5)])
    distribution = Distribution.from_dense(places, np.array([[0.35, 0.25, 0.4]]))
    points, shares = runners_up(distribution, 3)
    assert shares[0] == pytest.approx([0.6, 0.4, 0])
    assert points[0, :2].tolist() == [[0, 0], [0, 5]]
    assert np.isnan(points[0, 2]).all()


def test_condensing_keeps_each_areas_probability():
    random = np.random.default_rng(1)
    places = places_at(random.normal(0, 1, (300, 2)), np.arange(300) % 7)
    dense = random.dirichlet(np.ones(300), 5).astype(np.float32)
    by_area = places.areas[:, None] == np.arange(7)
    restored = Distribution.from_dense(places, dense).dense()
    assert restored @ by_area == pytest.approx(dense @ by_area, abs=1e-5)


def test_a_study_area_renormalises(scattered):
    places, dense, _ = scattered
    box = Bounds(45, 0, 50, 20)
    inside = dense[:, box.contains(places.points)]
    expected = inside / inside.sum(axis=1, keepdims=True)
    assert Distribution.from_dense(places, dense).within(box).dense() == pytest.approx(
        expected, abs=1e-5
    )
