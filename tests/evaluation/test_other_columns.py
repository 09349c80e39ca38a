"""Profile locations, languages and `--also` columns reach the model from every command."""

import io
import json

import lisbon
import polars as pl
import pytest

import geolect
from geolect import GeolectError


def with_evidence(posts):
    """A profile tells half of the posts' places, and a numbered zone the other half's."""
    half = pl.int_range(pl.len()) % 2 == 0
    zone = pl.col("district").rank("dense").cast(pl.Float64)
    return posts.with_columns(
        user_location=pl.when(half).then("district"), zone=pl.when(~half).then(zone)
    ).drop("district")


TRAIN, TEST = with_evidence(lisbon.posts(1500)), with_evidence(lisbon.posts(400, seed=1))


@pytest.fixture
def files(tmp_path):
    TRAIN.write_csv(tmp_path / "train.csv")
    TEST.write_parquet(tmp_path / "test.parquet")
    TEST.drop("user_location", "zone").write_csv(tmp_path / "bare.csv")
    return [tmp_path / name for name in ("train.csv", "test.parquet", "bare.csv", "model")]


def test_a_model_reads_the_columns_that_it_learned_from(cli, files):
    train, test, bare, saved = files
    _, _, notes = cli("train", train, "-o", saved, "--also", "zone", "--also", "user_location")
    assert "reads: profile_location, zone." in notes

    def within_1_km(path):
        return json.loads(cli("evaluate", saved, path, "--json")[1])["within_km"]["1"]

    assert within_1_km(test) > 0.95
    assert 0.65 < within_1_km(bare) < 0.8
    model = geolect.load(saved)
    assert geolect.evaluate(model, TEST)["within_km"]["1"] == within_1_km(test)

    also = TEST.rename({"user_location": "profile_location"})
    _, table, notes = cli("locate", saved, test)
    located, expected = pl.read_csv(io.StringIO(table)), model.locate(TEST["text"], also=also)
    assert located.columns == expected.columns
    assert located["pred_lat"].to_list() == pytest.approx(expected["pred_lat"].to_list())
    assert "does without" not in notes
    assert "does without profile_location, zone" in cli("locate", saved, bare)[2]


def test_compare_and_tune_pass_them_on(cli, files, tmp_path):
    train, test, _, saved = files
    methods = "--method", "fusion", "--method", "nb", "--resamples", "0", "--json"
    _, compared, _ = cli("compare", train, "--test", test, "--also", "zone", *methods)
    fusion, bayes = (row["within_km"]["1"] for row in json.loads(compared)["methods"])
    assert fusion > 0.95 > 0.8 > bayes
    pytest.importorskip("optuna")
    cli("tune", train, "--method", "fusion", "--trials", "1", "--study", tmp_path, "-o", saved)
    assert geolect.load(saved).also_ == ["profile_location"]


def test_a_column_that_cannot_be_evidence_is_named(cli, files):
    train, _, _, saved = files
    for column, cause in (("zome", "no column 'zome'"), ("lat", "lat cannot be evidence")):
        status, _, notes = cli("train", train, "-o", saved, "--also", column)
        assert status and cause in notes
    with pytest.raises(GeolectError, match="no column 'zome'"):
        geolect.compare(TRAIN, ["prior"], also=["zome"])
    _, _, notes = cli("train", train, "-o", saved, "--also", "zone", "--method", "prior")
    assert "prior learned nothing from the columns of --also" in notes
