"""Fit what `fill` foretells the gazetteer's errors by: fit_gazetteer_errors.py CORPORA

Run it after fit_gazetteer.py. Each event of crisis.train is located as one file, and so are the
training splits of stream, barcelona and bcms, with some points given and with none. The chance
that a row's error is within each of some distances is one logistic model, with an offset for each.
Files count alike, as the next is a new one. It prints what the other files foretell for each event.
"""

import json
import sys
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import geolect
from geolect.geo.sphere import distance_km
from geolect.methods.gazetteer.whole_file import ERRORS_FILE, error_features

KM = [0.5, 1, 5, 30, 161, 1000, 10_000]
GIVEN = 10  # `fill` learns from more
ROWS = 2000


def judged(posts, given=0):
    """The features and errors of the located rows, when only the first few keep their points."""
    blind = posts.with_columns(pl.when(pl.int_range(pl.len()) < given).then(pl.col("lat", "lon")))
    located = geolect.load("gazetteer").locate_file(blind).hstack(posts["lat", "lon"])
    if "town_or_finer" in posts:  # a country's point says nothing of where its post is
        located = located.filter(posts["town_or_finer"])
    located = located[given:].drop_nulls("pred_lat")
    errors = distance_km(located["pred_lat", "pred_lon"], located["lat", "lon"])
    return np.column_stack([error_features(located), errors])


def fitted(files):
    """The weights, then the offsets, from each file's `judged` rows."""
    rows = np.vstack(files)
    counts = np.concatenate([np.full(len(rows), ROWS / len(rows)) for rows in files])
    features, errors = rows[:, :-1], rows[:, -1]
    inputs = np.hstack([features.repeat(len(KM), axis=0), np.tile(np.eye(len(KM)), (len(rows), 1))])
    model = LogisticRegression(fit_intercept=False, max_iter=1000)
    model.fit(inputs, (errors[:, None] <= KM).ravel(), counts.repeat(len(KM)))
    return np.split(model.coef_[0].round(2), [-len(KM)])


def main(folder):
    def read(name):
        return pl.read_parquet(folder / f"{name}.train.parquet")

    events = read("crisis").partition_by("event", as_dict=True)
    files = {name: judged(posts) for (name,), posts in events.items()}
    for name in ("stream", "barcelona", "bcms"):
        posts = read(name).sample(fraction=1, shuffle=True, seed=0)
        files[name] = np.vstack([judged(posts)[: ROWS // 2], judged(posts, GIVEN)[: ROWS // 2]])
    for (name,) in events:
        rows = files[name]
        weights, offsets = fitted([file for other, file in files.items() if other != name])
        foretold = expit(rows[:, :-1] @ weights + offsets[KM.index(30)]).mean()
        print(f"{name}: {np.mean(rows[:, -1] <= 30):.0%} within 30 km, foretold {foretold:.0%}")
    weights, offsets = fitted(list(files.values()))
    constants = {"km": KM, "weights": weights.tolist(), "offsets": offsets.tolist()}
    ERRORS_FILE.write_text(json.dumps(constants) + "\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
