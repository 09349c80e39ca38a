"""Tweets: Twitter's API v1.1 and v2, account archives, snscrape and rtweet.

A tweet's point is its own exact one. A place's box goes into columns of its own, and nothing is
taken from a tweet that it retweets or quotes.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, TypedDict

import polars as pl

from geolect.io.columns import BOX_ROLES, Layout, plain
from geolect.io.formats.delimited import read_delimited
from geolect.io.formats.json_records import Record, tabulate
from geolect.io.formats.json_values import first_values, json_values, looks_like_json
from geolect.io.source import Source

_NOTICES = "limit delete scrub_geo status_withheld user_withheld disconnect warning errors"
_NO_BOX = (None, None, None, None)
_NOTHING: Record = {}


class Tweet(NamedTuple):
    """The columns that every family of tweets yields."""

    id: Any
    author: Any
    time: Any
    text: Any
    lon: Any
    lat: Any
    friends: Any
    followers: Any
    app: Any
    box_west: Any = None
    box_south: Any = None
    box_east: Any = None
    box_north: Any = None


def _shape(keys: str, **nested: Any) -> Any:
    """The type of an object of which only these keys are wanted."""
    fields = dict.fromkeys(keys.split(), Any) | {key: kind | None for key, kind in nested.items()}
    return TypedDict("Shape", fields, total=False)  # type: ignore[operator]


def _first_records(source: Source) -> list[Record]:
    """The first objects, unless someone has given them coordinate columns of their own."""
    values = first_values(source) if looks_like_json(source) else []
    records = [value for value in values if isinstance(value, dict)]
    reshaped = any(plain(key) in ("lat", "latitude") for record in records[:5] for key in record)
    return [] if reshaped else records


def _read(
    source: Source,
    layout: Layout,
    shape: Any,
    unpack: Callable[[Record], list[tuple[Record, Tweet]]],
) -> Iterator[pl.DataFrame]:
    """Read with `unpack`, which finds the tweets in one value of the given `shape`."""
    layout.prefer({name: name for name in Tweet._fields})
    by_path = bool(layout.named_by_user())
    for numbers, values in json_values(source, Any if by_path else shape):
        lines: list[int] = []
        found: list[tuple[Record, Tweet]] = []
        for number, value in zip(numbers, values, strict=True):
            try:
                tweets = unpack(value)
            except (AttributeError, LookupError, TypeError, ValueError):
                source.note("Skipped {rows} of JSON that is not shaped like a tweet", [number])
                continue
            if not tweets:
                kind = next((key for key in _NOTICES.split() if key in value), "other")
                source.note(f"Skipped {{rows}} with no tweet ({kind} notice)", [number])
            found += tweets
            lines += [number] * len(tweets)
        columns = list(zip(*(tweet for _, tweet in found), strict=True)) or [()] * len(
            Tweet._fields
        )
        records = [record for record, _ in found] if by_path else []
        yield tabulate(
            source, layout, lines, records, dict(zip(Tweet._fields, columns, strict=True))
        )


# --- API v1.1 and account archives

_V1 = _shape(
    f"id id_str created_at text full_text source coordinates geo tweet statuses results {_NOTICES}",
    user=_shape("id id_str screen_name friends_count followers_count"),
    extended_tweet=_shape("full_text"),
    place=_shape("bounding_box"),
)


def _v1_tweets(value: Record) -> list[Record]:
    """A stream has a tweet a line, a search a page of them, and an archive wraps each one."""
    tweets = value.get("statuses") or value.get("results") or [value.get("tweet") or value]
    return [tweet for tweet in tweets if "text" in tweet or "full_text" in tweet]


def is_twitter_v1(source: Source) -> bool:
    """Whether the file holds v1.1 tweets."""

    def is_tweet(tweet: Any) -> bool:
        match tweet:
            case {"statuses": [inner, *_]} | {"results": [inner, *_]} | {"tweet": dict(inner)}:
                return is_tweet(inner)
            case {"text": _} | {"full_text": _}:
                marks = {"id_str", "extended_tweet"} & tweet.keys()
                return bool(marks) or {"user", "geo", "place"} <= tweet.keys()
        return isinstance(tweet, dict) and tweet.keys() in ({"limit"}, {"delete"})

    is_archive = source.head.startswith((b"window.YTD.tweet", b"Grailbird.data.tweets"))
    return is_archive or any(map(is_tweet, _first_records(source)))


def _from_v1(tweet: Record) -> Tweet:
    user = tweet.get("user") or _NOTHING
    lon = lat = None
    box: Any = _NO_BOX
    if point := tweet.get("coordinates"):
        lon, lat = point["coordinates"] if isinstance(point, dict) else point
    elif point := (tweet.get("geo") or _NOTHING).get("coordinates"):
        lat, lon = point
    elif outline := (tweet.get("place") or _NOTHING).get("bounding_box"):
        lons, lats = zip(*outline["coordinates"][0], strict=True)
        box = min(lons), min(lats), max(lons), max(lats)
    return Tweet(
        tweet.get("id_str") or tweet.get("id"),
        user.get("id_str") or user.get("id") or user.get("screen_name"),
        tweet.get("created_at"),
        (tweet.get("extended_tweet") or tweet).get("full_text") or tweet.get("text"),
        lon,
        lat,
        user.get("friends_count"),
        user.get("followers_count"),
        tweet.get("source"),
        *box,
    )


def read_twitter_v1(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    """Tweets from the v1.1 API or an account archive."""
    return _read(source, layout, _V1, lambda value: [(t, _from_v1(t)) for t in _v1_tweets(value)])


# --- API v2

_V2_KEYS = "id author_id created_at text source"
_V2_USER = _shape("id", public_metrics=_shape("following_count followers_count"))
_V2_NESTED = {
    "geo": _shape("coordinates place_id", geo=_shape("bbox")),
    "note_tweet": _shape("text"),
    "author": _V2_USER,
}
_V2_TWEET = _shape(_V2_KEYS, **_V2_NESTED)
_V2 = _shape(
    f"{_V2_KEYS} errors",
    data=list[_V2_TWEET] | _V2_TWEET,  # type: ignore[valid-type]
    includes=_shape("", users=list[_V2_USER], places=list[_shape("id geo")]),  # type: ignore[misc, valid-type]
    **_V2_NESTED,
)


def is_twitter_v2(source: Source) -> bool:
    """Whether the file holds v2 tweets: pages, stream events or flattened ones."""

    def is_tweet(tweet: Any) -> bool:
        match tweet:
            case {"data": [{"id": _, "text": _}, *_] | {"id": _, "text": _}} if {
                "includes",
                "matching_rules",
            } & tweet.keys():
                return True
            case {"data": [inner, *_]} | {"data": dict(inner)}:
                return is_tweet(inner)
            case {"text": _, "geo": {"place_id": _} | {"coordinates": {"coordinates": _}}}:
                return True
            case {"id": _, "text": _}:
                marks = {"edit_history_tweet_ids", "public_metrics", "__twarc", "note_tweet"}
                return (
                    bool(marks & tweet.keys()) or {"conversation_id", "author_id"} <= tweet.keys()
                )
        return False

    return any(map(is_tweet, _first_records(source)))


def _from_v2(tweet: Record, users: Mapping[str, Record], places: Mapping[str, Record]) -> Tweet:
    geo = tweet.get("geo") or _NOTHING
    user = tweet.get("author") or users.get(tweet.get("author_id", "")) or _NOTHING
    metrics = user.get("public_metrics") or _NOTHING
    lon, lat = (geo.get("coordinates") or _NOTHING).get("coordinates") or (None, None)
    place = geo if "geo" in geo else places.get(geo.get("place_id", ""), _NOTHING)
    box = (place.get("geo") or _NOTHING).get("bbox") if lat is None else None
    return Tweet(
        tweet.get("id"),
        tweet.get("author_id") or user.get("id"),
        tweet.get("created_at"),
        (tweet.get("note_tweet") or _NOTHING).get("text") or tweet["text"],
        lon,
        lat,
        metrics.get("following_count"),
        metrics.get("followers_count"),
        tweet.get("source"),
        *(box or _NO_BOX),
    )


def _unpack_v2(value: Record) -> list[tuple[Record, Tweet]]:
    data = value.get("data") or value
    users = places = _NOTHING
    if includes := value.get("includes"):
        users = {user["id"]: user for user in includes.get("users") or ()}
        places = {place["id"]: place for place in includes.get("places") or ()}
    tweets = data if isinstance(data, list) else [data]
    return [(tweet, _from_v2(tweet, users, places)) for tweet in tweets if "text" in tweet]


def read_twitter_v2(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    """Tweets from the v2 API."""
    return _read(source, layout, _V2, _unpack_v2)


# --- snscrape

_SNSCRAPE = _shape(
    "id date content rawContent sourceLabel username",
    user=_shape("id username friendsCount followersCount"),
    coordinates=_shape("longitude latitude"),
)


def is_snscrape(source: Source) -> bool:
    """Whether the file holds snscrape's tweets. Its early releases wrote no `_type`."""
    return any(
        record.get("_type") == "snscrape.modules.twitter.Tweet" or "renderedContent" in record
        for record in _first_records(source)
    )


def _unpack_snscrape(tweet: Record) -> list[tuple[Record, Tweet]]:
    user, point = tweet.get("user") or _NOTHING, tweet.get("coordinates") or _NOTHING
    row = Tweet(
        tweet.get("id"),
        user.get("id") or user.get("username") or tweet.get("username"),
        tweet.get("date"),
        tweet["rawContent"] if "rawContent" in tweet else tweet["content"],
        point.get("longitude"),
        point.get("latitude"),
        user.get("friendsCount"),
        user.get("followersCount"),
        tweet.get("sourceLabel"),
    )
    return [(tweet, row)]


def read_snscrape(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    """Tweets from snscrape."""
    source.report.remark(
        "snscrape gives a tweet that names only a place a corner of that place's box as its "
        "coordinates, unmarked. Some of these points may be a city's width off."
    )
    return _read(source, layout, _SNSCRAPE, _unpack_snscrape)


# --- rtweet

_RTWEET = {
    "id": "status_id",
    "author": "user_id",
    "point": "geo_coords",  # not lat and lng, which rtweet fills with the centres of boxes too
    **{role: role for role in BOX_ROLES},
}


def is_rtweet(source: Source) -> bool:
    """Whether the file is a CSV from rtweet 0.x."""
    return all(name in source.lines[0] for name in ("status_id", "geo_coords", "bbox_coords"))


def read_rtweet(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    """Tweets from rtweet, which starts ids with `x` and lists a box's four lons, then four lats."""
    layout.prefer(_RTWEET)
    for frame in read_delimited(source, layout, derived=dict.fromkeys(BOX_ROLES, "bbox_coords")):
        ids = [name for name in ("status_id", "user_id") if name in frame.columns]
        frame = frame.with_columns(pl.col(ids).str.strip_prefix("x"))
        if "bbox_coords" in frame.columns:
            numbers = pl.col("bbox_coords").str.extract_all(r"-?\d[-\d.e]*")
            numbers = numbers.cast(pl.List(pl.Float64), strict=False)
            lons, lats = numbers.list.head(4), numbers.list.tail(4)
            edges = lons.list.min(), lats.list.min(), lons.list.max(), lats.list.max()
            frame = frame.with_columns(**dict(zip(BOX_ROLES, edges, strict=True)))
        yield frame
