"""The built-in model's accuracy and speed: gazetteer.py [PYTHON]

PYTHON is an interpreter that has the package `carmen`, to be run beside it on profiles.
"""

import json
import os
import sys
import tempfile

import numpy as np
import polars as pl
from harness import corpus, header, row, run, scratch, timed
from harness import geolect as command

import geolect
from geolect.geo.gazetteer import find_places
from geolect.geo.sphere import distance_km

COPIES = 25
CARMEN = """
import json, sys, time, warnings, carmen
warnings.simplefilter("ignore")
resolver = carmen.get_resolver(order=["profile"])
resolver.load_locations()
tweets = [{"user": {"location": text}} for text in json.load(open(sys.argv[1]))]
started = time.perf_counter()
found = [resolver.resolve_tweet(tweet) for tweet in tweets]
points = [(one[1].latitude, one[1].longitude) if one else (None, None) for one in found]
print(json.dumps([time.perf_counter() - started, points]))
"""


def score(name, located, truth, km):
    errors = distance_km(located["pred_lat", "pred_lon"].to_numpy(), truth["lat", "lon"].to_numpy())
    answered = ~np.isnan(errors)
    covered = ""
    if "radius_km" in located:
        covered = f"{np.mean((errors <= located['radius_km'].to_numpy())[answered]):.1%}"
    row(name, f"{km} km", f"{np.mean(errors <= km):.1%}", f"{answered.mean():.1%}", covered)


def main(carmen_python=None):
    model = geolect.load("gazetteer")
    crisis = pl.read_parquet(corpus("crisis", "test")).sort("event", maintain_order=True)
    stream = pl.read_parquet(corpus("stream", "test"))
    profiles, scored = stream["profile_location"].fill_null("").to_list(), crisis["town_or_finer"]
    events = crisis.partition_by("event", maintain_order=True)
    as_files = pl.concat(model.locate_file(event.select("text")) for event in events)

    header("Test split", "Within", "Share of all rows", "Located", "Inside the radius")
    towns = crisis.filter(scored)
    score("`crisis`, each post alone", model.locate(towns["text"]), towns, 30)
    score("`crisis`, each event as a file", as_files.filter(scored), towns, 30)
    score("`stream`, profile alone", model.locate(profiles), stream, 161)
    score("`stream`, text alone", model.locate(stream["text"]), stream, 161)
    score("`stream`, both, as a file", model.locate_file(stream.drop("lat", "lon")), stream, 161)

    posts, profiles = stream["text"].to_list() * COPIES, profiles * COPIES
    seconds = {
        "`find_places`, posts": timed(lambda: find_places(posts), 3)[0],
        "`locate`, posts": timed(lambda: model.locate(posts), 3)[0],
        "`locate`, profiles": timed(lambda: model.locate(profiles), 3)[0],
        "`locate_file`, posts": timed(lambda: model.locate_file(pl.DataFrame({"text": posts})))[0],
    }
    if carmen_python:
        (file := scratch() / "profiles.json").write_text(json.dumps(profiles))
        seconds["Carmen, profiles"], points = json.loads(
            run(carmen_python, "-c", CARMEN, file).output
        )
        located = pl.DataFrame(points[: len(stream)], ["pred_lat", "pred_lon"], orient="row")
        score("Carmen, profile alone", located, stream, 161)
    header("Work", "Rows a second")
    for name, taken in seconds.items():
        row(name, f"{len(posts) / taken:,.0f}")

    header("`locate gazetteer --text`", "Seconds", "Peak MB")
    arguments = "locate", "gazetteer", "--text", "Paiporta is under water"
    runs = {"Indexed": command(*arguments, repeat=3)}
    with tempfile.TemporaryDirectory() as os.environ["XDG_CACHE_HOME"]:
        runs["Building the index"] = command(*arguments)
    for name, taken in runs.items():
        row(name, f"{taken.seconds:.2f}", f"{taken.peak_mb:.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
