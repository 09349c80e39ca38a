import io

import lisbon
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lisbon import SPOTS

import geolect
from geolect import GeolectError
from geolect.geo.sphere import distance_km
from geolect.insight.explanation import MAX_CHARACTERS, MAX_WORDS, explain
from geolect.insight.nearby import nearby_km
from geolect.insight.terms import local_terms, scop_bigrams, varied_terms
from geolect.insight.typed_post import TypedPost, Word
from geolect.text.tokenizer import tokenize

METHODS = ["fusion", "lockde", "lockde-scop", "nb"]


@pytest.mark.parametrize("method", METHODS)
def test_the_telling_word_pulls_hardest_and_points_home(trained, method):
    words = explain(trained(method), "Nice coffee, AQUARIUM today qqqzzz")
    first = words.row(0, named=True)
    assert first["word"] == "aquarium"
    assert first["pull"] > 3 * words["pull"][1:].abs().max()
    assert distance_km([first["lat"], first["lon"]], SPOTS["aquarium"]) < 0.6
    assert words.filter(word="qqqzzz")["lat"].to_list() == [None]


@pytest.mark.parametrize("method", METHODS)
def test_figures_are_those_of_running_the_model_without_the_word(trained, method):
    model, text, rest = trained(method), "rain stadium happy", "rain happy"
    point = model.predict([text])[0]
    near = distance_km(model.places_.points, point) <= nearby_km(model.places_, point)
    whole, without, alone, unknown = model.distribution([text, rest, "stadium", "ǂǂǂ"])[
        :, near
    ].sum(1)
    row = explain(model, text).row(by_predicate=pl.col("word") == "stadium", named=True)
    assert row["pull"] == pytest.approx((whole - without + alone - unknown) / 2, abs=1e-4)
    assert row["probability_without"] == pytest.approx(without, abs=1e-4)
    assert row["shift_km"] == pytest.approx(distance_km(model.predict([rest])[0], point), abs=1e-3)


def test_a_word_is_known_by_what_it_does_where_some_posts_were_empty(cli, tmp_path):
    posts = lisbon.posts(1500).with_columns(
        text=pl.when(pl.int_range(pl.len()) % 3 > 0).then("text").otherwise(pl.lit(""))
    )
    model = geolect.create("fusion").fit(
        posts["text"], posts["lat", "lon"], authors=posts["author"]
    )
    words = {row["word"]: row for row in explain(model, "tower ǂǂǂ").to_dicts()}
    assert distance_km([words["tower"]["lat"], words["tower"]["lon"]], SPOTS["tower"]) < 0.6
    assert words["ǂǂǂ"]["lat"] is None and abs(words["ǂǂǂ"]["pull"]) < 0.02
    model.save(tmp_path / "model")
    for text, is_guess in (("tower", False), ("ǂǂǂ", True)):
        assert ("knows none" in cli("explain", tmp_path / "model", text)[1]) == is_guess


def test_a_profiles_words_pull_too(with_profiles, cli, tmp_path):
    words = with_profiles.explain("the coffee", also={"profile_location": "the Airport"})
    first = words.row(0, named=True)
    assert (first["word"], first["column"]) == ("airport", "profile_location")
    assert distance_km([first["lat"], first["lon"]], SPOTS["airport"]) < 0.6
    assert sorted(words.filter(word="the")["column"]) == ["profile_location", "text"]
    without = with_profiles.predict(
        ["the coffee"] * 2, also={"profile_location": ["the", "the Airport"]}
    )
    assert first["shift_km"] == pytest.approx(distance_km(*without), abs=1e-3)

    with_profiles.save(path := tmp_path / "model")
    out = cli("explain", path, "coffee", "--profile", "airport")[1]
    assert "\nairport  profile_location" in out
    assert cli("explain", path, "coffee", "--also", "profile_location=airport")[1] == out
    for also, cause in (("profile=a", "It reads profile_location"), ("lang", "COLUMN=VALUE")):
        status, _, err = cli("explain", path, "coffee", "--also", also)
        assert status == 2 and cause in err


def test_the_gazetteer_is_explained_by_the_words_of_a_name(cli):
    model, filler = geolect.load("gazetteer"), " ".join(f"w{number}" for number in range(200))
    for text in ("Flooding in Buenos Aires today", f"{filler} in Buenos Aires {filler}x"):
        words = explain(model, text)
        assert set(words["word"][:2]) == {"buenos", "aires"} and words["pull"][0] > 0.3
    assert explain(model, "rain in Paiporta").row(0, named=True)["shift_km"] is None
    assert explain(model, "so tired")["pull"].to_list() == [0, 0]
    out = cli("explain", "gazetteer", "Paiporta is under water")[1]
    assert "Place named: Paiporta" in out and "may not be where it was written" in out
    assert cli("explain", "gazetteer", "so tired")[1] == "The post names no place.\n"


def test_around_a_far_spot_is_not_around_the_models_places(fusion):
    assert nearby_km(fusion.places_, (50.1, 14.4)) > 2000
    assert nearby_km(fusion.places_, (50.1, 14.4), spot_km=[0.0]) < 5


def words_of(text):
    return [word for post in tokenize([text]).to_lists() for word in post]


@given(st.lists(st.sampled_from([*"aA !#,|東京ßＡé", "⚽️", "Paris", "|||", " http://t.co/a "])))
def test_taking_a_word_out_leaves_the_others(parts):
    post = TypedPost(text := "".join(parts), {})
    assert [word.word for word in post.words] == words_of(text)
    for word in post.distinct:
        assert words_of(post.alone(word)["text"]) == [word.word]
        others = [other.word for other in post.words if other != word]
        assert words_of(post.without(word)["text"]) == others


def test_the_other_words_stay_as_they_were_typed():
    post = TypedPost("Rain in Paris, TX!!! 東京に", {})
    assert post.without(Word("text", "!")) == {"text": "Rain in Paris, TX  東京に"}
    assert post.without(Word("text", ",")) == {"text": "Rain in Paris  TX!!! 東京に"}
    assert post.alone(Word("text", "tx")) == {"text": "TX"}
    assert post.with_neighbours(Word("text", "in")) == {"text": "Rain in Paris"}
    assert post.with_neighbours(Word("text", "rain")) == {"text": "Rain in"}


@given(st.text(max_size=40))
def test_any_text_gets_a_row_for_each_distinct_word(fusion, text):
    words = explain(fusion, text)
    assert sorted(words["word"]) == sorted(set(words_of(text)))
    assert (words["pull"].abs() <= 1).all()


def test_a_long_text_keeps_its_telling_words_and_a_huge_one_is_refused(fusion):
    words = explain(fusion, " ".join([*(f"w{number}" for number in range(300)), "airport"]))
    assert len(words) == MAX_WORDS and words["word"][0] == "airport"
    with pytest.raises(GeolectError, match="characters"):
        explain(fusion, "x" * (MAX_CHARACTERS + 1))


@pytest.mark.parametrize("method", METHODS)
def test_local_terms_overall_and_near_a_point(trained, method):
    model = trained(method)
    telling = {*SPOTS, "town", "old"}
    assert all(telling & set(term.split()) for term in local_terms(model, count=5)["term"])
    assert "tower" in local_terms(model, near=SPOTS["tower"], count=1)["term"][0]


def test_varied_terms_point_to_different_places(fusion):
    points = varied_terms(fusion, 5).select("lat", "lon").to_numpy()
    homes = distance_km(points[:, None], np.array([*SPOTS.values()])).argmin(axis=1)
    assert sorted(homes) == [0, 1, 2, 3, 4]


def test_a_point_far_from_the_model_is_refused(fusion):
    with pytest.raises(GeolectError, match="knows no place"):
        local_terms(fusion, near="-9.2,38.7")


def test_scop_lists_attraction_and_repulsion(trained):
    model = trained("lockde-scop")
    assert ("attraction", "old town", "old") in scop_bigrams(model, ["Old"])[:, :3].rows()
    listed = scop_bigrams(model, count=2)
    assert listed["pattern"].to_list() == ["attraction"] * 2 + ["repulsion"] * 2
    assert len(listed.join(model.scop_table(), ["pattern", "bigram", "term"], "semi")) == 4
    with pytest.raises(GeolectError, match="lockde-scop"):
        scop_bigrams(trained("fusion"))


def test_explain_and_terms_commands(cli, city_files):
    status, out, _ = cli("explain", city_files / "fusion", "-late \x1b[2J stadium")
    assert status == 0 and "\x1b" not in out and "from the model's area: " in out
    assert out.split("nearest_town\n")[1].startswith("stadium")
    _, out, _ = cli("terms", city_files / "fusion", "--near", "38.697,-9.206", "-n", 3, "-o", "-")
    assert pl.read_csv(io.StringIO(out))["term"].str.contains("tower")[0]
    _, out, _ = cli("terms", city_files / "lockde-scop", "--bigrams")
    assert "attraction" in out and "repulsion" in out
    status, _, err = cli("terms", city_files / "fusion", "--term", "tower")
    assert status == 2 and "-o FILE.png" in err
