"""`geolect explain`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from geolect.cli.printing import number, show_table
from geolect.io import printable
from geolect.methods.registry import load


def run(
    model: Path,
    text: Annotated[str, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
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
    output
        Write the table to a .csv, .json, .jsonl, .parquet or .geojson file, or as CSV to -.
    """
    import polars as pl

    from geolect.insight.explanation import explain, says_something
    from geolect.io import check_output, write_table

    check_output(output, [model], table=True)
    fitted = load(model)
    words = explain(fitted, text)
    if output is not None:
        write_table([words], output)
        return

    answer = fitted.locate([text]).row(0, named=True)
    if answer["pred_lat"] is None:
        print("The text names no place.")
        return
    if "named_place" in answer:
        print(f"Named place: {printable(answer['named_place'])}. {fitted.scope}")
    near = f"{answer['nearest_town']}, {answer['nearest_country']}"
    print(f"Located at {answer['pred_lat']:.5f},{answer['pred_lon']:.5f} (nearest town: {near})")
    if "radius_km" in answer:
        print(f"90% radius: {number(answer['radius_km'])} km")
    if "pred_label" in answer:
        print(f"Label: {printable(answer['pred_label'])}")
    print()
    if not len(words) or not says_something(fitted, [text])[0]:
        print("The model knows none of these words, so this is a guess.\n")
    if len(words):
        show_table(words.select(pl.exclude("probability_without", "probability_alone")))
