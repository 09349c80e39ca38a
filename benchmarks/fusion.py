"""Fusion's speed, and LocKDE-SCoP's beside it.

Usage: fusion.py [PART...]

Parts: commands, barcelona and london (ten minutes, nearly all fastText's). Without any,
the first two run.
"""

import os
import sys
import tempfile

import harness
import polars as pl
from generated import growing
from harness import corpus, header, row, scratch, timed
from peers import FastText

import geolect
from geolect.geo.sphere import distance_km


def beside_fasttext(name):
    """In one process, from the files to the predicted points."""
    header(name, "Train, s", "Times as fast", "Locate, posts/s", "Times as fast", "Within 1 km")
    truth, peer = pl.read_parquet(corpus(name, "test"))["lat", "lon"], None
    for method in "fastText", "fusion", "lockde-scop":
        model = FastText() if peer is None else geolect.create(method)

        def train(model=model, rows=None):
            posts = geolect.read(corpus(name, "train"))[:rows]
            known = {} if isinstance(model, FastText) else {"authors": posts["author"]}
            model.fit(posts["text"].to_list(), posts["lat", "lon"], **known)

        def locate(model=model):
            return model.predict(geolect.read(corpus(name, "test"))["text"].to_list())

        train(rows=200)  # imports and compiles
        training, _ = timed(train)
        locating, predicted = timed(locate, repeat=5)
        peer = peer or (training, locating)
        row(
            *(method, f"{training:.1f}", f"{peer[0] / training:.1f}"),
            *(f"{len(truth) / locating:,.0f}", f"{peer[1] / locating:.1f}"),
            f"{(distance_km(predicted, truth) <= 1).mean():.1%}",
        )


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
        path, training = _train(data, name, *["--by-author"] * (name == "geotext"))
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
    "barcelona": lambda: beside_fasttext("barcelona"),
    "london": lambda: beside_fasttext("london"),
}

if __name__ == "__main__":
    chosen = sys.argv[1:] or ["commands", "barcelona"]
    if set(chosen) - set(PARTS):
        sys.exit(__doc__)
    for part in chosen:
        PARTS[part]()
