import io
import json
import subprocess
import sys

import lisbon
import polars as pl
import pytest

import geolect
from geolect.cli import COMMANDS, demo


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("commands")
    lisbon.posts(1500).write_csv(folder / "posts.csv")
    lisbon.posts(300, seed=1).with_row_index("id").write_csv(folder / "test.csv")
    posts = geolect.read(folder / "posts.csv")
    geolect.Fusion().fit(posts["text"], posts["lat", "lon"], authors=posts["author"]).save(
        folder / "m"
    )
    return folder


@pytest.fixture
def table(cli, folder, monkeypatch):
    monkeypatch.chdir(folder)

    def run(*arguments):
        status, output, messages = cli(*arguments)
        assert status == 0, messages
        return json.loads(output) if "--json" in arguments else pl.read_csv(io.StringIO(output))

    return run


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_has_help(command, cli):
    status, output, _ = cli(command, "--help")
    assert status == 0
    assert f"geolect {command}" in output


def test_help_imports_nothing_heavy():
    program = "import sys; from geolect.cli import main; main(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "polars", "numba", "sklearn"} & set(loaded)


def test_locate_gives_a_row_for_each_post(table, tmp_path):
    (path := tmp_path / "new.csv").write_text("id,text,pred_lat\n7,castle,x\n8,,y\n9,tower,z\n")
    located = table("locate", "m", path, "--keep", "text", "--keep", "pred_lat")
    assert located.columns[:6] == [
        "id",
        "text",
        "input_pred_lat",
        "pred_lat",
        "pred_lon",
        "radius_km",
    ]
    assert located["id"].to_list() == [7, 8, 9]
    assert located["pred_lat"][2] == pytest.approx(lisbon.SPOTS["tower"][0], abs=0.005)


def test_an_unsure_row_stays_but_is_empty(table):
    located = table(
        "locate", "m", "--text", "castle", "--text", "-", "--max-radius-km", 2, "--top", 2
    )
    assert located["pred_lat"].is_null().to_list() == [False, True]
    assert located["radius_km"][1] > 2
    assert located["top1_probability"][0] > 0.4


def test_a_study_area_holds_the_prediction(table):
    located = table("locate", "m", "test.csv", "--within", "38.74,-9.15,38.8,-9")
    assert located["pred_lat"].min() > 38.74
    assert located["pred_lon"].min() > -9.15


def test_choosing_posts(table):
    located = table("locate", "m", "test.csv", "--match", "tower|castle", "--keep", "text")
    assert len(located) == lisbon.posts(300, seed=1)["text"].str.contains("tower|castle").sum()
    assert len(table("locate", "m", "test.csv", "--only-unlocated")) == 0


def test_a_model_remembers_authors_and_labels(table, cli):
    assert cli("train", "posts.csv", "-o", "a", "--by-author", "--label", "district")[0] == 0
    located = table("locate", "a", "test.csv", "--keep", "district")
    assert located.columns[:3] == ["author", "district", "posts"]
    assert len(located) == 150
    figures = table("evaluate", "a", "test.csv", "--json", "--per-class")
    assert figures["n"] == 150
    assert figures["label_accuracy"] > 0.5
    assert {row["label"] for row in figures["per_class"]} == set(lisbon.SPOTS)


def test_labels_from_polygons(table, cli, tmp_path):
    (regions := tmp_path / "r.geojson").write_text(json.dumps(lisbon.squares("tower", "castle")))
    assert cli("train", "posts.csv", "-o", "r", "--regions", regions, "--method", "nb")[0] == 0
    assert table("locate", "r", "--text", "tower")["pred_label"].to_list() == ["tower"]
    assert (
        table("evaluate", "r", "test.csv", "--regions", regions, "--json")["label_accuracy"] > 0.8
    )


def test_evaluate_agrees_with_python(table):
    figures = table("evaluate", "m", "test.csv", "--json")
    assert figures == geolect.evaluate(geolect.load("m"), geolect.read("test.csv"))
    assert {"0.5", "1", "5", "161"} <= set(figures["within_km"])


def test_a_stand_in_is_named_scored_apart_and_can_be_dropped(table, cli, tmp_path):
    pinned = lisbon.posts(200, seed=2).with_columns(lat=38.7, lon=-9.1)
    pl.concat([lisbon.posts(600), pinned]).write_csv(path := tmp_path / "pinned.csv")
    assert "25.0% of posts lie at 38.700000,-9.100000" in cli("train", path, "-o", "s")[2]
    assert table("evaluate", "s", path, "--json")["without_stand_ins"]["n"] == 600
    assert "from 600 posts" in cli("train", path, "-o", "s", "--drop-point", "38.7,-9.1")[2]
    rounded = table("evaluate", "s", path, "--json", "--drop-point", "38.70003,-9.1")
    assert rounded["without_stand_ins"]["n"] == 600


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train posts.csv -o posts.csv", "overwrite"),
        ("train posts.csv -o x --method bert", "no method 'bert'"),
        ("train posts.csv -o x --method geonn:twus", "KEY=VALUE, not 'twus'"),
        ("train posts.csv -o x --method geonn:device=cuda:0:depth=0", "depth must be"),
        ("train posts.csv -o x --method nb:grid=20,alpha=0", "alpha must be"),
        ("train posts.csv -o x --set objectiv=mean", "did you mean objective"),
        ("train posts.csv -o x --set objective=-3", "objective must be"),
        ("train posts.csv -o x --label state", "state"),
        ("train posts.csv -o x --region-name name", "--regions, which is missing"),
        ("evaluate x posts.csv --label district --regions a.json", "not both"),
        ("train posts.csv -o x --label author", "may not hold"),
        ("train posts.csv -o x --label text", "may not hold"),
        ("train posts.csv -o x --seed 2 --set seed=1", "given twice"),
        ("train posts.csv -o x --drop-point 1,1", "no post lies there"),
        ("locate m", "--text"),
        ("locate m test.csv -o m", "overwrite"),
        ("locate posts.csv test.csv", "not a geolect model"),
        ("locate m test.csv --match (", "regular expression"),
        ("locate m test.csv --within -10,-10,-5,-5", "knows no place"),
        ("locate m --text a --by-author", "author column"),
        ("evaluate m test.csv --per-class", "--label"),
        ("evaluate m test.csv --drop-point 1,1", "no post lies there"),
        ("evaluate m missing.csv", "missing.csv"),
    ],
)
def test_a_mistake_gets_one_message(arguments, cause, table, cli):
    status, output, messages = cli(*arguments.split())
    assert (status, output) == (2, "")
    assert cause in messages.splitlines()[-1]


def test_results_come_before_standard_input_ends(folder):
    command = [sys.executable, "-m", "geolect", "locate", folder / "m", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(b'{"text": "castle"}\n' * 100)
        process.stdin.flush()
        assert process.stdout.readline().startswith(b"pred_lat")
        assert process.stdout.readline().startswith(b"38.71")


def test_demo(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(demo, "_TRAINING", 8_000)
    monkeypatch.setattr(demo, "_HELD_OUT", 500)
    status, output, _ = cli("demo", "-o", tmp_path)
    assert status == 0
    assert "Paiporta, Spain" in output and "Median error" in output
    assert not geolect.load(tmp_path / "geolect-demo.geolect").place_names
    assert "Median error" in (tmp_path / "geolect-demo.html").read_text()
    guess = geolect.load(tmp_path / "geolect-demo.geolect").locate(["Oberkleinbach"])
    assert guess["nearest_country"][0] in ("Germany", "Austria", "Switzerland", "France")
