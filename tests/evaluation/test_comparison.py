import io
import json
import sys
from pathlib import Path

import polars as pl
import pytest
from evaluation.villages import Lookup, fit, village_posts

import geolect

LOOKUP = "evaluation.villages:Lookup"


def methods(*names):
    return [part for name in names for part in ("--method", name)]


def test_figures_are_those_of_training_and_evaluating_by_hand(posts):
    test = village_posts(20, seed=1, prefix="other")
    found = geolect.compare(posts, ["nb:grid=20", "prior"], test=test, label="village")
    by_hand = geolect.evaluate(fit(geolect.NaiveBayes(grid=20), posts, "village"), test)
    nb, prior = found.summary["methods"]
    assert nb.items() >= by_hand.items()
    assert nb["intervals"]["mean_km"][0] < nb["mean_km"] < nb["intervals"]["mean_km"][1]
    assert (nb["features"], prior["features"]) == (44, 0)
    assert found.summary["best"] == "nb:grid=20"
    assert prior["mcnemar"]["p"] < 0.01 and "mcnemar" not in nb


def test_nothing_of_the_test_side_reaches_a_model(posts, tmp_path):
    elsewhere = village_posts(20, seed=1).with_columns(pl.col("text") + " novel", pl.col("lat") + 1)
    saved = []
    for test in (posts, elsewhere):
        model = geolect.compare(posts, ["nb-igr"], test=test).models["nb-igr"]
        model.save(tmp_path / "model")
        saved.append((tmp_path / "model").read_bytes())
    assert saved[0] == saved[1]


def test_a_researchers_estimator_sees_only_the_training_and_development_sides(posts):
    dev = village_posts(8, seed=2, prefix="dev")
    found = geolect.compare(posts, {"mine": Lookup()}, dev=dev)
    (seen,) = Lookup.fits
    assert not set(seen["authors"]) & set(found.outcomes["mine"]["author"])
    assert seen["dev"][0] == dev["text"].to_list()
    assert found.table["within_1_km"].to_list() == [1]


def test_by_author_all_methods_face_the_same_authors_and_points(posts):
    found = geolect.compare(
        posts.sample(fraction=1, shuffle=True, seed=0), ["nb", Lookup], by_author=True
    )
    ours, theirs = (table["author", "lat", "lon"] for table in found.outcomes.values())
    assert ours.equals(theirs) and len(ours) == found.summary["n_test"] == 16
    assert len(Lookup.fits[0]["texts"]) == found.summary["n_train"] == 64


def test_given_estimators_are_told_apart_and_left_unfitted(posts):
    given = [geolect.Prior(), geolect.Prior(), geolect.Prior(grid=3)]
    assert list(geolect.compare(posts, given).models) == ["prior", "prior (2)", "prior:grid=3"]
    assert not hasattr(given[0], "places_")


def test_failures_cost_only_their_own_rows(cli, data, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    chosen = methods("geonn", f"{LOOKUP}:north=2", "evaluation.villages:Misshapen", LOOKUP)
    status, out, err = cli("compare", data, *chosen, "--json")
    *failed, last = json.loads(out)["methods"]
    assert status == 2 and "Traceback" not in err and last["median_km"] < 1
    for row, cause in zip(failed, ("[geonn]", "too far north", "shape"), strict=True):
        assert cause in row["error"]


def test_all_formats_hold_the_same_figures(cli, data):
    chosen = methods("prior", "nb:grid=10:bounds=50.9,-1.1,51.3,-0.6")
    status, out, _ = cli(
        "compare", data, *chosen, "--radius-km", 2, "--csv", "-o", "a.json", "-o", "a.md"
    )
    table, summary = pl.read_csv(io.StringIO(out)), json.loads(Path("a.json").read_text())
    assert status == 0 and table["best"].to_list() == [False, True]
    for flat, row in zip(table.to_dicts(), summary["methods"], strict=True):
        assert flat["median_km_low"] == row["intervals"]["median_km"][0]
        assert flat["within_2_km"] == row["within_km"]["2"]
        assert f"| {100 * row['within_km']['2']:.1f} [" in Path("a.md").read_text()


def test_markdown_shows_a_name_as_it_is(posts):
    assert r"| a\|\<b\> c_d |" in geolect.compare(posts, {"a|<b>\nc_d": "prior"}).to_markdown()


def test_authors_on_both_sides_are_reported(cli, data, posts):
    posts.head(15).write_csv("test.csv")
    status, out, err = cli("compare", data, "--test", "test.csv", "--dev", data, *methods("prior"))
    assert status == 0 and "Authors on both sides: 3." in out
    assert "80 of the 80 development authors" in err


def test_a_module_in_the_current_folder_joins(cli, data):
    Path("beside_the_data.py").write_text("from evaluation.villages import Lookup as Mine\n")
    before = list(sys.path)
    status, out, _ = cli("compare", data, *methods("beside_the_data:Mine:north=0.1"), "--json")
    assert status == 0 and sys.path == before
    assert json.loads(out)["methods"][0]["median_km"] == pytest.approx(11.1, abs=0.2)


def test_polygons_give_labels_and_the_report_names_every_method(cli, data):
    def half(name, south):
        ring = [[-2, south], [0, south], [0, south + 1], [-2, south + 1], [-2, south]]
        shape = {"type": "Polygon", "coordinates": [ring]}
        return {"type": "Feature", "properties": {"name": name}, "geometry": shape}

    halves = {"type": "FeatureCollection", "features": [half("s", 50.1), half("n", 51.1)]}
    Path("halves.geojson").write_text(json.dumps(halves))
    options = "--regions", "halves.geojson", "--split", "time", "--report", "report.html", "--json"
    status, out, _ = cli("compare", data, *methods("nb", LOOKUP), *options)
    assert status == 0 and json.loads(out)["methods"][0]["label_accuracy"] > 0.9
    assert LOOKUP in Path("report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (methods("bayes"), "no method 'bayes'"),
        (methods("nb:gird=3"), "did you mean grid"),
        (methods("geonn:twus"), "geonn:KEY=VALUE"),
        (methods("no_such_module:Class"), "cannot load"),
        (methods(f"{LOOKUP}:south=1"), "cannot make"),
        (methods("pathlib:Path"), "needs the methods fit"),
        (methods("prior:grid=0"), "grid must be"),
        (["--test", "posts.csv", "--split", "time"], "not both"),
        (["--radius-km", "0"], "above 0 km"),
        (["--json", "--csv"], "choose one"),
        (["-o", "posts.csv"], "overwrite an input"),
    ],
)
def test_a_mistake_gets_one_message(cli, data, arguments, message):
    status, out, err = cli("compare", data, *arguments)
    assert (status, out) == (2, "") and message in err.splitlines()[-1]
