"""The report: one HTML file with no script and nothing to fetch, whose size ignores the data's."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import polars as pl

from geolect.evaluation import leaderboard
from geolect.evaluation.analysis import per_class_accuracy, with_one_guess
from geolect.evaluation.comparison import Comparison
from geolect.evaluation.outcomes import outcomes_of_table
from geolect.evaluation.overlap import Overlap
from geolect.evaluation.scoring import RADII_KM, summarise
from geolect.geo.towns import nearest_towns
from geolect.insight.terms import local_terms, varied_terms
from geolect.methods.base import Geolocator
from geolect.runtime.atomic import atomic_write
from geolect.runtime.errors import GeolectError
from geolect.views import charts
from geolect.views.error_maps import error_by_area, error_map, truth_map
from geolect.views.maps import term_maps
from geolect.views.pages import render
from geolect.views.paper import Chart

_TERMS = 24
_CLASSES = 100
_POSTS = 100
_POST_CHARACTERS = 400


@dataclass(frozen=True)
class HtmlReport:
    """A finished report, which shows itself in a notebook. `charts` are its figures by name."""

    html: str
    charts: dict[str, Chart]

    @classmethod
    def of(cls, template: str, charts: dict[str, Chart], /, **values: Any) -> "HtmlReport":
        """Fill a template, which gets the `charts` as images."""
        images = {name: chart._repr_html_() for name, chart in charts.items()}
        return cls(render(template, charts=images, **values), charts)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the HTML file, whole or not at all."""
        with atomic_write(path) as file:
            file.write(self.html.encode(errors="replace"))

    def __repr__(self) -> str:
        return f"<HtmlReport with the charts {', '.join(self.charts)}>"

    def _repr_html_(self) -> str:
        size = "width:100%;height:80vh;border:0"
        return (
            f'<iframe sandbox title="Report" style="{size}" srcdoc="{escape(self.html)}"></iframe>'
        )


@dataclass(frozen=True)
class Subject:
    """What was located: a `noun` in the plural, a sentence `about` it, and if it is `personal`."""

    noun: str
    about: str = ""
    personal: bool = True


def report(
    model: Geolocator,
    posts: Any,
    *,
    by_author: bool = False,
    show_posts: bool = False,
    within_km: Collection[float] = (),
) -> HtmlReport:
    """The report of `geolect evaluate --report`, for posts as `geolect.read` gives them."""
    overlap = Overlap(model)
    judged = outcomes_of_table(model, posts, by_author, overlap)
    warning = overlap.figures().get("warning")
    return model_report(model, judged, show_posts=show_posts, within_km=within_km, warning=warning)


def model_report(
    model: Geolocator,
    outcomes: pl.DataFrame,
    *,
    show_posts: bool = False,
    within_km: Collection[float] = (),
    subject: Subject | None = None,
    warning: str | None = None,
) -> HtmlReport:
    """Report one model's outcomes. Texts and authors appear only with `show_posts`.

    `warning` is a sentence to put above the figures.
    """
    guess = model.locate([""]).select(pl.selectors.starts_with("pred_")).row(0, named=True)
    unit = "authors" if "posts" in outcomes.columns else "posts"
    footprint = model.footprint_
    trained_on = subject.noun if subject else "authors" if model.by_author else "posts"
    origin = f"The model learned from {footprint.documents:,} {trained_on} {footprint.area}."
    no_text = "always giving the model's answer for an empty text"
    if guess["pred_lat"] is None:  # the gazetteer
        guess = dict(zip(guess, footprint.sample[0].tolist(), strict=True))
        origin, no_text = model.scope, "always guessing the world's largest city"
    if not outcomes["error_km"].count():
        raise GeolectError(f"none of the {unit} names a place, so there is nothing to report")
    return _build(
        {model.method: outcomes},
        {model.method: model},
        best=model.method,
        baseline=with_one_guess(outcomes, guess),
        asked_km=within_km,
        subject=subject or Subject(unit),
        origin=origin,
        no_text=no_text,
        posts=_examples(outcomes.drop_nulls("error_km")) if show_posts else [],
        leaderboard=None,
        warning=warning,
    )


def comparison_report(comparison: Comparison) -> HtmlReport:
    """Report what `compare` found, and its best method in detail."""
    summary = comparison.summary
    return _build(
        comparison.outcomes,
        comparison.models,
        best=summary["best"],
        baseline=comparison.baseline,
        asked_km=[summary["radius_km"]],
        subject=Subject(summary["unit"]),
        origin=f"Each method learned from {summary['n_train']:,} {summary['unit']}.",
        no_text=f"always guessing the central point of the training {summary['unit']}",
        posts=[],
        leaderboard=leaderboard.readable(summary),
        notes=leaderboard.notes(summary),
        failures=comparison.failures,
    )


def _build(
    judged: Mapping[str, pl.DataFrame],
    models: Mapping[str, Any],
    *,
    best: str,
    baseline: pl.DataFrame,
    asked_km: Collection[float],
    **values: Any,
) -> HtmlReport:
    """`asked_km` are the radii that the user chose. `values` go to the template as they are."""
    curves = {**judged, charts.NO_TEXT: baseline}
    judged = {name: each.drop_nulls("error_km") for name, each in judged.items()}
    table = judged[best]
    figures = {name: summarise([each], {*RADII_KM, *asked_km}) for name, each in curves.items()}
    areas = error_by_area(table)
    drawn = {
        "error_curve": charts.error_curve(curves),
        "truth_map": truth_map(table),
        "error_map": error_map(areas),
    }
    if any("radius_km" in each.columns for each in judged.values()):
        drawn["calibration"] = charts.calibration(judged)
        drawn["error_by_share_kept"] = charts.error_by_share_kept(judged)
    classes = []
    if "same_label" in table.columns and table["same_label"].count():
        drawn["confusion_matrix"] = charts.confusion_matrix(table)
        classes = per_class_accuracy(table).head(_CLASSES).to_dicts()
    source, terms = _terms([models.get(best), *models.values()])
    if source is not None:
        drawn["term_maps"] = term_maps(source, varied_terms(source, 6)["term"].to_list())

    asked = [f"{km:g}" for km in asked_km]
    return HtmlReport.of(
        "report.html",
        drawn,
        best=best,
        figures=figures,
        without_stand_ins={
            name: each["without_stand_ins"]
            for name, each in figures.items()
            if "without_stand_ins" in each
        },
        asked=asked,
        radii=_telling_radii(figures[best], figures[charts.NO_TEXT], asked),
        median_radius_km=table["radius_km"].median() if "radius_km" in table.columns else None,
        areas=_with_place(areas),
        classes=classes,
        terms=terms,
        term_method=source and source.method,
        **values,
    )


def _telling_radii(best: dict[str, Any], baseline: dict[str, Any], asked: list[str]) -> list[str]:
    """The radii asked for, and those that the model sometimes meets and no text does not always."""
    shares, without = best["within_km"], baseline["within_km"]
    telling = [km for km in shares if km in asked or (shares[km] >= 0.02 and without[km] < 0.995)]
    return telling or list(shares)[:1]


def _terms(models: list[Any]) -> tuple[Geolocator | None, list[dict[str, Any]]]:
    """The first of the models that scores terms, and its most local ones."""
    for model in (model for model in models if isinstance(model, Geolocator)):
        with suppress(GeolectError):  # not every method scores terms
            if len(terms := local_terms(model, count=_TERMS)):
                return model, _with_place(terms)
    return None, []


def _with_place(table: pl.DataFrame, lat: str = "lat", lon: str = "lon") -> list[dict[str, Any]]:
    """The rows, each with the `place` of its point, named as finely as suits their spread."""
    names = nearest_towns(table.select(lat, lon).to_numpy())
    town, region, country = (pl.col(name).replace("", None) for name in names.columns[:3])

    def is_mostly_one(name: pl.Expr) -> bool:
        counts = names.select(name.drop_nulls().unique_counts()).to_numpy()
        return bool(counts.max(initial=0) >= 0.8 * counts.sum())

    if is_mostly_one(region):
        parts = [town]
    else:
        parts = [town, region] if is_mostly_one(country) else [region, country]
    place = names.select(place=pl.concat_str(parts, separator=", ", ignore_nulls=True))
    return table.hstack(place).to_dicts()


def _examples(table: pl.DataFrame) -> list[dict[str, Any]]:
    """Rows at even steps from the smallest error to the largest."""
    steps = np.unique(np.linspace(0, len(table) - 1, _POSTS).astype(np.int64))
    chosen = table[np.argsort(table["error_km"].to_numpy(), kind="stable")[steps]]
    personal = pl.selectors.by_name("author", "text", require_all=False)
    shown = chosen.select(personal.str.head(_POST_CHARACTERS), "pred_lat", "pred_lon", "error_km")
    shown = shown.drop(column.name for column in shown.select(personal) if not column.count())
    return _with_place(shown, "pred_lat", "pred_lon")
