import base64
import html
import itertools
import re

import lisbon
import numpy as np
import polars as pl
import pytest

import geolect
from geolect.evaluation import leaderboard
from geolect.evaluation.outcomes import outcomes
from geolect.geo.towns import nearest_towns
from geolect.views import charts
from geolect.views.error_maps import error_by_area
from geolect.views.palette import km_text
from geolect.views.report import Subject, comparison_report, model_report, report

POSTS = lisbon.posts(400, seed=1).with_columns(text=pl.col("text") + " secretword")


def drawings_of(page):
    return [base64.b64decode(each).decode() for each in re.findall(r'base64,([^"]+)', page)]


def words_of(page):
    return " ".join(html.unescape(re.sub(r"(?s)<style.*</style>|<[^>]+>", " ", page)).split())


def boxes(chart, artists):
    chart.draw_without_rendering()
    return [artist.get_window_extent() for artist in artists]


@pytest.fixture(scope="module")
def judged(fusion):
    return pl.concat(outcomes(fusion, [POSTS]))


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
    drawings = drawings_of(made.html)
    assert len(drawings) == len(made.charts)
    assert not re.search("secretword|person1x", " ".join([made.html, *drawings]))
    assert not re.search(r"<script|(src|href)=\"(?!data:)", made.html)


def test_it_and_its_charts_show_in_a_notebook(made):
    assert made._repr_html_().startswith("<iframe sandbox")
    assert made.charts["error_curve"]._repr_html_().startswith('<img alt="Share of predictions')


def test_the_curves_plot_the_outcomes(judged):
    table = judged
    km, share = charts.error_curve(table).axes[0].lines[0].get_data()
    assert share == pytest.approx([(table["error_km"] <= each).mean() for each in km], abs=0.003)
    kept, median = charts.error_by_share_kept(table).axes[0].lines[0].get_data()
    assert (kept[-1], median[-1]) == pytest.approx((1, table["error_km"].median()))
    areas = error_by_area(table)
    assert np.average(areas["mean_km"], weights=areas["n"]) == pytest.approx(
        table["error_km"].mean()
    )


def test_the_words_on_maps_are_left_to_the_browser_to_set(made):
    titles = [axes.get_title("left") for axes in made.charts["term_maps"].axes]
    drawing = drawings_of(made.html)[-1]
    assert titles and all(f">{title}</text>" in drawing for title in titles)


def test_areas_that_share_a_town_stay_apart_and_all_are_listed(fusion, judged):
    points = np.random.default_rng(0).uniform((38.71, -9.14), (38.712, -9.138), (2400, 2))
    close = pl.concat([judged] * 6).with_columns(lat=points[:, 0], lon=points[:, 1])
    assert nearest_towns(points)["nearest_town"].n_unique() < 4
    page = model_report(fusion, close).html
    assert re.findall(r"<bdi>(\d+)\. ", page) == [str(number) for number in range(1, 61)]


def test_a_newcomer_learns_what_the_data_and_the_radius_are(fusion, judged, made):
    assert "learned from 2,500 posts near Lisbon" in words_of(made.html)
    assert f"Median radius {km_text(judged['radius_km'].median())}" in words_of(made.html)
    assert f"Here {judged['in_radius'].mean():.1%} of the circles do" in words_of(made.html)

    subject = Subject("towns", "These are names.", personal=False)
    page = model_report(fusion, judged, show_posts=True, within_km=[0.07], subject=subject).html
    assert "These are names. The model learned from 2,500 towns" in words_of(page)
    assert "personal data" not in page and "400 posts" not in page
    assert f"Within 0.07 km {(judged['error_km'] <= 0.07).mean():.1%}" in words_of(page)


def test_a_comparison_shows_what_the_terminal_does():
    class Broken:
        def fit(self, texts, points):
            raise ValueError("no luck")

        predict = fit

    found = geolect.compare(POSTS, ["prior", "nb:grid=9", Broken], radius_km=3, resamples=50)
    words = words_of(comparison_report(found).html)
    table = leaderboard.readable(found.summary)
    for line in (table.columns, *table.rows(), leaderboard.notes(found.summary)):
        assert " ".join(filter(None, line)) in words
    assert "Best within 3 km: nb:grid=9" in words and "Broken failed: ValueError: no luck" in words


def test_the_baseline_of_a_comparison_does_not_depend_on_its_methods():
    first, second = (geolect.compare(POSTS, [name], resamples=0) for name in ("prior:grid=2", "nb"))
    assert first.baseline.equals(second.baseline)
    guess = first.baseline["pred_lat", "pred_lon"].row(0)
    assert guess == pytest.approx(lisbon.SPOTS["castle"], abs=0.01)


@pytest.mark.parametrize(("least", "most"), [(0, 0), (9e3, 1.1e4), (250, 19e3), (0.01, 2e4)])
def test_distances_on_an_axis_neither_overprint_nor_repeat(judged, least, most):
    radii = np.geomspace(least + 1e-9, most + 1e-9, len(judged))
    chart = charts.calibration(judged.with_columns(radius_km=radii))
    labels = chart.axes[0].get_xticklabels()
    assert len({label.get_text() for label in labels}) == len(labels) > 1
    assert not any(a.padded(2).overlaps(b) for a, b in itertools.pairwise(boxes(chart, labels)))


@pytest.mark.parametrize("draw", [charts.error_curve, charts.error_by_share_kept])
def test_long_names_fit_the_legend(judged, draw):
    chart = draw({f"geonn{':width=512' * length}": judged for length in (0, 2, 4, 12)})
    legend, plot = boxes(chart, [*chart.legends, *chart.axes])
    assert chart.bbox.contains(*legend.min) and chart.bbox.contains(*legend.max)
    assert not legend.overlaps(plot) and plot.height > 2 * chart.dpi


def test_the_confusion_matrix_has_labels_that_were_only_predicted_and_merges_rare_ones():
    def drawn(true, predicted):
        table = pl.DataFrame({"label": true, "pred_label": predicted})
        (axes,) = charts.confusion_matrix(table).axes
        names = [label.get_text() for label in axes.get_xticklabels()]
        return names, axes.collections[0].get_array()

    names, shares = drawn([*"aaab"], [*"aacb"])
    assert names == [*"abc"] and np.allclose(shares, [[2 / 3, 0, 1 / 3], [0, 1, 0]])
    names, shares = drawn([f"true {at}" for at in range(99)], ["guess"] * 99)
    assert (len(names), names[0], names[-1]) == (21, "guess", "80 others")
    assert (shares[:, 0] == 1).all()


def test_far_errors_are_printed_without_an_exponent(caplog):
    far = POSTS.with_columns(lat=-pl.col("lat"), lon=pl.col("lon") + 170)
    with caplog.at_level("INFO", "geolect"):
        geolect.compare(POSTS, ["prior"], test=far, resamples=0)
    assert re.search(r"median error 19\d{3} km", caplog.text)


def test_the_gazetteers_report_counts_a_post_that_names_nothing_as_a_miss():
    posts = pl.DataFrame({"text": ["Flooding in Calgary", "so sad"], "lat": 51.05, "lon": -114.08})
    made = report(geolect.load("gazetteer"), posts)
    words = words_of(made.html)
    assert "where a post is about" in words and "It placed 50.0%" in words
    assert "Within 161 km 50.0%" in words
    assert made.charts["error_curve"].axes[0].lines[0].get_ydata()[-1] == 0.5


def test_terms_are_written_as_in_their_script_and_named_on_their_side_of_a_border():
    homes = {"שלום": (31.25, 34.79), "南站": (31.8, 117.29), "obrigado": (38.72, -9.14)}
    words = [*homes] * 40
    posts = pl.DataFrame([homes[word] for word in words], ["lat", "lon"], orient="row")
    posts = posts.with_columns(
        text=pl.Series([f"{word} x{row}" for row, word in enumerate(words)]),
        author=pl.int_range(pl.len()),
    )
    model = geolect.Fusion().fit(posts["text"], posts["lat", "lon"], authors=posts["author"])
    shown = words_of(report(model, posts).html)
    assert re.search(r"שלום [\w ]+, Israel", shown) and "南站 Anhui, China" in shown


def test_a_single_post_is_enough(fusion):
    assert "on 1 post" in report(fusion, POSTS.head(1)).html
