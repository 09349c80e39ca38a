"""The report: one HTML file with no script and nothing to fetch, whose size ignores the data's."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from html import escape
from typing import Any

import numpy as np
import polars as pl

from geolect.evaluation.outcomes import judge, outcomes_of_table
from geolect.evaluation.scoring import summarise
from geolect.insight.terms import local_terms, varied_terms
from geolect.methods.base import Geolocator
from geolect.methods.probabilistic import ProbabilisticGeolocator
from geolect.runtime.atomic import atomic_write
from geolect.runtime.errors import GeolectError
from geolect.views import charts
from geolect.views.errors import error_by_area, error_map, truth_map
from geolect.views.extent import Extent
from geolect.views.maps import term_maps
from geolect.views.names import place_names
from geolect.views.pages import render
from geolect.views.paper import Chart

_TERMS = 24
_POSTS = 100
_POST_CHARACTERS = 400


@dataclass(frozen=True)
class HtmlReport:
    """A finished report, which shows itself in a notebook. `charts` are its figures by name."""

    html: str
    charts: dict[str, Chart]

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


def report(
    model: Geolocator, posts: pl.DataFrame, *, by_author: bool = False, show_posts: bool = False
) -> HtmlReport:
    """The report of `geolect evaluate --report`, for posts as `geolect.read` gives them."""
    judged = outcomes_of_table(model, posts, by_author)
    return _build({model.method: judged}, {model.method: model}, show_posts)


def write_report(
    path: str | os.PathLike[str],
    model: Geolocator,
    outcomes: pl.DataFrame,
    *,
    show_posts: bool = False,
) -> None:
    """Report one model's outcomes. Texts and authors appear only with `show_posts`."""
    _build({model.method: outcomes}, {model.method: model}, show_posts).save(path)


def write_comparison_report(
    path: str | os.PathLike[str], outcomes: Mapping[str, pl.DataFrame], models: Mapping[str, Any]
) -> None:
    """Report several models' outcomes on the same posts, and the best one's in detail."""
    _build(outcomes, models, show_posts=False).save(path)


def _build(
    judged: Mapping[str, pl.DataFrame], models: Mapping[str, Any], show_posts: bool
) -> HtmlReport:
    figures = {name: summarise([table]) for name, table in judged.items()}
    best = min(figures, key=lambda name: (figures[name]["median_km"], figures[name]["mean_km"]))
    model, table = models[best], judged[best]
    ranked = [model, *models.values()]
    scored = [each for each in ranked if isinstance(each, ProbabilisticGeolocator)]
    baseline = _without_text([*scored, *ranked][0], table)
    figures[charts.NO_TEXT] = summarise([baseline])

    areas = error_by_area(table)
    drawn = {
        "error_curve": charts.error_curve({**judged, charts.NO_TEXT: baseline}),
        "truth_map": truth_map(table),
        "error_map": error_map(areas),
    }
    if any("radius_km" in each.columns for each in judged.values()):
        drawn["calibration"] = charts.calibration(judged)
        drawn["error_by_share_kept"] = charts.error_by_share_kept(judged)
    if "same_label" in table.columns and table["same_label"].count():
        drawn["confusion_matrix"] = charts.confusion_matrix(table)
    source, terms = _terms(scored)
    if source is not None:
        drawn["term_maps"] = term_maps(source, varied_terms(source, 6)["term"].to_list())

    html = render(
        "report.html",
        best=best,
        figures=figures,
        without_stand_ins={
            name: each["without_stand_ins"]
            for name, each in figures.items()
            if "without_stand_ins" in each
        },
        radii=_telling_radii(figures[best], figures[charts.NO_TEXT]),
        unit="authors" if "posts" in table.columns else "posts",
        trained_on="authors" if getattr(model, "by_author", False) else "posts",
        footprint=getattr(model, "footprint_", None),
        charts={name: chart._repr_html_() for name, chart in drawn.items()},
        areas=areas.head(9).to_dicts(),
        terms=_named(terms, table).to_dicts() if len(terms) else [],
        term_method=source and source.method,
        posts=_examples(table).to_dicts() if show_posts else [],
    )
    return HtmlReport(html, drawn)


def _without_text(model: Any, table: pl.DataFrame) -> pl.DataFrame:
    """The outcomes that the same posts would have if every text were empty."""
    truth = table.select(pl.selectors.by_name("lat", "lon", "label", require_all=False))
    if isinstance(model, Geolocator):
        answer = model.locate([""]).select(pl.selectors.starts_with("pred_")).row(0, named=True)
    else:
        lat, lon = np.asarray(model.predict([""]), np.float64)[0].tolist()
        model, answer = None, {"pred_lat": lat, "pred_lon": lon}
    guessed = truth.with_columns(pl.lit(value).alias(name) for name, value in answer.items())
    return judge(guessed, model, np.empty((0, 2))).with_columns(table["at_stand_in"])


def _telling_radii(best: dict[str, Any], baseline: dict[str, Any]) -> list[str]:
    """The radii of the metrics, less those that the model never meets or no text always does."""
    shares, without = best["within_km"], baseline["within_km"]
    return [km for km in shares if shares[km] >= 0.02 and without[km] < 0.995] or list(shares)[:1]


def _terms(
    models: list[ProbabilisticGeolocator],
) -> tuple[ProbabilisticGeolocator | None, pl.DataFrame]:
    """The first of the models that scores terms, and its most local ones."""
    for model in models:
        try:
            terms = local_terms(model, count=_TERMS)
        except GeolectError:
            continue
        if len(terms):
            return model, terms
    return None, pl.DataFrame()


def _named(terms: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    spot_km = Extent.fitting(table.select("lat", "lon").to_numpy()).spot_km
    return terms.hstack(place_names(terms.select("lat", "lon").to_numpy(), spot_km))


def _examples(table: pl.DataFrame) -> pl.DataFrame:
    """Rows at even steps from the smallest error to the largest."""
    steps = np.unique(np.linspace(0, len(table) - 1, _POSTS).astype(np.int64))
    chosen = table[np.argsort(table["error_km"].to_numpy(), kind="stable")[steps]]
    personal = pl.selectors.by_name("author", "text", require_all=False)
    towns = pl.selectors.by_name("nearest_town", require_all=False)
    return chosen.select(personal.str.head(_POST_CHARACTERS), towns, "error_km")
