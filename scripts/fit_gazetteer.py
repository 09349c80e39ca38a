"""Fit the gazetteer's weights on training splits: fit_gazetteer.py CORPORA

CORPORA holds crisis.train.parquet, stream.train.parquet and world.train.parquet. No corpus says
which words are names, so the weights are those under which the texts' points are likeliest: a
text's point lies in the place that it is about with some chance, and else where any point may.
"""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from scipy.optimize import minimize
from scipy.spatial import KDTree
from scipy.special import expit

from geolect.geo.gazetteer import index
from geolect.geo.gazetteer.candidates import FEATURES, list_candidates
from geolect.geo.gazetteer.matching import WEIGHTS_FILE, fitted_weights
from geolect.geo.gazetteer.words import split_words
from geolect.geo.sphere import EARTH_RADIUS_KM, distance_km, to_vectors

# The log odds that a post is about a place, less those that its point shows it. No corpus
# settles it: it is a model's judgement of 100 matches in stream.train.
UNSHOWN = 0.9
# What is plain to a reader, and what too few posts are written on the spot to show: "Paris, TX"
# rules out the other Paris, and "in Nice" is the city.
POST_BOUNDS = {"passed_over": (None, -5), "cued_city": (2, None)}
ROUNDS = 2  # what one name lends another depends on the weights
WORLD_POSTS = 120_000
PENALTY = 1.0
# What bears on whether a text was written in the place that it is about.
OF_PRESENCE = ("bias", "size", "country", "fame", "foreign_text", "english_text_abroad")
REACHES = ((1.5, 20, 0.85), (4, 120, 0.15))  # times the spread, the least km, and the share


@dataclass
class Sample:
    """Texts with points. Where they were `chosen` for naming a place, that place is the point."""

    posts: pl.DataFrame
    usual: np.ndarray  # points of posts in general
    weight: float = 1.0
    chosen: bool = False

    def prepare(self, weights, profile):
        world = index()
        split = split_words(self.posts["text"].to_list(), world.folding)
        found, features = list_candidates(split, world, weights, profile, every=True)
        self.features = features.matrix()
        self.of_presence = self.features[:, [FEATURES.index(name) for name in OF_PRESENCE]]
        self.rows = np.arange(len(self.posts)).repeat(np.diff(found.offsets))
        places, each = np.unique(found.candidates["place"], return_inverse=True)
        km = distance_km(world.points[places][each], self.posts["lat", "lon"].to_numpy()[self.rows])
        tree = KDTree(to_vectors(self.usual))
        self.ratios = 0  # how much likelier the point is if it lies in the place
        for times, least, share in REACHES:
            reach = np.maximum(times * world.spread_km[places], least)
            inside = tree.query_ball_point(
                to_vectors(world.points[places]), reach / EARTH_RADIUS_KM, return_length=True
            )
            chance = inside / len(self.usual) + np.minimum((reach / 3000) ** 2, 0.1) + 2e-4
            self.ratios += share * (km <= reach[each]) / chance[each]
        # No one place or event may settle the weights.
        crowd = self.posts.select(
            pl.len().over(pl.col("lat").round(), pl.col("lon").round())
        ).to_series()
        self.row_weights = self.weight * np.minimum(
            (0.02 * len(self.posts) / crowd.to_numpy()) ** 0.7, 1
        )

    def loss(self, weights, presence):
        """The negative log likelihood, and its gradient by both arguments."""
        scores = self.features @ weights.astype(np.float32)
        if self.chosen:
            odds, there = np.exp(scores.astype(float) + UNSHOWN), np.full(len(scores), 0.97)
        else:
            odds, there = np.exp(scores.astype(float)), expit(self.of_presence @ presence)
        fits = there * self.ratios + 1 - there
        total = 1 + np.bincount(self.rows, odds, len(self.posts))
        explained = 1 + np.bincount(self.rows, odds * fits, len(self.posts))
        weighted = self.row_weights[self.rows] * odds
        by_score = weighted * (1 / total[self.rows] - fits / explained[self.rows])
        by_presence = weighted * (1 - self.ratios) / explained[self.rows] * there * (1 - there)
        gradient = np.concatenate(
            [
                by_score.astype(np.float32) @ self.features,
                by_presence @ self.of_presence * (not self.chosen),
            ]
        )
        return self.row_weights @ np.log(total / explained), gradient


def fit(samples, profile):
    size = len(FEATURES)

    def objective(values):
        losses = [sample.loss(values[:size], values[size:]) for sample in samples]
        total, gradient = map(sum, zip(*losses, strict=True))
        return total + PENALTY * values @ values / 2, gradient + PENALTY * values

    values = np.concatenate([fitted_weights(profile), np.zeros(len(OF_PRESENCE))])
    limits = {} if profile else POST_BOUNDS
    bounds = [limits.get(name, (None, None)) for name in (*FEATURES, *OF_PRESENCE)]
    for _ in range(ROUNDS):
        for sample in samples:
            sample.prepare(values[:size].astype(np.float32), profile)
        found = minimize(objective, values, jac=True, bounds=bounds, options={"maxiter": 150})
        values = found.x
        print(f"loss {found.fun:.0f}; presence {values[size:].round(2)}")
    return dict(zip(FEATURES, values[:size].round(2).tolist(), strict=True))


def main(folder):
    crisis, stream, world = (
        pl.read_parquet(folder / f"{name}.train.parquet") for name in ("crisis", "stream", "world")
    )
    world = world.sample(WORLD_POSTS, seed=0)
    in_stream, in_world = (posts["lat", "lon"].to_numpy()[:10_000] for posts in (stream, world))
    profiles = stream.unique("author", keep="first", maintain_order=True)
    profiles = profiles.select("lat", "lon", text="profile_location").drop_nulls()
    posts = [
        Sample(crisis, in_stream, weight=3, chosen=True),
        Sample(stream, in_stream),
        Sample(world, in_world),
    ]
    weights = {"post": fit(posts, False), "profile": fit([Sample(profiles, in_stream)], True)}
    weights["post"]["bias"] = round(weights["post"]["bias"] + UNSHOWN, 2)
    WEIGHTS_FILE.write_text(json.dumps(weights, indent=1) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
