"""Which words drew a prediction where, found by running the model with and without each."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
import polars as pl

from geolect.geo.sphere import distance_km
from geolect.geo.towns import nearest_towns
from geolect.insight.nearby import probability_near
from geolect.insight.typed_post import TypedPost, Word, posts_from_rows
from geolect.methods.base import Geolocator
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.runtime.arrays import Bools, Floats
from geolect.runtime.errors import GeolectError

MAX_CHARACTERS = 50_000
MAX_WORDS = 100

_NEGLIGIBLE = 1e-4  # of probability, or of a km
_NOTHING: Mapping[str, str] = {}

Rows = Sequence[Mapping[str, str]]


def explain(
    model: Geolocator, text: str, also: Mapping[str, str | None] | None = None
) -> pl.DataFrame:
    """A row for each distinct word of `text` and of the columns in `also`, strongest pull first.

    word: as the tokeniser reads it.
    column: where it stands, such as `text` or `profile_location`. Only with `also`.
    pull: what the word adds to the probability of the places around the prediction, from -1 to 1.
        It is the mean of two effects: adding the word to the rest of the post, and using it alone.
    probability_without, probability_alone: that probability in those two cases.
    shift_km: how far the prediction moves when the word is taken out; null if none is left.
    lat, lon, nearest_town: where the word alone is located; null if alone it says nothing.

    A method that gives no probabilities has no pull, and is sorted by `shift_km`.
    Of a long post, only the 100 words that matter most are listed.
    """
    others = {column: value or "" for column, value in (also or {}).items()}
    check_read(model, others)
    if (length := sum(map(len, [text, *others.values()]))) > MAX_CHARACTERS:
        raise GeolectError(
            f"a post to explain may have {MAX_CHARACTERS:,} characters, not {length:,}"
        )
    table = weigh_words(model, TypedPost(text, others))
    return table if also else table.drop("column")


def weigh_words(model: Geolocator, post: TypedPost) -> pl.DataFrame:
    """The table of `explain`, always with `column`."""
    point = _points(model, [post.values])[0]
    words = _most_telling(model, post, point)
    without, alone = [post.without(word) for word in words], [post.alone(word) for word in words]

    own_points = _points(model, alone)
    own_points[~says_something(model, alone)] = np.nan
    shifts = distance_km(_points(model, without), point).round(3)
    table = pl.DataFrame(
        [
            pl.Series("word", [word.word for word in words], pl.String),
            pl.Series("column", [word.column for word in words], pl.String),
            pl.Series("shift_km", shifts, nan_to_null=True),
            pl.Series("lat", own_points[:, 0], nan_to_null=True),
            pl.Series("lon", own_points[:, 1], nan_to_null=True),
            nearest_towns(own_points)["nearest_town"],
        ]
    )
    if not isinstance(model, ProbabilisticGeolocator):
        return table.sort("shift_km", descending=True, maintain_order=True)

    posts = posts_from_rows([post.values, _NOTHING, *without, *alone])
    near = probability_near(model, posts, point)
    near_without, near_alone = np.split(near[2:], 2)
    pulls = (near[0] - near_without + near_alone - near[1]) / 2
    return table.select(
        "word",
        "column",
        pl.Series("pull", pulls.round(6) + 0),  # which turns -0.0 into 0.0
        pl.Series("probability_without", near_without.round(6)),
        pl.Series("probability_alone", near_alone.round(6)),
        pl.exclude("word", "column"),
    ).sort("pull", descending=True, maintain_order=True)


def says_something(model: Geolocator, rows: Rows) -> Bools:
    """Which posts get another answer than a word that the model has never seen."""
    asked = [_NOTHING, *rows]
    if isinstance(model, ProbabilisticGeolocator):
        batches = model.distributions(posts_from_rows(asked))
        dense = np.concatenate([batch.dense() for batch in batches])
        changes = np.abs(dense[1:] - dense[0]).sum(axis=1)
    else:
        points = _points(model, asked)
        changes = distance_km(points[1:], points[0])
    differs: Bools = changes > _NEGLIGIBLE
    return differs


def check_read(model: Geolocator, columns: Iterable[str]) -> None:
    """Refuse a column that was typed in, yet would have no effect."""
    if unread := [column for column in columns if column not in model.also_]:
        read = ", ".join(model.also_) or "no other column"
        raise GeolectError(f"this model does not read {unread[0][:80]!r}. It reads {read}")


def _points(model: Geolocator, rows: Rows) -> Floats:
    posts = posts_from_rows(rows)
    return model.predict(posts.texts, also=posts.also)


def _most_telling(model: Geolocator, post: TypedPost, point: Floats) -> list[Word]:
    """The words that say most for or against `point`, alone and with their neighbours."""
    words = post.distinct
    if len(words) <= MAX_WORDS:
        return words
    rows = [post.values, _NOTHING, *map(post.alone, words), *map(post.with_neighbours, words)]
    if isinstance(model, ProbabilisticGeolocator):
        says = probability_near(model, posts_from_rows(rows), point)
    else:
        says = distance_km(_points(model, rows), point)
    strengths = np.abs(says[2:] - says[1]).reshape(2, -1).sum(axis=0)
    return [words[at] for at in np.sort(np.argsort(-strengths, kind="stable")[:MAX_WORDS])]
