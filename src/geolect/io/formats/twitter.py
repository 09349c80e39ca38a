"""Tweets in JSON: Twitter's API v1.1 and v2, account archives and snscrape.

A tweet's point is its own exact one. A place's box goes into columns of its own, and nothing is
taken from a tweet that it retweets or quotes.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import msgspec
import polars as pl

from geolect.io.columns import BOX_ROLES, Layout, plain
from geolect.io.formats.json_records import Record, tabulate
from geolect.io.formats.json_values import first_values, json_values
from geolect.io.source import Source

Row = tuple[Any, ...]

_COLUMNS = ("id", "author", "time", "text", "friends", "followers", "app", "lon", "lat", *BOX_ROLES)
_NOTICES = "limit delete scrub_geo status_withheld user_withheld disconnect warning errors"
_NO_POINT, _NO_BOX = (None,) * 2, (None,) * 4


class _Family(NamedTuple):
    """`rows` gives one for each tweet in a value of this `shape`, which `wrappers` may hold."""

    shape: Any
    rows: Callable[[Any], list[Row]]
    wrappers: tuple[str, ...] = ()


def _shape(keys: str, **nested: Any) -> Any:
    """The type of an object of which only these keys are wanted. Any of them may be absent."""
    # A string or a number where an object belongs must not cost the tweet.
    kinds = dict.fromkeys(keys.split(), Any) | {
        k: v | str | float | None for k, v in nested.items()
    }
    return msgspec.defstruct("Shape", [(key, kind, None) for key, kind in kinds.items()], gc=False)


def _list_of(shape: Any) -> Any:
    return list[shape]


def _first_records(source: Source) -> list[Record]:
    """The first objects, unless someone has given them coordinate columns of their own."""
    records = [value for value in first_values(source) if isinstance(value, dict)]
    reshaped = any(plain(key) in ("lat", "latitude") for record in records[:5] for key in record)
    return [] if reshaped else records


def _read(source: Source, layout: Layout, family: _Family) -> Iterator[pl.DataFrame]:
    layout.prefer({name: name for name in _COLUMNS})
    by_path = not set(layout.named_by_user()) <= set(_COLUMNS)
    for values in json_values(source, Any if by_path else family.shape):
        lines: list[int] = []
        rows: list[Row] = []
        records: list[Record] = []
        for number, value in values:
            try:
                is_shaped = type(value) is family.shape
                shaped = value if is_shaped else msgspec.convert(value, family.shape)
            except (msgspec.ValidationError, UnicodeError):
                source.note("Skipped {rows} of JSON that is not shaped like a tweet", [number])
                continue
            if not (found := family.rows(shaped)):
                kind = next((k for k in _NOTICES.split() if getattr(shaped, k, None)), "other")
                source.note(f"Skipped {{rows}} with no tweet ({kind} notice)", [number])
                continue
            rows += found
            lines += [number] * len(found)
            if by_path:
                inner = next(filter(None, map(value.get, family.wrappers)), value)
                records += (
                    inner
                    if isinstance(inner, list)
                    else [inner if isinstance(inner, dict) else value]
                )
        columns = zip(*rows, strict=True) if rows else [()] * len(_COLUMNS)
        yield tabulate(source, layout, lines, records, dict(zip(_COLUMNS, columns, strict=True)))


def _pair(point: Any) -> Sequence[Any] | None:
    """The two numbers of a GeoJSON point, or of a bare list."""
    pair = getattr(point, "coordinates", point)
    return pair if type(pair) is list and len(pair) == 2 else None


# --- API v1.1 and account archives

_POINT = _shape("coordinates")
_V1_USER = _shape("id id_str screen_name friends_count followers_count")
_V1_KEYS = "id id_str created_at text full_text source"
_V1_NESTED = {
    "user": _V1_USER,
    "extended_tweet": _shape("full_text"),
    "coordinates": _POINT | list,
    "geo": _POINT | list,
    "place": _shape("", bounding_box=_POINT | list),
}
_V1_TWEET = _shape(_V1_KEYS, **_V1_NESTED)
_V1_WRAPPERS = {"statuses": _list_of(_V1_TWEET), "results": _list_of(_V1_TWEET), "tweet": _V1_TWEET}
_V1 = _shape(f"{_V1_KEYS} {_NOTICES}", **_V1_NESTED, **_V1_WRAPPERS)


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

    is_archive = re.match(rb"window\.YTD\.tweets?\.|Grailbird\.data\.tweets", source.head)
    return bool(is_archive) or any(map(is_tweet, _first_records(source)))


def _v1_box(place: Any) -> Row:
    try:
        lons, lats = zip(*place.bounding_box.coordinates[0], strict=True)
        return min(lons), min(lats), max(lons), max(lats)
    except (AttributeError, LookupError, TypeError, ValueError):
        return _NO_BOX


def _v1_row(tweet: Any) -> Row:
    user = tweet.user if type(tweet.user) is _V1_USER else _V1_USER(screen_name=tweet.user)
    point = _pair(tweet.coordinates) or (_pair(tweet.geo) or ())[::-1]
    return (
        tweet.id_str or tweet.id,
        user.id_str or user.id or user.screen_name,
        tweet.created_at,
        getattr(tweet.extended_tweet, "full_text", None) or tweet.full_text or tweet.text,
        user.friends_count,
        user.followers_count,
        tweet.source,
        *(point or _NO_POINT),
        *(_NO_BOX if point or not tweet.place else _v1_box(tweet.place)),
    )


def _v1_rows(value: Any) -> list[Row]:
    """A stream has a tweet a line, a search a page of them, and an archive wraps each one."""
    if type(page := value.statuses or value.results) is list:
        return list(map(_v1_row, page))
    tweet = value.tweet if type(value.tweet) is _V1_TWEET else value
    return [] if tweet.text is tweet.full_text is tweet.id_str is None else [_v1_row(tweet)]


def read_twitter_v1(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    """Tweets from the v1.1 API or an account archive."""
    return _read(source, layout, _Family(_V1, _v1_rows, tuple(_V1_WRAPPERS)))


# --- API v2

_V2_KEYS = "id author_id created_at text source"
_V2_USER = _shape("id", public_metrics=_shape("following_count followers_count"))
_V2_GEO = _shape("place_id", coordinates=_POINT | list, geo=_shape("bbox"))
_V2_NESTED = {"geo": _V2_GEO, "note_tweet": _shape("text"), "author": _V2_USER}
_V2_TWEET = _shape(_V2_KEYS, **_V2_NESTED)
_V2 = _shape(
    f"{_V2_KEYS} errors",
    data=_list_of(_V2_TWEET) | _V2_TWEET,
    includes=_shape(
        "", users=_list_of(_V2_USER), places=_list_of(_shape("id", geo=_shape("bbox")))
    ),
    **_V2_NESTED,
)
_V2_PAGE_MARKS = {"includes", "matching_rules", "__twarc"}
_V2_MARKS = {"edit_history_tweet_ids", "public_metrics", "__twarc", "note_tweet"}


def is_twitter_v2(source: Source) -> bool:
    """Whether the file holds v2 tweets: pages, stream events or flattened ones."""

    def is_tweet(tweet: Any) -> bool:
        match tweet:
            case {"data": [inner, *_]} | {"data": dict(inner)}:
                counts = "result_count" in str(tweet.get("meta"))
                is_page = counts or not _V2_PAGE_MARKS.isdisjoint(tweet)
                return is_tweet(inner) or (is_page and isinstance(inner, dict) and "text" in inner)
            case {"text": _, "geo": {"place_id": _} | {"coordinates": {"coordinates": _}}}:
                return True
            case {"id": _, "text": _, "conversation_id": _, "author_id": _}:
                return True
            case {"id": _, "text": _}:
                return not _V2_MARKS.isdisjoint(tweet)
        return False

    return any(map(is_tweet, _first_records(source)))


def _v2_row(tweet: Any, users: Mapping[str, Any], places: Mapping[str, Any]) -> Row:
    user = tweet.author or users.get(str(tweet.author_id))
    metrics = getattr(user, "public_metrics", None)
    point = box = None
    if type(geo := tweet.geo) is _V2_GEO and not (point := _pair(geo.coordinates)):
        box = getattr(geo.geo or places.get(str(geo.place_id)), "bbox", None)
    return (
        tweet.id,
        tweet.author_id or getattr(user, "id", user),
        tweet.created_at,
        getattr(tweet.note_tweet, "text", None) or tweet.text,
        getattr(metrics, "following_count", None),
        getattr(metrics, "followers_count", None),
        tweet.source,
        *(point or _NO_POINT),
        *(box if type(box) is list and len(box) == 4 else _NO_BOX),
    )


def _v2_rows(value: Any) -> list[Row]:
    users, places = {}, {}
    if type(included := getattr(value.includes, "users", None)) is list:
        users = {str(user.id): user for user in included}
    if type(included := getattr(value.includes, "places", None)) is list:
        places = {str(place.id): place.geo for place in included}
    if type(value.data) is list:
        return [_v2_row(tweet, users, places) for tweet in value.data]
    tweet = value.data if type(value.data) is _V2_TWEET else value
    return [] if tweet.text is None else [_v2_row(tweet, users, places)]


def read_twitter_v2(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    """Tweets from the v2 API."""
    return _read(source, layout, _Family(_V2, _v2_rows, ("data",)))


# --- snscrape

_SNSCRAPE_USER = _shape("id username friendsCount followersCount")
_SNSCRAPE = _shape(
    "id date content rawContent sourceLabel username",
    user=_SNSCRAPE_USER,
    coordinates=_shape("longitude latitude"),
)


def is_snscrape(source: Source) -> bool:
    """Whether the file holds snscrape's tweets. Its early releases wrote no `_type`."""
    return any(
        record.get("_type") == "snscrape.modules.twitter.Tweet"
        or ("renderedContent" in record and "_type" not in record)
        for record in _first_records(source)
    )


def _snscrape_rows(tweet: Any) -> list[Row]:
    user = tweet.user if type(tweet.user) is _SNSCRAPE_USER else _SNSCRAPE_USER(username=tweet.user)
    row = (
        tweet.id,
        user.id or user.username or tweet.username,
        tweet.date,
        tweet.rawContent or tweet.content,
        user.friendsCount,
        user.followersCount,
        tweet.sourceLabel,
        getattr(tweet.coordinates, "longitude", None),
        getattr(tweet.coordinates, "latitude", None),
        *_NO_BOX,
    )
    return [] if tweet.rawContent is tweet.content is None else [row]


def read_snscrape(source: Source, layout: Layout) -> Iterator[pl.DataFrame]:
    """Tweets from snscrape."""
    source.report.remark(
        "snscrape gives a tweet that names only a place a corner of that place's box as its "
        "coordinates, unmarked. Some of these points may be a city's width off."
    )
    return _read(source, layout, _Family(_SNSCRAPE, _snscrape_rows))
