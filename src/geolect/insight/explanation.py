"""Which words drew a prediction where, found by running the model with and without each."""

import numpy as np
import polars as pl

from geolect.geo.sphere import distance_km
from geolect.geo.towns import nearest_towns
from geolect.insight.nearby import probability_near
from geolect.methods.base import Geolocator
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError
from geolect.text.tokenizer import tokenize

MAX_CHARACTERS = 50_000
MAX_WORDS = 100


def explain(model: Geolocator, text: str) -> pl.DataFrame:
    """A row for each distinct word of `text`, the strongest pull first.

    word: as the tokeniser reads it.
    pull: what the word adds to the probability of the places around the prediction, from -1 to 1.
        It is the mean of two effects: adding the word to the rest of the text, and to an empty one.
    probability_without, probability_alone: that probability in those two cases.
    shift_km: how far the prediction moves when the word is taken out.
    lat, lon, nearest_town: where the word alone is located; null if alone it says nothing.

    A method that gives no probabilities has only the last four, and is sorted by `shift_km`.
    Of a long text, only the 100 words that matter most on their own are listed.
    """
    if len(text) > MAX_CHARACTERS:
        raise GeolectError(
            f"a text to explain may have {MAX_CHARACTERS:,} characters, not {len(text):,}"
        )
    posts = tokenize([text]).to_lists()
    words = list(dict.fromkeys(word for post in posts for word in post))
    point = model.predict([text])[0]
    if len(words) > MAX_WORDS:
        words = _most_telling(model, words, point)
    others = [
        " ||| ".join(" ".join(w for w in post if w != word) for post in posts) for word in words
    ]

    alone = model.predict(words)
    alone[model.count(words).pattern.lengths <= model.count([""]).pattern.lengths] = np.nan
    table = pl.DataFrame(
        [
            pl.Series("word", words, pl.String),
            pl.Series("shift_km", distance_km(model.predict(others), point).round(3)),
            pl.Series("lat", alone[:, 0], nan_to_null=True),
            pl.Series("lon", alone[:, 1], nan_to_null=True),
            nearest_towns(alone)["nearest_town"],
        ]
    )
    if not isinstance(model, ProbabilisticGeolocator):
        return table.sort("shift_km", descending=True, maintain_order=True)

    near = probability_near(model, [text, "", *others, *words], point)
    without, by_itself = slice(2, 2 + len(words)), slice(2 + len(words), None)
    pulls = (near[0] - near[without] + near[by_itself] - near[1]) / 2
    return table.select(
        "word",
        pl.Series("pull", pulls.round(6) + 0),
        pl.Series("probability_without", near[without].round(6)),
        pl.Series("probability_alone", near[by_itself].round(6)),
        pl.exclude("word"),
    ).sort("pull", descending=True, maintain_order=True)


def _most_telling(model: Geolocator, words: list[str], point: Floats) -> list[str]:
    """The words that alone change most what an empty text says about `point`."""
    if isinstance(model, ProbabilisticGeolocator):
        says = probability_near(model, ["", *words], point)
    else:
        says = distance_km(model.predict(["", *words]), point)
    strongest = np.argsort(-np.abs(says[1:] - says[0]), kind="stable")[:MAX_WORDS]
    return [words[position] for position in np.sort(strongest)]
