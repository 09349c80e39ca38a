"""What the page says about one post, as plain data."""

import math
from typing import Any

import polars as pl

from geolect.geo.sphere import distance_km
from geolect.geo.towns import nearest_towns
from geolect.insight.explanation import MAX_CHARACTERS, explain, says_something
from geolect.insight.typed_text import TypedText
from geolect.methods.base import Geolocator
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.views.palette import km_text

Row = dict[str, Any]

_CANDIDATES = 5
_LEAST_PROBABILITY = 0.005
_ALL_WORDS_UP_TO = 80
_TELLING_WORDS = 30
_COMPASS = (
    "north",
    "north-east",
    "east",
    "south-east",
    "south",
    "south-west",
    "west",
    "north-west",
)


def answer(model: Geolocator, text: str) -> Row:
    """best: the row of `locate`. candidates: the likeliest places. words: those to show, in order,
    out of `word_count`, which is None for a text that is too long to explain."""
    # More than are shown, since those found first are not always the likeliest.
    top = 4 * _CANDIDATES if isinstance(model, ProbabilisticGeolocator) else 0
    best = model.locate([text], top=top).row(0, named=True)
    found = {"best": best, "candidates": _candidates(best, top)}
    if len(text) > MAX_CHARACTERS:
        return found | {"words": [], "word_count": None, "is_guess": False}
    typed = TypedText(text)
    return found | {
        "words": _words(model, text, typed),
        "word_count": len(typed.words),
        "is_guess": not (typed.words and says_something(model, [text])[0]),
    }


def _words(model: Geolocator, text: str, typed: TypedText) -> list[Row]:
    """Rows of `explain`, with each word's `spelling` and the row of `locate` for it `alone`."""
    table, shown = explain(model, text), typed.words
    if len(shown) > _ALL_WORDS_UP_TO:
        strength = pl.col("pull" if "pull" in table.columns else "shift_km").abs()
        table = table.sort(strength, descending=True, maintain_order=True).head(_TELLING_WORDS)
        shown = sorted(table["word"], key=typed.words.index)
    spellings = pl.Series([typed.spellings[word] for word in table["word"]], dtype=pl.String)
    alone = model.locate(spellings).to_struct()
    table = table.with_columns(
        spelling=spellings, alone=pl.when(pl.col("lat").is_not_null()).then(alone)
    )
    rows = {row["word"]: row for row in table.to_dicts()}
    return [rows[word] for word in shown]


def _candidates(best: Row, top: int) -> list[Row]:
    """`lat`, `lon`, `probability`, the columns of `nearest_towns`, and a `name` of its own."""
    columns = dict.fromkeys(("lat", "lon", "probability"), pl.Float64)
    rows = [[best[f"top{rank + 1}_{column}"] for column in columns] for rank in range(top)]
    table = pl.DataFrame(rows, columns, orient="row")
    table = table.filter(pl.col("probability") >= _LEAST_PROBABILITY).head(_CANDIDATES)
    places = table.hstack(nearest_towns(table.select("lat", "lon").to_numpy())).to_dicts()
    names = [_name(place, best) for place in places]
    for rank, (place, name) in enumerate(zip(places, names, strict=True)):
        first = names.index(name)
        place["name"] = (
            name if first == rank else f"{_way(places[first], place)} of place {first + 1}"
        )
    return places


def _name(place: Row, best: Row) -> str:
    """The town, with its country or region if that is not the best guess's."""
    for level in ("nearest_country", "nearest_region"):
        if place[level] and place[level] != best[level]:
            return f"{place['nearest_town']}, {place[level]}"
    return str(place["nearest_town"])


def _way(start: Row, end: Row) -> str:
    """Such as "800 m north-east", between two places that share their nearest town."""
    km = float(distance_km([start["lat"], start["lon"]], [end["lat"], end["lon"]]))
    east = math.remainder(end["lon"] - start["lon"], 360) * math.cos(math.radians(start["lat"]))
    turns = math.atan2(east, end["lat"] - start["lat"]) / math.tau
    return f"{km_text(km)} {_COMPASS[round(turns * len(_COMPASS)) % len(_COMPASS)]}"
