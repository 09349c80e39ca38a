import lisbon
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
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
