import json
from pathlib import Path

import numpy as np
import pytest
from evaluation.villages import Lookup, village_posts

import geolect

pytest.importorskip("optuna")


def test_the_search_closes_in_on_the_best_value(posts):
    found = geolect.tune(posts, Lookup(north=0.4), trials=40)
    assert abs(found.parameters["north"]) < 0.02
    scores = found.table["median_km"].to_numpy()
    assert np.median(scores[20:]) < 16  # blind draws would miss by 28 km


def test_an_interrupted_search_resumes_to_the_same_result(posts, tmp_path, monkeypatch):
    whole = geolect.tune(posts, Lookup(), trials=14)
    Lookup.fits.clear()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Lookup, "stop_at_fit", 11)
        geolect.tune(posts, Lookup(), trials=14, study=tmp_path)
    resumed = geolect.tune(posts, Lookup(), trials=14, study=tmp_path)
    assert resumed.trials == whole.trials and len(Lookup.fits) == 14
    (study,) = tmp_path.iterdir()
    assert "user" not in study.read_text()


def test_trials_hold_authors_out_and_the_refit_does_not(posts):
    geolect.tune(posts, Lookup(), trials=2, refit=True)
    assert [len(set(fit["authors"])) for fit in Lookup.fits] == [64, 64, 80]


def test_a_development_split_takes_the_place_of_held_out_authors(posts):
    found = geolect.tune(posts, Lookup(), trials=1, dev=village_posts(7, prefix="dev"))
    assert found.best["figures"]["n"] == 35 and len(Lookup.fits[0]["texts"]) == len(posts)


def test_a_failed_trial_is_noted_and_a_repeated_one_is_not_trained_again(posts):
    found = geolect.tune(posts, Lookup(north=0.3), space={"north": [0, 2]}, trials=12, metric=1)
    assert found.parameters == {"north": 0} and found.best["score"] == 1
    assert "too far north" in found.table["error"].drop_nulls()[0]
    assert len(Lookup.fits) == 2


def test_numpy_integers_bound_a_search_of_whole_numbers(posts):
    found = geolect.tune(posts, Lookup(), space={"north": tuple(np.array([-3, 1]))}, trials=4)
    assert {type(trial["parameters"]["north"]) for trial in found.trials[1:]} == {int}


@pytest.mark.parametrize("method", ["nb-igr", "kl", "lockde"])
def test_a_baselines_own_space_can_be_searched(posts, method):
    found = geolect.tune(posts, f"{method}:grid=12", trials=3)
    assert found.table["error"].null_count() == 3
    assert found.trials[1]["parameters"] and "grid" not in found.trials[1]["parameters"]


def test_the_command_resumes_and_saves_the_best_model(cli, data):
    command = "tune", data, "--method", "nb", "--set", "grid=1", "--search", "grid=2:30:log"
    assert "--set grid=" in cli(*command, "--trials", 2)[1]
    status, out, err = cli(*command, "--trials", 4, "--json", "-o", "best.geolect")
    result = json.loads(out)
    assert status == 0 and "Resuming after the 2 trials" in err and len(result["trials"]) == 4
    assert geolect.load("best.geolect").grid == result["best"]["parameters"]["grid"] > 1


def test_another_search_or_file_is_never_overwritten(cli, data):
    command = "tune", data, "--method", "prior", "--trials", 1, "--study"
    Path("notes.json").write_text("[1]")
    assert cli(*command, "study.json")[0] == 0
    assert "holds another search" in cli(*command, "study.json", "--seed", 1)[2]
    assert "is not a study" in cli(*command, "notes.json")[2]
    assert Path("notes.json").read_text() == "[1]"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--search", "grid"], "KEY=A,B,C"),
        (["--search", "grid=9:3"], "cannot search grid"),
        (["--search", "grid=a,b"], "whole number"),
        (["--set", "grid=3"], "nothing to search"),
        (["--metric", "label"], "needs --label"),
        (["--metric", "best"], "median, mean, label"),
        (["--trials", "0"], "at least 1"),
        (["--set", "bounds=0,0,1,1"], "no post lies within"),
    ],
)
def test_a_mistake_gets_one_message(cli, data, arguments, message):
    status, out, err = cli("tune", data, "--method", "prior", *arguments)
    assert (status, out) == (2, "") and message in err.splitlines()[-1]


def test_a_preset_keeps_its_architecture_while_the_rest_is_searched(posts):
    pytest.importorskip("torch")
    model = geolect.GeoNN(preset="geotext-regression", max_epochs=1, by_author=True)
    trial = geolect.tune(posts, model, trials=2).trials[1]
    assert set(trial["parameters"]) == {"learning_rate", "word_dropout"}
    assert trial["figures"]["n"] == 16
