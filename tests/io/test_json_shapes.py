"""Records are found by their shape, in any wrapper and behind any preface."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from geolect import GeolectError, read
from geolect.io import ReadOptions, read_whole

TEXTS = ["Fog over the old harbour", "Best dumplings by the stop", "Night market is back on"]
POINT = {"type": "Point", "coordinates": [31.2357, 30.0444]}  # swapped, it is near towns too
RECORDS = [{"id": n, "text": text, "lat": 30.0444, "lon": 31.2357} for n, text in enumerate(TEXTS)]
FIELDS = [{"name": "text", "alias": "What they wrote"}, {"name": "id", "alias": "Row number"}]


def esri(x, y, **reference):
    features = [{"attributes": {"text": text}, "geometry": {"x": x, "y": y}} for text in TEXTS]
    return {"spatialReference": reference, "fields": FIELDS, "features": features}


def layer(geometry, name="text", **members):
    features = [{"type": "Feature", "geometry": geometry, "properties": {name: t}} for t in TEXTS]
    return {"type": "FeatureCollection", **members, "features": features}


METRES = [3477142.22, 3509258.32]
SHAPES = {
    "any key": {"count": 3, "labels": FIELDS, "sightings": RECORDS},
    "with a message": {"message": "All is well", "data": {"list": RECORDS}},
    "couchdb": {"rows": [{"id": "x", "value": {"rev": "1"}, "doc": each} for each in RECORDS]},
    "elasticsearch": {"hits": {"hits": [{"_index": "a", "_source": each} for each in RECORDS]}},
    "graphql": {"data": {"search": {"edges": [{"node": each} for each in RECORDS]}}},
    "pages": [{"page": 1, "found": RECORDS[:2]}, {"page": 2, "found": RECORDS[2:]}],
    "lists of lists": [RECORDS[:1], RECORDS[1:]],
    "by id": {"posts": {f"-Nx{each['id']}": each for each in RECORDS}},
    "pandas index": {str(each["id"]): each for each in RECORDS},
    "pandas split": {"columns": list(RECORDS[0]), "data": [list(x.values()) for x in RECORDS]},
    "with comments": [each | {"replies": [{"text": "A far longer one " * 9}]} for each in RECORDS],
    "point under geo": [{"text": text, "geo": POINT} for text in TEXTS],
    "takeout": layer(POINT, "review_text_published"),
    "projected geojson": layer(
        {"type": "Point", "coordinates": METRES},
        crs={"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::3857"}},
    ),
    "esri": esri(31.2357, 30.0444, wkid=4326),
    "projected esri": esri(*METRES, wkid=102100),
}


def assert_posts(posts):
    assert posts["text"].to_list() == TEXTS
    assert posts["lat", "lon"].row(2) == pytest.approx((30.0444, 31.2357), abs=1e-4)


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize("shape", SHAPES)
def test_records_are_found_in_any_wrapper(file, shape, indent):
    if "projected" in shape:
        pytest.importorskip("pyproj")
    assert_posts(read(file(json.dumps(SHAPES[shape], indent=indent), "export.json")))


@pytest.mark.parametrize(
    "form",
    [
        "// exported today\n@",
        "# one\r\n# two = [2]\r\n\r\n@\n# the end",
        '/* as in\n {"a": 1} */ @',
        "```json\n@\n```\n",
        "Here are the posts:\n\n```\n@\n```\nThat is all.",
        "const posts = @;",
        "callback(@);",
    ],
)
@pytest.mark.parametrize(
    "content",
    [
        json.dumps(RECORDS),
        json.dumps({"posts": RECORDS}, indent=2),
        "\n".join(map(json.dumps, RECORDS)),
    ],
    ids=["array", "wrapper", "lines"],
)
def test_json_is_found_behind_a_preface(file, caplog, form, content):
    assert_posts(read(file(form.replace("@", content), "posts.txt")))
    assert "Skipped" not in caplog.text


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=80)
@given(
    st.lists(st.text(max_size=20), min_size=2, max_size=30),
    st.lists(st.sampled_from(["data", "hits", "größe", "a b"]), max_size=3),
    st.sampled_from([None, 1]),
)
def test_a_large_wrapper_is_read_in_parts(file, small_blocks, texts, keys, indent):
    value = [{"text": text, "tags": [{"n": 1}]} for text in texts]
    for key in keys:
        value = {"n": 12345, key: value, "next": [12345, "text"], "took": 12345}
    found = read(file(json.dumps(value, indent=indent), "posts.json"))
    assert found["text"].to_list() == texts


def test_a_cut_off_wrapper_costs_only_its_end(file, caplog):
    content = json.dumps({"result": {"posts": [*RECORDS, RECORDS[0]]}}, indent=1)
    assert_posts(read(file(content[:-50], "posts.json")))
    assert "cut-off JSON" in caplog.text


def test_broken_json_is_refused_by_its_line(file):
    content = json.dumps({"posts": RECORDS}, indent=1).replace('"id": 1,', '"id": 1')
    with pytest.raises(GeolectError, match="line 11 is not valid JSON"):
        read(file(content, "posts.json"))


def test_flat_records_and_features_come_back_whole(file):
    records = [each | {"seen": True, "tags": ["a"], "score": each["id"] or 0.5} for each in RECORDS]
    assert read_whole(file(records, "posts.jsonl"), ReadOptions())[0].to_dicts() == records
    table, posts = read_whole(file(json.dumps(layer(POINT)), "posts.geojson"), ReadOptions())
    assert table.columns == ["text", "geometry"]
    assert_posts(posts)
    assert_posts(read(table))
