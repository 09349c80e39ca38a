"""The geoNN paper's sweeps on geotext, as docs/papers.md gives them.

    python benchmarks/geonn_sweeps.py [states] [regions] [figure2] [figure3] [figure4]

Each cell is one `geolect compare --method geonn:...`. No default was chosen from these tables.
"""

import functools
import sys

import polars as pl
from harness import corpus, header, row

import geolect

MAX_EPOCHS = 30
ACTIVATIONS = ("prelu", "relu", "sigmoid")
REGULARISERS = {
    "None": {"batch_norm": False, "dropout": 0.0},
    "Batch norm": {"dropout": 0.0},
    "Batch norm and dropout": {},
}
TASKS = {"States %": "state", "Mean / median km": None}
PRESETS = {"state": "geotext-states", "region": "geotext-regions", None: "geotext-regression"}


@functools.cache
def _score(label, settings):
    train, test = (pl.read_parquet(corpus("geotext", split)) for split in ("train", "test"))
    model = geolect.GeoNN(
        preset=PRESETS[label], max_epochs=MAX_EPOCHS, private=False, **dict(settings)
    )
    try:
        found = geolect.compare(train, [model], test=test, by_author=True, label=label, resamples=0)
    except geolect.GeolectError as error:
        return "diverged" if "diverged" in str(error) else sys.exit(str(error))
    figures = found.summary["methods"][0]
    if label:
        return f"{100 * figures['label_accuracy']:.1f}"
    return f"{figures['mean_km']:.0f} / {figures['median_km']:.0f}"


def score(label, **settings):
    """The label's preset at a width of 128, with `settings` changed."""
    preset = {"width": 128, "depth": 3, "activation": "prelu" if label == "state" else "relu"}
    return _score(label, frozenset((preset | settings).items()))


def regularisation(label):
    header("Activation", *REGULARISERS)
    for activation in ACTIVATIONS:
        cells = (score(label, activation=activation, **each) for each in REGULARISERS.values())
        row(activation, *cells)


def sweep(name, values):
    header(name.capitalize(), *TASKS)
    for value in values:
        row(value, *(score(label, **{name: value}) for label in TASKS.values()))


PARTS = {
    "states": lambda: regularisation("state"),
    "regions": lambda: regularisation("region"),
    "figure2": lambda: regularisation(None),
    "figure3": lambda: sweep("width", (32, 128, 512)),
    "figure4": lambda: sweep("depth", (1, 3, 5)),
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        print(f"\n{part}")
        PARTS.get(part, lambda: sys.exit(__doc__))()
