"""Error analysis on outcomes: which labels are confused, and which words are located best."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from geolect.core.footprint import NO_POINTS
from geolect.evaluation.outcomes import with_errors
from geolect.evaluation.splits import author_groups
from geolect.geo.clusters import typical_distance_km
from geolect.geo.columns import as_texts
from geolect.geo.sphere import distance_km, parse_point
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.text.tokenizer import tokenize
from geolect.text.vocabulary import WITHHELD, Vocabulary, frequent_words, posts_with_each_word

_NEAR_SHARE = 0.1  # of the typical distance between posts: a district, or a metropolitan area


def with_one_guess(outcomes: pl.DataFrame, guess: Mapping[str, Any]) -> pl.DataFrame:
    """The outcomes if every row had the same `pred_lat`, `pred_lon` and perhaps `pred_label`."""
    truth = outcomes.select(pl.selectors.by_name("lat", "lon", "label", require_all=False))
    guessed = truth.with_columns(pl.lit(value).alias(name) for name, value in guess.items())
    return with_errors(guessed, None, NO_POINTS).with_columns(outcomes["at_stand_in"])


def confusion(outcomes: pl.DataFrame) -> pl.DataFrame:
    """The confusion matrix's non-zero entries, the commonest true label first.

    The columns are `label`, `pred_label`, `n`, and `share` of the rows that have that `label`.
    """
    if not {"label", "pred_label"} <= set(outcomes.columns):
        raise GeolectError(
            "accuracy by class needs a model trained with --label or --regions, and labelled posts"
        )
    pairs = outcomes.select(pl.col("label").cast(pl.String).replace("", None), "pred_label")
    counted = pairs.drop_nulls("label").group_by("label", "pred_label").agg(n=pl.len())
    total = pl.col("n").sum().over("label")
    return counted.with_columns(share=pl.col("n") / total).sort(
        total, "label", "n", "pred_label", descending=[True, False, True, False]
    )


def per_class_accuracy(outcomes: pl.DataFrame) -> pl.DataFrame:
    """A row for each true label: `label`, `n`, `accuracy`, `precision`, `most_confused_with`."""
    pairs = confusion(outcomes)
    is_right = pl.col("label") == pl.col("pred_label")
    right = pl.col("n").filter(is_right).sum()
    precisions = pairs.group_by("pred_label").agg(precision=right / pl.col("n").sum())
    classes = pairs.group_by("label", maintain_order=True).agg(
        pl.col("n").sum(),
        accuracy=right / pl.col("n").sum(),
        most_confused_with=pl.col("pred_label").filter(~is_right).first(),
    )
    joined = classes.join(
        precisions, left_on="label", right_on="pred_label", how="left", maintain_order="left"
    )
    return joined.select("label", "n", "accuracy", "precision", "most_confused_with")


def words_with_smallest_error(
    outcomes: pl.DataFrame,
    near: str | Sequence[float],
    *,
    posts: pl.DataFrame | None = None,
    radius_km: float | None = None,
    count: int = 10,
    min_authors: int = 3,
) -> pl.DataFrame:
    """Of the outcomes truly near a point, the words whose users were located best.

    The columns are `word`, `median_km` and `n`, the number of posts or authors that have it.

    posts: `author` and `text`, where the outcomes are authors and so hold no text.
    radius_km: by default a tenth of the typical distance between two of the outcomes.
    min_authors: leave out words that fewer people near the point used.
    """
    points = outcomes.select("lat", "lon").to_numpy()
    if radius_km is None:
        radius_km = float(f"{_NEAR_SHARE * typical_distance_km(points):.2g}")
    centre = parse_point(near)
    nearby = outcomes.filter(distance_km(points, centre) <= radius_km).with_row_index("#row")
    place = f"within {radius_km:g} km of {centre[0]:g},{centre[1]:g}"
    if not len(nearby):
        raise GeolectError(f"no post lies {place} (LAT,LON)")
    log.info("%d of %d lie %s.", len(nearby), len(outcomes), place)

    if "author" not in nearby.columns:
        nearby = nearby.with_columns(author=pl.lit(None, pl.String))
    if "text" not in nearby.columns:
        if posts is None:
            raise GeolectError("outcomes by author hold no text, so pass the posts as well")
        nearby = nearby.join(posts.select(pl.col("author").cast(pl.String), "text"), "author")

    tokens = tokenize(as_texts(nearby["text"]))
    frequent = frequent_words(tokens.words, posts_with_each_word(tokens), min_authors)
    known = Vocabulary.of(tokens.words, frequent, np.zeros(0, np.int64))
    words = known.encode(tokens)
    writers = author_groups(nearby.cast({"author": pl.String}))
    uses = nearby.select("#row", "error_km", writer=writers)[tokens.owners[words.rows]]
    uses = uses.with_columns(word=words.ids).unique(["word", "#row"])
    table = uses.group_by("word").agg(
        median_km=pl.col("error_km").median(), n=pl.len(), writers=pl.col("writer").n_unique()
    )
    table = table.with_columns(
        word=pl.Series(known.strings(), dtype=pl.String).gather(table["word"])
    )
    shown = table.filter(pl.col("writers") >= min_authors, pl.col("word") != WITHHELD)
    ranked = shown.sort("median_km", "n", "word", descending=[False, True, False])
    return ranked.drop("writers").head(count)
