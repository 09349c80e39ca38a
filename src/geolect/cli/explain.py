"""`geolect explain`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from geolect.cli.parameters import Output
from geolect.cli.printing import number, show_table
from geolect.io import printable
from geolect.methods.registry import load
from geolect.runtime.errors import GeolectError


def run(
    model: Path,
    text: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    profile: str | None = None,
    also: tuple[str, ...] = (),
    output: Output = None,
) -> None:
    """Show which words drew a prediction where.

    A word's pull is what it adds to the probability of the places around the prediction, or takes
    from it. The shift is how far the prediction moves without the word.

    Parameters
    ----------
    model
        A model file from `geolect train`, or `gazetteer`, which locates the places that posts name.
    text
        The post, in quotes.
    profile
        The location in the author's profile.
    also
        Another column that the model reads, as COLUMN=VALUE, such as lang=es. Repeat it for more.
    output
        Write the table to a .csv, .json, .jsonl, .parquet or .geojson file, or as CSV to -.
    """
    import polars as pl

    from geolect.core.posts import PROFILE, TEXT
    from geolect.insight.explanation import explain, says_something
    from geolect.io import check_output, write_table

    check_output(output, [model], table=True)
    others = dict(map(_column_and_value, also)) | ({} if profile is None else {PROFILE: profile})
    fitted = load(model)
    words = explain(fitted, text, others)
    if output is not None:
        write_table([words], output)
        return

    columns = {column: [value] for column, value in others.items()}
    answer = fitted.locate([text], also=columns).row(0, named=True)
    if answer["pred_lat"] is None:
        print("The post names no place.")
        return
    _show_answer(answer)
    print(printable(fitted.scope), end="\n\n")
    if not len(words) or not says_something(fitted, [{TEXT: text, **others}])[0]:
        print("The model knows none of these words, so this is a guess.\n")
    if len(words):
        show_table(words.select(pl.exclude("probability_without", "probability_alone")))


def _column_and_value(typed: str) -> tuple[str, str]:
    column, equals, value = typed.partition("=")
    if not equals:
        raise GeolectError(f"--also takes COLUMN=VALUE here, such as lang=es, not {typed!r}")
    return column, value


def _show_answer(answer: dict[str, Any]) -> None:
    near = f"{answer['nearest_town']}, {answer['nearest_country']}"
    print(f"Located at {answer['pred_lat']:.5f},{answer['pred_lon']:.5f} (nearest town: {near})")
    if "radius_km" in answer:
        print(f"90% radius: {number(answer['radius_km'])} km")
    for column, label in (("named_place", "Place named"), ("pred_label", "Label")):
        if answer.get(column) is not None:
            print(f"{label}: {printable(answer[column])}")
    if answer.get("p_inside") is not None:
        print(f"Chance that it is from the model's area: {answer['p_inside']:.1%}")
