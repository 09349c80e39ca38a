"""What every grid method must do."""

import subprocess
import sys

import numpy as np
import pytest
from grid.plain import cell_masses
from grid.town import BOUNDS, SPOTS, town

import geolect
from geolect import GeolectError
from geolect.geo.sphere import distance_km, wrap_longitude

READERS = ["lockde-scop", "lockde", "nb", "nb-igr", "nb-igr-scop", "kl", "kl-igr"]
METHODS = [*READERS, "prior"]
TEXTS, POINTS, AUTHORS = town()
PLACES = np.array(list(SPOTS.values()))


@pytest.mark.parametrize("method", METHODS)
def test_a_saved_model_predicts_alike_and_falls_back_on_the_prior(method, tmp_path):
    model = geolect.create(method).fit(TEXTS, POINTS, authors=AUTHORS)
    model.save(tmp_path / "model")
    loaded = geolect.load(tmp_path / "model")
    assert (loaded.predict(TEXTS) == model.predict(TEXTS)).all()
    np.testing.assert_allclose(loaded.distribution([*TEXTS[:20], ""]).sum(axis=1), 1, atol=1e-4)
    unknown = loaded.cell_of(loaded.predict(["", "zzz qqq", None, "https://example.org"]))
    assert (unknown == np.bincount(model.cell_of(POINTS)).argmax()).all()
    assert loaded.predict([]).shape == (0, 2)


@pytest.mark.parametrize("method", READERS)
def test_a_town_on_the_180th_meridian_with_a_stray_point(method):
    def moved(points):
        return np.column_stack([points[:, 0], wrap_longitude(points[:, 1] + 180.1)])

    model = geolect.create(method).fit([*TEXTS, "castle"], [*moved(POINTS), (-30, 20)])
    assert model.grid_.box.width < 0.5
    assert distance_km(model.predict(list(SPOTS)), moved(PLACES)).max() < 0.5


@pytest.mark.parametrize("method", READERS)
@pytest.mark.parametrize("by_author", [False, True])
def test_word_counts_train(method, by_author):
    texts = [text.replace(" ", " ||| ") for text in TEXTS]
    model = geolect.create(method, by_author=by_author).fit(
        texts, POINTS, authors=range(len(texts))
    )
    assert distance_km(model.predict(list(SPOTS)), PLACES).max() < 0.6


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("texts", "points"),
    [
        pytest.param(["only one"], [(48.2, 16.37)], id="one post"),
        pytest.param([""] * 6, [(48.2, 16.37)] * 6, id="no word"),
        pytest.param(["same old words"] * 30, [(48.2, 16.37)] * 30, id="one point"),
        pytest.param(
            ["aa bb", "aa cc"] * 10, [(48.2, 16.37 + n / 5000) for n in range(20)], id="line"
        ),
        pytest.param(["aa bb", "cc"] * 6, [(90, 0), (89.999, 180)] * 6, id="pole"),
    ],
)
def test_degenerate_corpora(method, texts, points):
    model = geolect.create(method).fit(texts, points)
    assert distance_km(model.predict([texts[0], ""]), points[0]).max() < 2.4  # a square's corner
    assert model.distribution(texts[:1]).sum() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("method", ["lockde-scop", "nb-igr-scop"])
def test_the_file_is_the_same_at_any_thread_count(method, tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    texts = [" ".join(f"w{word}" for word in row) for row in random.zipf(1.2, (4000, 9)) % 700]
    points = random.uniform(BOUNDS[:2], BOUNDS[2:], (4000, 2))
    for threads in "13":
        monkeypatch.setenv("GEOLECT_THREADS", threads)
        geolect.create(method, simulations=40).fit(texts, points).save(tmp_path / threads)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


@pytest.mark.parametrize("bandwidth", ["igr", "scott"])
@pytest.mark.parametrize("weights", ["igr", "uniform"])
def test_lockde_is_the_weighted_sum_of_scipy_densities(bandwidth, weights):
    random = np.random.default_rng(0)
    venues = random.normal((51.5, -0.1), 0.02, (10, 2))
    texts, points = ["aa bb"] * 9 + ["bb"] * 9 + ["cc"] * 9 + ["aa"] * 3, venues.repeat(3, axis=0)
    points[9:12] = points[18]
    model = geolect.LocKDE(
        bounds=BOUNDS, grid=12, bandwidth=bandwidth, weights=weights, private=False
    )
    igr = dict(model.fit(texts, points).igr_table()["term", "igr"].rows())
    expected = 0
    for word in "aa", "bb":
        own = points[[word in text for text in texts]]
        narrowing = 1 - igr[word] + min(igr.values()) if bandwidth == "igr" else 1
        masses = cell_masses(own, len(own) ** (-1 / 6) * narrowing, model.grid_, np.arange(144))
        expected += masses * (igr[word] if weights == "igr" else 1)
    expected /= expected.sum()
    assert np.abs(model.distribution(["bb aa bb"])[0] - expected).max() < 0.01 * expected.max()


@pytest.mark.parametrize("method", METHODS)
def test_the_file_names_no_author(method, tmp_path):
    texts = [f"{text} @secretfriend user7 #user7" for text in TEXTS]
    geolect.create(method).fit(texts, POINTS, authors=AUTHORS).save(tmp_path / "model")
    saved = (tmp_path / "model").read_bytes()
    for name in "secretfriend", "user7":
        assert name.encode() not in saved and name.encode("utf-32-le") not in saved


@pytest.mark.parametrize(
    ("method", "parameters", "message"),
    [
        ("prior", {"grid": 0}, "grid must be a whole number"),
        ("prior", {"grid": 100_000}, "grid must be a whole number"),
        ("prior", {"bounds": "1,2,3"}, "SOUTH,WEST,NORTH,EAST"),
        ("prior", {"bounds": (0, 0, 1, 1)}, "no post lies within"),
        ("lockde", {"bandwidth": "silverman"}, "igr or scott"),
        ("lockde-scop", {"simulations": 3}, "simulations"),
        ("lockde-scop", {"delta_km": float("nan")}, "delta_km"),
        ("nb", {"alpha": 0}, "alpha"),
        ("kl-igr", {"share": 40}, "share"),
    ],
)
def test_bad_parameters_are_named(method, parameters, message):
    with pytest.raises(GeolectError, match=message):
        geolect.create(method, **parameters).fit(TEXTS, POINTS)


def test_tables():
    model = geolect.LocKDE(grid=10).fit(TEXTS, POINTS)
    best = model.term_table().row(0, named=True)
    assert best["term"] in SPOTS
    assert best["count"] == sum(best["term"] in text for text in TEXTS)
    with pytest.raises(GeolectError, match="without SCoP"):
        model.scop_table()


def test_the_term_table_leaves_out_words_that_no_longer_count():
    replaced = geolect.LocKDESCoP(bounds=BOUNDS, pairs="all").fit(TEXTS, POINTS)
    assert "big" in replaced.igr_table()["term"]
    assert {"big", "big ben"} & set(replaced.term_table()["term"]) == {"big ben"}
    selected = geolect.NaiveBayes(bounds=BOUNDS, share=0.3).fit(TEXTS, POINTS)
    assert len(selected.term_table()) == selected.feature_count < len(selected.igr_table())


def test_locating_imports_neither_scipy_sparse_nor_sklearn(tmp_path):
    paths = [tmp_path / "lockde-scop", tmp_path / "nb"]
    for path in paths:
        geolect.create(path.name).fit(TEXTS, POINTS).save(path)
    script = (
        "import sys, geolect\n"
        "for path in sys.argv[1:]: geolect.load(path).locate(['big ben'])\n"
        "print(*{'scipy.sparse', 'scipy.stats', 'scipy.spatial', 'sklearn'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script, *paths]).strip()
