"""`geolect fill` with --aggregate and --report."""

import io
import json
from datetime import datetime

import lisbon
import numpy as np
import polars as pl
import pytest

from geolect.insight.areas import TOO_WIDE, UNNAMED
from geolect.io.frames import posts_of
from geolect.views.fill_report import fill_report
from geolect.views.palette import km_text
from geolect.workflows.fill import fill_posts

ROW = pl.int_range(pl.len())
# Texts say nothing, and each author stays at one spot.
TRUTH = lisbon.posts(1200, seed=2).with_columns(
    pl.col("lat", "lon", "district").gather(ROW // 4 * 4),
    author=ROW // 4,
    text=pl.format("secretword {}", ROW),
    time=datetime(2024, 1, 1) + pl.duration(days=ROW % 3),
)
POSTS = TRUTH.with_columns(pl.when((ROW % 2 == 0) & (ROW < 1100)).then(pl.col("lat", "lon")))
NAMING = pl.DataFrame({"text": ["Calgary is flooded"] * 3 + ["Pray for Portugal", "so sad"]})


@pytest.fixture
def counted(cli, tmp_path):
    def count(posts, *options):
        posts.write_csv(tmp_path / "p.csv")
        status, out, err = cli("fill", tmp_path / "p.csv", "--aggregate", *options)
        assert status == 0, err
        return pl.read_csv(io.StringIO(out))

    return count


@pytest.mark.parametrize("by_author", [False, True])
def test_counts_rest_on_the_authors_known_points(counted, tmp_path, by_author):
    (tmp_path / "r.geojson").write_text(json.dumps(lisbon.squares(*lisbon.SPOTS)))
    options = ["--regions", tmp_path / "r.geojson", "--group", "district"]
    counts = counted(POSTS, *options, *(["--by-author"] if by_author else []))
    total = 300 if by_author else 1200
    assert counts["count"].sum() == pytest.approx(total, abs=0.05)
    assert counts.filter(pl.col("area") == pl.col("district"))["count"].sum() > 0.88 * total


def test_without_points_counts_rest_on_place_names(counted):
    counts = counted(NAMING, "--per", "region").filter(pl.col("count") > 0.2)
    expected = {"Alberta, Canada": 3, TOO_WIDE: 1, UNNAMED: 1}
    assert dict(counts["area", "count"].rows()) == pytest.approx(expected, abs=0.2)


def test_a_file_that_is_all_geotagged_gets_exact_counts_on_a_grid_that_suits_it(counted):
    counts = counted(TRUTH, "--every", "day", "--match", "word 1..$")
    assert counts["count"].sum() == 100 and counts["period"].n_unique() == 3
    assert (counts["count_low"] == counts["count_high"]).all()
    assert (counts["north"] - counts["south"]).max() < 0.03


def test_the_report_has_the_expected_error_and_what_each_kind_of_evidence_added():
    filling = fill_posts(posts_of(POSTS))
    made, gains = fill_report(filling), filling.gains()
    assert f"<strong>{km_text(filling.expected['median_km'])}<" in made.html
    assert "650 of 1,200 rows filled" in made.html and "secretword" not in made.html
    (axes,) = made.charts["gains"].axes
    assert [label.get_text() for label in axes.get_yticklabels()] == gains["evidence"].to_list()
    added = [bar.get_width() for bar in axes.containers[1]]
    assert "known points" in gains["evidence"][1 + int(np.argmax(added[1:]))]
    km, share = made.charts["error_curve"].axes[0].lines[0].get_data()
    assert np.interp(1, km, share) == pytest.approx(filling.expected["within_km"]["1"], abs=0.01)


@pytest.mark.parametrize(
    ("posts", "words"),
    [
        (NAMING, "where a post is about"),
        (NAMING.tail(1), "Nothing places 1"),
        (TRUTH.head(9), "nothing to fill"),
    ],
)
def test_a_report_is_written_with_nothing_to_learn_from(cli, tmp_path, posts, words):
    posts.write_csv(tmp_path / "p.csv")
    assert cli("fill", tmp_path / "p.csv", "--report", tmp_path / "r.html")[0] == 0
    assert words in (tmp_path / "r.html").read_text()
