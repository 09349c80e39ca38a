"""Reading speed beside polars and a `json.loads` loop, and memory against a file's size.

The posts are those of the `world` corpus, with made-up ids, authors and times.
"""

import json
import sys
import time
from datetime import datetime
from functools import partial

import numpy as np
import polars as pl
from harness import corpus, geolect, header, row, run, scratch

from geolect import read

COPIES = 3
TWEETS = 60_000
ROUNDS = 7


def make_posts():
    posts = pl.concat([pl.read_parquet(corpus("world", "train"))] * COPIES)
    number = pl.int_range(pl.len())
    return posts.select(
        id=(number * 7919 + 15 * 10**17).cast(pl.String),
        author=pl.format("user_{}", number * 31 % 75_000),
        time=pl.lit(datetime(2022, 1, 1)) + pl.duration(seconds=number * 13),
        text="text",
        lat="lat",
        lon="lon",
    )


def as_tweet(post):
    """A tweet with the fields, and so the size, of one from the v1.1 stream."""
    lat, lon, handle = post["lat"], post["lon"], post["author"]
    link = f"https://example.org/profile_images/{post['id']}/{handle}_normal.jpg"
    counts = ("followers", "friends", "listed", "favourites", "statuses")
    colours = ("background", "link", "sidebar_border", "sidebar_fill", "text")
    replies = ("status_id", "status_id_str", "user_id", "user_id_str", "screen_name")
    flags = "protected verified geo_enabled contributors_enabled is_translator default_profile"
    images = "image_url image_url_https background_image_url background_image_url_https banner_url"
    return {
        "created_at": post["time"].strftime("%a %b %d %H:%M:%S +0000 %Y"),
        "id": int(post["id"]),
        "id_str": post["id"],
        "text": post["text"],
        "source": '<a href="https://example.org/app" rel="nofollow">An app for phones</a>',
        "truncated": False,
        **{f"in_reply_to_{name}": None for name in replies},
        "user": {
            "id": int(handle[5:]),
            "id_str": handle[5:],
            "name": handle.title(),
            "screen_name": handle,
            "location": "Somewhere with a view",
            "description": post["text"][:120],
            "created_at": "Mon Oct 02 09:00:00 +0000 2017",
            **dict.fromkeys(flags.split(), False),
            **dict.fromkeys(("url", "utc_offset", "time_zone", "lang", "following")),
            **{f"{name}_count": 120 for name in counts},
            **{f"profile_{name}_color": "C0DEED" for name in colours},
            **{f"profile_{name}": link for name in images.split()},
        },
        "geo": {"type": "Point", "coordinates": [lat, lon]},
        "coordinates": {"type": "Point", "coordinates": [lon, lat]},
        "place": {
            "id": "01a9a39529b27f36",
            "url": "https://example.org/1.1/geo/id/01a9a39529b27f36.json",
            "place_type": "city",
            "name": "Town",
            "full_name": "Town, Region",
            "country_code": "XX",
            "country": "Country",
            "bounding_box": {"type": "Polygon", "coordinates": [[[lon, lat]] * 4]},
            "attributes": {},
        },
        **{f"{name}_count": 0 for name in ("quote", "reply", "retweet", "favorite")},
        "entities": {
            "hashtags": [{"text": "example", "indices": [0, 8]}],
            "urls": [{"url": link[:23], "expanded_url": link, "indices": [9, 32]}],
            "user_mentions": [],
            "symbols": [],
        },
        **dict.fromkeys(("is_quote_status", "favorited", "retweeted"), False),
        "filter_level": "low",
        "lang": "en",
        "timestamp_ms": "1640995200000",
    }


def write_tweets(posts, path):
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(as_tweet(post)) + "\n" for post in posts.iter_rows(named=True))


def write_csv(posts, path):
    posts.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")


def made(name, write):
    path = scratch() / f"reading-{name}"
    if not path.exists():
        write(path.with_suffix(".partial"))
        path.with_suffix(".partial").rename(path)
    return path


def json_loop(path):
    """What a user would write to get the same columns."""
    rows = []
    with path.open(encoding="utf-8") as file:
        for line in file:
            tweet = json.loads(line)
            text = tweet.get("extended_tweet", {}).get("full_text") or tweet["text"]
            lon, lat = (tweet["coordinates"] or {}).get("coordinates", (None, None))
            rows.append(
                (tweet["id_str"], tweet["user"]["id_str"], tweet["created_at"], text, lat, lon)
            )
    return rows


def race(name, path, rival_name, rival, rounds=ROUNDS):
    """Take turns, so that both sides meet the same conditions."""
    seconds = np.empty((rounds + 1, 2))
    for turn, side in np.ndindex(seconds.shape):
        started = time.perf_counter()
        rows = len((read, rival)[side](path))
        seconds[turn, side] = time.perf_counter() - started
    ours, theirs = np.median(seconds[1:], axis=0)
    size = f"{rows:,} rows, {path.stat().st_size / 1e6:.0f} MB"
    row(name, size, f"{ours:.3f}", rival_name, f"{theirs:.3f}", f"{ours / theirs:.2f}")


def main():
    posts = make_posts()
    three = made("three.csv", posts["text", "lat", "lon"].write_csv)
    six = made("six.csv", partial(write_csv, posts))
    parquet = made("six.parquet", posts.write_parquet)
    tweets = made("tweets.jsonl", partial(write_tweets, posts.head(TWEETS)))
    wide = posts.with_columns(pl.col("text").alias(f"other_{n}") for n in range(6))
    wide = made("wide.csv", partial(write_csv, wide))

    header("Input", "Size", "`geolect.read` (s)", "Beside", "Its time (s)", "Ratio")
    race("CSV: text, lat, lon", three, "`pl.read_csv`", pl.read_csv)
    race("CSV: six columns", six, "`pl.read_csv`", pl.read_csv)
    race(
        "CSV: six columns",
        six,
        "the same, parsing dates",
        partial(pl.read_csv, try_parse_dates=True),
    )
    race("Parquet", parquet, "`pl.read_parquet`", pl.read_parquet)
    race("Twitter v1.1", tweets, "`json.loads` loop", json_loop, rounds=3)

    header("Input", "File (MB)", "Peak of `geolect.read` (MB)", "Peak of `convert` (MB)")
    inputs = {
        "CSV: six columns": six,
        "The same, and six unused texts": wide,
        "Parquet": parquet,
        "Twitter v1.1": tweets,
    }
    for name, path in inputs.items():
        whole = run(sys.executable, "-c", "import geolect, sys; geolect.read(sys.argv[1])", path)
        streamed = geolect("convert", path, "-o", scratch() / "reading-converted.jsonl")
        row(
            name,
            f"{path.stat().st_size / 1e6:.0f}",
            f"{whole.peak_mb:.0f}",
            f"{streamed.peak_mb:.0f}",
        )


if __name__ == "__main__":
    main()
