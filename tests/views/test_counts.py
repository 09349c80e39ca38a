import io
import json

import lisbon
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import geolect
from geolect.geo.regions import Regions
from geolect.geo.sphere import distance_km
from geolect.insight import totals
from geolect.insight.areas import OUTSIDE, Cells
from geolect.insight.counts import count_per_area

SQUARES = lisbon.squares(*lisbon.SPOTS)
REGIONS = Regions(list(lisbon.SPOTS), [feature["geometry"] for feature in SQUARES["features"]])
POSTS = lisbon.posts(2000, seed=3).drop("lat", "lon")
SHIFTED = lisbon.posts(2000, seed=4, shares=(0.5, 0.1, 0.05, 0.3, 0.05)).drop("lat", "lon")


def true_counts(posts):
    return np.array([(posts["district"] == name).sum() for name in lisbon.SPOTS])


def misplaced(counts, posts):
    return np.abs(np.asarray(counts)[:5] - true_counts(posts)).sum() / 2 / len(posts)


@pytest.mark.parametrize("posts", [POSTS, SHIFTED], ids=["like training", "unlike training"])
def test_counts_are_near_the_truth_which_their_intervals_hold(fusion, posts):
    counts = count_per_area(fusion, posts, REGIONS)
    guesses = np.bincount(REGIONS.assign(fusion.predict(posts["text"])) % 6, minlength=5)
    assert misplaced(counts["count"], posts) < min(0.07, misplaced(guesses, posts) / 3)
    low, high = counts["count_low", "count_high"].to_numpy()[:5].T
    assert ((low <= true_counts(posts)) & (true_counts(posts) <= high)).all()
    assert counts["count"].sum() == pytest.approx(len(posts), abs=0.01)


def test_plain_counts_are_sums_of_probabilities_and_miss_a_shift(fusion):
    plain = count_per_area(fusion, SHIFTED, REGIONS, training_prior=True)
    homes = REGIONS.assign(fusion.places_.points)
    sums = [fusion.distribution(SHIFTED["text"])[:, homes == at].sum() for at in range(5)]
    assert plain["count"][:5].to_list() == pytest.approx(sums, rel=0.005)
    adjusted = count_per_area(fusion, SHIFTED, REGIONS)
    assert misplaced(adjusted["count"], SHIFTED) < misplaced(plain["count"], SHIFTED) / 2


def test_empty_texts_give_the_counts_of_no_text(fusion):
    counts = count_per_area(fusion, pl.DataFrame({"text": ["", None] * 50}))
    assert counts["count"].to_list() == pytest.approx(counts["count_no_text"].to_list(), abs=0.002)


@settings(max_examples=12)
@given(st.integers(0, 60), st.integers(5, 30), st.sampled_from(["grid", "town"]))
def test_batches_change_nothing_and_every_post_counts_once(fusion, size, batch, per):
    posts = SHIFTED.head(size)
    whole = count_per_area(fusion, posts, per).sort("area")
    parts = count_per_area(fusion, posts.iter_slices(batch), per).sort("area")
    assert parts["count"].to_list() == pytest.approx(whole["count"].to_list(), abs=0.002)
    assert whole["count"].sum() == pytest.approx(size, abs=0.05)
    assert whole.select(pl.col("count").is_between("count_low", "count_high").all()).item()


def test_a_sample_of_a_sorted_stream_gives_much_the_same(fusion, monkeypatch):
    exact = count_per_area(fusion, SHIFTED, REGIONS)["count"][:5]
    monkeypatch.setattr(totals, "SAMPLE_SIZE", 600)
    sampled = count_per_area(fusion, SHIFTED.sort("text").iter_slices(100), REGIONS)["count"][:5]
    assert (sampled - exact).abs().sum() / 2 < 0.03 * len(SHIFTED)


def test_posts_by_few_authors_get_wider_intervals_and_authors_can_be_counted(fusion):
    def width(posts):
        return (
            count_per_area(fusion, posts).select(pl.sum("count_high") - pl.sum("count_low")).item()
        )

    few = POSTS.with_columns(author=pl.int_range(pl.len()) % 4)
    assert width(few) > 2 * width(POSTS)
    assert count_per_area(fusion, few, "country", by_author=True).row(0)[:2] == (
        "Portugal",
        pytest.approx(4, abs=0.05),
    )


def test_within_puts_every_post_in_the_box(fusion):
    counts = count_per_area(fusion, POSTS, REGIONS, within="38.74,-9.15,38.8,-9")
    assert counts["count"][:3].to_list() == [0, 0, 0]
    assert counts["count"].sum() == pytest.approx(len(POSTS), abs=0.01)


@given(st.floats(-90, 90), st.floats(-180, 180), st.floats(0.1, 5000))
def test_a_place_anywhere_lies_in_its_cell(lat, lon, km):
    cells = Cells(km, round(lat))
    for cell in cells.describe(cells.names_at(np.array([[lat, lon]]))).iter_rows(named=True):
        assert -90 <= cell["south"] <= lat + 1e-6 and lat - 1e-6 <= cell["north"] <= 90
        assert -180 <= cell["west"] <= lon + 1e-6 and lon - 1e-6 <= cell["east"] <= 180


def test_cells_have_the_side_asked_for(fusion):
    south, west, north, east = count_per_area(fusion, POSTS[:1], cell_km=2)[0, -5:-1].row(0)
    sides = distance_km([south, west], [[north, west], [south, east]])
    assert sides == pytest.approx([2, 2], rel=0.02)


def test_posts_chosen_by_text_keep_the_training_prior_unless_told(fusion):
    def counted(**options):
        return count_per_area(fusion, SHIFTED[:300], **options).rows()

    assert counted(match=".") == counted(training_prior=True)
    assert counted(match=".") != counted() == counted(match=".", training_prior=False)


def test_other_methods_warn_or_refuse(trained, caplog):
    assert count_per_area(trained("lockde"), POSTS)["count"].sum() == pytest.approx(2000, abs=0.5)
    assert "not calibrated" in caplog.text
    with pytest.raises(geolect.GeolectError, match="none of the regions"):
        far = {"type": "Polygon", "coordinates": [[[0, 0], [1, 0], [1, 1], [0, 0]]]}
        count_per_area(trained("nb"), POSTS, Regions(["far"], [far]))


def test_the_command_counts_matching_posts_per_polygon(cli, city_files, tmp_path):
    (tmp_path / "r.geojson").write_text(json.dumps(lisbon.squares("tower", "castle")))
    locate = ("locate", city_files / "fusion", city_files / "test.csv", "--aggregate")
    chosen = ("--regions", tmp_path / "r.geojson", "--match", "tower")
    counts = pl.read_csv(io.StringIO(cli(*locate, *chosen)[1]))
    matching = lisbon.posts(400, seed=1)["text"].str.contains("tower").sum()
    assert counts["area"].to_list() == ["tower", "castle", OUTSIDE]
    assert counts["count"][0] == pytest.approx(matching, rel=0.05) and "geometry" not in counts

    cli(*locate, *chosen, "-o", tmp_path / "out.geojson")
    features = json.loads((tmp_path / "out.geojson").read_text())["features"]
    assert [bool(feature["geometry"]) for feature in features] == [True, True, False]
    for wrong in (("--cell-km", "0.01"), ("--per", "town", "--cell-km", "1")):
        assert cli(*locate, *wrong)[0] == 2
