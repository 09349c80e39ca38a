"""The speed of LocKDE-SCoP and of the grid baselines.

Usage: lockde.py [PART...]

Parts: reference, paper-size, baselines and compile. Without any, all run.
"""

import os
import sys
import tempfile
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

import harness
import numpy as np
import polars as pl
from generated import PAPER_POSTS, growing, paper_size
from harness import SHARED, header, row, scratch, timed

import geolect

BASELINES = ("prior", "nb", "nb-igr", "nb-igr-scop", "kl", "kl-igr")
_SAMPLE = 40


def reference():
    """Train and locate in one process, beside the plain SciPy version that the tests use."""
    train, test = (pl.read_csv(SHARED / "reference" / f"{name}.csv") for name in ("train", "test"))
    model = geolect.LocKDESCoP(bounds=(51.30, -0.49, 51.68, 0.27))

    def work():
        return model.fit(train["text"], train["lat", "lon"]).predict(test["text"])

    work()
    seconds, _ = timed(work, repeat=15)
    scop_seconds, density_seconds = _plain_seconds(model, train)
    plain_seconds = scop_seconds + density_seconds
    header("Reference corpus", "Seconds", "Times geolect's")
    row("geolect: train and locate", f"{seconds:.3f}", 1)
    row(f"Plain SciPy: SCoP, scaled up from {_SAMPLE} tests", f"{scop_seconds:.0f}", "")
    row(f"Plain SciPy: densities, scaled up from {_SAMPLE} terms", f"{density_seconds:.0f}", "")
    row("Plain SciPy: both", f"{plain_seconds:.0f}", f"{plain_seconds / seconds:,.0f}")


def _plain_seconds(model, train):
    """The plain version takes too long to run whole, so a random sample of its work is timed."""
    sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
    from grid import plain

    random, points, grid = np.random.default_rng(0), train["lat", "lon"].to_numpy(), model.grid_
    holders = defaultdict(list)
    for post, words in enumerate(map(str.split, train["text"])):
        for term in {*words, *map(" ".join, pairwise(words))}:
            holders[term].append(post)

    def simulate(word, bigram):
        both = points[holders[bigram]], points[holders[word]]
        plain.tail_counts(*both, grid.box, model.delta_km, model.simulations, random)

    tests = model.scop_table()["term", "bigram"]
    scop_seconds, _ = timed(
        lambda: [simulate(*test) for test in tests.sample(_SAMPLE, seed=0).rows()]
    )

    features = model.count(train["text"].to_list()).to_scipy().T.tolil().rows
    igr = model.terms_.igr[model.terms_.used]
    usable = [feature for feature, posts in enumerate(features) if len(posts) > 2]
    density_seconds = 0
    for feature in random.choice(usable, _SAMPLE, replace=False):
        own = points[features[feature]]
        bandwidth = len(own) ** (-1 / 6) * (1 - igr[feature] + igr.min())
        cells = random.choice(len(grid), _SAMPLE)
        seconds, _ = timed(lambda a=(own, bandwidth, grid, cells): plain.cell_masses(*a))
        density_seconds += seconds * len(grid) / _SAMPLE
    return scop_seconds * len(tests) / _SAMPLE, density_seconds * len(usable) / _SAMPLE


def _train(method, data):
    model = scratch() / f"{method}.geolect"
    return model, harness.geolect("train", data, "-o", model, "--method", method)


def _whole_commands(methods):
    data, output = paper_size(), scratch() / "located.parquet"
    header(
        *("Paper-size corpus", "Train, s", "Peak MB", "Model MB"),
        *("Locate, posts/s", "locate --text, s"),
    )
    for method in methods:
        model, _ = _train(method, growing(1000))  # so that no timed run has to compile
        harness.geolect("locate", model, growing(1000), "-o", output)
        model, training = _train(method, data)
        locating = harness.geolect("locate", model, data, "-o", output)
        one = harness.geolect("locate", model, "--text", "good morning", repeat=3)
        row(
            *(method, f"{training.seconds:.1f}", f"{training.peak_mb:,.0f}"),
            f"{model.stat().st_size / 1e6:.0f}",
            *(f"{PAPER_POSTS / locating.seconds:,.0f}", f"{one.seconds:.2f}"),
        )


def compiling():
    """The first run after installing, beside the second."""
    header("Train and locate 1,000 posts", "First run, s", "Second run, s")
    data = growing(1000)

    def seconds(method):
        model, training = _train(method, data)
        return training.seconds + harness.geolect("locate", model, data).seconds

    for method in "lockde-scop", "nb":
        with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
            row(method, f"{seconds(method):.1f}", f"{seconds(method):.1f}")
    del os.environ["NUMBA_CACHE_DIR"]


PARTS = {
    "reference": reference,
    "paper-size": lambda: _whole_commands(["lockde-scop", "lockde"]),
    "baselines": lambda: _whole_commands(BASELINES),
    "compile": compiling,
}

if __name__ == "__main__":
    chosen = sys.argv[1:] or PARTS
    if set(chosen) - set(PARTS):
        sys.exit(__doc__)
    for name in chosen:
        PARTS[name]()
