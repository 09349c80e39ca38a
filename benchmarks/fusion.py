"""Fusion's speed, in whole commands.

Usage: fusion.py [PART...]

Parts: commands; barcelona, london and grid, which race `locate` against peers. To race another
release too, point GEOLECT_EARLIER at its src folder.
"""

import os
import sys
import tempfile

import harness
import numpy as np
import peers
import polars as pl
from generated import growing
from harness import corpus, header, row, scratch, timed

import geolect

RACE_POSTS = 400_000
ROUNDS = 5
PEER_GRID = 12


def race(name, training, texts, rivals):
    """A peer's time to locate does not depend on its epochs, so fastText trains for one."""
    posts, output = scratch() / "race.csv", scratch() / "located.csv"
    pl.DataFrame({"text": texts}).write_csv(posts)
    commands = {"fusion": (harness.GEOLECT, [])}
    commands["fusion, without place names"] = harness.GEOLECT, ["--set", "place_names=false"]
    if earlier := os.environ.get("GEOLECT_EARLIER"):
        commands["earlier release"] = ["env", f"PYTHONPATH={earlier}", *harness.GEOLECT], []
    header(f"{name}: {len(texts):,} posts", "Train, s", "Locate, s", "Times fusion's")
    times = {label: [] for label in commands}
    for _ in range(ROUNDS):  # in turns, since a shared machine's speed drifts
        for label, (command, settings) in commands.items():
            model = scratch() / "race.geolect"
            trained = harness.run(*command, "train", training, "-o", model, *settings)
            located = harness.run(*command, "locate", model, posts, "-o", output)
            times[label].append((trained.seconds, located.seconds))
    medians = {label: np.median(pairs, axis=0) for label, pairs in times.items()}
    own = medians["fusion"][1]
    for label, (to_train, seconds) in medians.items():
        row(label, f"{to_train:.1f}", f"{seconds:.1f}", f"{seconds / own:.2f}")
    table = pl.read_parquet(training)
    for label, peer in rivals.items():
        peer.fit(table["text"].to_list(), table["lat", "lon"]).save(model := scratch() / "peer")
        command = sys.executable, peers.__file__, type(peer).__name__, model, posts, output
        seconds = harness.run(*command).seconds
        row(label, "", f"{seconds:.1f}", f"{seconds / own:.2f}")


def in_city(name):
    """The test split's texts, over and over."""
    texts = pl.read_parquet(corpus(name, "test"))["text"]
    texts = pl.concat([texts] * (RACE_POSTS // len(texts) + 1))[:RACE_POSTS]
    race(name, corpus(name, "train"), texts, {"fastText": peers.FastText(epochs=1)})


def on_coarse_grid():
    rivals = {
        "fastText, 12 x 12": peers.FastText(PEER_GRID, epochs=1),
        "TF-IDF and logistic regression, 12 x 12": peers.LogisticRegression(PEER_GRID),
    }
    texts = pl.read_parquet(growing(RACE_POSTS, seed=1))["text"]
    race("generated", growing(10_000), texts, rivals)


def _train(data, name, *options):
    model = scratch() / f"fusion-{name}.geolect"
    return model, harness.geolect("train", data, "-o", model, *options)


def commands():
    """Whole commands, start-up included. The rate is for the training file, which is the larger."""
    output = scratch() / "located.parquet"
    harness.geolect("locate", _train(growing(1000), "warm")[0], growing(1000), "-o", output)
    header(
        *("fusion", "Train, s", "Peak MB", "Model MB", "Locate, posts/s"),
        *("locate --text, s", "One post in Python, ms"),
    )
    for name in "barcelona", "london", "world", "geotext":
        data = corpus(name, "train")
        path, training = _train(data, name, *(["--by-author"] if name == "geotext" else []))
        locating = harness.geolect("locate", path, data, "-o", output)
        cold = harness.geolect("locate", path, "--text", "good morning", repeat=5)
        model, texts = geolect.load(path), pl.read_parquet(data)["text"]
        unseen = iter(pl.read_parquet(corpus(name, "test"))["text"])
        one, _ = timed(lambda model=model, unseen=unseen: model.locate([next(unseen)]), repeat=500)
        row(
            *(name, f"{training.seconds:.1f}", f"{training.peak_mb:,.0f}"),
            *(f"{path.stat().st_size / 1e6:.0f}", f"{len(texts) / locating.seconds:,.0f}"),
            *(f"{cold.seconds:.2f}", f"{one * 1000:.2f}"),
        )

    header("Command", "Seconds")
    row("--help", f"{harness.geolect('--help', repeat=7).seconds:.2f}")
    with tempfile.TemporaryDirectory() as os.environ["NUMBA_CACHE_DIR"]:
        for run in "first run, which compiles", "second run":
            row(f"demo, {run}", f"{harness.geolect('demo', '-o', scratch()).seconds:.1f}")
    del os.environ["NUMBA_CACHE_DIR"]


PARTS = {
    "commands": commands,
    "barcelona": lambda: in_city("barcelona"),
    "london": lambda: in_city("london"),
    "grid": on_coarse_grid,
}

if __name__ == "__main__":
    chosen = sys.argv[1:] or list(PARTS)
    if set(chosen) - set(PARTS):
        sys.exit(__doc__)
    for part in chosen:
        PARTS[part]()
