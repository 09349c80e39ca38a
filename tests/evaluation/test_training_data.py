"""`evaluate` tells the training data from new posts, and cannot tell one post from another."""

import json

import lisbon
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

import geolect
from geolect.core.held_out import HeldOut
from geolect.core.sketch import Sketch, _signed_sums, fingerprints


def numbered(count, seed):
    posts = lisbon.posts(count, seed)
    return posts.with_columns(text=pl.format("{}\n{}x{}", "text", seed, pl.int_range(count)))


TRAIN, TEST = numbered(3000, seed=0), numbered(1500, seed=1)


@pytest.fixture(scope="module")
def model():
    fitted = geolect.create("nb", ["grid=20"])
    fitted.fit(TRAIN["text"], TRAIN["lat", "lon"], authors=TRAIN["author"])
    fitted.held_out_ = HeldOut.of(np.array([0.2, 0.4, 2.0, 7.0]))
    return fitted


@pytest.mark.parametrize(
    ("posts", "share"),
    [
        (TRAIN, 1),
        (TRAIN.sample(fraction=1, shuffle=True, seed=0), 1),
        (TRAIN.tail(600), 1),
        (TRAIN.with_columns(pl.col("text").str.replace("\n", "\r\n") + " "), 1),
        (TRAIN.drop("author").with_columns(pl.col("lat", "lon").round(3)), 1),
        (pl.concat([TRAIN.head(1500), TEST]), 0.5),
    ],
    ids=["whole", "shuffled", "subset", "other line ends", "rounded", "half"],
)
def test_training_posts_are_noticed(model, posts, share):
    figures = geolect.evaluate(model, posts)
    assert figures["training_share"] == pytest.approx(share, abs=0.25)
    assert figures["held_out"]["median_km"] == pytest.approx(1.2)
    assert "median error was 1.200 km and 75.0% lay within 5 km" in figures["warning"]


def test_new_posts_are_not_taken_for_them(model):
    assert not {"training_share", "warning", "held_out"} & geolect.evaluate(model, TEST).keys()
    rng = np.random.default_rng(0)
    for size in (1, 5, 50, 500, 5000):
        for _ in range(100):
            assert model.sketch_.share_of(rng.integers(2**32, size=size, dtype=np.uint32)) == 0


def test_the_text_the_json_and_the_report_say_so(model, cli, tmp_path):
    model.save(saved := tmp_path / "model")
    TRAIN.write_ndjson(train := tmp_path / "train.jsonl")
    TEST.write_csv(test := tmp_path / "test.csv")
    _, text, _ = cli("evaluate", saved, train, "--by-author", "--report", tmp_path / "r.html")
    assert "training data" in " ".join(text.split())
    assert "training data, so the scores are better" in (tmp_path / "r.html").read_text("utf-8")
    assert json.loads(cli("evaluate", saved, train, "--json")[1])["training_share"] == 1
    assert "training" not in cli("evaluate", saved, test)[1]


def test_one_post_is_hardly_told_from_a_stranger():
    members, strangers = (fingerprints(f"{kind} {n}" for n in range(4000)) for kind in "ab")
    sketch = Sketch.of(np.concatenate([members, members[:1].repeat(1000)]))
    assert np.array_equal(sketch.sums, Sketch.of(members).sums)

    # The best test there is: how far the post's own sum leans its way.
    posts = np.concatenate([members, strangers])
    leaning = [sketch.sums @ _signed_sums(post, len(sketch.sums)) for post in posts[:, None]]
    assert roc_auc_score(np.arange(8000) < 4000, leaning) < 0.6


def test_a_few_posts_leave_no_sketch():
    assert Sketch.of(fingerprints(TRAIN["text"][:90])) is None


@pytest.mark.parametrize(
    ("options", "columns"),
    [
        (["--method", "lockde:grid=20"], ["author", "text", "lat", "lon"]),
        (["--method", "nb:grid=20", "--by-author"], ["author", "text", "lat", "lon"]),
        (["--method", "nb:grid=20:min_posts=1"], ["text", "lat", "lon"]),
        (["--method", "geonn:max_epochs=3:width=16:refit=false"], ["author", "text", "lat", "lon"]),
    ],
)
def test_train_gives_the_error_that_new_posts_get(options, columns, cli, tmp_path):
    pytest.importorskip("torch" if "geonn" in options[1] else "geolect")
    pl.concat([TRAIN, TRAIN]).select(columns).write_csv(tmp_path / "train.csv")
    _, _, notes = cli("train", tmp_path / "train.csv", "-o", tmp_path / "m", *options)
    trained = geolect.load(tmp_path / "m")
    assert trained.held_out_.in_words() in notes
    assert notes.count("Learning from") == 1
    truth = geolect.evaluate(trained, TEST)["within_km"]["1"]
    assert trained.held_out_.within_km["1"] == pytest.approx(truth, abs=0.08)


def test_a_development_split_serves_without_its_known_authors(cli, tmp_path):
    TRAIN.write_csv(train := tmp_path / "train.csv")
    pl.concat([TRAIN.head(100), TEST]).write_csv(dev := tmp_path / "dev.csv")
    cli("train", train, "--dev", dev, "-o", tmp_path / "m", "--method", "nb:grid=20")
    trained = geolect.load(tmp_path / "m")
    assert trained.held_out_.n == len(TEST)
    assert trained.held_out_.mean_km == pytest.approx(geolect.evaluate(trained, TEST)["mean_km"])


def test_the_second_fit_is_skipped_on_request_or_for_few_posts(cli, tmp_path):
    for rows, options in ((3000, ["--no-held-out"]), (30, []), (1, [])):
        TRAIN.head(rows).write_csv(train := tmp_path / "train.csv")
        assert cli("train", train, "-o", tmp_path / "m", "--method", "prior", *options)[0] == 0
        assert geolect.load(tmp_path / "m").held_out_ is None
