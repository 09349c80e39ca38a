import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geolect.geo.grid import Grid, study_area
from geolect.geo.sphere import Bounds

anywhere = st.tuples(st.floats(-90, 90), st.floats(-180, 180))


@given(st.lists(anywhere, min_size=1, max_size=8), st.integers(1, 30))
def test_a_few_points_anywhere_get_a_grid_whose_cells_hold_their_own_centres(points, size):
    points = np.array(points)
    box = study_area(points)
    assert box.contains(points).all()
    grid = Grid.over(Bounds.parse(box), size)
    assert (grid.cell_of(points) >= 0).all()
    assert (grid.cell_of(grid.places(points).points) == np.arange(len(grid))).all()


def test_cells_run_row_by_row_and_include_the_far_edges():
    grid = Grid.over(Bounds(0, 170, 10, -170), 10)
    points = np.array([[0, 170], [0.5, 179], [0.5, -179], [10, -170], [5, 0], [11, 175]])
    assert grid.cell_of(points).tolist() == [0, 4, 5, 99, -1, -1]


def test_no_cell_is_finer_than_100_metres():
    assert Grid.over(Bounds(0, 0, 0.01, 0.05), 100).shape.tolist() == [11, 55]


def test_points_outside_move_to_the_nearest_edge():
    grid = Grid.over(Bounds(10, 179, 11, -179), 10)
    moved = grid.moved_inside(np.array([[10.5, 179.5], [9, 178], [10.5, -178]]))
    assert moved == pytest.approx(np.array([[10.5, 179.5], [10, 179], [10.5, -179]]))
    assert (grid.cell_of(moved) >= 0).all()


def test_the_study_area_leaves_out_strays_but_not_a_second_city():
    random = np.random.default_rng(0)
    london, leeds = (
        random.normal((51.5, -0.1), 0.05, (900, 2)),
        random.normal((53.8, -1.5), 0.05, (90, 2)),
    )
    box = study_area(np.vstack([london, leeds, [[-33.9, 151.2], [0, 0]]]))
    assert box.contains(london).all() and box.contains(leeds).all()
    assert box.north - box.south < 3
