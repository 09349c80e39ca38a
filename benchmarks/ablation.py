"""What each part of fusion is worth, and two ideas that were left out. No test split is read.

Each cell is the change in the geometric mean error of held-out training authors.
Usage: ablation.py [CORPUS]...
"""

import functools
import math
import re
import sys
from collections import Counter
from contextlib import nullcontext
from unittest.mock import patch

import numpy as np
import polars as pl
from harness import RADIUS_KM, corpus, header, row

import geolect
from geolect.evaluation.outcomes import outcomes
from geolect.geo.clusters import nearest, typical_distance_km
from geolect.geo.sphere import chord_to_km, to_vectors
from geolect.geo.towns import towns
from geolect.methods.fusion import estimator, features, knowledge, network

MOST_POSTS = 100_000
NONE = np.zeros(0, np.int64)


def likeliest_site(distribution, _):
    best = distribution.probabilities[:, : distribution.shortlist].argmax(axis=1)
    return distribution.places.points[distribution.candidates[np.arange(len(best)), best]]


def unchanged(train, test):
    return train, test


def without_authors(train, test):
    return train.with_columns(author=pl.lit(None, pl.String)), test


def with_hashtags_split(train, test):
    """Each hashtag is followed by its likeliest reading as words of the training posts."""
    counts = Counter(re.findall(r"(?<![#@\w])\w{2,}", " ".join(train["text"]).lower()))
    total = counts.total()

    @functools.cache
    def reading(letters):
        options = [
            (math.log(total / counts[word]) + rest[0], f"{word} {rest[1]}")
            for size in range(2, len(letters) + 1)
            if counts[word := letters[:size]] > 1 and (rest := reading(letters[size:]))
        ]
        return min(options, default=None) if letters else (0, "")

    def split(text):
        return re.sub(
            r"#(\w{1,40})", lambda m: f"{m[0]} {(reading(m[1].lower()) or (0, ''))[1]}", text
        )

    return (
        posts.with_columns(text=pl.Series(map(split, posts["text"]))) for posts in (train, test)
    )


def with_town_names(train, test):
    """Two made-up authors post the name of each town that lies near a training post."""
    points, known = train["lat", "lon"].to_numpy(), towns().filter(pl.col("population") > 10_000)
    chords, _ = nearest(to_vectors(points), to_vectors(known["lat", "lon"].to_numpy()))
    near = known.filter(chord_to_km(chords[:, 0]) < typical_distance_km(points) / 100)
    names = near.sort("population").tail(train["author"].fill_null(train["text"]).n_unique() // 10)
    extra = names.select("lat", "lon", text="name")
    return pl.concat([train, extra, extra], how="diagonal"), test


VARIANTS = {
    "Another seed": (
        lambda: patch.object(geolect, "Fusion", functools.partial(geolect.Fusion, seed=1)),
        unchanged,
    ),
    "No phrases": (lambda: patch.object(features, "PHRASE_LENGTHS", NONE), unchanged),
    "No character n-grams": (lambda: patch.object(features, "NGRAM_LENGTHS", NONE), unchanged),
    "N-grams of common words too": (
        lambda: patch.object(knowledge, "FAMILIAR_AUTHORS", math.inf),
        unchanged,
    ),
    "Posts counted, not authors": (nullcontext, without_authors),
    "No hidden layer": (lambda: patch.object(network, "HIDDEN", 1), unchanged),
    "No network: the quick score": (
        lambda: patch.object(network, "_batches", lambda *_: []),
        unchanged,
    ),
    "The likeliest site as the answer": (
        lambda: patch.object(estimator, "best_points", likeliest_site),
        unchanged,
    ),
    "Hashtags split into words": (nullcontext, with_hashtags_split),
    "GeoNames' towns as extra posts": (nullcontext, with_town_names),
}


@functools.cache
def halves(name):
    """Three quarters of a training split's authors, and the rest."""
    posts = geolect.read(corpus(name, "train"))
    posts = posts.sample(min(len(posts), MOST_POSTS), seed=0)
    writers = posts["author"].fill_null(pl.Series(range(len(posts))).cast(pl.String))
    held_out = writers.is_in(writers.unique().sort().sample(fraction=0.25, seed=0).implode())
    return posts.filter(~held_out), posts.filter(held_out)


def typical_error(name, changed=nullcontext, prepare=unchanged):
    train, test = prepare(*halves(name))
    with changed():
        model = geolect.Fusion().fit(train["text"], train["lat", "lon"], authors=train["author"])
        errors = pl.concat(outcomes(model, [test], by_author=name == "geotext"))["error_km"]
    floor = typical_distance_km(test["lat", "lon"].to_numpy()) / 100  # an exact hit has no log
    return math.exp((errors + floor).log().mean())


def main(names):
    header("Variant", *names)
    plain = {name: typical_error(name) for name in names}
    row("Fusion, in km", *(f"{plain[name]:.4g}" for name in names))
    for variant, changes in VARIANTS.items():
        row(variant, *(f"{typical_error(name, *changes) / plain[name] - 1:+.1%}" for name in names))


if __name__ == "__main__":
    main(sys.argv[1:] or list(RADIUS_KM))
