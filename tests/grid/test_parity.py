"""Against the output of the authors' own program, and on real posts."""

import polars as pl
import pytest

import geolect
from geolect.geo.sphere import distance_km


@pytest.fixture(scope="module")
def reference(shared):
    paths = (shared / "reference").glob("*.csv")
    return {path.stem: pl.read_csv(path, infer_schema_length=None) for path in paths}


@pytest.fixture(scope="module")
def model(reference):
    train = reference["train"]
    return geolect.LocKDESCoP(bounds="51.30,-0.49,51.68,0.27", private=False).fit(
        train["text"], train["lat", "lon"]
    )


def test_gain_ratios_agree(model, reference):
    both = reference["igr"].join(model.igr_table(), on="term")
    assert len(both) == len(reference["igr"])
    assert (both["igr"] - both["igr_right"]).abs().max() < 1e-9


def test_verdicts_agree(model, reference):
    both = reference["scop"].join(model.scop_table(), on=["term", "bigram"])
    assert len(both) == len(reference["scop"]) == len(model.scop_table())
    assert (both["pattern"] == both["pattern_right"]).mean() >= 0.97


def test_predictions_agree(model, reference):
    ours, theirs = model.predict(reference["test"]["text"]), reference["predictions"].to_numpy()
    assert (model.cell_of(ours) == model.cell_of(theirs)).mean() >= 0.92
    assert (distance_km(ours, theirs) <= 1).mean() >= 0.97


@pytest.mark.parametrize(("corpus", "least"), [("barcelona", 0.60), ("london", 0.355)])
def test_share_within_a_kilometre(shared, corpus, least):
    train, test = (
        pl.read_parquet(shared / "corpora" / f"{corpus}.{split}.parquet")
        for split in ("train", "test")
    )
    model = geolect.LocKDESCoP().fit(train["text"], train["lat", "lon"], authors=train["author"])
    assert geolect.evaluate(model, test)["within_km"]["1"] >= least
