"""`geolect evaluate`."""

import json
import textwrap
from pathlib import Path
from typing import Annotated

from geolect.cli.parameters import DEFAULT_READING, Coordinates, Data, Json, Reading
from geolect.cli.printing import show_figures, show_table
from geolect.cli.training import check_labels, labelled
from geolect.methods.registry import load
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log, progress


def run(
    model: Path,
    data: Data,
    /,
    *,
    as_json: Json = False,
    report: Path | None = None,
    show_posts: bool = False,
    by_author: bool = False,
    within_km: tuple[float, ...] = (),
    label: str | None = None,
    regions: Path | None = None,
    region_name: str | None = None,
    drop_point: Annotated[tuple[str, ...], Coordinates] = (),
    per_class: bool = False,
    words_near: Annotated[str | None, Coordinates] = None,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Score a model on posts whose places are known.

    Parameters
    ----------
    model
        A model file from `geolect train`, or `gazetteer`, which locates the places that posts name.
    as_json
        Print the figures as one JSON object.
    report
        Also write a self-contained HTML report to this file.
    show_posts
        Let the report show some posts' text.
    by_author
        Pool each author's posts, and score authors.
    within_km
        Also give the share within this many km. Repeat it for more.
    label
        The column with the true labels, if it is not named as in training.
    regions
        Take the true labels from the polygons of this GeoJSON file.
    region_name
        The property that names those polygons.
    drop_point
        Also score without the posts at LAT,LON, as is done for the model's stand-in points.
    per_class
        Add each label's accuracy and the confusion matrix.
    words_near
        Add the words with the smallest error near LAT,LON.
    """
    import polars as pl

    from geolect.evaluation import analysis
    from geolect.evaluation.outcomes import outcomes, with_stand_in
    from geolect.evaluation.overlap import Overlap
    from geolect.evaluation.scoring import RADII_KM, summarise
    from geolect.io import check_output, located_batches

    check_output(report, [model, *data, reading.join, regions])
    check_labels(label, regions, region_name)
    if not all(km > 0 for km in within_km):
        raise GeolectError("--within-km must be above 0")
    fitted = load(model)
    if (label or regions or per_class) and not fitted.label_names_:
        raise GeolectError("the model gives no labels: train it with --label or --regions")
    pooled = by_author or fitted.by_author
    usual_label = fitted.label_column_ if fitted.label_names_ and not (label or regions) else None
    found = located_batches(
        data,
        reading,
        by_author=pooled,
        extra=[label] if label else [],
        optional=[usual_label, *fitted.also_] if usual_label else fitted.also_,
    )
    posts = labelled(progress(found, "Evaluating"), label or usual_label, regions, region_name)
    texts = None
    if words_near:
        texts = pl.concat(posts)
        posts = texts.iter_slices()
    overlap = Overlap(fitted)
    judged = outcomes(fitted, overlap.watch(posts), by_author=pooled)
    for point in drop_point:
        judged = with_stand_in(judged, point)

    tables = {}
    if report or per_class or words_near:
        private = [] if show_posts or words_near else ["id", "author", "text"]
        table = pl.concat(batch.drop(private, strict=False) for batch in judged)
        judged = iter([table])
        if per_class:
            tables["per_class"] = analysis.per_class_accuracy(table)
            tables["confusion"] = analysis.confusion(table)
        if words_near:
            tables["words_near"] = analysis.words_with_smallest_error(
                table.drop_nulls("error_km"), words_near, posts=texts
            )
    figures = summarise(judged, {*RADII_KM, *within_km}) | overlap.figures()
    if fitted.label_names_ and "label_accuracy" not in figures:
        log.warning("The posts have no true labels. To score them, give --label or --regions.")
    if report:
        from geolect.views.report import model_report

        warning = figures.get("warning")
        model_report(
            fitted, table, show_posts=show_posts, within_km=within_km, warning=warning
        ).save(report)
        log.info("Wrote the report to %s.", report)

    if as_json:
        print(json.dumps(figures | {name: table.to_dicts() for name, table in tables.items()}))
    else:
        show_figures(figures, "authors" if pooled else "posts")
        if "warning" in figures:
            print(f"\n{textwrap.fill(figures['warning'], 80)}")
        for name, table in tables.items():
            print(f"\n{name.replace('_', ' ').capitalize()}")
            show_table(table)
