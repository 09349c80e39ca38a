"""The samples of real formats yield the records that a right reader yields."""

import json
from collections import Counter

import pytest

from geolect.io import ReadOptions, read, read_located
from geolect.runtime.errors import GeolectError


@pytest.fixture(scope="module")
def samples(shared):
    expected = json.loads((shared / "formats/expected.json").read_text(encoding="utf-8"))
    return {shared / "formats" / name: sample for name, sample in expected.items()}


def assert_records(posts, records, name):
    assert len(posts) == len(records), name
    for post, record in zip(posts.iter_rows(named=True), records, strict=True):
        if "counts" in record:
            assert Counter(post["text"].split(" ||| ")) == record["counts"], name
        for column in record.keys() & post.keys():
            assert post[column] == record[column], (name, column)


def test_every_sample_yields_its_records(samples):
    for path, sample in samples.items():
        if "refused" not in sample:
            drops_rows = path.name in ("bad_rows.csv", "listings.csv")
            posts = read_located(path, ReadOptions()) if drops_rows else read(path)
            assert_records(posts, sample["records"], path.name)


def test_skipped_rows_are_named(samples, caplog):
    for path, sample in samples.items():
        for skipped in sample.get("skipped", ()):
            caplog.clear()
            read_located(path, ReadOptions())
            assert any(all(w in line for w in skipped["must_name"]) for line in caplog.messages)


def test_refusals_name_their_cause(samples):
    for path, sample in samples.items():
        if "refused" in sample:
            with pytest.raises(GeolectError) as refusal:
                read(path)
            assert all(word in str(refusal.value) for word in sample["refused"]["must_name"])
        if "records_if_swapped" in sample:
            assert_records(read(path, swap_coordinates=True), sample["records_if_swapped"], path)


def test_place_boxes_give_their_centres_only_on_request(samples):
    for path, sample in samples.items():
        for row, record in enumerate(sample["records"]):
            if "place_box" in record:
                west, south, east, north = record["place_box"]
                point = read(path, place_box_km=100)["lat", "lon"].row(row)
                assert point == pytest.approx(((south + north) / 2, (west + east) / 2))
