import re

import lisbon
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import geolect
from geolect import GeolectError

POSTS = lisbon.posts(300)
TEXTS, POINTS = POSTS["text"].to_list(), POSTS["lat", "lon"].to_numpy()


@pytest.mark.parametrize("method", geolect.METHODS)
def test_a_clone_is_unfitted_and_alike(method, fitted):
    copy = clone(fitted(method))
    assert copy.get_params() == fitted(method).get_params()
    with pytest.raises(NotFittedError):
        copy.predict(["castle"])


def test_grid_search_over_a_pipeline():
    shout = FunctionTransformer(lambda texts: [text.upper() for text in texts])
    choices = {"fusion__objective": ["balanced", "mean"]}
    search = GridSearchCV(make_pipeline(shout, geolect.Fusion()), choices, cv=2).fit(TEXTS, POINTS)
    assert -1 < search.best_score_ < 0


@pytest.mark.parametrize("column", [np.array, pd.Series, pl.Series, pa.array, tuple])
def test_any_column_of_texts_will_do(column, fitted):
    model = fitted("fusion")
    assert (model.predict(column(["castle", None])) == model.predict(["castle", ""])).all()


@pytest.mark.parametrize("method", geolect.METHODS)
@pytest.mark.parametrize("by_author", [False, True])
def test_pooling_sums_an_authors_posts(method, by_author, fitted):
    model = fitted(method, by_author)
    pooled = model.locate(["nice day", "tower", "the airport"], authors=["a", "b", "a"])
    assert pooled["author", "posts"].rows() == [("a", 2), ("b", 1)]
    joined = model.locate(["nice day ||| the airport", "tower"])
    assert_frame_equal(pooled.drop("author", "posts"), joined, abs_tol=2e-3)
    assert set(pooled["pred_label"]) <= set(lisbon.SPOTS)


def test_authors_need_a_point_on_only_some_posts():
    authors = [f"a{row // 2}" for row in range(200)]
    texts = ["hello", "harbour", "hello", "summit"] * 50
    points = [(10, 10), (None, None), (20, 20), (None, None)] * 50
    model = geolect.Fusion(by_author=True).fit(texts, points, authors=authors)
    assert model.predict(["harbour", "summit"]).round().tolist() == [[10, 10], [20, 20]]


@pytest.mark.parametrize(
    ("texts", "points", "cause"),
    [
        ("one text", [(0, 0)], "list"),
        (["a", "b"], [(0, 0)], "shape"),
        (["a"], [(120, 40)], "swapped"),
        (["a"], [("north", "east")], "numbers"),
        ([], [], "no post"),
    ],
)
def test_bad_columns_are_named(texts, points, cause):
    with pytest.raises(GeolectError, match=cause):
        geolect.Fusion().fit(texts, points)


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = geolect.Fusion().fit(TEXTS, POINTS)
    with pytest.raises(GeolectError):
        model.fit(TEXTS, -POINTS, authors=["one"] * len(TEXTS))
    assert "Lisbon" in model.footprint_.area


def test_labels_match_however_a_spreadsheet_spells_them():
    posts = POSTS.with_columns(zone=pl.col("district").str.len_chars())
    model = geolect.NaiveBayes().fit(TEXTS, POINTS, labels=posts["zone"])
    accuracy = geolect.evaluate(model, posts)["label_accuracy"]
    as_decimals = posts.with_columns(zone=pl.format("{}.0", "zone"))
    assert geolect.evaluate(model, as_decimals)["label_accuracy"] == accuracy > 0.5


def test_pandas_with_missing_values(fitted):
    posts = POSTS.to_pandas().astype({"lat": "Float64", "lon": "Float64"})
    posts.loc[0, "lat"], posts.loc[1, "text"] = pd.NA, None
    assert geolect.evaluate(fitted("fusion"), posts)["n"] == len(posts) - 2
    assert geolect.Prior().fit(posts["text"], posts[["lat", "lon"]]).footprint_.documents == 299
    pooled = fitted("fusion").locate(["a", "b", "c"], authors=pd.Series([1, None, 1]))
    assert pooled["author"].to_list() == ["1", None]


def test_a_search_passes_authors_on_with_metadata_routing():
    posts = lisbon.posts(300)
    columns, authors = (posts["text"].to_list(), posts["lat", "lon"].to_numpy()), posts["author"]

    def searched(model, **metadata):
        search = GridSearchCV(model, {"grid": [5, 20]}, cv=GroupKFold(2), error_score="raise")
        return search.fit(*columns, groups=authors, **metadata)

    plain = searched(geolect.LocKDE(by_author=True), authors=authors.to_numpy())
    with sklearn.config_context(enable_metadata_routing=True):
        routed = searched(geolect.LocKDE(by_author=True), authors=authors.to_numpy())
        renamed = geolect.LocKDE(by_author=True).set_fit_request(authors="users")
        aliased = searched(renamed, users=authors.to_numpy())
        piped = make_pipeline(geolect.LocKDE(by_author=True)).fit(*columns, authors=authors)
    assert plain.best_score_ == routed.best_score_ == aliased.best_score_
    assert piped[0].footprint_.documents == 150


@pytest.mark.parametrize(
    ("method", "name", "value", "wanted"),
    [
        ("prior", "grid", 2.5, "a whole number from 1 to 500"),
        ("prior", "seed", -1, "a whole number from 0"),
        ("prior", "private", "maybe", "true or false"),
        ("nb", "alpha", float("nan"), "a number from 1e-09 to 1,000 or none"),
        ("lockde", "pairs", "some", "none or scop or all or igr"),
        ("geonn", "dropout", 1.0, "a number from 0 to below 1 or none"),
        ("geonn", "learning_rate", float("inf"), "a number above 0 or none"),
    ],
)
def test_a_parameter_is_held_to_its_annotation(method, name, value, wanted):
    message = re.escape(f"{name} must be {wanted}, not ")
    with pytest.raises(GeolectError, match=message):
        geolect.create(method, **{name: value}).fit(TEXTS, POINTS)
    with pytest.raises(GeolectError, match=message):
        geolect.create(method, [f"{name}={value}"])


def test_numpys_numbers_serve_as_parameters():
    geolect.create("nb", grid=np.int64(9), alpha=np.float32(1), private=np.True_).check_parameters()
