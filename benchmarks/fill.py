"""`geolect fill` as a whole command: its accuracy on the tasks of the corpora's hide.py, and scale.

Usage: fill.py [TASK... | scale]

A task is a corpus's name, or stream-exact, with a + after it for --by-author.
"""

import json
import subprocess
import sys

import harness
import numpy as np
import polars as pl
from generated import growing
from harness import RADIUS_KM, SHARED, header, row, scratch

from geolect.geo.sphere import distance_km

TASKS = ("barcelona", "london", "hefei", "geotext+", "geotext", "stream", "stream-exact")
_MENTION = r"@(\w+)"


def fill(file, *options):
    output = scratch() / "filled.parquet"
    done = harness.geolect("fill", file, "-o", output, "--json", *options)
    return done, json.loads(done.output), pl.read_parquet(output)


def accuracy(task):
    name, by_author = task.rstrip("+"), task.endswith("+")
    file, answers = scratch() / "task.parquet", scratch() / "answers.parquet"
    hide = [sys.executable, "-B", SHARED / "corpora" / "hide.py", name, file, answers]
    subprocess.run(hide, check=True)
    done, summary, filled = fill(file, *(["--by-author"] if by_author else []))
    truth, km = pl.read_parquet(answers), RADIUS_KM.get(name, 161)
    errors = distance_km(filled["pred_lat", "pred_lon"], truth["lat", "lon"])
    table = filled.with_columns(truth["scored"], error=errors, **_evidence(filled))
    table = table.with_columns(inside=pl.col("error") <= pl.col("radius_km"))
    inferred = table.filter(located_by="inferred")
    scored = inferred.filter("scored")
    if by_author:
        scored = scored.unique("author")
    by_evidence = [
        group["inside"].mean()
        for kind in _evidence(filled)
        for group in (scored if by_author else inferred).partition_by(kind)
        if len(group) >= 500
    ]
    row(
        *(task, f"{len(scored):,}", f"{scored['error'].mean():,.2f}"),
        *(f"{scored['error'].median():,.2f}", f"{(scored['error'] <= km).mean():.1%} ({km} km)"),
        *(f"{scored['inside'].mean():.1%}", f"{min(by_evidence):.1%} to {max(by_evidence):.1%}"),
        f"{summary['expected']['within_km'][str(km)]:.1%}, {(inferred['error'] <= km).mean():.1%}",
        *(f"{done.seconds:.1f}", f"{done.peak_mb:,.0f}"),
    )


def _evidence(filled):
    """Which rows have each kind."""
    is_linked = pl.col("text").str.contains(_MENTION)
    kinds = {
        "has_points": pl.col("lat").is_not_null().any().over("author"),
        "has_texts": pl.len().over("author") > 1,
        "has_links": is_linked.any().over("author"),
    }
    if "profile_location" in filled.columns:
        kinds["has_profile"] = pl.col("profile_location").is_not_null()
    return kinds


def scale():
    header("Generated posts, 5% geotagged", "Seconds", "Peak MB")
    cases = {
        "400,000": lambda: _partly_tagged(400_000),
        "400,000, a quarter by one author": lambda: _partly_tagged(400_000).with_columns(
            author=pl.when(pl.int_range(pl.len()) % 4 == 0).then(pl.lit("bot")).otherwise("author")
        ),
        "400,000, whose 100,000 authors all mention one": lambda: _partly_tagged(
            400_000
        ).with_columns(text=pl.col("text") + " @user0"),
        "3,000,000": lambda: _partly_tagged(3_000_000),
    }
    for name, make in cases.items():
        make().write_parquet(file := scratch() / "partly-tagged.parquet")
        done = fill(file)[0]
        row(name, f"{done.seconds:.1f}", f"{done.peak_mb:,.0f}")


def _partly_tagged(count):
    """A fifth of the posts mention an author."""
    posts, random = pl.read_parquet(growing(count)), np.random.default_rng(0)
    mentioning = pl.col("text") + " @" + pl.col("author").shuffle(0)
    return posts.with_columns(
        pl.when(pl.Series(random.random(count) < 0.05)).then(pl.col("lat", "lon")),
        text=pl.when(pl.Series(random.random(count) < 0.2)).then(mentioning).otherwise("text"),
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["scale"]:
        scale()
    else:
        header(
            *("Task", "Scored", "Mean km", "Median km", "Within", "Coverage"),
            *(
                "With and without each evidence",
                "Expected and real, all rows",
                "Seconds",
                "Peak MB",
            ),
        )
        for each in sys.argv[1:] or TASKS:
            accuracy(each)
