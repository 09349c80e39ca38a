"""Which training posts are separate evidence: who wrote each, and which repeat another.

No polars expression is used, since one would hang a fit in a forked process.
"""

from collections.abc import Sequence
from hashlib import blake2b

import numpy as np
import polars as pl

from geolect.geo.privacy import PEOPLE_TO_SHOW, Squares
from geolect.geo.squares import squares_of
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.feedback import log
from geolect.text.keys import intern, span_keys
from geolect.text.ragged import offsets_of
from geolect.text.tokenizer import Tokens, tokenize


def wordings(tokens: Tokens) -> tuple[Ints, Bools]:
    """A key for each document's tokens after any "RT @name:", and whether it begins with that."""
    words, posts = tokens.words, tokens.posts
    first_posts = offsets_of(np.bincount(tokens.owners, minlength=tokens.documents))
    offsets = posts.offsets[first_posts]
    starts, ends = offsets[:-1].copy(), offsets[1:]
    keys = words.keys.take(posts.ids)
    retweet, colon = tokenize(["rt :"]).words.keys
    is_mention = words.codes.ids[words.codes.offsets[:-1]] == ord("@")

    rows = np.arange(len(starts))
    while len(rows):  # a retweet may be of a retweet
        rows = rows[ends[rows] - starts[rows] > 2]
        rows = rows[(keys[starts[rows]] == retweet) & is_mention[posts.ids[starts[rows] + 1]]]
        starts[rows] += np.where(keys[starts[rows] + 2] == colon, 3, 2)
    return span_keys(keys, starts, ends), starts > offsets[:-1]


def find_duplicates(wording: Ints, is_retweet: Bools, points: Floats, authors: Ints) -> Bools:
    """Which posts repeat another's wording at the same point.

    The one that stays does not depend on the order of the rows: an original before a retweet, and
    then the first author by name. A wording that three known authors posted as their own, such as
    an app's check-in, is what new people will post too, so each of them keeps one.
    """
    coordinates = (points + 0.0).view(np.int64)  # adding 0 makes -0.0 equal to 0.0
    starts = 3 * np.arange(len(points))
    posts, _ = intern(
        span_keys(np.column_stack([wording, coordinates]).ravel(), starts, starts + 3)
    )
    copies = np.flatnonzero((np.bincount(posts)[posts] > 1) & ~np.isnan(points[:, 0]))
    order = authors[copies], authors[copies] < 0, is_retweet[copies], posts[copies]
    copies = copies[np.lexsort(order)]

    posts, writers = posts[copies], np.where(is_retweet[copies], -1, authors[copies])
    is_first = np.diff(posts, prepend=-1) != 0
    is_own = (writers >= 0) & (is_first | (np.diff(writers, prepend=-1) != 0))
    is_usual = np.bincount(posts, is_own)[posts] >= PEOPLE_TO_SHOW
    is_duplicate = np.zeros(len(points), np.bool_)
    is_duplicate[copies] = ~is_first & ~(is_usual & is_own)
    return is_duplicate


def report_duplicates(count: int) -> None:
    if count:
        log.info(
            "Left out %s duplicates: the same text, or a retweet, at the same point.", f"{count:,}"
        )


def people_per_spot(squares: Squares) -> Ints:
    """For each square, how many people the posts of its spot count as in learning.

    A spot may be a home, a bot or a venue. One person for each would waste the venues, and one for
    each post would trust the others too far, so n posts count as √n people.
    """
    posts = np.bincount(squares.spots, squares.posts)[squares.spots]
    people: Ints = np.sqrt(posts).astype(np.int64)
    return people


def identify(
    authors: Ints, names: list[bytes], points: Floats, wording: Ints, squares: Squares
) -> tuple[Ints, Ints]:
    """Each post's person, numbered in order of appearance, and its source as `geo.privacy` says.

    Posts of unknown authors must lie in `squares`. They are dealt out among their spot's people.
    """
    digests = b"".join(blake2b(name, digest_size=8).digest() for name in names)
    hashes = np.frombuffer(digests, np.int64) & np.iinfo(np.int64).max
    sources, people = np.append(hashes, -1)[authors], authors.astype(np.int64)
    unknown = np.flatnonzero(authors < 0)
    square = np.searchsorted(squares.codes, squares_of(points[unknown]))
    sources[unknown] = ~square
    turn = wording[unknown] % people_per_spot(squares)[square]
    people[unknown] = ~(turn * len(squares.codes) + squares.spots[square])
    return intern(people)[0], sources


def number_authors(authors: Sequence[str | None]) -> tuple[Ints, list[bytes]]:
    """Each post's position among the sorted names of known authors, or -1; and those names."""
    given = list(dict.fromkeys(authors))
    tidied = as_names(given).to_list()
    names = sorted(set(tidied) - {None})
    positions = {name: position for position, name in enumerate(names)}
    codes = {author: positions.get(name, -1) for author, name in zip(given, tidied, strict=True)}
    return np.fromiter(map(codes.get, authors), np.int32, len(authors)), names


def as_names(authors: Sequence[str | None]) -> pl.Series:
    """Authors' ids as bytes, with null for each that is missing or blank."""
    names = [name.strip().encode(errors="backslashreplace") if name else None for name in authors]
    return pl.Series([name or None for name in names], dtype=pl.Binary)
