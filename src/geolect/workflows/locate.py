"""Locating a stream of posts: choosing them, pooling them, and carrying their columns along."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from geolect.core.pooling import AuthorPool
from geolect.io.posts import SCHEMA
from geolect.methods.base import Geolocator, Query
from geolect.runtime.errors import GeolectError
from geolect.runtime.threads import spans

_POSTS_AT_ONCE = 16_384  # larger batches are no quicker, and leave the heap ever more ragged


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
    tests = [pl.col("lat").is_null() | pl.col("lon").is_null()] * only_unlocated
    if match is not None:
        try:
            pl.Series([""]).str.contains(match)
        except pl.exceptions.ComputeError as error:
            cause = str(error).split("\n\n")[0].splitlines()[-1].removeprefix("error: ")
            raise GeolectError(f"--match {match!r} is no regular expression: {cause}") from None
        tests.append(pl.col("text").str.contains(match))
    return (batch.filter(tests) if tests else batch for batch in batches)


def locate_posts(
    model: Geolocator, batches: Iterable[pl.DataFrame], query: Query, carried: Sequence[str]
) -> Iterator[pl.DataFrame]:
    """In batches, the `carried` columns beside the predictions."""
    for batch in (given[span] for given in batches for span in spans(len(given), _POSTS_AT_ONCE)):
        located = model.locate(batch["text"], **vars(query))
        yield beside([batch[name] for name in dict.fromkeys(carried)], located)


def locate_authors(
    model: Geolocator, batches: Iterable[pl.DataFrame], query: Query, carried: Sequence[str]
) -> pl.DataFrame:
    """A row for each author, in order of appearance, with their first post's `carried` columns."""
    pool = AuthorPool(model.count)
    firsts = []
    for batch in batches:
        known = len(pool.names)
        rows = pl.Series(pool.add(batch["text"], batch["author"]))
        is_first = rows.is_first_distinct() & (rows >= known)
        firsts.append(batch.filter(is_first).select(name for name in carried if name != "author"))
    located = model.locate_pool(pool, query)
    return beside(pl.concat(firsts).get_columns(), located).select("author", pl.exclude("author"))


def beside(carried: Sequence[pl.Series], located: pl.DataFrame) -> pl.DataFrame:
    """Input columns, then predictions. An input named like a prediction becomes input_NAME."""
    taken = {*located.columns, *(column.name for column in carried)}

    def free(name: str) -> str:
        return free(f"input_{name}") if name in taken else name

    renamed = [c.alias(free(c.name)) if c.name in located.columns else c for c in carried]
    return pl.DataFrame([*renamed, *located.get_columns()])
