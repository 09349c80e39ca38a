"""Which words drew a prediction where, found by running the model with and without each."""

import numpy as np
import polars as pl

from geolect.geo.sphere import distance_km
from geolect.geo.towns import nearest_towns
from geolect.insight.nearby import probability_near
from geolect.insight.typed_text import TypedText
from geolect.methods.base import Geolocator
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.errors import GeolectError

MAX_CHARACTERS = 50_000
MAX_WORDS = 100

# What a text that says nothing gets. An empty text will not do, as a model learns where people post
# only a photo. This word is in Linear B, so no model knows it.
_UNKNOWN_WORD = "\U00010000\U00010001\U00010002\U00010003"
_NEGLIGIBLE = 1e-4  # of probability, or of a km


def explain(model: Geolocator, text: str) -> pl.DataFrame:
    """A row for each distinct word of `text`, the strongest pull first.

    word: as the tokeniser reads it.
    pull: what the word adds to the probability of the places around the prediction, from -1 to 1.
        It is the mean of two effects: adding the word to the rest of the text, and using it alone.
    probability_without, probability_alone: that probability in those two cases.
    shift_km: how far the prediction moves when the word is taken out; null if none is left.
    lat, lon, nearest_town: where the word alone is located; null if alone it says nothing.

    A method that gives no probabilities has only the last four, and is sorted by `shift_km`.
    Of a long text, only the 100 words that matter most on their own are listed.
    """
    if len(text) > MAX_CHARACTERS:
        raise GeolectError(
            f"a text to explain may have {MAX_CHARACTERS:,} characters, not {len(text):,}"
        )
    typed = TypedText(text)
    point = model.predict([text])[0]
    words = list(typed.spellings)
    if len(words) > MAX_WORDS:
        words = [words[at] for at in _most_telling(model, list(typed.spellings.values()), point)]
    others = [typed.without(word) for word in words]
    singles = [typed.spellings[word] for word in words]

    alone = model.predict(singles)
    alone[~says_something(model, singles)] = np.nan
    table = pl.DataFrame(
        [
            pl.Series("word", words, pl.String),
            pl.Series(
                "shift_km", distance_km(model.predict(others), point).round(3), nan_to_null=True
            ),
            pl.Series("lat", alone[:, 0], nan_to_null=True),
            pl.Series("lon", alone[:, 1], nan_to_null=True),
            nearest_towns(alone)["nearest_town"],
        ]
    )
    if not isinstance(model, ProbabilisticGeolocator):
        return table.sort("shift_km", descending=True, maintain_order=True)

    near = probability_near(model, [text, _UNKNOWN_WORD, *others, *singles], point)
    without, by_itself = slice(2, 2 + len(words)), slice(2 + len(words), None)
    pulls = (near[0] - near[without] + near[by_itself] - near[1]) / 2
    return table.select(
        "word",
        pl.Series("pull", pulls.round(6) + 0),
        pl.Series("probability_without", near[without].round(6)),
        pl.Series("probability_alone", near[by_itself].round(6)),
        pl.exclude("word"),
    ).sort("pull", descending=True, maintain_order=True)


def says_something(model: Geolocator, texts: list[str]) -> Bools:
    """Which texts get another answer than a word that the model has never seen."""
    asked = [_UNKNOWN_WORD, *texts]
    if isinstance(model, ProbabilisticGeolocator):
        probabilities = model.distribution(asked)
        changes = np.abs(probabilities[1:] - probabilities[0]).sum(axis=1)
    else:
        points = model.predict(asked)
        changes = distance_km(points[1:], points[0])
    differs: Bools = changes > _NEGLIGIBLE
    return differs


def _most_telling(model: Geolocator, words: list[str], point: Floats) -> Ints:
    """The positions of the words that alone say most for or against `point`."""
    if isinstance(model, ProbabilisticGeolocator):
        says = probability_near(model, [_UNKNOWN_WORD, *words], point)
    else:
        says = distance_km(model.predict([_UNKNOWN_WORD, *words]), point)
    return np.sort(np.argsort(-np.abs(says[1:] - says[0]), kind="stable")[:MAX_WORDS])
