"""What the page says about one post, as plain data."""

import heapq
import math
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from geolect.core.distribution import LEAST_INSIDE
from geolect.core.posts import TEXT
from geolect.geo.gazetteer import COUNTRY, REGION, TOWN
from geolect.geo.sphere import distance_km
from geolect.geo.towns import nearest_towns
from geolect.insight.explanation import MAX_CHARACTERS, check_read, says_something, weigh_words
from geolect.insight.typed_post import TypedPost, Word, posts_from_rows
from geolect.methods.base import Geolocator
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.views.palette import km_text

Row = dict[str, Any]
Point = tuple[float, float]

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


def answer(model: Geolocator, values: Mapping[str, str]) -> Row:
    """best: the row of `locate`. candidates: the likeliest places. words: those to show, in order,
    out of `word_count`, which is None for a post that is too long to explain."""
    also = {column: value for column, value in values.items() if column != TEXT}
    check_read(model, also)
    # More than are shown, since those found first are not always the likeliest.
    top = 4 * _CANDIDATES if isinstance(model, ProbabilisticGeolocator) else 0
    (best,) = _located(model, [values], top)
    is_elsewhere = best.get("p_inside") is not None and best["p_inside"] < LEAST_INSIDE
    candidates = _candidates(best, top, _spot_kinds(model, values))
    found = {"best": best, "candidates": candidates, "is_elsewhere": is_elsewhere}
    if sum(map(len, values.values())) > MAX_CHARACTERS:
        return found | {"words": [], "word_count": None, "is_guess": False}
    post = TypedPost(values.get(TEXT, ""), also)
    return found | {
        "words": _words(model, post),
        "word_count": len(post.words),
        "is_guess": not (post.words and says_something(model, [values])[0]),
    }


def _located(model: Geolocator, rows: Sequence[Mapping[str, str]], top: int = 0) -> list[Row]:
    posts = posts_from_rows(rows)
    return model.locate(posts.texts, also=posts.also, top=top).to_dicts()


def _words(model: Geolocator, post: TypedPost) -> list[Row]:
    """Rows of `explain`, each with the word as a `post` of its own, and that post's row of `locate`
    as `alone` if it says anything."""
    rows = {Word(row["column"], row["word"]): row for row in weigh_words(model, post).to_dicts()}
    shown = post.words
    if len(shown) > _ALL_WORDS_UP_TO:
        strengths = {word: abs(row.get("pull", row["shift_km"])) for word, row in rows.items()}
        strongest = heapq.nlargest(_TELLING_WORDS, strengths, key=strengths.__getitem__)
        shown = [word for word in post.distinct if word in strongest]
    posts = [post.alone(word) for word in shown]
    return [
        rows[word] | {"post": values, "alone": None if rows[word]["lat"] is None else alone}
        for word, values, alone in zip(shown, posts, _located(model, posts), strict=True)
    ]


def _spot_kinds(model: Geolocator, values: Mapping[str, str]) -> dict[Point, int]:
    """The gazetteer's kind of each place that the post may name. The likeliest at a point wins."""
    if not isinstance(model, ProbabilisticGeolocator):
        return {}
    (distribution,) = model.distributions(posts_from_rows([values]))
    if distribution.spots is None:
        return {}
    _, spots, shares = distribution.at_spots()
    named = distribution.spots.take(spots[shares.argsort()])
    points = [(lat, lon) for lat, lon in named.points.tolist()]
    return dict(zip(points, named.kinds.tolist(), strict=True))


def _candidates(best: Row, top: int, kinds: Mapping[Point, int]) -> list[Row]:
    """`lat`, `lon`, `probability`, the columns of `nearest_towns`, and a `name` of its own."""
    columns = dict.fromkeys(("lat", "lon", "probability"), pl.Float64)
    rows = [[best[f"top{rank + 1}_{column}"] for column in columns] for rank in range(top)]
    table = pl.DataFrame(rows, columns, orient="row")
    table = table.filter(pl.col("probability") >= _LEAST_PROBABILITY).head(_CANDIDATES)
    places = table.hstack(nearest_towns(table.select("lat", "lon").to_numpy())).to_dicts()
    names = [_name(place, kinds.get((place["lat"], place["lon"]), TOWN), best) for place in places]
    for rank, (place, name) in enumerate(zip(places, names, strict=True)):
        first = names.index(name)
        place["name"] = (
            name if first == rank else f"{_way(places[first], place)} of place {first + 1}"
        )
    return places


def _name(place: Row, kind: int, best: Row) -> str:
    """The town, or the whole region or country that was named; with what holds it, if that does
    not hold the best guess."""
    levels = ["nearest_country", "nearest_region", "nearest_town"]
    *wider, own = levels[: {COUNTRY: 1, REGION: 2}.get(kind, 3)]
    others = [place[level] for level in wider if place[level] != best[level]]
    return ", ".join(filter(None, [place[own], *others[:1]]))


def _way(start: Row, end: Row) -> str:
    """Such as "800 m north-east", between two places that share their nearest town."""
    km = float(distance_km([start["lat"], start["lon"]], [end["lat"], end["lon"]]))
    east = math.remainder(end["lon"] - start["lon"], 360) * math.cos(math.radians(start["lat"]))
    turns = math.atan2(east, end["lat"] - start["lat"]) / math.tau
    return f"{km_text(km)} {_COMPASS[round(turns * len(_COMPASS)) % len(_COMPASS)]}"
