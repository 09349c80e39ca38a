"""Corpora for timing, written once to the scratch folder.

Usage: generated.py paper-size | generated.py POSTS
"""

import subprocess
import sys

import numpy as np
import polars as pl
from harness import SHARED, scratch

PAPER_POSTS = 306_000
_BATCH = 200_000
_DISTRICTS, _VENUES = 600, 20_000
SYLLABLES = [consonant + vowel for consonant in "bcdfghjklmnprstvwxyz" for vowel in "aeiou"]


def paper_size(split="train"):
    """A corpus the size of the LocKDE paper's London set: of real text where the evaluation data
    is at hand, else generated."""
    script, path = SHARED / "corpora" / "paper_size.py", scratch() / f"paper_size.{split}.parquet"
    if not script.exists():
        return growing(PAPER_POSTS) if split == "train" else growing(16_000, seed=1)
    if not path.exists():
        subprocess.run([sys.executable, script, scratch()], check=True)
    return path


def growing(posts, seed=0):
    """The path of a file of `posts` generated posts. Every seed draws from the same city."""
    path = scratch() / f"growing-{posts}-{seed}.parquet"
    if not path.exists():
        random, partial = np.random.default_rng(seed), path.with_suffix(".partial")
        sizes = np.diff([*range(0, posts, _BATCH), posts])
        pl.concat(_posts(size, posts // 4 + 1, random) for size in sizes).write_parquet(partial)
        partial.rename(path)
    return path


def _posts(count, authors, random):
    """Posts of about 14 words in a city the size of London, half of them at shared venues.

    Words follow a power law with no last rank, so the vocabulary grows with the corpus as real
    text's does. A fifth of the words belong to the post's district, and a quarter end a phrase.
    """
    city = np.random.default_rng(2019)
    districts = city.normal((51.5, -0.1), (0.05, 0.09), (_DISTRICTS, 2))
    venue_district = city.integers(_DISTRICTS, size=_VENUES)
    venues = districts[venue_district] + city.normal(0, (0.004, 0.006), (_VENUES, 2))

    venue = (_VENUES * random.random(count) ** 3).astype(np.int64)
    wanders = random.random((count, 1)) < 0.5
    points = venues[venue] + wanders * random.normal(0, (0.004, 0.006), (count, 2))

    lengths = 2 + random.poisson(12, count)
    post = np.arange(count).repeat(lengths)
    words = 2 * _ranks(len(post), 20, 0.33, random)
    is_local = random.random(len(post)) < 0.2
    local_ranks = _ranks(is_local.sum(), 2, 0.5, random)
    words[is_local] = 1 + 2 * (venue_district[venue[post[is_local]]] + _DISTRICTS * local_ranks)
    follows = 1 + np.flatnonzero(random.random(len(post) - 1) < 0.25)
    words[follows] = words[follows - 1] + 2 * (1 + _ranks(len(follows), 2, 1, random))

    distinct, which = np.unique(words, return_inverse=True)
    tokens = pl.DataFrame({"post": post, "text": _spell(distinct).gather(which)})
    texts = tokens.group_by("post", maintain_order=True).agg(pl.col("text").str.join(" "))
    author = pl.Series((authors * random.random(count) ** 2).astype(np.int64)).cast(pl.String)
    lat, lon = points.round(6).T
    return pl.DataFrame({"author": "user" + author, "text": texts["text"], "lat": lat, "lon": lon})


def _ranks(count, head, tail, random):
    """Zipf-Mandelbrot ranks: nearly level up to `head`, then falling as rank^-(1 + tail)."""
    return np.minimum(head * random.pareto(tail, count), 1e12).astype(np.int64)


def _spell(words):
    """A word's digits in base 100 as syllables, so that rare words are the long ones."""
    syllables, spelt = pl.Series([*SYLLABLES, ""]), pl.Series([""] * len(words))
    words = words + 1
    while words.any():
        spelt += syllables.gather(np.where(words > 0, words % 100, 100))
        words //= 100
    return spelt


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    print(paper_size() if sys.argv[1] == "paper-size" else growing(int(sys.argv[1])))
