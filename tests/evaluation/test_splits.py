import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geolect import GeolectError
from geolect.evaluation.splits import Splits, divide

SHARES = st.floats(0.01, 0.99)


@given(st.lists(st.sampled_from([*"abcdef", None]), max_size=30), SHARES, st.integers(0, 99))
def test_an_author_split_loses_no_post_and_parts_no_author(authors, share, seed):
    posts = pl.DataFrame({"author": ["y", "z", *authors]}).with_row_index()
    train, test = divide(posts, "author", share, seed)
    assert len(train) and len(test)
    assert sorted([*train["index"], *test["index"]]) == list(range(len(posts)))
    assert set(train["author"]) & set(test["author"]) <= {None}


@given(st.lists(st.integers(0, 8), max_size=30), SHARES)
def test_a_time_split_tests_only_on_later_posts(times, share):
    train, test = divide(pl.DataFrame({"time": [2, 5, None, *times]}), "time", share, 0)
    assert train["time"].max() < test["time"].min()
    assert len(train) + len(test) == len(times) + 2


def test_the_author_split_ignores_the_order_of_the_rows(posts):
    held = [set(Splits.of(table).test["author"]) for table in (posts, posts.reverse())]
    assert held[0] == held[1] != set(Splits.of(posts, seed=1).test["author"])
    assert len(held[0]) == 16


def test_the_random_split_is_the_papers_and_shares_authors(posts):
    splits = Splits.of(posts, split="random")
    assert (len(splits.train), len(splits.test)) == (380, 20)
    assert splits.report_shared_authors() == {"train_test": splits.test["author"].n_unique()}


def test_whole_authors_are_drawn_when_authors_are_located(posts):
    splits = Splits.of(posts, split="random", by_author=True)
    assert splits.report_shared_authors() == {"train_test": 0}


def test_posts_without_a_point_stay_only_as_an_authors_text(posts):
    first_of_each = pl.int_range(pl.len()) % 5 == 0
    gaps = posts.with_columns(pl.when(first_of_each).then(pl.col("lat")))
    assert len(Splits.of(gaps).test) == 16
    assert len(Splits.of(gaps, by_author=True).test) == 80


def test_a_dropped_point_leaves_every_side(posts):
    piled = posts.with_columns(
        lat=pl.when(pl.col("village") == "ash").then(51.0).otherwise("lat"),
        lon=pl.when(pl.col("village") == "ash").then(-1.0).otherwise("lon"),
    )
    splits = Splits.of(piled, test=piled, dev=piled, drop_points=["51,-1"])
    assert len(splits.train) == len(splits.test) == len(splits.dev) == 300


def test_a_pandas_table_with_numbered_authors_splits_too(posts):
    pytest.importorskip("pandas")
    numbered = posts.with_columns(pl.col("author").str.slice(4).cast(int))
    for split in ("author", "time"):
        ours, theirs = (Splits.of(t, split=split).test for t in (numbered, numbered.to_pandas()))
        assert ours.equals(theirs)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"author": pl.lit("me")}, {}, "at least two authors"),
        ({"time": pl.lit(None)}, {"split": "time"}, "needs the posts' times"),
        ({"time": pl.lit(1)}, {"split": "time"}, "different times"),
        ({"author": pl.lit(None)}, {"by_author": True}, "each post's author"),
        ({"lat": pl.lit(120.0)}, {}, "swapped"),
        ({}, {"split": "place"}, "author or random or time"),
        ({}, {"test_share": 20}, "between 0 and 1"),
        ({}, {"label": "town"}, "no column 'town'"),
        ({}, {"seed": -1}, "seed"),
    ],
)
def test_a_split_that_cannot_be_made_says_why(posts, change, options, message):
    with pytest.raises(GeolectError, match=message):
        Splits.of(posts.with_columns(**change), **options)
