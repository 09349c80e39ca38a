"""Fusion's accuracy and calibration on the corpora's test splits.

Usage: accuracy.py [CORPUS]...
"""

import sys

import polars as pl
from harness import RADIUS_KM, corpus, header, row

import geolect
from geolect.evaluation.outcomes import outcomes_of_table
from geolect.io.evidence import evidence_in


def fit(posts, method="fusion", label=None, **parameters):
    labels = posts[label] if label else None
    model = geolect.create(method, **parameters)
    known = {"authors": posts["author"], "labels": labels, "also": posts.select(evidence_in(posts))}
    return model.fit(posts["text"], posts["lat", "lon"], **known)


def report(name, setting, model, posts, by_author):
    table = outcomes_of_table(model, posts, by_author)
    errors, cells = table["error_km"], ["", "", ""]
    if "radius_km" in table:
        surest = table.sort("radius_km")["error_km"][: len(table) // 4]
        cells[:2] = f"{table['in_radius'].mean():.1%}", f"{surest.median():,.3f}"
    if "same_label" in table:
        cells[2] = f"{table['same_label'].mean():.1%}"
    within = f"{(errors <= RADIUS_KM.get(name, 161)).mean():.2%} ({RADIUS_KM.get(name, 161)} km)"
    unit = f"{len(table):,} {'authors' if by_author else 'posts'}"
    row(name, setting, unit, f"{errors.mean():,.3f}", f"{errors.median():,.3f}", within, *cells)


def main(names):
    header(
        *("Corpus", "Model", "Scored", "Mean km", "Median km", "Within"),
        *("In the 90% radius", "Median km, surest quarter", "Label"),
    )
    for name in names:
        keep = ["state", "region"] if name == "geotext" else []
        train, test = (geolect.read(corpus(name, split), keep=keep) for split in ("train", "test"))
        model = fit(train)
        report(name, "default", model, test, by_author=False)
        if test["author"].count():
            report(name, "default", model, test, by_author=True)
        if name == "geotext":
            plain = pl.col("text").str.replace_all(r"@\w+", "")
            model, posts = fit(train.with_columns(plain)), test.with_columns(plain)
            report(name, "without mentions", model, posts, by_author=True)
        for label, objective in zip(keep, ("balanced", "mean"), strict=False):
            model = fit(train, label=label, by_author=True, objective=objective)
            report(name, f"by author, {label}, {objective}", model, test, by_author=True)


if __name__ == "__main__":
    main(sys.argv[1:] or [*RADIUS_KM, "stream"])
