"""Where each platform's JSON keeps a post's columns. To add a platform, give it an entry here.

A point is the post's own exact one. A place's box goes into columns of its own, and nothing is
taken from a post that this one shares or quotes. `mentions` name accounts as `author` does, or
else as `author_handle` does.
"""

import re
from contextlib import suppress
from typing import Any

from geolect.io.formats.json_paths import Record
from geolect.io.formats.json_platform import Platform
from geolect.io.formats.json_rules import Rule

_REMOVED = ("[deleted]", "[removed]")
_REDDIT_USER = re.compile(r"(?<!\w)u/([\w-]+)")
_PLACE_FIELD = re.compile(
    r"(?i)\b(loca[lt]\w*|city|based|lives?|(wohn|stand)?ort|lieu|ville|ubicaci.n|ciudad)\b|📍|所在|居住"
)


def _as_list(value: Any) -> list[Any]:
    return value if type(value) is list else [] if value is None else [value]


def _objects(value: Any) -> list[Record]:
    return [item for item in _as_list(value) if type(item) is dict]


def _accounts(*groups: Any) -> str | None:
    """Accounts between spaces, each once. Twitter's archives number a vanished one -1."""
    if not any(groups):
        return None
    names: list[Any] = []
    for group in filter(None, groups):
        names += group if type(group) is list else [group]
    distinct = dict.fromkeys(map(str, names))
    distinct.pop("-1", None)
    return " ".join(distinct) or None


def _ids_or_handles(replied_to: Any, ids: Any, handles: Any) -> str | None:
    return _accounts(replied_to, ids or handles)


def _box(edges: str, path: str) -> dict[str, Rule]:
    sides = zip(("west", "south", "east", "north"), edges.split(), strict=True)
    return {f"box_{side}": f"{path}.{edge}" for side, edge in sides}


def _of_type(items: Any, kind: str, key: str) -> list[Any]:
    return [item.get(key) for item in _objects(items) if item.get("type") == kind and key in item]


def _replied_to(kinds: Any, ids: Any) -> Any:
    if type(kinds) is type(ids) is list and "replied_to" in kinds[: len(ids)]:
        return ids[kinds.index("replied_to")]
    return None


def _v2_tweets(page: Record) -> list[Record]:
    """A page lists its tweets' authors and places apart from them."""
    if "data" not in page:
        return [page]
    included = next(iter(_objects(page.get("includes"))), {})
    users, places = (
        {str(item.get("id")): item for item in _objects(included.get(kind))}
        for kind in ("users", "places")
    )
    tweets = _objects(page["data"])
    for tweet in tweets:
        tweet.setdefault("author", users.get(str(tweet.get("author_id"))))
        for geo in _objects(tweet.get("geo")):
            geo.setdefault("geo", places.get(str(geo.get("place_id")), {}).get("geo"))
    return tweets


def _bluesky_post(value: Record) -> list[Record]:
    """Give a Jetstream event, or a repository's record, the keys of a post from a feed."""
    if type(commit := value.get("commit")) is dict:
        if commit.get("collection") == "app.bsky.feed.post":
            value["uri"] = f"at://{value.get('did')}/app.bsky.feed.post/{commit.get('rkey')}"
            value["record"] = commit.get("record")
    elif "value" in value:
        value["record"] = value["value"]
    return [value]


def _did(uri: Any) -> str | None:
    """The account in `at://did:plc:abc/app.bsky.feed.post/3k`."""
    return uri[5:].partition("/")[0] if type(uri) is str and uri.startswith("at://") else None


def html_text(*candidates: Any) -> str | None:
    """The first of `candidates` that is a string, without its markup."""
    from selectolax.lexbor import LexborHTMLParser

    html = next((each for each in candidates if type(each) is str), None)
    if not html:
        return html
    page = LexborHTMLParser(
        re.sub(r"(?i)<br\b[^>]*>|</(?:p|li|blockquote|pre|h\d)>", r"\g<0>\n", html)
    )
    return page.text().strip()


def _profile_field(location: Any, fields: Any) -> Any:
    """A Mastodon profile has no location, but many of its free fields are labelled as one."""
    for field in _objects(fields):
        if _PLACE_FIELD.search(str(field.get("name"))):
            return html_text(field.get("value"))
    return location


def reddit_text(*parts: Any) -> str | None:
    """A title above its text, without what only says that it was removed."""
    given = [part for part in parts if type(part) is str]
    return "\n".join(part for part in given if part and part not in _REMOVED) if given else None


def _telegram_text(kind: Any, text: Any) -> str | None:
    """Text with formatting is a list of pieces. Service messages tell who joined or called."""
    if kind == "service" or text is None:
        return None
    return "".join(str(p.get("text", "") if type(p) is dict else p) for p in _as_list(text))


def _telegram_mentions(text: Any) -> str | None:
    if type(text) is not list:
        return None
    ids = (f"user{piece['user_id']}" for piece in _objects(text) if "user_id" in piece)
    return _accounts(*ids, [str(name).lstrip("@") for name in _of_type(text, "mention", "text")])


def _meta_text(*candidates: Any) -> str | None:
    """Meta's exports spell each byte of UTF-8 as one character."""
    texts = [text for each in candidates for text in _as_list(each) if type(text) is str]
    text = next(filter(None, texts), "" if texts else None)
    with suppress(UnicodeError):
        return text and text.encode("latin-1").decode()
    return text


def _exif(key: str) -> str:
    media = (f"media_metadata.{kind}_metadata" for kind in ("photo", "video"))
    return " ".join(f"media.{at}.exif_data.{key}.0 {at}.exif_data.{key}.0" for at in media)


_V2_USER = "id username location public_metrics.following_count public_metrics.followers_count"
_V2_TWEET = (
    "id author_id created_at text note_tweet.text source lang in_reply_to_user_id "
    "entities.mentions.id entities.mentions.username referenced_tweets.type referenced_tweets.id "
    "geo author"
)

PLATFORMS = {
    "snscrape": Platform(
        "rawContent user, renderedContent, _type content user",
        {
            "id": "id",
            "author": "user.id user.username user username",
            "author_handle": "user.username username",
            "time": "date",
            "text": "rawContent content",
            "lat": "coordinates.latitude",
            "lon": "coordinates.longitude",
            "profile_location": "user.location",
            "lang": "lang",
            "mentions": (
                _ids_or_handles,
                "inReplyToUser.id mentionedUsers.id mentionedUsers.username",
            ),
            "reply_to": "inReplyToTweetId",
            "friends": "user.friendsCount",
            "followers": "user.followersCount",
            "app": "sourceLabel",
        },
        has_entities=True,
        caveat="snscrape gives a tweet that names only a place a corner of that place's box as "
        "its coordinates, unmarked. Some of these points may be a city's width off.",
    ),
    "twitter-v1": Platform(
        "id_str text, id_str full_text, text extended_tweet, text user geo place, "
        "full_text user geo place, limit.track, delete.status",
        {
            "id": "id_str id",
            "author": "user.id_str user.id user.screen_name user",
            "author_handle": "user.screen_name",
            "time": "created_at created_at.$date",  # the latter from MongoDB
            "text": "extended_tweet.full_text full_text text",
            "lat": "coordinates.coordinates.1 coordinates.1 geo.coordinates.0 geo.0",
            "lon": "coordinates.coordinates.0 coordinates.0 geo.coordinates.1 geo.1",
            # Corners go either way round, from the south-west.
            **_box("0.0 0.1 2.0 2.1", "place.bounding_box.coordinates.0"),
            "profile_location": "user.location",
            "lang": "lang",
            "mentions": (
                lambda replied, number, more, ids, numbers, handles: _accounts(
                    replied or number, more or ids or numbers or handles
                ),
                "in_reply_to_user_id_str in_reply_to_user_id "
                "extended_tweet.entities.user_mentions.id_str entities.user_mentions.id_str "
                "entities.user_mentions.id entities.user_mentions.screen_name",
            ),
            "reply_to": "in_reply_to_status_id_str in_reply_to_status_id",
            "friends": "user.friends_count",
            "followers": "user.followers_count",
            "app": "source",
        },
        has_entities=True,
    ),
    "twitter-v2": Platform(
        "id text conversation_id author_id, data.text includes, id text edit_history_tweet_ids, "
        "id text public_metrics, id text __twarc, id text note_tweet, data.text matching_rules, "
        "data.text __twarc, data.text meta.result_count, "
        "text geo.place_id, text geo.coordinates.coordinates",
        {
            "id": "id",
            "author": "author_id author.id author",
            "author_handle": "author.username",
            "time": "created_at",
            "text": "note_tweet.text text",
            "lat": "geo.coordinates.coordinates.1 geo.coordinates.1",
            "lon": "geo.coordinates.coordinates.0 geo.coordinates.0",
            **_box("0 1 2 3", "geo.geo.bbox"),
            "profile_location": "author.location",
            "lang": "lang",
            "mentions": (
                _ids_or_handles,
                "in_reply_to_user_id entities.mentions.id entities.mentions.username",
            ),
            "reply_to": (_replied_to, "referenced_tweets.type referenced_tweets.id"),
            "friends": "author.public_metrics.following_count",
            "followers": "author.public_metrics.followers_count",
            "app": "source",
        },
        has_entities=True,
        unpack=_v2_tweets,
        unpacked_paths=" ".join(
            [
                *(f"data.{path}" for path in _V2_TWEET.split()),
                *(f"includes.users.{path}" for path in _V2_USER.split()),
                "includes.places.id includes.places.geo",
            ]
        ),
    ),
    "bluesky": Platform(
        "uri record.text, did commit.collection, uri cid value.text",
        {
            "id": "uri",
            "author": (lambda did, uri: did or _did(uri), "author.did uri"),
            "author_handle": "author.handle",
            "time": "record.createdAt record.created_at",
            "text": "record.text",
            "lang": "record.langs.0",
            "mentions": (
                lambda parent, dids: _accounts(_did(parent), dids),
                "record.reply.parent.uri record.facets.features.did",
            ),
            "reply_to": "record.reply.parent.uri",
        },
        unpack=_bluesky_post,
        unpacked_paths="commit.rkey commit.record value.createdAt value.langs value.reply "
        "value.facets",
    ),
    "mastodon": Platform(
        "content account.acct, content account.username, content account spoiler_text",
        {
            "id": "id",
            "author": "account.id account.acct account.username",
            "author_handle": "account.acct account.username",
            "time": "created_at",
            "text": (html_text, "content"),
            "profile_location": (_profile_field, "account.location account.fields"),
            "lang": "language",
            "mentions": (_ids_or_handles, "in_reply_to_account_id mentions.id mentions.acct"),
            "reply_to": "in_reply_to_id",
            "app": "application.name",
        },
    ),
    "activitypub": Platform(
        "type actor object.content, type attributedTo content",
        {
            "id": "object.id id",
            "author": "actor actor.id attributedTo",
            "time": "object.published published",
            "text": (html_text, "object.content content"),
            "lang": (
                lambda *maps: next((lang for each in _objects([*maps]) for lang in each), None),
                "object.contentMap contentMap",
            ),
            "mentions": (
                lambda tags, own: _accounts(_of_type(tags or own, "Mention", "href")),
                "object.tag tag",
            ),
            "reply_to": "object.inReplyTo inReplyTo",
        },
    ),
    "reddit": Platform(
        "title selftext, body subreddit, body parent_id link_id",
        {
            "id": "id",
            "author": (lambda author: None if author in _REMOVED else author, "author"),
            "time": "created_utc",
            "text": (reddit_text, "title selftext body"),
            "mentions": (
                lambda *texts: _accounts(_REDDIT_USER.findall(reddit_text(*texts) or "")),
                "title selftext body",
            ),
            "reply_to": (lambda name: name and str(name).rpartition("_")[2], "parent_id"),
        },
        has_entities=True,
    ),
    "telegram": Platform(
        "id type date text from, id type date text text_entities",
        {
            "id": "id",
            "author": "from_id from",
            "time": "date_unixtime date",  # the latter is in the exporter's own zone
            "text": (_telegram_text, "type text"),
            "lat": "location_information.latitude",
            "lon": "location_information.longitude",
            "mentions": (_telegram_mentions, "text"),
            "reply_to": "reply_to_message_id",
        },
    ),
    "instagram": Platform(
        "media.creation_timestamp, uri creation_timestamp title, "
        "string_map_data.Comment.value, sender_name timestamp_ms",
        {
            "id": "media.0.uri uri",
            "author": (_meta_text, "sender_name"),
            "time": "creation_timestamp media.0.creation_timestamp timestamp_ms "
            "string_map_data.Time.timestamp",
            "text": (_meta_text, "string_map_data.Comment.value content title media.title"),
            "lat": _exif("latitude"),
            "lon": _exif("longitude"),
        },
    ),
    "facebook": Platform(
        "timestamp data.post, timestamp data.comment.comment",
        {"time": "timestamp", "text": (_meta_text, "data.post data.comment.comment")},
    ),
}
