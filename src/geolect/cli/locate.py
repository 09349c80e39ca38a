"""`geolect locate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from geolect.cli.aggregating import DEFAULT_AGGREGATING, Aggregating
from geolect.cli.parameters import DEFAULT_READING, Coordinates, Data, Output, Reading
from geolect.methods.registry import load
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log, progress


def run(
    model: Path,
    data: Data | None = None,
    /,
    *,
    text: Annotated[tuple[str, ...], Parameter(allow_leading_hyphen=True)] = (),
    output: Output = None,
    by_author: bool = False,
    top: int = 0,
    within: Annotated[str | None, Coordinates] = None,
    max_radius_km: float | None = None,
    match: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    only_unlocated: bool = False,
    aggregating: Aggregating = DEFAULT_AGGREGATING,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Say where posts or authors come from.

    Parameters
    ----------
    model
        A model file from `geolect train`, or `gazetteer`, which locates the places that posts name.
    data
        Files or folders of posts, or - for standard input.
    text
        Locate this text instead of files. Repeat it for more.
    output
        A .csv, .jsonl, .parquet, .geojson or .gpkg file. By default, CSV on standard output.
    by_author
        Pool each author's posts, and give one row per author.
    top
        Add columns for this many distinct candidate places, with their probabilities.
    within
        Assume that the posts come from this box: SOUTH,WEST,NORTH,EAST.
    max_radius_km
        Leave the prediction empty where its 90% radius is wider than this.
    match
        Take only posts whose text matches this regular expression. Start it with (?i) to
        ignore letter case.
    only_unlocated
        Take only posts that have no coordinates.
    """
    from geolect.core.results import Query
    from geolect.io import check_output, read_batches, write_table
    from geolect.workflows.locate import (
        chosen,
        locate_authors,
        locate_posts,
        noting_outsiders,
        typed_posts,
    )

    if bool(data) == bool(text):
        hint = f", not both. Does {data[0]!r} belong inside quotes?" if data else ""
        raise GeolectError(f"give either files of posts (- for standard input) or --text{hint}")
    if aggregating.aggregate and (top or max_radius_km or reading.keep):
        raise GeolectError("--top, --max-radius-km and --keep do not apply to --aggregate")
    check_output(output, [model, *(data or ()), reading.join, aggregating.regions], table=True)
    if aggregating.group:
        reading = replace(reading, keep=(aggregating.group,))
    query = Query.of(top, within, max_radius_km)
    fitted = load(model)

    if data:
        found = read_batches(
            data, reading, optional=fitted.also_, check_points=aggregating.aggregate
        )
        if missing := [name for name in fitted.also_ if not found.has(name)]:
            log.info("The model does without %s, which the posts lack.", ", ".join(missing))
        has_ids, has_authors, kept = found.has("id"), found.has("author"), found.kept
        batches = progress(found, "Locating")
    else:
        has_ids, has_authors, kept = False, False, list(reading.keep)
        batches = iter([typed_posts(text, reading.keep)])
    if by_author and not has_authors:
        raise GeolectError("--by-author needs an author column. Name it with --author-column")
    if data and fitted.by_author and not has_authors:
        log.warning("The model locates authors, but the posts name none: each stands alone.")
    pooled = has_authors and (by_author or fitted.by_author)

    log.info("%s%s", fitted.scope, f" Only places within {within} count." if within else "")
    if aggregating.aggregate:
        counting = aggregating.counting(fitted, match, within)
        counting.locate(chosen(batches, None, only_unlocated), pooled)
        aggregating.write(counting, output)
        return
    batches = chosen(batches, match, only_unlocated)
    if pooled:
        located = iter([locate_authors(fitted, batches, query, kept)])
    else:
        located = locate_posts(fitted, batches, query, ["id", *kept] if has_ids else kept)
    if getattr(fitted, "area_", None) and not within:
        located = noting_outsiders(located, "authors" if pooled else "posts")
    write_table(map(aggregating.with_regions, located), output)
