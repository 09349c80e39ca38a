"""Which posts can be learned from: true points, skipped rows and the LocKDE paper's cleaning."""

import logging

import pytest

from geolect import GeolectError, read
from geolect.io import ReadOptions, read_batches, read_located

CITIES = {
    "New York": (40.75, -73.99),
    "Barcelona": (41.39, 2.17),
    "London": (51.51, -0.12),
    "Berlin": (52.52, 13.4),
    "Tokyo": (35.68, 139.69),
    "São Paulo": (-23.55, -46.63),
}


def table(points):
    return "text,lat,lon\n" + "".join(f"post,{lat},{lon}\n" for lat, lon in points)


@pytest.mark.parametrize("city", CITIES)
def test_swapped_points_are_refused_by_name(file, city):
    lat, lon = CITIES[city]
    path = file(table([(lon + step / 1000, lat) for step in range(40)]))
    with pytest.raises(GeolectError, match=f"swapped.*{city}.*--swap-coordinates.*--trust-coord"):
        read(path)
    assert read(path, swap_coordinates=True)["lat"][0] == lat
    assert read(path, trust_coordinates=True)["lat"][0] == lon
    assert len(next(read_batches(path, ReadOptions()))) == 40  # locating needs no points


@pytest.mark.parametrize("point", [*CITIES.values(), (-77.85, 166.67), (30.0, -150.0)])
def test_true_points_pass_even_far_from_towns(file, point):
    assert read(file(table([point])))["lat", "lon"].row(0) == point


def test_metres_are_refused_by_name(file):
    with pytest.raises(GeolectError, match="projected, in metres"):
        read(file(table([(180_000, 530_000)])))


def test_skipped_rows_are_counted_by_cause(file, caplog):
    path = file(table([(51.5, -0.1)] * 20 + [(0, 0)] * 5 + [(123, 2), ("north", 2)]))
    assert len(read_located(path, ReadOptions())) == 20
    assert "5 rows with the placeholder 0,0" in caplog.text
    for words in ("line 22, line 23, line 24, ...", "line 27 (123.0)", "line 28 ('north')"):
        assert words in caplog.text


def test_by_author_keeps_posts_without_a_point(file):
    path = file("user,text,lat,lon\nann,a,51.5,-0.1\nann,b,,\nann,c,0,0\n,d,51.5,-0.1\n")
    posts = read_located(path, ReadOptions(), by_author=True)
    assert posts["text", "lat"].rows() == [("a", 51.5), ("b", None), ("c", None)]


def test_cleaning_reports_each_rule(file, caplog):
    caplog.set_level(logging.INFO, "geolect")

    def post(user, text, day=1, followers=10):
        fields = {"user": user, "text": text, "time": f"2022-05-0{day}", "followers": followers}
        return fields | {"lat": 51.5, "lon": -0.1}

    posts = [post("ann", "tea"), post("ann", "tea"), post("bob", "tea", day=3)]
    posts += [post("cy", "I'm at Kew https://t.co/x"), post("star", "hi", followers=1001)]
    posts += [post("bot", f"weather {number}") for number in range(7)]
    kept = read_located(file(posts, "posts.jsonl"), ReadOptions(), clean=True)
    assert kept["author"].to_list() == ["ann", "bob"]
    assert [message.split("removed ")[1] for message in caplog.messages] == [
        *["1 post"] * 3,
        "7 posts",
    ]


def test_cleaning_says_which_rules_cannot_apply(file, caplog):
    assert len(read_located(file(table([(51.5, -0.1)] * 2)), ReadOptions(), clean=True)) == 1
    assert caplog.text.count("not applied") == 2
