"""What each part of fusion is worth. No test split is read.

Each cell is the change in the geometric mean error of held-out training authors.
Usage: ablation.py [CORPUS]...
"""

import functools
import math
import sys
from contextlib import nullcontext
from dataclasses import replace
from unittest.mock import patch

import numpy as np
import polars as pl
from harness import RADIUS_KM, corpus, header, row

import geolect
from geolect.core import decision, results
from geolect.evaluation.outcomes import outcomes
from geolect.geo.clusters import typical_distance_km
from geolect.methods.fusion import descent
from geolect.methods.fusion.sources.text import features

MOST_POSTS = 100_000
NONE = np.zeros(0, np.int64)


def likeliest_site(distribution):
    return decision.best_points(replace(distribution, objective=None))


def fusion_with(**parameters):
    return patch.object(geolect, "Fusion", functools.partial(geolect.Fusion, **parameters))


VARIANTS = {
    "Another seed": fusion_with(seed=1),
    "No place names": fusion_with(place_names=False),
    "No phrases": patch.object(features, "PHRASE_LENGTHS", NONE),
    "No character n-grams": patch.object(features, "_LONGEST_WORD", 0),
    "An untrained network": patch.object(descent, "_batches", lambda *_: []),
    "The likeliest site as the answer": patch.object(results, "best_points", likeliest_site),
}


@functools.cache
def halves(name):
    """Three quarters of a training split's authors, and the rest."""
    posts = geolect.read(corpus(name, "train"))
    posts = posts.sample(min(len(posts), MOST_POSTS), seed=0)
    writers = posts["author"].fill_null(pl.Series(range(len(posts))).cast(pl.String))
    held_out = writers.is_in(writers.unique().sort().sample(fraction=0.25, seed=0).implode())
    return posts.filter(~held_out), posts.filter(held_out)


def typical_error(name, change=None):
    train, test = halves(name)
    with change or nullcontext():
        model = geolect.Fusion().fit(train["text"], train["lat", "lon"], authors=train["author"])
        errors = pl.concat(outcomes(model, [test], by_author=name == "geotext"))["error_km"]
    floor = typical_distance_km(test["lat", "lon"].to_numpy()) / 100  # an exact hit has no log
    return math.exp((errors + floor).log().mean())


def main(names):
    header("Variant", *names)
    plain = {name: typical_error(name) for name in names}
    row("Fusion, in km", *(f"{plain[name]:.4g}" for name in names))
    for variant, change in VARIANTS.items():
        row(variant, *(f"{typical_error(name, change) / plain[name] - 1:+.1%}" for name in names))


if __name__ == "__main__":
    main(sys.argv[1:] or list(RADIUS_KM))
