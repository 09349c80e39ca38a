"""The built-in model, from Python and from the command line."""

import io
import json
import pickle

import numpy as np
import polars as pl
import pytest

import geolect
from geolect.geo.gazetteer import find_places_in_file
from geolect.geo.sphere import distance_km
from geolect.workflows.fill import fill_posts
from geolect.workflows.filling.errors import errors_of_names

OREGON = ["Fire near Eugene, Oregon", "Smoke in Eugene", "Eugene, OR", "Smoke over Corvallis"]


@pytest.fixture(scope="module")
def model():
    return geolect.load("gazetteer")


def test_a_text_gets_the_finest_place_that_it_names(model):
    texts = ["Paiporta is under water", "Help for Beira, Mozambique", "what a day", None, "Leeds"]
    located = model.locate(texts)
    assert located["named_place"].to_list() == ["Paiporta", "Beira", None, None, "Leeds"]
    assert located["nearest_town"].to_list() == located["named_place"].to_list()
    assert set(located.row(2)) == {None}
    assert model.locate([]).schema == located.schema == model.locate([""]).schema
    assert located.equals(pl.concat(model.locate([text]) for text in texts))


def expected_of(located):
    km = errors_of_names(located.drop_nulls("pred_lat"))["error_km"]
    share_placed = located["pred_lat"].is_not_null().mean()
    within = {str(limit): (km <= limit).mean() * share_placed for limit in (5, 30, 161)}
    return {"median_km": km.median(), "within_km": within}


def test_a_location_is_told_from_a_post_by_its_form(model):
    texts = ["Nice", "nice", "OK", "Zona Norte, Rj", "Ok, thanks", "hull / uk", "a nice day"]
    expected = ["Nice", None, None, "Rj", None, "hull", None]
    assert model.locate(texts)["named_place"].to_list() == expected


def test_the_radius_is_as_wide_as_the_place_and_the_doubt(model):
    texts = ["Asheville, NC", "Mozambique", "Floods in Brazil", "Springfield"]
    town, country, large_country, ambiguous = model.locate(texts)["radius_km"]
    assert town < 80 and 1000 < country < large_country < 5000 and ambiguous > 1000
    assert model.locate(["Sunny in Paris, TX"])["radius_km"][0] < 100
    assert model.locate(texts, max_radius_km=100)["pred_lat"].count() == 1


def test_a_country_lies_at_its_capital_unless_its_people_crowd_elsewhere(model):
    assert model.locate(["Kuwait", "Brazil"])["nearest_town"].to_list() == [
        "Kuwait City",
        "São Paulo",
    ]


def test_runners_up_and_a_study_area(model):
    row = model.locate(["Springfield"], top=2).row(0, named=True)
    first, second = ((row[f"top{n}_lat"], row[f"top{n}_lon"]) for n in (1, 2))
    assert distance_km(first, second) > 300 and row["top1_probability"] > row["top2_probability"]
    inside = model.locate(["Springfield", "Floods in Lisbon"], within="42,-125,46,-117")
    assert inside["nearest_region"].to_list() == ["Oregon", None]


def test_the_profile_stands_in_where_the_text_names_nothing(model):
    profiles = {"profile_location": ["dayton, ohio", "Madrid", None]}
    located = model.locate(["good morning", "Paiporta is under water", "hi all"], also=profiles)
    assert located["named_place"].to_list() == ["dayton", "Paiporta", None]


def test_an_author_is_where_most_of_their_posts_point(model):
    texts = ["Back in Leeds", "Rain in Bradford", "Fire in Lisbon", "Lunch in Leeds", "hello all"]
    located = model.locate(texts, authors=list("aaaab"))
    assert located["named_place", "posts"].rows() == [("Leeds", 4), (None, 1)]


def test_rows_of_a_file_help_each_other(model):
    texts = [*OREGON, "Evacuations in Springfield", "so scared", "Oregon burns", "still here"]
    authors = ["a", "b", "c", "d", "e", "f", "g", "d"]
    located = model.locate_file(pl.DataFrame({"text": texts, "author": authors}))
    assert located["nearest_town", "evidence"][4:].rows() == [
        ("Springfield", "text"),
        ("Eugene", "file"),
        ("Eugene", "text"),
        ("Corvallis", "author"),
    ]
    assert located["radius_km"][6] > 200  # it is still only Oregon
    expected = expected_of(located)
    assert 1 < expected["median_km"] < 100
    assert 0 < expected["within_km"]["5"] < expected["within_km"]["161"] < 1


def test_in_a_file_of_one_city_a_far_city_stands_and_a_far_namesake_does_not(model):
    near = ["Flat in London", "Room in Hackney", "Bed in Croydon", "Loft in Islington, London"] * 20
    texts = ["Earthquake in Lisbon", "Sunny room, Camden", *near]
    located = model.locate_file(pl.DataFrame({"text": texts}))
    assert located["nearest_country"][:2].to_list() == ["Portugal", "United Kingdom"]


def test_in_a_file_a_town_comes_before_a_country_that_does_not_hold_it(model):
    texts = ["Supplies from Toronto sent to Haiti", "Floods in Jacmel, Haiti", *["Help Haiti"] * 9]
    located = model.locate_file(pl.DataFrame({"text": texts}))
    assert located["named_place"][:3].to_list() == ["Toronto", "Jacmel", "Haiti"]


def test_a_name_that_the_file_mostly_uses_for_no_place_is_doubted(model):
    def chance(others):
        return find_places_in_file(["Thinking of you all #Harvey", *others]).totals[0]

    assert chance(["Pictures of Hurricane Harvey"] * 30) < chance([]) / 2
    assert chance(["Floods in Harvey"] * 30) == pytest.approx(chance([]), abs=0.05)


def test_a_file_that_names_only_a_country_is_as_wide_as_it(model):
    located = model.locate_file(pl.DataFrame({"text": ["Help Peru"] * 4 + ["so sad"]}))
    assert located["nearest_country"][4] == "Peru" and located["radius_km"][4] > 500
    towns = model.locate_file(pl.DataFrame({"text": ["Help Arequipa"] * 4 + ["so sad"]}))
    wide, fine = (expected_of(rows)["within_km"]["30"] for rows in (located, towns))
    assert wide < 0.4 and fine > 0.6


def test_a_worldwide_file_leaves_rows_that_say_nothing_empty(model):
    texts = ["Lisbon", "Osaka", "Lima, Peru", "Nairobi", "Perth", "so scared", "me too", "hm"]
    posts = pl.DataFrame({"text": texts, "author": [None] * 6 + ["a", "a"]})
    known = posts.with_columns(lat=pl.Series([None] * 7 + [48.2]), lon=16.37)
    assert model.locate_file(posts)["pred_lat"].count() == 5
    assert model.locate_file(known)["nearest_town"][5:7].to_list() == [None, "Vienna"]
    assert model.locate_file(posts[:0]).is_empty()
    assert fill_posts(geolect.read(posts[5:])).expected["median_km"] is None


def test_by_author_a_file_gives_an_author_one_place(model):
    texts = ["Back in Leeds", "Fire in Lisbon", "Lunch in Leeds"]
    posts = pl.DataFrame({"text": texts, "author": "a"})
    assert model.locate_file(posts)["nearest_town"].to_list() == ["Leeds", "Lisbon", "Leeds"]
    assert model.locate_file(posts, by_author=True)["nearest_town"].to_list() == ["Leeds"] * 3


def test_a_file_of_that_name_wins(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("saved")
    for copy in (geolect.load("saved"), pickle.loads(pickle.dumps(model))):
        assert copy.locate(["Leeds"]).equals(model.locate(["Leeds"]))
    (tmp_path / "gazetteer").write_text("no model")
    with pytest.raises(geolect.GeolectError):
        geolect.load("gazetteer")


def test_the_commands(cli, tmp_path):
    posts = tmp_path / "posts.csv"
    posts.write_text(
        "text,user_location,lat,lon\nFloods in Leeds,,53.8,-1.55\nwet feet,Lisbon,38.72,-9.14\n"
        "Fire in Lisbon,,41.15,-8.61\nnothing here,,40.4,-3.7\n"
    )
    _, output, messages = cli("locate", "gazetteer", posts)
    assert pl.read_csv(io.StringIO(output))["named_place"][:2].to_list() == ["Leeds", "Lisbon"]
    assert "may not be where it was written" in messages

    report = tmp_path / "report.html"
    figures = json.loads(cli("evaluate", "gazetteer", posts, "--json", "--report", report)[1])
    assert (figures["n"], figures["located_share"], figures["within_km"]["30"]) == (4, 0.75, 0.5)
    assert figures["radius_coverage"] == pytest.approx(2 / 3) and figures["median_km"] < 5
    assert "It placed 75.0% of them" in report.read_text()
    assert "75.0%" in cli("evaluate", "gazetteer", posts)[1]

    assert "Place named: Leeds" in cli("explain", "gazetteer", "Floods in Leeds")[1]
    assert "names no place" in cli("explain", "gazetteer", "wet feet")[1]
    assert "needs no training" in cli("train", posts, "--method", "gazetteer", "-o", report)[2]


def test_explaining_points_at_the_name(model):
    first = model.explain("Floods in Leeds today").row(0, named=True)
    assert (first["word"], first["shift_km"]) == ("leeds", None) and first["pull"] > 0.9


def test_real_posts_and_profiles(model, shared):
    def errors(texts, posts):
        return distance_km(model.predict(texts), posts["lat", "lon"].to_numpy())

    crisis = pl.read_parquet(shared / "corpora/crisis.test.parquet").filter("town_or_finer")
    stream = pl.read_parquet(shared / "corpora/stream.test.parquet")
    assert np.mean(errors(crisis["text"], crisis) <= 30) > 0.33
    assert np.mean(errors(stream["profile_location"], stream) <= 161) > 0.49
