import numpy as np
import pytest
from grid.plain import cell_masses
from hypothesis import given
from hypothesis import strategies as st

from geolect.geo.grid import Grid
from geolect.methods.lockde.densities import Densities
from geolect.methods.lockde.gaussians import Locations
from geolect.text.ragged import Counts, offsets_of

GRID = Grid(0, 0, 0.45, 0.52, 45, 52)  # a cell is a hundredth of a degree


def holders_of(terms):
    offsets = offsets_of(np.array([len(points) for points in terms]))
    documents = np.arange(offsets[-1], dtype=np.int32)
    return Counts(offsets, documents, np.ones(len(documents), np.float32), len(documents))


def fit(terms, bandwidth):
    """Each term is an array of positions in cells, used exactly."""
    holders, positions = holders_of(terms), np.vstack(terms)
    locations = Locations(positions, holders.ids)
    return Densities.fit(holders, locations, np.full(len(terms), float(bandwidth)), GRID)


def texts_of(weights):
    rows, ids = np.nonzero(weights)
    offsets = offsets_of(np.bincount(rows, minlength=len(weights)))
    return Counts(offsets, ids.astype(np.int32), np.float32(weights[rows, ids]), weights.shape[1])


def scattered(count, up, across, correlation, random, centre=(22, 26)):
    both = correlation * up * across
    points = random.multivariate_normal(centre, [[up**2, both], [both, across**2]], count)
    return np.clip(points, 0, GRID.shape - 1e-6)


def worst_error(points, bandwidth, random):
    """Against SciPy, as a share of the largest cell, on the highest cells and some others."""
    masses = fit([points], bandwidth).sums(texts_of(np.ones((1, 1))))[0]
    ranked = np.argsort(-masses)
    fringe = ranked[: 2 * np.count_nonzero(masses)]
    own = GRID.cell_of(points[:4] / 100)
    cells = np.unique([*ranked[:8], *random.choice(fringe, 16), *own])
    expected = cell_masses(points / 100, bandwidth, GRID, cells)
    return np.abs(masses[cells] - expected).max() / expected.max()


@pytest.mark.parametrize(
    ("count", "up", "across", "correlation", "bandwidth"),
    [
        pytest.param(6, 0.2, 0.3, 0, 0.4, id="narrow"),
        pytest.param(6, 1.2, 1.5, 0.3, 0.5, id="about a cell"),
        pytest.param(8, 6, 8, 0.2, 0.7, id="wide, kept as kernels"),
        pytest.param(30, 6, 8, -0.4, 0.5, id="wide, tiled"),
        pytest.param(8, 30, 30, 0, 0.8, id="wider than the grid"),
        pytest.param(8, 5, 6, 0.995, 0.6, id="correlated"),
        pytest.param(8, 8, 3, -0.98, 0.6, id="correlated, steep"),
        pytest.param(8, 0.8, 0.7, 0.97, 0.6, id="correlated, narrow"),
        pytest.param(8, 0.3, 9, 0, 0.5, id="along a row"),
    ],
)
def test_masses_agree_with_scipy(count, up, across, correlation, bandwidth):
    random = np.random.default_rng(1)
    assert worst_error(scattered(count, up, across, correlation, random), bandwidth, random) < 0.01


@given(st.floats(-1, 1), st.floats(-1, 1), st.floats(-0.99, 0.99), st.integers(0, 10**6))
def test_masses_of_any_shape_agree_with_scipy(log_up, log_across, correlation, seed):
    random = np.random.default_rng(seed)
    points = scattered(5, 10**log_up, 10**log_across, correlation, random)
    assert worst_error(points, 0.6, random) < 0.01


def test_identical_points_put_all_their_mass_in_their_cell():
    masses = fit([np.tile([10.3, 20.6], (9, 1))], 0.5).sums(texts_of(np.ones((1, 1))))[0]
    assert masses[10 * GRID.columns + 20] == pytest.approx(1, abs=0.002)
    assert np.count_nonzero(masses) == 1


@pytest.mark.parametrize("direction", [(1, 0), (0, 1), (1, 1), (1, -0.3)])
def test_collinear_points_keep_their_mass_on_their_line(direction):
    line = (22.4, 26.7) + np.linspace(-20, 20, 4001)[:, None] * direction
    masses = fit([line[1600:2401:100]], 0.5).sums(texts_of(np.ones((1, 1))))[0]
    assert masses[np.unique(GRID.cell_of(line / 100))].sum() == pytest.approx(1, abs=0.01)


def test_the_bounded_search_finds_the_best_cell_of_the_full_sum():
    random = np.random.default_rng(2)
    terms = [
        scattered(random.integers(3, 40), *10 ** random.uniform(-1, 1.2, 2), 0.5, random, centre)
        for centre in random.uniform(5, 40, (60, 2))
    ]
    densities = fit(terms, 0.5)
    weights = random.random((500, 60)) * (random.random((500, 60)) < 0.06)
    best, sums = densities.best_cells(texts_of(weights)), densities.sums(texts_of(weights))
    assert (best == np.where(weights.any(axis=1), sums.argmax(axis=1), -1)).all()
    np.testing.assert_allclose(sums, weights @ densities.sums(texts_of(np.eye(60))), atol=1e-6)
