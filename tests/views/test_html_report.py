import base64
import re

import lisbon
import numpy as np
import polars as pl
import pytest

import geolect
from geolect.evaluation.outcomes import outcomes
from geolect.views import charts
from geolect.views.errors import error_by_area
from geolect.views.palette import km_text
from geolect.views.report import report, write_comparison_report

POSTS = lisbon.posts(400, seed=1).with_columns(text=pl.col("text") + " secretword")


@pytest.fixture(scope="module")
def made(fusion):
    return report(fusion, POSTS)


def test_it_has_every_chart_and_the_figures_of_evaluate(fusion, made):
    assert set(made.charts) == {
        *("error_curve", "calibration", "error_by_share_kept", "confusion_matrix"),
        *("truth_map", "error_map", "term_maps"),
    }
    silent = POSTS.with_columns(text=pl.lit("zzz"))
    assert f"<strong>{km_text(geolect.evaluate(fusion, POSTS)['mean_km'])}<" in made.html
    assert f"no text: {km_text(geolect.evaluate(fusion, silent)['mean_km'])}<" in made.html


def test_it_holds_no_post_or_author_and_fetches_nothing(made):
    drawings = [
        base64.b64decode(each).decode() for each in re.findall(r'base64,([^"]+)', made.html)
    ]
    assert len(drawings) == len(made.charts)
    assert not re.search("secretword|person1x", " ".join([made.html, *drawings]))
    assert not re.search(r"<script|(src|href)=\"(?!data:)", made.html)


def test_it_and_its_charts_show_in_a_notebook(made):
    assert made._repr_html_().startswith("<iframe sandbox")
    assert made.charts["error_curve"]._repr_html_().startswith('<img alt="Share of predictions')


def test_the_curves_plot_the_outcomes(fusion):
    table = pl.concat(outcomes(fusion, [POSTS]))
    km, share = charts.error_curve(table).axes[0].lines[0].get_data()
    assert share == pytest.approx([(table["error_km"] <= each).mean() for each in km], abs=0.003)
    kept, median = charts.error_by_share_kept(table).axes[0].lines[0].get_data()
    assert (kept[-1], median[-1]) == pytest.approx((1, table["error_km"].median()))
    areas = error_by_area(table)
    assert np.average(areas["mean_km"], weights=areas["n"]) == pytest.approx(
        table["error_km"].mean()
    )


def test_a_comparison_lists_each_method(trained, tmp_path):
    models = {name: trained(name) for name in ("prior", "nb")}
    judged = {name: pl.concat(outcomes(model, [POSTS])) for name, model in models.items()}
    write_comparison_report(tmp_path / "r.html", judged, models)
    rows = re.findall(r'scope="row">([^<]+)', (tmp_path / "r.html").read_text())
    assert rows == ["prior", "nb", "no text"]


def test_a_single_post_is_enough(fusion):
    assert "on 1 post" in report(fusion, POSTS.head(1)).html
