"""A small corpus of four villages with words of their own, and estimators that are not ours."""

from datetime import UTC, datetime, timedelta
from typing import ClassVar

import numpy as np
import polars as pl

VILLAGES = {"ash": (51.0, -1.0), "birch": (51.0, -0.7), "cedar": (51.2, -1.0), "elm": (51.2, -0.7)}


def village_posts(authors=80, each=5, seed=0, prefix="user"):
    random = np.random.default_rng(seed)
    rows = []
    for author in range(authors):
        village = list(VILLAGES)[author % len(VILLAGES)]
        for _ in range(each):
            words = [f"{village}{n}" for n in random.integers(6, size=2)]
            words += [f"common{n}" for n in random.integers(20, size=4)]
            lat, lon = VILLAGES[village] + random.normal(0, 0.002, 2)
            time = datetime(2020, 1, 1, tzinfo=UTC) + timedelta(hours=int(random.integers(5000)))
            rows.append((f"{prefix}{author}", time, " ".join(words), lat, lon, village))
    return pl.DataFrame(rows, ["author", "time", "text", "lat", "lon", "village"], orient="row")


def fit(model, posts, label=None, **options):
    labels = posts[label] if label else None
    return model.fit(
        posts["text"], posts["lat", "lon"], authors=posts["author"], labels=labels, **options
    )


class Lookup:
    """Reads the village's name, and misses it by `north` degrees."""

    search_space: ClassVar = {"north": (-0.5, 0.5)}
    fits: ClassVar = []
    stop_at_fit = None

    def __init__(self, north=0.0):
        self.north = north

    def set_params(self, **parameters):
        vars(self).update(parameters)
        return self

    def fit(self, texts, points, authors=None, dev=None):
        if len(self.fits) == Lookup.stop_at_fit:
            raise KeyboardInterrupt
        if self.north > 1:
            raise ZeroDivisionError("too far north")
        print("chatter")
        self.fits.append({"texts": texts, "points": points, "authors": authors, "dev": dev})

    def predict(self, texts):
        homes = [VILLAGES[text.split()[0][:-1]] for text in texts]
        return [(lat + self.north, lon) for lat, lon in homes]


class Misshapen(Lookup):
    def predict(self, texts):
        return np.zeros(len(texts))
