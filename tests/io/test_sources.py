"""Compression, folders, pipes, joins and limits."""

import bz2
import gzip
import io
import logging
import lzma
import os
import sys
import zipfile

import polars as pl
import pytest

from geolect import GeolectError, read
from geolect.io import ReadOptions, located_batches, read_batches, read_located, source, tables

CSV = b"id,text,lat,lon\n1,hello,51.5,-0.1\n"


def zipped(content):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("posts.csv", content)
        archive.writestr("__MACOSX/._posts.csv", "junk")
    return buffer.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zipped, bytes])
@pytest.mark.parametrize("name", ["posts.csv", "posts.bz2", "posts [1]*"])
def test_compression_goes_by_content(file, pack, name):
    assert read(file(pack(CSV), name))["text"].to_list() == ["hello"]


def test_a_cut_off_archive_gives_what_it_holds(file, caplog):
    lines = b"".join(b'{"text": "post %d"}\n' % number for number in range(50_000))
    packed = gzip.compress(lines)
    texts = read(file(packed[: len(packed) // 2], "posts.gz"))["text"]
    assert len(texts) > 20_000 and texts[-1] == f"post {len(texts) - 1}"
    assert "cut off" in caplog.text


def test_a_folder_lists_what_was_used_and_passed_over(file, caplog):
    caplog.set_level(logging.INFO, "geolect")
    file(CSV, "data/a.csv")
    file([{"text": "there"}], "data/more/b.jsonl")
    file("secret", "data/.hidden.csv")
    folder = file("Collected in May\n", "data/README.txt").parent
    assert read(folder)["text"].to_list() == ["hello", "there"]
    used, passed_over = caplog.messages
    assert "a.csv" in used and "b.jsonl" in used and "README.txt" in passed_over


def test_batches_know_the_columns_of_later_files(file):
    batches = read_batches([file("text\na\n", "a.csv"), file(CSV)], ReadOptions())
    assert batches.has("id") and not batches.has("author")
    assert pl.concat(batches)["id"].to_list() == [None, "1"]


@pytest.mark.parametrize(
    ("start", "more"), [(CSV, b"2,again,51.5,-0.1\n"), (b'{"text":"hello"}\n', b'{"text":"again"}')]
)
def test_standard_input_yields_before_it_ends(monkeypatch, start, more):
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin:
        monkeypatch.setattr(sys, "stdin", stdin)
        with os.fdopen(writing, "wb", buffering=0) as pipe:
            pipe.write(start)
            batches = read_batches("-", ReadOptions())
            assert next(batches)["text"].to_list() == ["hello"]
            pipe.write(more)
        assert pl.concat(batches)["text"].to_list() == ["again"]


def test_a_join_reports_unmatched_and_repeated_keys(file, caplog):
    posts = file("id,text\n1500000000000000801,a\n2,b\n3,c\n")
    places = (
        "Post;lat;lon;area\n3;51,5;-0,1;west\n1500000000000000801;51,6;0;east\n3;0;0;\n9;1;1;\n"
    )
    options = ReadOptions(join=str(file(places, "places.csv")), on="id=post")
    found = read_located(posts, options, extra=["area"])["text", "lat", "area"].rows()
    assert found == [("a", 51.6, "east"), ("c", 51.5, "west")]
    for words in ("repeated key", "line 4 ('3')", "no match", "line 3 ('2')", "no post for 1 key"):
        assert words in caplog.text


def test_a_join_by_author(file):
    posts = file([{"user": 7, "text": "a"}, {"user": 7, "text": "b"}], "posts.jsonl")
    homes = file("user,lat,lon\n7,51.5,-0.1\n")
    assert read(posts, join=homes, on="user")["lat"].to_list() == [51.5, 51.5]
    with pytest.raises(GeolectError, match="no column 'nobody'"):
        read(posts, join=homes, on="nobody")


def test_an_optional_column_may_be_absent(file):
    (batch,) = located_batches(file(CSV), ReadOptions(), optional=["district"])
    assert batch["district"].to_list() == [None]
    with pytest.raises(GeolectError, match="no column 'district'"):
        read_located(file(CSV), ReadOptions(), extra=["district"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("text\n" + "a" * 3 * 2**20, "line 2: a line is longer than the limit"),
        ("text\na\n" + "a" * (2**20 + 1), "line 3: a post is longer than the limit"),
        ("ann\t51.5,-0.1\ttea:999999999999\n", "a post is longer than the limit"),
        ('{"text":"a"}\n{"text":"a","b":' + "[" * 100_000, "line 2: JSON is nested deeper"),
        ("[" * 100_000, "JSON is nested deeper"),
        ("text" + "," * 30_000 + "\n", "limit of 20,000 columns"),
        ("", "is empty"),
    ],
    ids=range(7),
)
def test_input_past_a_limit_is_refused(file, monkeypatch, content, message):
    monkeypatch.setattr(source, "MAX_LINE_BYTES", 2 * 2**20)
    monkeypatch.setattr(source, "BLOCK_BYTES", 2**19)
    monkeypatch.setattr(tables, "MAX_POST_BYTES", 2**20)
    with pytest.raises(GeolectError, match=message):
        read(file(gzip.compress(content.encode(), 1)))


@pytest.mark.parametrize("separator", ["\n", " "])
def test_an_authors_pooled_text_may_be_megabytes(file, separator):
    text = f"many, many words{separator}" * 600_000
    assert read(file(f'text,lat,lon\n"{text}",51.5,-0.1\n'))["text"][0] == text


def test_a_pattern_gives_its_files_in_natural_order(file, tmp_path):
    for day in (10, 2, 1):
        file(f"text\nday {day}\n", f"day-{day}.csv")
    assert read(tmp_path / "day-*.csv")["text"].to_list() == ["day 1", "day 2", "day 10"]
