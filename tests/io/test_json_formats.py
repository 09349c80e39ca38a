"""JSON in its many wrappings, and the tweets of several collectors."""

import json

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from geolect import GeolectError, read
from geolect.io import ReadOptions, read_located
from geolect.io.columns import CONTEXT_COLUMNS

POINT = {"type": "Point", "coordinates": [-0.1, 51.5]}
BOX = [-0.2, 51.4, 0.0, 51.6]
V1 = {
    "id_str": "1",
    "text": "a &amp; b",
    "user": {"id_str": "7", "lang": "en"},
    "coordinates": POINT,
}
V2 = {"id": "1", "text": "a &amp; b", "author_id": "7", "geo": {"coordinates": POINT}}
SNSCRAPE = {
    "id": 1,
    "rawContent": "a &amp; b",
    "renderedContent": "",
    "user": {"id": 7},
    "coordinates": {"longitude": -0.1, "latitude": 51.5},
}


def rows(path, **options):
    return read(path, **options).drop("time", *CONTEXT_COLUMNS, strict=False).rows()


def collection(records, **members):
    features = [{"type": "Feature", "geometry": POINT, "properties": each} for each in records]
    return {"type": "FeatureCollection", "bbox": BOX, "features": features, **members}


WRAPPINGS = [
    lambda records: "\n".join(json.dumps(each, ensure_ascii=False) for each in records),
    lambda records: "\n".join(json.dumps(each, indent=2) for each in records),
    lambda records: "".join(map(json.dumps, records)),
    lambda records: json.dumps(records, ensure_ascii=False),
    lambda records: json.dumps(records, indent=1),
    lambda records: json.dumps({"n": 1, "posts": records, "next": [None]}),
    lambda records: json.dumps(collection(records, name="last"), indent=1),
    lambda records: "\n".join(json.dumps(collection([each])) for each in records),
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=120)
@given(st.lists(st.text(max_size=30), min_size=1, max_size=20), st.sampled_from(WRAPPINGS))
def test_every_wrapping_gives_every_post(file, small_blocks, texts, wrap):
    records = [{"id": 2**62 + number, "text": text} for number, text in enumerate(texts)]
    found = read(file(wrap(records), "posts.json"))["id", "text"].rows()
    assert found == [(str(each["id"]), each["text"]) for each in records]


@pytest.mark.parametrize(
    "value",
    [
        V1,
        V1 | {"text": "a …", "extended_tweet": {"full_text": "a &amp; b"}},
        V1 | {"coordinates": None, "geo": {"coordinates": [51.5, -0.1]}},
        V1 | {"place": "London", "id": {"$numberLong": "1"}},
        {"statuses": [V1], "search_metadata": {}},
        {"tweet": V1},
        V2,
        V2 | {"text": "a …", "note_tweet": {"text": "a &amp; b"}},
        {"data": [V2], "meta": {"result_count": 1}},
        {"data": V2, "includes": {"tweets": [V2 | {"id": "2"}]}},
        SNSCRAPE,
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_one_tweet_from_many_collectors(file, value, indent):
    path = file(json.dumps(value, indent=indent), "tweets.json")
    assert rows(path) == [("1", "7", "a & b", 51.5, -0.1)]
    assert read(path, text_column="text", keep="id")["id"].to_list() == ["1"]


@pytest.mark.parametrize(
    "content",
    [
        "id,author_id,text,geo.coordinates.coordinates,geo.geo.bbox\n"
        '1,7,a &amp;\\nb,"[-0.1, 51.5]",',
        'id,user_screen_name,tweet_url,text,coordinates\n1,7,,"a &amp;\nb",-0.100000 51.500000',
        'coordinates,id,text,tweet_url,user_screen_name\n"-0.1,51.5",1,"a &amp;\nb",,7',
        'Tweets\nUser Id,Status Id,Text,Geo Coords,Bbox Coords\nx7,x1,"a &amp;\nb",51.5 -0.1,NA',
        'user_id,status_id,text,geo_coords,bbox_coords\nx7,x1,"a &amp;\nb","c(51.5, -0.1)",NA',
    ],
)
def test_one_tweet_from_many_tables(file, content):
    assert rows(file(content)) == [("1", "7", "a &\nb", 51.5, -0.1)]


def test_a_box_is_no_point_unless_it_is_admitted(file, caplog):
    boxed = V2 | {"geo": {"place_id": "p"}}
    places = [{"id": "p", "geo": {"bbox": BOX}}]
    path = file([{"data": [V2, boxed], "includes": {"places": places}}], "pages.jsonl")
    assert len(read_located(path, ReadOptions(place_box_km=20))) == 1
    assert "0 at 25 km, 1 at 100 km" in caplog.text
    assert read(path, place_box_km=30)["lat", "lon"].row(1) == pytest.approx((51.5, -0.1))


def test_a_retweet_does_not_take_the_point_of_the_original(file):
    path = file([V1 | {"coordinates": None, "retweeted_status": V1}], "tweets.jsonl")
    assert read(path)["lat"].to_list() == [None]


def test_flaws_cost_no_other_tweet(file, caplog):
    lines = [
        json.dumps(V1)[20:],
        json.dumps(V1 | {"text": "half \ud83d"}),
        json.dumps(V1 | {"coordinates": None, "place": {"bounding_box": {"coordinates": []}}}),
        json.dumps(V1 | {"score": float("nan")}),
        json.dumps(V1)[:30],
    ]
    assert read(file("\n".join(lines), "tweets"))["text"].to_list() == ["half �", "a & b", "a & b"]
    assert "2 rows of broken or cut-off JSON" in caplog.text and "line 1, line 5" in caplog.text


def test_dotted_paths(file):
    post = {"uri": "at://1", "author": {"did": "d"}, "record": {"text": "hi", "langs": ["en"]}}
    path = file([post], "bluesky.jsonl")
    found = rows(path, text_column="record.text", keep=["record.langs.0"])
    assert found == [("at://1", "d", "hi", None, None, "en")]
    page = file([{"statuses": [V1, V1 | {"user": {"lang": "fr"}}]}], "tweets.jsonl")
    assert read(page, keep="user.lang")["user.lang"].to_list() == ["en", "fr"]


def test_keys_that_first_appear_late_are_read(file, small_blocks):
    records = [{"text": "early"}] * 50 + [{"id": 1, "text": "late", "lat": 51.5, "lon": -0.1}]
    assert rows(file(records, "posts.jsonl"))[-1] == ("1", None, "late", 51.5, -0.1)


def test_an_archive_in_parts_gives_its_tweets_and_nothing_else(file, caplog):
    def script(name, items):
        return f"window.YTD.{name} = {json.dumps(items, indent=2)}"

    file(script("tweets.part0", [{"tweet": V1}]), "archive/data/tweets.js")
    file(script("tweets.part1", [{"tweet": V1 | {"id_str": "2"}}]), "archive/data/tweets-part1.js")
    file(script("tweet_headers.part0", [{"tweet": {"tweet_id": "1"}}]), "archive/data/headers.js")
    file(script("like.part0", [{"like": {"fullText": "theirs"}}]), "archive/data/like.js")
    file(script("block.part0", []), "archive/data/block.js")
    file(b"\x89PNG\r\n\x1a\n" + bytes(100), "archive/data/media/1.png")
    folder = file("<html>\n<p>Hello</p>\n", "archive/Your archive.html").parent
    assert read(folder)["id"].to_list() == ["1", "2"]
    assert "Passed over" in caplog.text and "like.js" in caplog.text


def test_word_counts_form_no_phrases(file):
    path = file("ann\t51.5,-0.1\tlondon-enggla-gb\ttea:2 %3A):1\n", "counts.txt")
    assert rows(path) == [(None, "ann", "tea ||| tea ||| :)", 51.5, -0.1)]


@pytest.mark.parametrize(
    "content", ['{"text": ["a", "b"], "id": [1, 2]}', '{"text": {"0": "a", "1": "b"}}']
)
def test_tables_written_by_column(file, content):
    assert read(file(content, "posts.json"))["text"].to_list() == ["a", "b"]


def test_pythons_own_notation_is_not_taken_for_posts(file):
    with pytest.raises(GeolectError, match="no valid JSON"):
        read(file("{'text': 'a'}\n{'text': 'b'}\n", "posts.jsonl"))
