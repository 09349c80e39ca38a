"""The terms that say most about where a post comes from."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from geolect.geo.sphere import distance_km, parse_point
from geolect.insight.nearby import needing_probabilities, probability_near
from geolect.methods.base import Geolocator
from geolect.methods.lockde.selection import TermGeolocator
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.runtime.errors import GeolectError
from geolect.text.tokenizer import tokenize
from geolect.text.vocabulary import WITHHELD

_CANDIDATES = 30_000
_VARIED_CANDIDATES = 1_500
# These scripts are read a letter at a time, and written without spaces.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]"
_SPACED_LETTERS = f"({_UNSPACED}) ({_UNSPACED})"


def local_terms(
    model: Geolocator, near: str | Sequence[float] | None = None, count: int = 30
) -> pl.DataFrame:
    """The `count` most local terms, or those that point most strongly to `near` (lat, lon).

    The columns are those of the model's `term_table`, the `score` that ranks them (locality times
    the log of one more than the count), then where the term alone is located: `lat`,
    `lon` and `nearest_town`. With `near`, `probability` is that of the places around the point,
    and `lift` is how many times greater it is than for an empty text. Mentions are left out.
    """
    _check_count(count)
    scored = needing_probabilities(model, "list local terms")
    table = _ranked(scored)
    if near is not None:
        table = _pointing_to(scored, table, parse_point(near))
    return _located(model, table.head(count))


def varied_terms(model: Geolocator, count: int, *, apart: float = 0.25) -> pl.DataFrame:
    """Local terms in wide use, each of which points somewhere else: the columns of `local_terms`.

    apart: the least distance between them, as a share of the typical one between two posts.
    """
    _check_count(count)
    scored = needing_probabilities(model, "list local terms")
    table = _ranked(scored).filter(pl.col("term").str.contains(r"\pL")).head(_VARIED_CANDIDATES)
    sureness = scored.locate(table["term"], top=1)["top1_probability"].sqrt()
    strength = pl.col("score") * pl.col("count").log1p() * sureness
    table = _located(model, table.sort(strength, descending=True, maintain_order=True))
    points = table.select("lat", "lon").to_numpy()
    chosen: list[int] = []
    left = np.arange(len(table))
    while len(left) and len(chosen) < count:
        chosen.append(left[0])
        left = left[distance_km(points[left], points[left[0]]) > apart * scored.places_.scale_km]
    return table[np.array(chosen, np.int64)]


def scop_bigrams(model: Geolocator, words: Sequence[str] = (), count: int = 30) -> pl.DataFrame:
    """Up to `count` bigrams that attract one of their words, and as many that repel one.

    The columns are `pattern`, `bigram`, `term` (the word), and each one's locality. Those that
    change the locality most, in the most posts, come first. `words` keeps only their bigrams.
    """
    _check_count(count)
    if not isinstance(model, TermGeolocator):
        raise GeolectError(
            f"{model.method} does not test bigrams. Train with --method lockde-scop for that"
        )
    verdicts = model.scop_table().filter(_is_public("bigram"), pl.col("pattern") != "none")
    if words:
        wanted = [word for post in tokenize(words).to_lists() for word in post]
        verdicts = verdicts.filter(pl.col("term").is_in(wanted))
    scores = model.term_table().unique("term", keep="first", maintain_order=True)
    table = (
        verdicts.unique(maintain_order=True)
        .join(scores.select(bigram="term", count="count", bigram_locality="locality"), "bigram")
        .join(scores.select("term", term_locality="locality"), "term")
    )
    change = pl.col("bigram_locality") - pl.col("term_locality")
    gain = pl.when(pl.col("pattern") == "attraction").then(change).otherwise(-change)
    ranked = table.sort("pattern", -gain * pl.col("count").log1p(), "bigram", "term")
    best = ranked.filter(pl.int_range(pl.len()).over("pattern") < count)
    return best.select("pattern", "bigram", "term", "bigram_locality", "term_locality", "count")


def _check_count(count: int) -> None:
    if count < 1:
        raise GeolectError(f"the number of terms must be 1 or more, not {count}")


def _is_public(column: str) -> pl.Expr:
    return ~pl.col(column).str.contains(WITHHELD, literal=True)


def _ranked(model: ProbabilisticGeolocator) -> pl.DataFrame:
    """The terms by `score`, less the phrases that only pad a local word, such as "at wembley"."""
    table = model.term_table().filter(_is_public("term")).unique("term", maintain_order=True)
    words = pl.col("term").str.splitn(" ", 2).struct
    parts = [
        words[side].replace_strict(table["term"], table["locality"], default=0.0)
        / pl.col("locality")
        for side in (0, 1)
    ]
    is_padded = (pl.min_horizontal(parts) < 0.5) & (pl.max_horizontal(parts) > 0.6)
    table = table.filter(~(words[1].is_not_null() & is_padded))
    # A term that three people used looks local by chance.
    table = table.with_columns(score=(pl.col("locality") * pl.col("count").log1p()).round(4))
    # These scripts are read a letter at a time, so their terms are not words, and come last.
    is_letters = pl.col("term").str.contains(r"^[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar} ]+$")
    return table.sort(is_letters, "score", "term", descending=[False, True, False])


def _located(model: Geolocator, table: pl.DataFrame) -> pl.DataFrame:
    located = model.locate(table["term"])
    table = table.with_columns(pl.col("term").str.replace(_SPACED_LETTERS, "$1$2"))
    return table.hstack(located.select(lat="pred_lat", lon="pred_lon", nearest_town="nearest_town"))


def _pointing_to(
    model: ProbabilisticGeolocator, table: pl.DataFrame, point: tuple[float, float]
) -> pl.DataFrame:
    km = float(distance_km(model.places_.points, point).min())
    if km > model.places_.scale_km / 2:
        raise GeolectError(
            f"the model knows no place within {km:,.0f} km of {point[0]:g},{point[1]:g} (LAT,LON). "
            f"Its posts lie {model.footprint_.area}"
        )
    # Of two terms that point here equally, the one that more people use is the better find.
    support = pl.col("count").log1p()
    table = table.head(_CANDIDATES)
    near = probability_near(model, model.posts_of(["", *table["term"]]), point)
    lift = near[1:] / np.maximum(near[0], 1e-9)
    table = table.with_columns(probability=near[1:].round(6), lift=lift.round(2))
    strength = pl.col("probability") * pl.col("lift").log() * support
    return table.filter(pl.col("lift") > 1).sort(strength, descending=True, maintain_order=True)
