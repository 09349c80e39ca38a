"""Each platform's posts, in the shapes that its API or its export gives them."""

import csv
import io
import json

import pytest

from geolect import read
from geolect.io import source
from geolect.io.formats import json_values

TIME, UNIX = "2023-03-11T10:00:00Z", 1678528800
TWEET = {"author": "7", "author_handle": "ines", "profile_location": "Kiel", "lang": "de"}
TWEET |= {"id": "2", "text": "@bo @cy Nebel & Wind", "mentions": "8 9", "reply_to": "1"}
RAW = "@bo @cy Nebel &amp; Wind"
V1 = {
    "created_at": "Sat Mar 11 10:00:00 +0000 2023",
    "id_str": "2",
    "text": RAW,
    "lang": "de",
    "in_reply_to_status_id_str": "1",
    "in_reply_to_user_id_str": "8",
    "user": {"id_str": "7", "screen_name": "ines", "location": "Kiel", "lang": "en"},
    "entities": {"user_mentions": [{"id_str": "8"}, {"id_str": "9", "screen_name": "cy"}]},
    "place": {"full_name": "Hamburg"},
    "quoted_status": {"id_str": "0", "text": "theirs", "user": {"location": "Rome"}},
}
V2_USER = {"id": "7", "username": "ines", "location": "Kiel"}
V2 = {
    "id": "2",
    "text": RAW,
    "author_id": "7",
    "created_at": TIME,
    "lang": "de",
    "conversation_id": "1",
    "in_reply_to_user_id": "8",
    "referenced_tweets": [{"type": "quoted", "id": "0"}, {"type": "replied_to", "id": "1"}],
    "entities": {"mentions": [{"username": "bo", "id": "8"}, {"username": "cy", "id": "9"}]},
}
SNSCRAPE = {
    "id": 2,
    "date": TIME,
    "rawContent": RAW,
    "lang": "de",
    "user": {"id": 7, "username": "ines", "location": "Kiel"},
    "inReplyToTweetId": 1,
    "inReplyToUser": {"id": 8},
    "mentionedUsers": [{"id": 9, "username": "cy"}],
}

URI, PARENT = (f"at://did:plc:{who}/app.bsky.feed.post/3k" for who in "ab")
RECORD = {
    "$type": "app.bsky.feed.post",
    "text": "Fog &amp; wind",
    "createdAt": TIME,
    "langs": ["en"],
    "reply": {"parent": {"uri": PARENT}, "root": {"uri": "at://did:plc:z/app.bsky.feed.post/1"}},
    "facets": [{"features": [{"did": "did:plc:c"}]}, {"features": [{"tag": "fog"}]}],
}
SKEET = {"id": URI, "author": "did:plc:a", "text": "Fog &amp; wind", "lang": "en"}
SKEET |= {"mentions": "did:plc:b did:plc:c", "reply_to": PARENT}
VIEW = {"uri": URI, "author": {"did": "did:plc:a", "handle": "a.example"}, "record": RECORD}
COMMIT = {"operation": "create", "collection": "app.bsky.feed.post", "rkey": "3k", "record": RECORD}
LIKE = {"did": "did:plc:b", "commit": COMMIT | {"collection": "app.bsky.feed.like", "record": {}}}

HTML = '<p>Fog &amp; <a href="https://m.example/tags/wind">#<span>wind</span></a></p><p>a<br>b</p>'
STATUS = {
    "id": "2",
    "created_at": TIME,
    "content": HTML,
    "language": "en",
    "in_reply_to_id": "1",
    "in_reply_to_account_id": "8",
    "mentions": [{"id": "9", "acct": "cy"}],
    "account": {
        "id": "7",
        "acct": "ines@m.example",
        "note": "<p>About me</p>",
        "fields": [{"name": "Pronouns", "value": "she"}, {"name": "Location", "value": "Kiel"}],
    },
}
TOOT = TWEET | {"text": "Fog & #wind\na\nb", "author_handle": "ines@m.example", "lang": "en"}
INES, BO = "https://m.example/users/ines", "https://m.example/users/bo"
NOTE = {
    "id": f"{INES}/statuses/2",
    "type": "Note",
    "published": TIME,
    "attributedTo": INES,
    "inReplyTo": f"{BO}/statuses/1",
    "content": HTML,
    "contentMap": {"en": HTML},
    "tag": [
        {"type": "Hashtag", "href": "https://m.example/tags/w"},
        {"type": "Mention", "href": BO},
    ],
}
OUTBOX = [
    {"type": "Announce", "actor": INES, "object": f"{BO}/statuses/1"},
    {"id": f"{NOTE['id']}/activity", "type": "Create", "actor": INES, "object": NOTE},
]
ARCHIVED = {"id": NOTE["id"], "author": INES, "text": TOOT["text"], "lang": "en"}
ARCHIVED |= {"mentions": BO, "reply_to": NOTE["inReplyTo"]}

REDDIT = {"id": "a1", "author": "ines", "created_utc": float(UNIX), "subreddit": "kiel"}
SUBMISSION = REDDIT | {"title": "Fog &amp; wind", "selftext": "Ask u/bo"}
COMMENT = REDDIT | {"id": "c1", "body": "Yes", "parent_id": "t3_a1", "link_title": "Fog"}

MESSAGE = {
    "id": 2,
    "type": "message",
    "date": "2023-03-11T11:00:00",
    "date_unixtime": str(UNIX),
    "from": "Ines",
    "from_id": "user7",
    "reply_to_message_id": 1,
    "text": [{"type": "mention_name", "text": "Bo", "user_id": 8}, " fog"],
}
CALL = {"id": 1, "type": "service", "date": TIME, "actor": "Bo", "text": "", "text_entities": []}
CHAT = {"name": "Harbour", "type": "public_supergroup", "id": 5, "messages": [CALL, MESSAGE]}
CONTACTS = {"about": "Those you know", "list": [{"first_name": "Bo", "date": TIME}]}
CHATTED = {"id": "2", "author": "user7", "text": "Bo fog", "mentions": "user8", "reply_to": "1"}

GARBLED = "Šiauliai 😀".encode().decode("latin-1")
EXIF = {"photo_metadata": {"exif_data": [{"iso": 100}, {"latitude": 55.9, "longitude": 23.3}]}}
PHOTO = {"uri": "1.jpg", "creation_timestamp": UNIX, "title": GARBLED, "media_metadata": EXIF}
PICTURED = {"text": "Šiauliai 😀", "lat": 55.9, "lon": 23.3}


def listing(*items):
    return {"kind": "Listing", "data": {"children": [{"kind": "t", "data": x} for x in items]}}


CASES = {
    "v1": ([V1], TWEET),
    "v1 archive": ([{"tweet": V1}], TWEET),
    "v1 in CouchDB": ([{"total_rows": 1, "rows": [{"id": "x", "doc": V1}]}], TWEET),
    "v1 in Elasticsearch": ([{"hits": {"hits": [{"_id": "x", "_source": V1}]}}], TWEET),
    "v1 with points added": ([V1 | {"Latitude": 54.3, "lng": 10.1}], {"lat": 54.3, "lon": 10.1}),
    "v2 page": ([{"data": [V2], "includes": {"users": [V2_USER], "tweets": [V2]}}], TWEET),
    "v2 stream": ([{"data": V2, "includes": {"users": [V2_USER]}}], TWEET),
    "v2 flat": ([V2 | {"author": V2_USER}], TWEET),
    "snscrape": ([SNSCRAPE], TWEET),
    "bluesky search": ([{"cursor": "1", "posts": [VIEW]}], SKEET | {"author_handle": "a.example"}),
    "bluesky feed": ([{"feed": [{"post": VIEW, "reply": {"parent": VIEW}}]}], SKEET),
    "bluesky repository": ([{"records": [{"uri": URI, "cid": "c", "value": RECORD}]}], SKEET),
    "jetstream": ([LIKE, {"kind": "account"}, {"did": "did:plc:a", "commit": COMMIT}], SKEET),
    "mastodon": ([STATUS], TOOT),
    "mastodon pages": ([[STATUS], []], TOOT),
    "mastodon search": ([{"accounts": [STATUS["account"]], "statuses": [STATUS]}], TOOT),
    "mastodon archive": ([{"type": "OrderedCollection", "orderedItems": OUTBOX}], ARCHIVED),
    "submission": ([SUBMISSION], {"text": "Fog & wind\nAsk u/bo", "mentions": "bo", "id": "a1"}),
    "removed": (
        [SUBMISSION | {"selftext": "[removed]", "author": "[deleted]"}],
        {"text": "Fog & wind", "author": None},
    ),
    "comment": ([listing(COMMENT)], {"text": "Yes", "author": "ines", "reply_to": "a1"}),
    "telegram chat": ([CHAT], CHATTED),
    "telegram account": ([{"contacts": CONTACTS, "chats": {"list": [CHAT]}}], CHATTED),
    "instagram post": ([{"media": [PHOTO]}], PICTURED),
    "instagram album": ([{"media": [PHOTO | {"title": ""}] * 2, "title": GARBLED}], PICTURED),
    "facebook": ([{"timestamp": UNIX, "data": [{"post": GARBLED}]}], {"text": "Šiauliai 😀"}),
    "instagram stories": ([{"ig_stories": [PHOTO]}], PICTURED),
}
SAVINGS = {
    "lines": lambda values: "\n".join(map(json.dumps, values)),
    "document": lambda values: json.dumps(values[0] if len(values) == 1 else values, indent=1),
}


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("case", CASES)
def test_a_platform_is_read_with_no_option(file, case, saving):
    values, expected = CASES[case]
    (post,) = read(file(SAVINGS[saving](values), "export.json")).to_dicts()
    assert {name: post[name] for name in expected} == expected
    assert post["time"].timestamp() == UNIX


def test_a_reddit_thread_gives_replies_at_every_depth(file):
    answer = COMMENT | {"id": "c2", "parent_id": "t1_c1", "replies": ""}
    thread = [listing(SUBMISSION), listing(COMMENT | {"replies": listing(answer, {"count": 3})})]
    posts = read(file(json.dumps(thread), "thread.json"))
    assert posts["id", "reply_to"].rows() == [("a1", None), ("c1", "a1"), ("c2", "c1")]


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (
            "id,title,selftext\n1,Fog,Thick\n2,Wind,\n3,Rain,[removed]",
            ["Fog\nThick", "Wind", "Rain"],
        ),
        ("id,content\n1,<p>Fog &amp; <b>wind</b></p>\n2,a <b> c", ["Fog & wind", "a <b> c"]),
    ],
)
def test_tables_keep_reddits_titles_and_lose_mastodons_markup(file, content, texts):
    assert read(file(content))["text"].to_list() == texts


def test_a_post_without_a_text_keeps_its_row(file):
    blank = {name: value for name, value in V1.items() if name != "text"}
    rows = [{"doc": V1}, {"doc": blank}, {"doc": V1 | {"text": None}}, {"doc": {"views": {}}}]
    posts = read(file([{"rows": rows}], "rows.json"))
    assert posts["text"].to_list() == [TWEET["text"], "", ""]


@pytest.mark.parametrize(
    ("before", "added"),
    [
        (300, {"latitude": 54.3, "longitude": 10.1}),
        (0, {"location": {"lat": 54.3, "lon": 10.1}}),
        (0, {"geometry": {"type": "Point", "coordinates": [10.1, 54.3]}}),
    ],
)
def test_points_that_someone_added_are_read(file, before, added):
    posts = read(file([COMMENT] * before + [COMMENT | added], "comments.jsonl"))
    assert posts["lat", "lon"].row(-1) == (54.3, 10.1)


def test_an_export_too_large_to_take_whole(file, monkeypatch):
    monkeypatch.setattr(source, "BLOCK_BYTES", 2000)
    monkeypatch.setattr(json_values, "BLOCK_BYTES", 2000)
    chats = [CHAT, CHAT | {"messages": [MESSAGE] * 50}, CHAT]
    export = {"contacts": CONTACTS, "chats": {"list": chats}, "left_chats": {"list": chats}}
    posts = read(file(json.dumps(export, indent=1), "result.json"))
    assert posts["text"].to_list() == ["Bo fog"] * 104


def test_other_columns_go_by_their_paths(file):
    assert read(file([COMMENT], "c.jsonl"), keep="subreddit")["subreddit"].to_list() == ["kiel"]
    feed = file([{"feed": [{"post": VIEW}]}], "feed.json")
    assert read(feed, text_column="post.record.text")["text"].to_list() == [RECORD["text"]]


def test_the_place_of_a_post_is_no_profile(file):
    posts = read(file([V1 | {"user": {"id_str": "7"}}], "t.jsonl"), keep="place.full_name")
    assert posts["profile_location"].to_list() == [None]


@pytest.mark.parametrize(
    ("row", "differences"),
    [
        (
            {"user_id": "x7", "status_id": "x2", "screen_name": "ines", "location": "Kiel"}
            | {"reply_to_status_id": "x1", "reply_to_user_id": "x8", "mentions_user_id": "x8 x9"}
            | {"mentions_screen_name": "bo cy", "geo_coords": "NA NA", "bbox_coords": "NA"},
            {},
        ),
        (
            {"id": "2", "tweet_url": "", "coordinates": "", "user_id": "7", "place": "Hamburg"}
            | {"user_screen_name": "ines", "user_location": "Kiel", "in_reply_to_user_id": "8"}
            | {"in_reply_to_status_id": "1", "in_reply_to_screen_name": "bo"},
            {"mentions": "bo cy"},
        ),
        (
            {"id": "2", "author_id": "7", "author.username": "ines", "author.location": "Kiel"}
            | {"referenced_tweets.replied_to.id": "1", "in_reply_to_user_id": "8"}
            | {"entities.mentions": json.dumps(V2["entities"]["mentions"])}
            | {"geo.coordinates.coordinates": "", "geo.geo.bbox": ""},
            {},
        ),
    ],
)
def test_tables_of_tweets_give_profiles_and_links(file, row, differences):
    row, table = row | {"text": RAW, "lang": "de"}, io.StringIO()
    csv.writer(table).writerows([row, row.values()])
    (post,) = read(file(table.getvalue())).to_dicts()
    post["mentions"] = " ".join(sorted(set(post["mentions"].split())))
    assert {name: post[name] for name in TWEET} == TWEET | differences
