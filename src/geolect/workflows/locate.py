"""Locating a stream of posts: choosing them, pooling them, and carrying their columns along."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import polars as pl

from geolect.core.distribution import LEAST_INSIDE
from geolect.core.pooling import AuthorPool
from geolect.core.results import Query
from geolect.io.frames import posts_to_locate, with_columns
from geolect.io.posts import SCHEMA
from geolect.io.shapes import free_name
from geolect.methods.base import Geolocator
from geolect.runtime.arrays import Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.runtime.threads import parallel_map, spans
from geolect.text.tokenizer import spans_by_length

_POSTS_AT_ONCE = 16_384  # larger batches are no quicker, and leave the heap ever more ragged
_MANY_OUTSIDERS = 0.15  # of the rows. A few percent of an area's own posts look foreign


def locate(
    model: Geolocator,
    frame: Any,
    *,
    top: int = 0,
    within: str | Sequence[float] | None = None,
    max_radius_km: float | None = None,
    **options: Any,
) -> Any:
    """A copy of a polars, pandas or GeoPandas frame, with the columns of `model.locate` added.

    options: those of `geolect.read`, such as `text_column="body"`.
    """
    posts = posts_to_locate(frame, model.also_, **options)
    query = Query.of(top, within, max_radius_km)
    return with_columns(frame, model.locate(posts["text"], also=posts, **vars(query)))


def typed_posts(texts: Sequence[str], kept: Sequence[str]) -> pl.DataFrame:
    """Texts from the command line as posts. Bytes that are not text are replaced."""
    if unknown := set(kept) - set(SCHEMA):
        raise GeolectError(f"--text has no column {min(unknown)!r} to keep")
    sound = [text.encode(errors="replace").decode() for text in texts]
    return SCHEMA.to_frame().clear(len(texts)).with_columns(text=pl.Series(sound))


def chosen(
    batches: Iterable[pl.DataFrame], match: str | None, only_unlocated: bool
) -> Iterator[pl.DataFrame]:
    """The posts whose text matches a regular expression, and if asked that have no point."""
    tests = [pl.col("lat").is_null() | pl.col("lon").is_null()] if only_unlocated else []
    if match is not None:
        tests.append(matching(match))
    return (batch.filter(tests) if tests else batch for batch in batches)


def matching(match: str) -> pl.Expr:
    """Whether a post's text matches a regular expression."""
    try:
        pl.Series([""]).str.contains(match)
    except pl.exceptions.ComputeError as error:
        cause = str(error).split("\n\n")[0].splitlines()[-1].removeprefix("error: ")
        raise GeolectError(f"--match {match!r} is no regular expression: {cause}") from None
    return pl.col("text").str.contains(match)


def in_small_batches(batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    return (given[span] for given in batches for span in spans(len(given), _POSTS_AT_ONCE))


def pool_authors(
    model: Geolocator,
    batches: Iterable[pl.DataFrame],
    note: Callable[[pl.DataFrame, Ints], None] | None = None,
) -> AuthorPool:
    """Pool the posts by `author`. `note` is shown each batch, with each post's row among them."""
    pool = AuthorPool(model.encode)
    for batch in in_small_batches(batches):
        authors = batch["author"] if "author" in batch.columns else [None] * len(batch)
        rows = pool.add(model.posts_of(batch["text"], batch), authors)
        if note is not None:
            note(batch, rows)
    return pool


def locate_posts(
    model: Geolocator, batches: Iterable[pl.DataFrame], query: Query, carried: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """In batches, the `carried` columns beside the predictions."""

    def located(batch: pl.DataFrame) -> pl.DataFrame:
        answers = model.locate(batch["text"], also=batch, **vars(query))
        return beside([batch[name] for name in dict.fromkeys(carried)], answers)

    for given in batches:  # the cores go on while the caller writes what they have done
        lengths = given["text"].str.len_bytes().fill_null(0).cast(pl.Int64).to_numpy()
        yield from parallel_map(located, [given[span] for span in spans_by_length(lengths)])


def locate_authors(
    model: Geolocator, batches: Iterable[pl.DataFrame], query: Query, carried: Sequence[str]
) -> pl.DataFrame:
    """A row for each author, in order of appearance, with their first post's `carried` columns."""
    firsts: list[pl.DataFrame] = []
    known = 0

    def keep_firsts(batch: pl.DataFrame, rows: Ints) -> None:
        nonlocal known
        is_first = pl.Series(rows).is_first_distinct() & pl.Series(rows >= known)
        known += int(is_first.sum())
        firsts.append(batch.filter(is_first).select(name for name in carried if name != "author"))

    located = model.locate_pool(pool_authors(model, batches, keep_firsts), query)
    return beside(pl.concat(firsts).get_columns(), located).select("author", pl.exclude("author"))


def noting_outsiders(located: Iterable[pl.DataFrame], unit: str) -> Iterator[pl.DataFrame]:
    """The same batches, and after them a warning if many rows seem to be from elsewhere."""
    rows = outsiders = 0
    for batch in located:
        rows += len(batch)
        outsiders += int((batch["p_inside"].to_numpy() < LEAST_INSIDE).sum())
        yield batch
    if outsiders > _MANY_OUTSIDERS * rows:
        log.warning(
            "%s of %s %s seem to come from outside the model's area, and more may: see p_inside. "
            "The model knows little beyond its area. Train one where the posts are from, or find "
            "the places that they name with: geolect locate gazetteer",
            *(f"{outsiders:,}", f"{rows:,}", unit),
        )


def beside(carried: Sequence[pl.Series], located: pl.DataFrame) -> pl.DataFrame:
    """Input columns, then predictions. An input named like a prediction becomes input_NAME."""
    taken = {*located.columns, *(column.name for column in carried)}
    renamed = [
        column.alias(free_name(column.name, taken, "input_")) if column.name in located else column
        for column in carried
    ]
    return pl.DataFrame([*renamed, *located.get_columns()])
