"""Training several methods on one split, and scoring them on the same posts."""

import math
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from geolect.core.footprint import find_stand_ins
from geolect.evaluation import leaderboard
from geolect.evaluation.analysis import with_one_guess
from geolect.evaluation.scoring import RADII_KM, summarise
from geolect.evaluation.specs import MethodSpec, cause_of, running_many, scored
from geolect.evaluation.splits import SplitKind, Splits, author_groups
from geolect.evaluation.uncertainty import LEVEL, intervals, mcnemar
from geolect.geo.clusters import central_points, typical_distance_km
from geolect.geo.towns import nearest_towns
from geolect.methods.registry import METHODS
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.text.tokenizer import tokenize

# The other two need an extra, and minutes where these need seconds.
DEFAULT_METHODS = tuple(name for name in METHODS if name not in ("geonn", "fasttext"))
MAX_RESAMPLES = 100_000
_USUAL_RADII_KM = (1.0, 30.0, 161.0)


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What `compare` found.

    summary: the object that `geolect compare --json` prints.
    outcomes: for each method that ran, its predictions beside the truth, row for row alike.
    models: the fitted estimators, if they were kept.
    baseline: the outcomes of always guessing the training posts' central point and commonest label.
    """

    summary: dict[str, Any]
    outcomes: dict[str, pl.DataFrame]
    models: dict[str, Any]
    baseline: pl.DataFrame

    @property
    def table(self) -> pl.DataFrame:
        """A row for each method and a column for each figure, as in the CSV."""
        return leaderboard.flat(self.summary)

    @property
    def failures(self) -> dict[str, str]:
        """Why each method that gave no result failed."""
        return {row["method"]: row["error"] for row in self.summary["methods"] if "error" in row}

    def to_markdown(self) -> str:
        """The table for people, with its notes."""
        return leaderboard.markdown(self.summary)

    __repr__ = _repr_markdown_ = to_markdown


def compare(
    posts: Any,
    methods: Iterable[Any] | Mapping[str, Any] = DEFAULT_METHODS,
    *,
    test: Any = None,
    dev: Any = None,
    split: SplitKind | None = None,
    test_share: float | None = None,
    by_author: bool = False,
    label: str | None = None,
    also: Sequence[str] = (),
    drop_points: Sequence[str | Sequence[float]] = (),
    radius_km: float | None = None,
    resamples: int = 1000,
    seed: int = 0,
    keep_models: bool = True,
) -> Comparison:
    """Train each method on the same posts and score it on the same others.

    posts, test, dev: tables as `geolect.read` gives them. Without `test`, `posts` is split.
        `dev` goes to the methods that stop early or choose a setting.
    methods: estimators, or names as `--method` takes them; a mapping gives them new names.
        One that fails is listed with its error, and the rest still run.
    split: author (the default) keeps each author on one side, random draws posts as the LocKDE
        paper does, and time tests on the latest.
    test_share: by default a fifth, or 5% for a random split.
    label: a column to predict as well.
    also: columns of evidence for fusion, besides `profile_location` and `lang`.
    radius_km: where the best method is chosen and tested. By default 1, 30 or 161 km,
        whichever suits the training posts' spread.
    resamples: for the bootstrap intervals; 0 for none.
    """
    specs = named_specs(methods, seed)
    check_statistics(radius_km, resamples)
    by_author = by_author or all(spec.by_author for spec in specs.values())
    splits = Splits.of(
        posts,
        test=test,
        dev=dev,
        split=split,
        test_share=test_share,
        by_author=by_author,
        label=label,
        also=also,
        drop_points=drop_points,
        seed=seed,
    )
    shared_authors = splits.report_shared_authors()
    located = splits.train.drop_nulls("lat")
    points = located["lat", "lon"].to_numpy()
    radius = _suited_radius_km(points) if radius_km is None else float(radius_km)
    radii = sorted({*RADII_KM, radius})

    with running_many():
        stand_ins = find_stand_ins(points, author_groups(located))
        rows, judged, models = _run(specs, splits, stand_ins, keep_models)
    if not judged:
        raise GeolectError(
            "; ".join(f"{name} failed: {row['error']}" for name, row in rows.items())
        )

    first = next(iter(judged.values()))  # all have the same rows
    groups = author_groups(first)
    for name, table in judged.items():
        spread = intervals(table, groups, radii, resamples, seed)
        rows[name] = summarise([table], radii) | {"intervals": spread} | rows[name]
    summary = {
        "split": "given" if test is not None else split or "author",
        "unit": "authors" if by_author else "posts",
        "n_train": splits.train["author"].n_unique() if by_author else len(splits.train),
        "n_test": len(groups),
        "shared_authors": shared_authors,
        "seed": int(seed),
        "level": LEVEL,
        "resampled": "authors" if splits.test["author"].count() else "posts",
        "radius_km": radius,
        "best": _test_against_best(rows, judged, groups, radius),
        "methods": [{"method": name, **row} for name, row in rows.items()],
    }
    return Comparison(summary, judged, models, _baseline(located, first))


def named_specs(methods: Iterable[Any] | Mapping[str, Any], seed: int) -> dict[str, MethodSpec]:
    """The methods under distinct names. A mistyped one is refused before any is trained."""
    if isinstance(methods, Mapping):
        specs = {str(name): MethodSpec.of(method, seed) for name, method in methods.items()}
    else:
        specs = {}
        for method in [methods] if isinstance(methods, str) or hasattr(methods, "fit") else methods:
            spec = MethodSpec.of(method, seed)
            repeats = sum(other.name == spec.name for other in specs.values())
            specs[f"{spec.name} ({repeats + 1})" if repeats else spec.name] = spec
    if not specs:
        raise GeolectError("there is no method to compare")
    return specs


def check_statistics(radius_km: float | None, resamples: int) -> None:
    """Refuse what `compare` could not compute once the methods have run."""
    if radius_km is not None and not 0 < radius_km < math.inf:
        raise GeolectError(f"the radius must be above 0 km, not {radius_km}")
    if not 0 <= resamples <= MAX_RESAMPLES:
        raise GeolectError(f"resamples must lie between 0 and {MAX_RESAMPLES:,}, not {resamples}")


def _suited_radius_km(points: Floats) -> float:
    tenth = typical_distance_km(points) / 10
    return min(_USUAL_RADII_KM, key=lambda km: abs(math.log(km / tenth)))


def _run(
    specs: dict[str, MethodSpec], splits: Splits, stand_ins: Floats, keep_models: bool
) -> tuple[dict[str, dict[str, Any]], dict[str, pl.DataFrame], dict[str, Any]]:
    """By name: each method's costs or error, its outcomes, and its model."""
    # What all methods load on first use must not count against whichever comes first.
    tokenize(["warm up"])
    nearest_towns(np.zeros((1, 2)))

    rows: dict[str, dict[str, Any]] = {}
    judged, models = {}, {}
    for name, spec in specs.items():
        log.info("Training %s.", name)
        try:
            started = time.perf_counter()
            model = spec.fitted(splits)
            trained = time.perf_counter()
            judged[name] = scored(model, splits, stand_ins)
        except Exception as error:  # whatever one method does, the others' results are kept
            rows[name] = {"error": cause_of(error)}
            log.warning("%s failed: %s", name, rows[name]["error"])
            continue
        times = {"train_s": trained - started, "locate_s": time.perf_counter() - trained}
        rows[name] = {"features": _features(model), **times}
        median_km = float(np.median(judged[name]["error_km"]))
        log.info("%s: median error %s km.", name, leaderboard.km_figure(median_km))
        if keep_models:
            models[name] = model
        del model
    return rows, judged, models


def _baseline(train: pl.DataFrame, outcomes: pl.DataFrame) -> pl.DataFrame:
    points = train["lat", "lon"].to_numpy()
    ((lat, lon),) = central_points(points, np.ones(len(points)), np.zeros(len(points), int), 1)
    guess = {"pred_lat": lat, "pred_lon": lon}
    if "label" in train.columns:
        guess["pred_label"] = train["label"].drop_nulls().mode().min()
    return with_one_guess(outcomes, guess)


def _features(model: Any) -> int | None:
    count = getattr(model, "feature_count", None)
    return int(count) if isinstance(count, int | np.integer) else None


def _test_against_best(
    rows: dict[str, dict[str, Any]], judged: dict[str, pl.DataFrame], groups: Ints, radius: float
) -> str:
    """Add McNemar's test to the rows. Returns the method that is most often within the radius."""
    right = {name: table["error_km"].to_numpy() <= radius for name, table in judged.items()}
    best = min(right, key=lambda name: (-right[name].sum(), rows[name]["median_km"]))
    for name in right.keys() - {best}:
        rows[name]["mcnemar"] = mcnemar(right[best], right[name], groups)
    return best
