"""Which training posts are separate evidence: who wrote each, and which repeat another."""

from collections.abc import Sequence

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


def find_duplicates(wording: Ints, is_retweet: Bools, points: Floats, names: pl.Series) -> Bools:
    """Which posts repeat another's wording at the same point.

    The one that stays does not depend on the order of the rows: an original before a retweet, and
    then the first author by name. A wording that three known authors posted as their own, such as
    an app's check-in, is what new people will post too, so each of them keeps one.
    """
    columns = {"wording": wording, "lat": points[:, 0], "lon": points[:, 1], "name": names}
    posts = pl.DataFrame(columns | {"is_retweet": is_retweet}).with_row_index()
    post = pl.struct("wording", "lat", "lon")
    copies = posts.filter(post.is_duplicated() & pl.col("lat").is_not_nan())
    copies = copies.sort("is_retweet", "name", nulls_last=True, maintain_order=True)
    writer = pl.when(~pl.col("is_retweet")).then("name")
    is_usual = writer.drop_nulls().n_unique().over(post) >= PEOPLE_TO_SHOW
    is_own = (
        is_usual
        & writer.is_not_null()
        & pl.struct("wording", "lat", "lon", "name").is_first_distinct()
    )
    is_duplicate = np.zeros(len(points), np.bool_)
    is_duplicate[copies.filter(~post.is_first_distinct() & ~is_own)["index"].to_numpy()] = True
    return is_duplicate


def report_duplicates(count: int) -> None:
    if count:
        log.info(
            "Left out %s duplicates: the same text, or a retweet, at the same point.", f"{count:,}"
        )


def squares_holding(points: Floats) -> Squares:
    """The `Squares` of posts of unknown authors that lie at `points`."""
    return Squares.of(*np.unique(squares_of(points), return_counts=True))


def people_per_spot(squares: Squares) -> Ints:
    """For each square, how many people the posts of its spot count as in learning.

    A spot may be a home, a bot or a venue. One person for each would waste the venues, and one for
    each post would trust the others too far, so n posts count as √n people.
    """
    posts = np.bincount(squares.spots, squares.posts)[squares.spots]
    people: Ints = np.sqrt(posts).astype(np.int64)
    return people


def identify(
    names: pl.Series, points: Floats, wording: Ints, squares: Squares
) -> tuple[Ints, Ints]:
    """Each post's person, numbered in order of appearance, and its source as `geo.privacy` says.

    Posts with no name must lie in `squares`. They are dealt out among their spot's people.
    """
    sources = (names.hash().to_numpy() >> np.uint64(1)).astype(np.int64)
    people = sources.copy()
    unknown = np.flatnonzero(names.is_null().to_numpy())
    square = np.searchsorted(squares.codes, squares_of(points[unknown]))
    sources[unknown] = ~square
    turn = wording[unknown] % people_per_spot(squares)[square]
    people[unknown] = ~(turn * len(squares.codes) + squares.spots[square])
    return intern(people)[0], sources


def author_codes(authors: Sequence[str | None]) -> Ints:
    """A code for each post's author, or -1 where the author is unknown."""
    codes: Ints = as_names(authors).rank("dense").cast(pl.Int32).fill_null(-1).to_numpy()
    return codes


def as_names(authors: Sequence[str | None]) -> pl.Series:
    """Authors' ids as bytes, with null for each that is missing or blank."""
    names = [name.strip().encode(errors="backslashreplace") if name else None for name in authors]
    return pl.Series([name or None for name in names], dtype=pl.Binary)
