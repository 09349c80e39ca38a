"""`geolect tune`."""

import json
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from geolect.cli.parameters import DEFAULT_READING, Data, Json, Output, Reading, Settings
from geolect.cli.printing import show_table
from geolect.cli.training import DEFAULT_TRAINING, Training
from geolect.io import printable
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log

if TYPE_CHECKING:
    from geolect.evaluation.tuning import Space, Tuning


def run(
    data: Data,
    /,
    *,
    method: str,
    settings: Settings = (),
    search: tuple[str, ...] = (),
    trials: int = 30,
    metric: str | None = None,
    held_out: float | None = None,
    study: Path = Path(),
    output: Output = None,
    as_json: Json = False,
    training: Training = DEFAULT_TRAINING,
    reading: Reading = DEFAULT_READING,
) -> None:
    """Search a method's parameters on held-out authors. Run it again to resume.

    Parameters
    ----------
    method
        NAME, or package.module:Class for an estimator of your own.
    settings
        A parameter to keep fixed, as KEY=VALUE. Repeat it for more.
    search
        What to search, in place of the method's own choice: KEY=A,B,C or KEY=LOW:HIGH or
        KEY=LOW:HIGH:log. Repeat it for more.
    trials
        How many in all, those of an earlier run included.
    metric
        median, mean, label, or a radius in km. By default label if there is one, else median.
    held_out
        The share of authors to score on, unless --dev is given. By default 0.2.
    study
        The file that keeps the finished trials, or a folder for it.
    output
        Train the best parameters on all the posts, and write the model here.
    as_json
        Print JSON.
    """
    from geolect.evaluation.specs import MethodSpec
    from geolect.evaluation.splits import check_split
    from geolect.evaluation.tuning import Plan, tune
    from geolect.io import check_output

    inputs = [*data, reading.join, *training.inputs]
    check_output(output, inputs)
    check_output(study / "tune.json" if study.is_dir() else study, inputs)
    if output is not None and output.resolve() == study.resolve():
        raise GeolectError("the model and the study need different files")
    check_split(None, held_out, given=bool(training.dev))
    spec = MethodSpec.of(method, training.seed, settings)
    if output is not None and not hasattr(spec.estimator, "save"):
        raise GeolectError(f"-o cannot write {method}, which has no method save")
    space = _read_space(type(spec.estimator), search) or None
    Plan.of(spec, space, metric, trials, labelled=bool(training.label_column))

    found = tune(
        training.read(data, reading),
        spec,
        trials=trials,
        space=space,
        metric=metric,
        study=study,
        held_out=held_out,
        refit=output is not None,
        **training.experiment_arguments(reading),
    )
    if output is not None:
        found.model.save(output)
        log.info("Trained the best on all the posts, and saved it as %s.", output)
    if as_json:
        fields = ("method", "metric", "best", "trials")
        print(json.dumps({name: getattr(found, name) for name in fields}, indent=2))
    else:
        _show(found, spec.fixed)


def _read_space(estimator: type, searches: tuple[str, ...]) -> "Space":
    from geolect.evaluation.specs import read_settings

    space: dict[str, Any] = {}
    for search in searches:
        key, equals, text = search.partition("=")
        ends = text.removesuffix(":log").split(":")
        if not equals or len(ends) > 2:
            raise GeolectError(f"--search takes KEY=A,B,C or KEY=LOW:HIGH[:log], not {search!r}")
        parts = ends if len(ends) == 2 else text.split(",")
        read = [read_settings(estimator, [f"{key}={part}"]).popitem() for part in parts]
        values = [value for _, value in read]
        scale = ["log"] if text.endswith(":log") else []
        space[read[0][0]] = (*values, *scale) if len(ends) == 2 else values
    return space


def _show(found: "Tuning", fixed: dict[str, Any]) -> None:
    table = found.table
    show_table(table if table["error"].count() else table.drop("error"))
    best, first = found.best, found.trials[0]
    print(
        f"\nBest: trial {best['number']}, with {found.metric} {best['score']:.4g} "
        f"against {first['score']:.4g} as given."
    )
    options = [
        f"{name}={','.join(map(str, value)) if isinstance(value, tuple) else value}"
        for name, value in (fixed | found.parameters).items()
    ]
    if options:
        print(printable(shlex.join(part for option in options for part in ("--set", option))))
