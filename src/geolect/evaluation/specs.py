"""The estimators of an experiment, ours or a researcher's own, behind one way to run them."""

import ast
import copy
import importlib
import inspect
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from logging import LogRecord
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from geolect.core.estimator import Estimator
from geolect.core.footprint import NO_POINTS
from geolect.core.settings import split_method, split_setting
from geolect.evaluation.outcomes import outcomes, with_errors
from geolect.evaluation.posts import author_truth
from geolect.evaluation.splits import Splits, author_groups
from geolect.geo.columns import as_points
from geolect.methods.base import Geolocator
from geolect.methods.registry import METHODS, method_class
from geolect.runtime.arrays import Floats
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log


@dataclass(frozen=True, eq=False)
class MethodSpec:
    """An unfitted estimator: anything with `fit(texts, points)` and `predict(texts)`.

    fixed: the parameters that the user chose, which a search leaves alone.
    """

    name: str
    estimator: Any
    fixed: dict[str, Any]

    @classmethod
    def of(cls, method: Any, seed: int, settings: Iterable[str] = ()) -> "MethodSpec":
        """From an estimator, or from `NAME:KEY=VALUE...` or `package.module:Class:KEY=VALUE...`."""
        if isinstance(method, MethodSpec):
            return method
        if isinstance(method, str):
            head, *inline = split_method(method)
            name, make = method.strip(), _find(head)
            fixed = read_settings(make, [*inline, *settings])
            estimator = _construct(head, make, fixed, seed)
        elif isinstance(method, type):
            name, fixed = method.__name__, {}
            estimator = _construct(name, method, fixed, seed)
        else:
            estimator = method
            fixed = method.changed_params() if isinstance(method, Estimator) else {}
            shown = [f"{key}={value}" for key, value in fixed.items()]
            name = ":".join([getattr(method, "method", type(method).__name__), *shown])
        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")):
            raise GeolectError(f"{name} needs the methods fit(texts, points) and predict(texts)")
        return cls(name, estimator, fixed)

    @property
    def by_author(self) -> bool:
        """Whether the estimator was itself made to locate authors."""
        return isinstance(self.estimator, Geolocator) and self.estimator.by_author

    def fitted(self, splits: Splits, parameters: Mapping[str, Any] | None = None) -> Any:
        """A copy of the estimator that has learned from the training and development sides."""
        model = copy.deepcopy(self.estimator)
        if parameters:
            model.set_params(**parameters)
        ours = isinstance(model, Geolocator)
        if ours and splits.by_author:
            model.set_params(by_author=True)

        def columns(posts: pl.DataFrame) -> list[Any]:
            posts = _whole_authors(posts) if splits.by_author and not ours else posts
            labels = posts["label"].alias(splits.label_column) if splits.label_column else None
            points = posts["lat", "lon"].to_numpy(writable=True)
            return [posts["text"].to_list(), points, posts["author"].to_list(), labels]

        texts, points, authors, labels = columns(splits.train)
        dev = None if splits.dev is None else columns(splits.dev)
        offered: dict[str, Any] = {
            "authors": authors,
            "labels": labels,
            "dev": dev,
            "trust_coordinates": True,
        }
        if ours:
            offered["also"] = {name: splits.train[name] for name in splits.also}
        taken = inspect.signature(model.fit).parameters
        model.fit(texts, points, **{key: value for key, value in offered.items() if key in taken})
        return model


def scored(model: Any, splits: Splits, stand_ins: Floats = NO_POINTS) -> pl.DataFrame:
    """The outcomes on the test side, with the same rows in the same order for every model."""
    if isinstance(model, Geolocator):
        batches = outcomes(model, [splits.test], by_author=splits.by_author, stand_ins=stand_ins)
        return pl.concat(batches)
    posts = _whole_authors(splits.test) if splits.by_author else splits.test
    points = as_points(model.predict(posts["text"].to_list()), len(posts))
    if unlocated := np.isnan(points[:, 0]).sum():
        raise GeolectError(f"predict gave no point for {unlocated} of {len(posts)} texts")
    return with_errors(
        posts.with_columns(pred_lat=points[:, 0], pred_lon=points[:, 1]), None, stand_ins
    )


def read_settings(make: Callable[..., Any], settings: Iterable[str]) -> dict[str, Any]:
    """Parameters by their declared types; for a class not built on ours, as Python literals."""
    if isinstance(make, type) and issubclass(make, Estimator):
        return make.parse_settings(settings)
    return {name: _literal(text) for name, text in map(split_setting, settings)}


def cause_of(error: BaseException) -> str:
    """Why a method failed, in one line."""
    text = " ".join(str(error).split())
    return text if isinstance(error, GeolectError) else f"{type(error).__name__}: {text}"


@contextmanager
def only_notes(wanted: Callable[[LogRecord], bool]) -> Iterator[None]:
    """Meanwhile, drop the log's other notes."""
    log.addFilter(wanted)
    try:
        yield
    finally:
        log.removeFilter(wanted)


@contextmanager
def running_many() -> Iterator[None]:
    """Give each note once, though every fit makes it, and keep stray prints out of the results."""
    seen: set[str] = set()

    def is_new(record: LogRecord) -> bool:
        known = len(seen)
        seen.add(record.getMessage())
        return len(seen) > known

    with only_notes(is_new), redirect_stdout(sys.stderr):
        yield


def _find(name: str) -> Callable[..., Any]:
    module, colon, attribute = name.partition(":")
    if not colon:
        return method_class(name)
    if module.lower() in METHODS:
        raise GeolectError(f"a method's settings follow it as {module}:KEY=VALUE, not {name!r}")
    # The current folder comes last, so that a file there cannot stand in for a library.
    folder = str(Path.cwd())
    sys.path.append(folder)
    try:
        with redirect_stdout(sys.stderr):
            found: Callable[..., Any] = getattr(importlib.import_module(module), attribute)
    except Exception as error:  # the module is the user's code
        raise GeolectError(f"cannot load the method {name}: {cause_of(error)}") from error
    finally:
        del sys.path[len(sys.path) - 1 - sys.path[::-1].index(folder)]
    return found


def _construct(name: str, make: Callable[..., Any], fixed: dict[str, Any], seed: int) -> Any:
    try:
        seeds = {"seed", "random_state"} & inspect.signature(make).parameters.keys()
        with redirect_stdout(sys.stderr):
            return make(**dict.fromkeys(seeds, seed) | fixed)
    except Exception as error:  # the class may be the user's code
        raise GeolectError(f"cannot make the method {name}: {cause_of(error)}") from error


def _literal(text: str) -> Any:
    for spelling in (text, text.capitalize()):  # true, false and none, as our own methods take them
        try:
            return ast.literal_eval(spelling)
        except (ValueError, SyntaxError):
            continue
    return text


def _whole_authors(posts: pl.DataFrame) -> pl.DataFrame:
    """A row for each author: their texts on a line each, central point and commonest label."""
    posts = posts.with_columns(row=author_groups(posts))
    authors = posts.group_by("row", "author", maintain_order=True).agg(
        pl.col("text").str.join("\n"), posts=pl.len()
    )
    return authors.drop("row").hstack(author_truth(posts, len(authors))[authors["row"]])
