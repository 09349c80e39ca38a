import polars as pl
import pytest

from geolect import GeolectError
from geolect.evaluation.analysis import confusion, per_class_accuracy, words_with_smallest_error

LABELLED = pl.DataFrame(
    {
        "label": ["b", "b", "b", "a", "c", None, ""],
        "pred_label": ["b", "b", "a", "a", "a", "c", "c"],
    }
)


def test_confusion_counts_the_labelled_rows_commonest_first():
    rows = [("b", "b", 2, 2 / 3), ("b", "a", 1, 1 / 3), ("a", "a", 1, 1), ("c", "a", 1, 1)]
    assert confusion(LABELLED).rows() == rows


def test_each_class_has_its_accuracy_precision_and_commonest_mistake():
    rows = [("b", 3, 2 / 3, 1, "a"), ("a", 1, 1, 1 / 3, None), ("c", 1, 0, None, "a")]
    assert per_class_accuracy(LABELLED).rows() == rows


def test_classes_need_labels():
    with pytest.raises(GeolectError, match="--label"):
        per_class_accuracy(LABELLED.drop("pred_label"))


@pytest.fixture
def judged():
    rows = [
        *(
            (name, "harbour harbour @pal the", 10.0, km)
            for name, km in zip("abc", (1, 2, 9), strict=True)
        ),
        *((name, "rain the", 10.0, 50) for name in "def"),
        *(("g", "hobby", 10.0, 0) for _ in range(5)),
        *((name, "desert rain", 40.0, 0) for name in "hij"),
    ]
    table = pl.DataFrame(rows, ["author", "text", "lat", "error_km"], orient="row")
    return table.with_columns(pl.col("error_km").cast(float), lon=20.0)


def test_the_best_words_are_those_of_several_authors_near_the_place(judged):
    found = words_with_smallest_error(judged, "10,20")
    assert found.rows() == [("harbour", 2, 3), ("the", 29.5, 6), ("rain", 50, 3)]


def test_outcomes_by_author_take_their_words_from_the_posts(judged):
    authors = judged.drop("text").unique("author")
    found = words_with_smallest_error(authors, (10, 20), posts=pl.concat([judged] * 2), count=1)
    assert found.rows() == [("harbour", 2, 3)]


def test_a_place_with_few_posts_has_no_words_and_one_with_none_is_refused(judged):
    assert words_with_smallest_error(judged.head(2), "10,20").is_empty()
    with pytest.raises(GeolectError, match="no post lies within 5 km"):
        words_with_smallest_error(judged, "-10,20", radius_km=5)
