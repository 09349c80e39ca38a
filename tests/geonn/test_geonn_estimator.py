import sys

import numpy as np
import polars as pl
import pytest
from evaluation.villages import VILLAGES, fit, village_posts

import geolect
from geolect import GeolectError, GeoNN
from geolect.geo.sphere import distance_km
from geolect.methods.geonn.recipe import Recipe
from geolect.runtime.records import RECORDS

torch = pytest.importorskip("torch")

POSTS, NEW = village_posts(), village_posts(20, seed=1, prefix="new")


def small(**parameters):
    quick = {"width": 24, "depth": 2, "dropout": 0.1, "max_epochs": 8, "batch_size": 32}
    return GeoNN(**quick | {"refit": False, "device": "cpu"} | parameters)


def mean_km(model, posts=NEW):
    return distance_km(model.predict(posts["text"]), posts["lat", "lon"].to_numpy()).mean()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"optimizer": "nesterov", "activation": "prelu"},
        {"input": "counts", "activation": "sigmoid", "init": "xavier", "learning_rate": 0.1},
        {"input": "binary", "batch_norm": False},
        {"input": "embeddings", "embedding_size": 8, "refit": True},
    ],
)
def test_regression_finds_villages_15_km_from_their_middle(options):
    assert mean_km(fit(small(**options), POSTS)) < 6


def test_regression_works_across_the_180th_meridian():
    def moved(posts):
        return posts.with_columns((pl.col("lon") + 360.85) % 360 - 180)

    model = fit(small(), moved(POSTS))
    assert mean_km(model, moved(NEW)) < 6


def test_with_labels_it_classifies_and_points_at_the_class():
    gaps = POSTS.with_columns(pl.when(pl.int_range(pl.len()) % 7 > 0).then("village"))
    located = fit(small(), gaps, "village").locate(NEW["text"])
    assert located["pred_label"].to_list() == NEW["village"].to_list()
    homes = [VILLAGES[name] for name in NEW["village"]]
    assert distance_km(located["pred_lat", "pred_lon"].to_numpy(), homes).max() < 0.2


def test_training_stops_after_its_patience_and_keeps_the_best_epoch():
    unrelated = NEW.with_columns(pl.col("text").shuffle(0))
    dev = unrelated["text"], unrelated["lat", "lon"]
    model = fit(small(max_epochs=50, patience=3, optimizer="nesterov"), POSTS, dev=dev)
    assert len(model.errors_) == model.best_epoch_ + 3 < 50
    assert mean_km(model, unrelated) == pytest.approx(min(model.errors_), rel=1e-3)


def test_early_stopping_watches_authors_that_training_has_not_seen():
    # Each author has a word of their own and nothing else, so only memory could locate them.
    private = POSTS.with_columns(text="nick" + pl.col("author"))
    model = fit(small(max_epochs=10, private=False), private)
    assert min(model.errors_) > 10


def test_a_saved_model_predicts_the_same_without_pytorch(tmp_path, monkeypatch):
    model = fit(small(by_author=True, activation="prelu"), POSTS)
    model.save(tmp_path / "model")
    texts = [*NEW["text"], "", "unheard"]
    monkeypatch.setitem(sys.modules, "torch", None)
    for name in [name for name in sys.modules if name.startswith("geolect.methods.geonn.")]:
        monkeypatch.delitem(sys.modules, name)
    for tag, record in RECORDS.items():  # importing again registers new classes
        monkeypatch.setitem(RECORDS, tag, record)
    loaded = geolect.load(tmp_path / "model")
    assert (loaded.predict(texts) == model.predict(texts)).all()
    assert (loaded.predict(texts[3:4]) == model.predict(texts)[3]).all()
    with pytest.raises(GeolectError, match=r"pip install '\.\[geonn\]'"):
        fit(loaded, POSTS)


def test_the_seed_fixes_the_model_and_the_callers_generator_is_left_alone():
    state = torch.get_rng_state()
    first, again, other = (mean_km(fit(small(seed=s, max_epochs=1), POSTS)) for s in (1, 1, 2))
    assert first == again != other
    assert torch.equal(state, torch.get_rng_state())


def test_the_file_holds_no_author_and_no_lone_authors_point(tmp_path):
    lone = pl.DataFrame({"author": "zelda77", "text": ["hi zelda77"] * 3, "village": "x"})
    others = lone.with_columns(author=pl.Series(["a", "b", "c"]), village=pl.lit("y"))
    posts = [lone.with_columns(lat=48.123456, lon=2.654321), others.with_columns(lat=49.0, lon=3.0)]
    model = fit(small(), pl.concat(posts), "village")
    model.save(tmp_path / "model")
    content = (tmp_path / "model").read_bytes()
    assert "zelda77".encode("utf-32-le") not in content and b"zelda77" not in content
    assert 0.1 < distance_km(model.label_points_[0], (48.123456, 2.654321)) < 2.3
    assert model.label_points_[1].tolist() == [49, 3]


def test_fixed_embeddings_come_from_a_file_and_stay_fixed(tmp_path):
    lines = [
        f"{name.upper()}{n} {' '.join(map(str, vector))}"
        for name, vector in zip(VILLAGES, np.eye(4), strict=True)
        for n in range(6)
    ]
    (tmp_path / "vectors.txt").write_text("\n".join(["24 4", *lines]))
    model = fit(small(embeddings=str(tmp_path / "vectors.txt")), POSTS)
    assert model.feature_count == 24 and mean_km(model) < 6
    assert set(model.layers_[0].weights.ravel()) == {0, 1}


@pytest.mark.parametrize(
    ("preset", "classify", "row"),
    [
        ("geotext-states", True, (0.5, 4096, "prelu", 3, 64, "adagrad", 1e-8)),
        ("geotext-regions", True, (0.5, 512, "relu", 3, 64, "adagrad", 1e-8)),
        ("geotext-regression", False, (0.5, 128, "relu", 3, 64, "nesterov", 1e-6)),
        ("twus", False, (0, 4096, "prelu", 5, 512, "nesterov", 1e-6)),
        ("twworld", False, (0, 4096, "sigmoid", 3, 512, "nesterov", 1e-6)),
    ],
)
def test_presets_are_table_iv_and_give_way_to_settings(preset, classify, row):
    recipe = Recipe.settle(GeoNN(preset=preset, patience=7).get_params(), 5000, 500, classify)
    names = "dropout", "width", "activation", "depth", "batch_size", "optimizer", "decay"
    assert tuple(getattr(recipe, name) for name in names) == row
    assert (recipe.patience, recipe.max_epochs, recipe.vocabulary_size) == (7, 1000, 50_000)


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_handful_of_posts_is_enough_to_fit(count):
    assert np.isfinite(fit(small(private=False), POSTS.head(count)).predict(["", "ash1"])).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"preset": "big"}, "preset must be"),
        ({"activation": "tanh"}, "relu or prelu or sigmoid"),
        ({"dropout": 1}, "below 1"),
        ({"batch_size": 1}, "from 2"),
        ({"width": 16384, "depth": 9}, "the limit is"),
        ({"min_posts": 999}, "no word is in"),
        ({"device": "abacus"}, "cannot use the device"),
        ({"embeddings": __file__}, "a word and its numbers"),
        ({"optimizer": "nesterov", "learning_rate": 1e30}, "diverged"),
    ],
)
def test_a_bad_parameter_is_named(options, message):
    with pytest.raises(GeolectError, match=message):
        fit(small(**options), POSTS)
