from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text

from geolect.geo.regions import Regions
from geolect.geo.sphere import KM_PER_DEGREE
from geolect.geo.towns import nearest_towns
from geolect.insight.areas import Polygons
from geolect.io import write_table
from geolect.io.results import read_results
from geolect.views.counts import count_lines, count_map
from geolect.views.maps import prediction_map

SPOTS = {"Calgary": (51.05, -114.07), "Denver": (39.74, -104.99), "Lagos": (6.52, 3.38)}


def counts(numbers, names=SPOTS, **parts):
    lat, lon = zip(*SPOTS.values(), strict=True)
    table = pl.DataFrame(
        {"area": list(names), "count": np.array(numbers, float), "lat": lat, "lon": lon}
    )
    return table.select(*(pl.lit(key).alias(name) for name, key in parts.items()), pl.all())


def daily(days):
    start = date(2024, 2, 27)
    return pl.concat(
        counts([10.0 + day, 3, 0], period=start + timedelta(day), lang=lang)
        for day in days
        for lang in ("en", "fr")
    )


def texts_of(chart):
    return " | ".join(each.get_text() for each in chart.findobj(Text))


def test_a_circles_area_is_its_count_and_next_to_nothing_is_not_drawn():
    chart = count_map(counts([3000, 3, 0.2]))
    large, small = chart.axes[0].collections[0].get_sizes()
    assert large / small == pytest.approx(1000)
    assert chart.axes[0].get_xlim()[1] < -90


def test_countries_are_shaded_up_to_their_coasts():
    names = nearest_towns(list(SPOTS.values()))["nearest_country"]
    chart = count_map(counts([100, 30, 0.2], names), bounds="-10,-140,70,20")
    canvas = FigureCanvasAgg(chart)
    canvas.draw()
    pixels = np.asarray(canvas.buffer_rgba())[::-1]

    def blue(lat, lon):
        x, y = chart.axes[0].transData.transform((lon, lat)).astype(int)
        return int(np.median(pixels[y - 2 : y + 3, x - 2 : x + 3, 2]))

    quebec, georgia, nigeria, atlantic = blue(51, -71), blue(33, -84), blue(9, 8), blue(40, -50)
    assert quebec < georgia < 150 and min(nigeria, atlantic) > 230


def test_the_key_owns_up_to_posts_that_have_no_place():
    placeless = pl.DataFrame({"area": ["(elsewhere)"], "count": [12.0]})
    table = pl.concat([counts([30.0, 3, 1]), placeless], how="diagonal")
    key = texts_of(count_map(table, bounds="30,-120,60,-90"))
    assert "Not shown: elsewhere (12), off the map (1)" in key


def test_a_share_of_a_handful_of_posts_is_left_blank():
    table = counts([10.0, 1, 0.4]).with_columns(count_all=pl.Series([100, 2, 50]))
    chart = count_map(
        table.with_columns(share=pl.col("count") / pl.col("count_all")), value="share"
    )
    assert len(chart.axes[0].collections[0].get_sizes()) == 2


@pytest.mark.parametrize("ending", ["csv", "jsonl", "parquet", "geojson"])
def test_each_period_and_group_gets_a_map_on_one_scale(tmp_path, ending):
    write_table([daily([0, 30])], tmp_path / f"c.{ending}")
    panels = count_map(read_results(str(tmp_path / f"c.{ending}"))).axes
    assert [axes.get_title("left") for axes in panels] == [
        f"{day}, lang: {lang}" for day in ("2024-02-27", "2024-03-28") for lang in ("en", "fr")
    ]
    first, last = (panels[at].collections[0].get_sizes()[0] for at in (0, -1))
    assert last / first == pytest.approx(4)


def test_lines_fall_to_zero_on_a_day_without_posts():
    panels = count_lines(daily([0, 1, 3]).to_pandas()).axes
    assert [axes.get_title("left") for axes in panels] == ["lang: en", "lang: fr"]
    line = panels[0].lines[0]
    assert (line.get_label(), list(line.get_ydata())) == ("Calgary", [10, 11, 0, 13])


def test_many_periods_are_drawn_as_lines_unless_told(cli, tmp_path):
    daily(range(7)).write_csv(tmp_path / "c.csv")
    for options, is_map in (((), False), (("--draw", "maps"), True)):
        assert cli("map", tmp_path / "c.csv", *options, "-o", tmp_path / "f.svg")[0] == 0
        assert ('id="map"' in (tmp_path / "f.svg").read_text()) == is_map
    counts([1, 2, 3]).write_csv(tmp_path / "c.csv")
    assert (
        "--every" in cli("map", tmp_path / "c.csv", "--draw", "lines", "-o", tmp_path / "g.svg")[2]
    )


@pytest.mark.parametrize("kind", ["file", "pandas"])
def test_given_and_inferred_points_are_told_apart(tmp_path, kind):
    points = [SPOTS["Calgary"]] * 3 + [SPOTS["Denver"]]
    filled = pl.DataFrame(points, ["pred_lat", "pred_lon"], orient="row").with_columns(
        located_by=pl.Series(["given", "inferred", "inferred", "inferred"]), area=pl.lit("own")
    )
    filled.write_csv(tmp_path / "f.csv")
    table = read_results(str(tmp_path / "f.csv")) if kind == "file" else filled.to_pandas()
    chart = prediction_map(table)
    assert [axes.get_title("left") for axes in chart.axes] == ["Given (1)", "Inferred (3)"]
    assert [len(axes.collections[0].get_sizes()) for axes in chart.axes] == [1, 2]


def test_the_titles_of_many_small_maps_stay_over_their_own():
    table = daily(range(12)).with_columns(pl.col("lang") + "-a-long-name-for-a-group")
    chart = count_map(table)
    chart.draw_without_rendering()
    for axes in chart.axes:
        (title,) = (text for text in axes.findobj(Text) if text.get_text().startswith("2024"))
        assert title.get_window_extent().width < 1.05 * axes.get_window_extent().width


def ring(west, east):
    return [[west, -10], [east, -10], [east, 10], [west, 10], [west, -10]]


@pytest.mark.parametrize(
    ("west", "east", "degrees"), [(-100, 100, 200), (170, -170, 20), (-20, 20, 40)]
)
@pytest.mark.parametrize("is_collection", [False, True])
def test_a_region_is_drawn_and_measured_as_it_is_counted(west, east, degrees, is_collection):
    shape = {"type": "Polygon", "coordinates": [ring(west, east)]}
    if is_collection:
        shape = {"type": "GeometryCollection", "geometries": [shape]}
    polygons = Polygons(Regions(["box"], [shape]))
    table = polygons.describe(pl.Series(["box"])).with_columns(count=5.0)
    (path,) = count_map(table).axes[0].collections[0].get_paths()
    assert path.get_extents().width == pytest.approx(degrees)
    side_km = np.sqrt(20 * degrees) * KM_PER_DEGREE
    holds = polygons.can_hold(np.zeros(2), side_km * np.array([0.9, 1.1]))
    assert holds.tolist() == [True, False]
