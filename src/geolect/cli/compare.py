"""`geolect compare`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from geolect.cli.parameters import DEFAULT_READING, Data, Json, Reading
from geolect.cli.printing import show_table
from geolect.cli.training import DEFAULT_TRAINING, Training
from geolect.io import printable
from geolect.runtime.atomic import atomic_write
from geolect.runtime.errors import GeolectError

if TYPE_CHECKING:
    from geolect.evaluation.comparison import Comparison

_TEXT_ENDINGS = (".json", ".md")


def run(
    data: Data,
    /,
    *,
    method: tuple[str, ...] = (),
    test: tuple[str, ...] = (),
    split: Literal["author", "random", "time"] | None = None,
    test_share: float | None = None,
    radius_km: Annotated[float | None, Parameter(alias="--radius")] = None,
    resamples: int = 1000,
    as_json: Json = False,
    csv: bool = False,
    markdown: bool = False,
    output: Annotated[tuple[Path, ...], Parameter(alias="-o")] = (),
    report: Path | None = None,
    training: Training = DEFAULT_TRAINING,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Train several methods on one split and tabulate their scores.

    Parameters
    ----------
    method
        NAME, NAME:KEY=VALUE:KEY=VALUE, or package.module:Class for an estimator of your own.
        Repeat it for more. By default, every method but geonn and fasttext.
    test
        Posts to test on. Repeat it for more files. Without it, DATA is split.
    split
        By default each author stays on one side. random draws posts, and time tests on the latest.
    test_share
        The share to test on. By default 0.2, or 0.05 for a random split.
    radius_km
        The radius of McNemar's test. By default 1, 30 or 161, to suit the posts' spread.
    resamples
        For the bootstrap intervals; 0 for none.
    as_json
        Print JSON.
    csv
        Print CSV.
    markdown
        Print Markdown.
    output
        Also write the results to a .json, .csv or .md file. Repeat it for more.
    report
        Also write an HTML report.
    """
    from geolect.evaluation import leaderboard
    from geolect.evaluation.comparison import (
        DEFAULT_METHODS,
        check_statistics,
        compare,
        named_specs,
    )
    from geolect.evaluation.splits import check_split
    from geolect.io import check_output, write_table

    if as_json + csv + markdown > 1:
        raise GeolectError("choose one of --json, --csv and --markdown; -o writes more to files")
    inputs = [*data, *test, reading.join, *training.inputs]
    check_output(report, [*inputs, *output])
    for path in output:
        check_output(path, inputs, table=path.suffix.lower() not in _TEXT_ENDINGS)
    check_split(split, test_share, given=bool(test))
    check_statistics(radius_km, resamples)
    specs = named_specs(method or DEFAULT_METHODS, training.seed)

    comparison = compare(
        training.read(data, reading),
        specs,
        test=training.read(test, reading) if test else None,
        split=split,
        test_share=test_share,
        radius_km=radius_km,
        resamples=resamples,
        keep_models=report is not None,
        **training.experiment_arguments(reading),
    )

    # Files first, so that a reader who closes the pipe early does not cost them.
    for path in output:
        if path.suffix.lower() in _TEXT_ENDINGS:
            with atomic_write(path) as file:
                file.write(f"{_text(comparison, path.suffix.lower() == '.json')}\n".encode())
        else:
            write_table([comparison.table], path)
    if csv:
        write_table([comparison.table], None)
    elif as_json or markdown:
        print(printable(_text(comparison, as_json)))
    else:
        show_table(leaderboard.readable(comparison.summary))
        print("", *map(printable, leaderboard.notes(comparison.summary)), sep="\n")
    if report is not None:
        from geolect.views.report import comparison_report

        comparison_report(comparison).save(report)
    if comparison.failures:
        raise GeolectError(f"there is no result for {', '.join(comparison.failures)}")


def _text(comparison: "Comparison", as_json: bool) -> str:
    return json.dumps(comparison.summary, indent=2) if as_json else comparison.to_markdown()
