"""`geolect fill`."""

import json
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from geolect.cli.aggregating import DEFAULT_AGGREGATING, Aggregating
from geolect.cli.parameters import DEFAULT_READING, Data, Json, Output, Reading
from geolect.cli.printing import number
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log


def run(
    data: Data,
    /,
    *,
    output: Output = None,
    by_author: bool = False,
    also: tuple[str, ...] = (),
    save: Path | None = None,
    report: Path | None = None,
    as_json: Json = False,
    seed: int = 0,
    match: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    aggregating: Aggregating = DEFAULT_AGGREGATING,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Complete a file's coordinates from everything that it holds.

    Every row and column comes back as it was, with pred_lat, pred_lon, radius_km, the nearest town
    and located_by added. With too few points to learn from, it goes by the places that posts name.

    Parameters
    ----------
    output
        A .csv, .jsonl, .parquet, .geojson or .gpkg file. By default, CSV on standard output.
    by_author
        Give each inferred row its author's place.
    also
        Read this column as evidence too. Repeat it for more. A profile location and a language
        are read anyway.
    save
        Keep the model, which holds no known point of an author and no link, in this file. With
        too few points to learn from, that is the gazetteer.
    report
        Also write an HTML report: how good the filling is, and what each kind of evidence added.
    as_json
        Print the counts and the expected error as one JSON object.
    seed
        Fixes everything random.
    match
        With --aggregate, count only posts whose text matches this regular expression. The others
        are still evidence.
    """
    from geolect.io import check_output, read_whole, write_table
    from geolect.io.frames import with_columns
    from geolect.methods.gazetteer.estimator import Gazetteer
    from geolect.workflows.fill import fill_posts

    if as_json and (output is None or str(output) == "-"):
        raise GeolectError("--json takes standard output, so name a file for the rows with -o")
    if match is not None and not aggregating.aggregate:
        raise GeolectError("--match goes with --aggregate, since fill otherwise writes every row")
    inputs = [*data, reading.join, aggregating.regions]
    check_output(output, inputs, table=True)
    check_output(save, [*inputs, output])
    check_output(report, [*inputs, output, save])
    aggregating.check(match)
    table, posts = read_whole(data, reading, [*also, *filter(None, [aggregating.group])])
    filling = fill_posts(posts, also, by_author=by_author, seed=seed, always_learn=save is not None)
    model = filling.model or Gazetteer()
    if aggregating.aggregate:
        points = filling.located["pred_lat", "pred_lon"].drop_nulls().to_numpy()
        counting = aggregating.counting(model, match, near=points)
        counting.add_file(posts, filling.distributions(), by_author)
        aggregating.write(counting, output)
    else:
        write_table([with_columns(table, aggregating.with_regions(filling.located))], output)
    if save is not None:
        model.save(save)
        if filling.model is None:
            log.warning("There was too little to learn from, so %s is just the gazetteer.", save)
    if report is not None:
        from geolect.views.fill_report import fill_report

        fill_report(filling).save(report)
        log.info("Wrote the report to %s.", report)
    _say(filling.summary)
    if as_json:
        print(json.dumps(filling.summary))


def _say(summary: dict[str, Any]) -> None:
    from geolect.io.report import counted

    placed, expected = summary["inferred"] - summary["unplaced"], summary["expected"]
    evidence = f", from {', '.join(summary['evidence'])}" if summary["evidence"] else ""
    log.info(
        "%s had a point, and %s got one%s.",
        counted(summary["given"], "row"),
        f"{placed:,}",
        evidence,
    )
    if summary["unplaced"]:
        log.warning("Left %s empty, which nothing places.", counted(summary["unplaced"], "row"))
    if expected["median_km"] is not None:
        within = ", ".join(
            f"{expected['within_km'][km]:.0%} within {km} km" for km in ("1", "30", "161")
        )
        log.info("Expect a median error of %s km: %s.", number(expected["median_km"]), within)
