import lisbon
import numpy as np
import polars as pl
import pytest

import geolect
from geolect import GeolectError
from geolect.geo.sphere import distance_km
from geolect.methods.fusion import shards
from geolect.methods.fusion.sources.text import uses


def fit(posts, **parameters):
    model = geolect.Fusion(**parameters)
    return model.fit(posts["text"], posts["lat", "lon"], authors=posts["author"])


@pytest.fixture(scope="module")
def model():
    return fit(lisbon.posts(4000))


def test_a_local_word_is_located_and_a_common_one_is_not_trusted(model):
    located = model.locate([f"nice {spot} day" for spot in lisbon.SPOTS])
    assert distance_km(located["pred_lat", "pred_lon"], list(lisbon.SPOTS.values())).max() < 0.3
    assert located["radius_km"].max() < 2 < model.locate(["nice day"])["radius_km"][0]


@pytest.mark.parametrize("by_author", [False, True])
def test_the_radius_holds_nine_in_ten(model, by_author):
    figures = geolect.evaluate(model, lisbon.posts(4000, seed=1), by_author=by_author)
    assert 0.86 < figures["radius_coverage"] < 0.94


def test_an_unknown_text_gets_the_prior(model):
    texts = ["", "zzzqqq ŵŵŵ"]
    assert model.distribution(texts) == pytest.approx(
        np.tile(model.places_.prior, (2, 1)), abs=1e-6
    )
    assert model.locate(texts)["radius_km"].min() > 5


def test_distributions_sum_to_one(model):
    texts = lisbon.posts(50, seed=1)["text"]
    assert model.distribution(texts).sum(axis=1) == pytest.approx(1, abs=1e-4)


def test_a_text_gets_the_same_answer_in_any_batch(model):
    texts = lisbon.posts(70, seed=1)["text"].to_list()
    assert (model.predict(texts) == np.vstack([model.predict([text]) for text in texts])).all()


def test_a_feature_of_one_author_is_not_kept():
    posts = lisbon.posts(400)
    texts = ["xylophone quokka"] * 2 + posts["text"][2:].to_list()
    model = geolect.Fusion().fit(texts, posts["lat", "lon"], authors=posts["author"])
    assert model.count(texts[:1]).ids.tolist() == model.count([""]).ids.tolist()


def test_the_same_file_at_any_thread_count(monkeypatch, tmp_path):
    monkeypatch.setattr(shards, "SHARD_TOKENS", 300)
    for threads in "13":
        monkeypatch.setenv("GEOLECT_THREADS", threads)
        fit(lisbon.posts(1000)).save(tmp_path / threads)
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


def test_shards_and_a_small_sample_change_little(model, monkeypatch):
    monkeypatch.setattr(shards, "SHARD_TOKENS", 300)
    monkeypatch.setattr(shards, "SAMPLE_TOKENS", 4000)
    sharded, test = fit(lisbon.posts(4000)), lisbon.posts(1000, seed=1)
    assert (sharded.sources_[0].lexicon == model.sources_[0].lexicon).all()
    shares = [geolect.evaluate(each, test)["within_km"]["1"] for each in (model, sharded)]
    assert shares[0] == pytest.approx(shares[1], abs=0.03)


def test_too_many_features_raise_the_number_of_authors_needed(monkeypatch):
    everything = fit(lisbon.posts(600)).feature_count
    monkeypatch.setattr(uses, "MOST_FEATURES", everything // 2)
    model = fit(lisbon.posts(600))
    assert model.feature_count <= everything // 2
    assert distance_km(model.predict(["tower"])[0], lisbon.SPOTS["tower"]) < 0.5


@pytest.mark.parametrize("count", [4, 10, 50])
def test_a_handful_of_posts(count):
    figures = geolect.evaluate(fit(lisbon.posts(count)), lisbon.posts(500, seed=1))
    assert figures["mean_km"] < 8
    assert count < 50 or figures["radius_coverage"] > 0.75


def test_posts_all_at_one_point():
    model = fit(lisbon.posts(100).with_columns(lat=12.5, lon=-3.25))
    assert model.predict(["castle", ""]) == pytest.approx(np.array([[12.5, -3.25]] * 2))


def test_empty_texts_alone():
    model = geolect.Fusion().fit([""] * 20, lisbon.posts(20)["lat", "lon"])
    assert distance_km(model.predict(["castle"])[0], lisbon.SPOTS["castle"]) < 10


def test_across_the_180th_meridian():
    posts = lisbon.posts(1000)
    model = fit(posts.with_columns(lon=(posts["lon"] + 9.15) % 360 - 180), objective="mean")
    west, east, unknown = model.predict(["tower", "aquarium", ""])[:, 1]
    assert west > 179.9 and east < -179.9 and abs(unknown) > 179.9


def test_an_account_with_half_the_posts_owns_no_word():
    posts = lisbon.posts(1000)
    flood = posts.with_columns(author=np.array(["bot"] * 1000), text=np.array(["tower"] * 1000))
    model = fit(posts.vstack(flood.with_columns(lat=38.8, lon=-9.0)))
    assert distance_km(model.predict(["tower"])[0], lisbon.SPOTS["tower"]) < 0.5


def test_one_author_is_refused_with_the_reason():
    with pytest.raises(GeolectError, match="two authors"):
        geolect.Fusion().fit(["a", "b"], [(1, 1), (2, 2)], authors=["x", "x"])


def test_the_most_local_terms_are_the_spots(model):
    words = (
        model.term_table()
        .filter(~pl.col("term").str.contains(" "))
        .sort("locality", descending=True)
    )
    assert set(words["term"][:5]) == set(lisbon.SPOTS)


def test_barcelona(shared):
    train, test = (
        geolect.read(shared / f"corpora/barcelona.{s}.parquet") for s in ("train", "test")
    )
    figures = geolect.evaluate(fit(train), test)
    assert figures["within_km"]["1"] >= 0.66
    assert figures["mean_km"] <= 1.06
    assert 0.87 <= figures["radius_coverage"] <= 0.94


def test_two_far_cities_are_both_candidates_and_the_busiest_spot_still_draws():
    here, there = lisbon.posts(1100), lisbon.posts(900, seed=1)
    there = there.with_columns(
        pl.col("lat") - 70, pl.col("lon") + 160, text=pl.col("text") + " mate"
    )
    model = fit(here.vstack(there))
    unknown = model.locate([""], top=2).row(0, named=True)
    assert [round(unknown[f"top{rank}_lat"]) for rank in (1, 2)] == [39, -31]
    point = model.predict(["nice day with friends"])[0]
    assert distance_km(point, lisbon.SPOTS["castle"]) < 1.5
