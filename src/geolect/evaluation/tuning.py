"""Searching a method's parameters with the Tree-structured Parzen Estimator."""

import hashlib
import json
import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from geolect.evaluation.scoring import metrics
from geolect.evaluation.specs import MethodSpec, cause_of, running_many, scored
from geolect.evaluation.splits import Splits
from geolect.runtime.atomic import atomic_write
from geolect.runtime.errors import GeolectError, import_extra
from geolect.runtime.feedback import log

# For each parameter, a list of choices, or `(low, high)`, or `(low, high, "log")`.
Space = Mapping[str, tuple[Any, ...] | list[Any]]
Trial = dict[str, Any]

_RANDOM_TRIALS = 8  # before the estimator has anything to go by


@dataclass(frozen=True, eq=False)
class Tuning:
    """What `tune` found.

    trials: each has its `number`, its `parameters`, and a `score` and `figures`, or an `error`.
        The first, which has no parameters, is the method as it was given.
    best: the trial with the best score.
    model: the best parameters, fitted on all the posts, if that was asked for.
    """

    method: str
    metric: str
    trials: list[Trial]
    best: Trial
    model: Any = None

    @property
    def parameters(self) -> dict[str, Any]:
        """The best trial's parameters, ready for `set_params`."""
        return dict(self.best["parameters"])

    @property
    def table(self) -> pl.DataFrame:
        """A row for each trial: its number, score and settings."""
        rows = [(t["number"], t.get("score"), settings_of(t), t.get("error")) for t in self.trials]
        schema = {"trial": int, self.metric: float, "settings": str, "error": str}
        return pl.DataFrame(rows, schema, orient="row")


def tune(
    posts: Any,
    method: Any,
    *,
    trials: int = 30,
    space: Space | None = None,
    metric: str | float | None = None,
    study: str | os.PathLike[str] | None = None,
    dev: Any = None,
    held_out: float | None = None,
    by_author: bool = False,
    label: str | None = None,
    also: Sequence[str] = (),
    drop_points: Sequence[str | Sequence[float]] = (),
    seed: int = 0,
    refit: bool = False,
) -> Tuning:
    """Try parameters on some authors' posts, and score them on the others'.

    method: an estimator, or a name as `--method` takes it. Parameters that it sets stay fixed.
    trials: how many in all, those of an earlier run included.
    space: what to search. By default, the method's `search_space`.
    metric: median or mean error, label accuracy, or a number for the share within so many km.
        By default label if there is one, else median.
    study: a file that keeps each finished trial, from which the same call resumes; or a folder,
        in which that file is named after the method and the posts.
    dev, held_out: the posts to score on, or else the share of authors to hold out (a fifth).
    refit: afterwards fit the best parameters on all of `posts`, as `model`.
    """
    spec = MethodSpec.of(method, seed)
    plan = Plan.of(spec, space, metric, trials, labelled=bool(label))
    by_author = by_author or spec.by_author
    shared: dict[str, Any] = {"by_author": by_author, "label": label, "drop_points": drop_points}
    splits = Splits.of(posts, test=dev, test_share=held_out, also=also, seed=seed, **shared)
    splits.report_shared_authors()
    if dev is not None:
        splits = replace(splits, dev=splits.test)

    search = _fingerprint(spec, plan, splits, seed)
    path = None if study is None else _study_path(Path(study), spec, search)
    done = _resume(path, search)
    with running_many():
        while len(done) < trials:
            done.append(_try(plan.suggest(done, seed) if done else {}, done, spec, plan, splits))
            if path is not None:
                record = {"method": spec.name, "search": search, "trials": done}
                with atomic_write(path) as file:
                    file.write(json.dumps(record, indent=1).encode())
            last = done[-1]
            result = last.get("error") or f"{plan.metric} {last['score']:.4g}"
            log.info("Trial %d of %d, %s: %s", len(done), trials, settings_of(last), result)

        done = [trial | {"parameters": plan.restore(trial["parameters"])} for trial in done]
        best = min((trial for trial in done if "score" in trial), key=plan.rank)
        if dev is None:
            splits = replace(splits, train=pl.concat([splits.train, splits.test]))
        model = spec.fitted(splits, best["parameters"]) if refit else None
    return Tuning(spec.name, plan.metric, done, best, model)


def settings_of(trial: Trial) -> str:
    """A trial's parameters, as they follow a method's name in `--method`."""
    return ":".join(f"{name}={value}" for name, value in trial["parameters"].items()) or "as given"


@dataclass(frozen=True)
class Plan:
    """What is searched, and by which figure: a key of `metrics`, or `within_KM_km`."""

    space: Space
    metric: str
    radius_km: float | None

    @classmethod
    def of(
        cls,
        spec: MethodSpec,
        space: Space | None,
        metric: str | float | None,
        trials: int,
        *,
        labelled: bool,
    ) -> "Plan":
        """Check everything that can be checked without the posts."""
        if trials < 1:
            raise GeolectError(f"there must be at least 1 trial, not {trials}")
        if space is None:
            declared = getattr(spec.estimator, "search_space", {})
            fixed = {*spec.fixed, *getattr(spec.estimator, "unsearched", ())}
            space = {name: values for name, values in declared.items() if name not in fixed}
        if not space:
            raise GeolectError(f"{spec.name} has nothing to search: say what with --search")
        if not hasattr(spec.estimator, "set_params"):
            raise GeolectError(f"to be tuned, {spec.name} needs a method set_params")
        if hasattr(spec.estimator, "check_parameter_names"):
            spec.estimator.check_parameter_names(space)
        space = {name: _plain(values) for name, values in space.items()}
        plan = cls(space, *_read_metric(metric, labelled))
        plan._distributions()
        return plan

    def score(self, outcomes: pl.DataFrame) -> tuple[float, dict[str, Any]]:
        """The searched figure, and all figures."""
        figures = metrics(outcomes)
        if self.radius_km is not None:
            return float((outcomes["error_km"].to_numpy() <= self.radius_km).mean()), figures
        if self.metric not in figures:
            raise GeolectError("no held-out post has both a label and a predicted one")
        return figures[self.metric], figures

    def rank(self, trial: Trial) -> tuple[float, float]:
        """Lower is better. The mean error decides between equal scores."""
        is_error = self.metric in ("median_km", "mean_km")
        return trial["score"] if is_error else -trial["score"], trial["figures"]["mean_km"]

    def suggest(self, done: list[Trial], seed: int) -> dict[str, Any]:
        """The next parameters. They depend only on the trials so far, resumed or not."""
        optuna = import_extra("optuna", "tune")
        distributions = self._distributions()
        state = int(np.random.SeedSequence([seed, len(done)]).generate_state(1)[0])
        verbosity = optuna.logging.get_verbosity()
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        try:
            sampler = optuna.samplers.TPESampler(seed=state, n_startup_trials=_RANDOM_TRIALS)
            study = optuna.create_study(direction="minimize", sampler=sampler)
        finally:
            optuna.logging.set_verbosity(verbosity)
        for trial in done[1:]:
            chosen = self.restore(trial["parameters"])
            params = {
                name: values.index(chosen[name]) if isinstance(values, list) else chosen[name]
                for name, values in self.space.items()
            }
            loss = self.rank(trial)[0] if "score" in trial else math.inf
            study.add_trial(
                optuna.create_trial(params=params, distributions=distributions, value=loss)
            )
        drawn = study.ask(distributions).params
        return {
            name: _as_json(values[drawn[name]])
            if isinstance(values, list)
            else _tidy(drawn[name], values)
            for name, values in self.space.items()
        }

    def restore(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """The space's own choices in place of their JSON, which has no tuples or objects."""
        return {
            name: next(choice for choice in self.space[name] if _as_json(choice) == value)
            if isinstance(self.space[name], list)
            else value
            for name, value in parameters.items()
        }

    def _distributions(self) -> dict[str, Any]:
        kinds, distributions = import_extra("optuna", "tune").distributions, {}
        for name, values in self.space.items():
            try:
                if isinstance(values, list):  # by position, as Optuna takes only plain choices
                    distributions[name] = kinds.CategoricalDistribution(range(len(values)))
                    continue
                low, high, *scale = values
                if scale not in ([], ["log"]) or isinstance(low, str) or isinstance(high, str):
                    raise ValueError("a range is low, high and perhaps 'log'")
                whole = isinstance(low, int) and isinstance(high, int)
                kind = kinds.IntDistribution if whole else kinds.FloatDistribution
                distributions[name] = kind(low, high, log=bool(scale))
            except (TypeError, ValueError) as error:
                raise GeolectError(f"cannot search {name} over {values}: {error}") from None
        return distributions


def _plain(values: Any) -> Any:
    """Choices or a range, with Python's numbers in place of NumPy's."""
    if isinstance(values, np.ndarray):
        return values.tolist()
    if not isinstance(values, list | tuple):
        return values
    return type(values)(
        value.item() if isinstance(value, np.generic) else value for value in values
    )


def _read_metric(metric: str | float | None, labelled: bool) -> tuple[str, float | None]:
    names = {"median": "median_km", "mean": "mean_km", "label": "label_accuracy"}
    metric = ("label" if labelled else "median") if metric is None else metric
    if metric == "label" and not labelled:
        raise GeolectError("tuning for label accuracy needs --label or --regions")
    if metric in names:
        return names[str(metric)], None
    if re.fullmatch(r"\d*\.?\d+", str(metric)) and float(metric) > 0:
        return f"within_{float(metric):g}_km", float(metric)
    raise GeolectError(f"the metric must be median, mean, label or a radius in km, not {metric!r}")


def _as_json(choice: Any) -> Any:
    return json.loads(json.dumps(choice, default=_spelling))


def _spelling(value: Any) -> str:
    return re.sub(r" at 0x\w+", "", repr(value))  # an address differs from run to run


def _tidy(value: float, bounds: Sequence[Any]) -> float:
    """Three digits, so that the printed setting is the very one that was tried."""
    rounded: float = min(max(float(f"{value:.3g}"), bounds[0]), bounds[1])
    return value if isinstance(value, int) else rounded


def _try(
    parameters: dict[str, Any], done: list[Trial], spec: MethodSpec, plan: Plan, splits: Splits
) -> Trial:
    trial: Trial = {"number": len(done) + 1, "parameters": parameters}
    for earlier in done:
        if earlier["parameters"] == parameters:
            return earlier | trial
    try:
        model = spec.fitted(splits, plan.restore(parameters))
        score, figures = plan.score(scored(model, splits))
    except Exception as error:  # parameters that cannot be trained are a finding, not the end
        if not done:
            raise GeolectError(f"{spec.name} failed: {cause_of(error)}") from error
        return trial | {"error": cause_of(error)}
    return trial | {"score": score, "figures": figures}


def _fingerprint(spec: MethodSpec, plan: Plan, splits: Splits, seed: int) -> str:
    """Equal for searches whose trials may be mixed."""
    estimator = spec.estimator
    given = estimator.get_params() if hasattr(estimator, "get_params") else spec.fixed
    kinds = {name: isinstance(values, list) for name, values in plan.space.items()}
    terms = [type(estimator).__name__, given, plan.space, kinds, plan.metric, seed]
    terms += [splits.by_author, splits.dev is None]
    digest = hashlib.sha256(json.dumps(terms, default=_spelling).encode())
    for side in (splits.train, splits.test):
        for posts in side.iter_slices():
            digest.update(posts.write_csv().encode())
    return digest.hexdigest()


def _study_path(study: Path, spec: MethodSpec, search: str) -> Path:
    name = re.sub(r"[^\w-]", "-", spec.name.partition(":")[0])
    path = study / f"tune-{name}-{search[:8]}.json" if study.is_dir() else study
    if not os.access(path.resolve().parent, os.W_OK):
        raise GeolectError(f"cannot write the study {path}: choose another place with --study")
    return path


def _resume(path: Path | None, search: str) -> list[Trial]:
    if path is None:
        return []
    if not path.is_file() or not path.stat().st_size:
        log.info("Each trial is saved in %s. Run this again to resume.", path)
        return []
    try:
        record = json.loads(path.read_bytes())
        same, done = record["search"] == search, list(record["trials"])
    except (ValueError, KeyError, TypeError):
        raise GeolectError(f"{path} is not a study, and is left alone. Name another") from None
    if not same:
        raise GeolectError(
            f"{path} holds another search: its posts, method, settings, metric or seed differ. "
            "Name another study"
        )
    log.info("Resuming after the %d trials in %s.", len(done), path)
    return done
