"""Completing a file's coordinates from everything that it holds."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from geolect.core.corpus import Corpus
from geolect.core.people import as_names
from geolect.core.posts import FilePosts, Posts
from geolect.core.sketch import Sketch, fingerprints
from geolect.core.usable import HAS_POINT
from geolect.geo.columns import AuthorCodes
from geolect.io.evidence import evidence_in
from geolect.io.frames import posts_of, with_columns
from geolect.methods.fusion.estimator import Fusion
from geolect.methods.fusion.filling.folded import FoldedFile
from geolect.methods.fusion.shards import LocalShards
from geolect.methods.gazetteer.estimator import Gazetteer
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.workflows.filling.homes import HomeErrors
from geolect.workflows.filling.learned import fill_by_network
from geolect.workflows.filling.placed import Placed
from geolect.workflows.filling.result import Filling, RowDistributions

FEWEST_POINTS, FEWEST_PEOPLE = 50, 6  # to learn from


def fill(
    frame: Any,
    *,
    by_author: bool = False,
    also: str | Sequence[str] = (),
    seed: int = 0,
    **options: Any,
) -> Any:
    """A copy of a polars, pandas or GeoPandas frame, with a place for each row.

    It gains `pred_lat`, `pred_lon`, `radius_km`, the `nearest_*` columns, and `located_by`, which
    is "given" or "inferred".

    by_author: give each inferred row its author's place.
    also: more columns to read as evidence.
    options: those of `geolect.read`, such as `text_column="body"`.
    """
    also = [also] if isinstance(also, str) else list(also)
    filling = fill_posts(posts_of(frame, also, **options), also, by_author=by_author, seed=seed)
    return with_columns(frame, filling.located)


def fill_posts(
    posts: pl.DataFrame,
    also: Sequence[str] = (),
    *,
    by_author: bool = False,
    seed: int = 0,
    always_learn: bool = False,
) -> Filling:
    """Fill posts as `read` gives them, which hold the `also` columns.

    always_learn: the model is wanted, even if no row needs filling.
    """
    posts = posts.with_columns(pl.when(pl.sql_expr(HAS_POINT)).then(pl.col("lat", "lon")))
    if by_author and len(posts) and not posts["author"].count():
        raise GeolectError("filling by author needs an author column. Name it with --author-column")
    file = _as_file(posts, also)
    placed, rows = Placed(posts, file), np.flatnonzero(file.has_point)
    corpus = None
    if len(rows) >= FEWEST_POINTS and (always_learn or placed.is_left.any()):
        corpus = Corpus.of(file.take(rows), file.points[rows], posts["author"].gather(rows))
    if corpus is None or len(corpus) < FEWEST_POINTS or corpus.authors.max() + 1 < FEWEST_PEOPLE:
        return _fill_by_names(placed, by_author) if placed.is_left.any() else placed.result()

    model = Fusion(seed=seed)
    training = model.count_shards(LocalShards(corpus))
    model.fit_counted(training)
    model.sketch_ = Sketch.of(fingerprints(corpus.posts.texts))
    if by_author:
        placed.put_at_homes(np.flatnonzero(placed.is_left & file.has_home), HomeErrors.of(file))
    if not placed.is_left.any():
        return placed.result(model)
    folded = FoldedFile.of(file, corpus, rows, training, seed)
    return fill_by_network(placed, folded, model, by_author)


def _as_file(posts: pl.DataFrame, also: Sequence[str]) -> FilePosts:
    names = evidence_in(posts, also)
    given = Posts.of(posts["text"], {name: posts[name] for name in names})
    ids = as_names(posts["author"].to_list()).to_list()
    return FilePosts(
        given.texts,
        given.also,
        rows=np.arange(len(posts)),
        authors=AuthorCodes().encode(ids),
        times=posts["time"].dt.epoch("s").cast(pl.Float64).to_numpy(),
        points=np.column_stack([posts["lat"].to_numpy(), posts["lon"].to_numpy()]),
    )


def _fill_by_names(placed: Placed, by_author: bool) -> Filling:
    file = placed.file
    log.warning(
        "%s to learn from, so the places rest on the gazetteer. They are where posts are about, "
        "which may not be where they were written.",
        "There are too few points, or too few people's,"
        if file.has_point.any()
        else "There are no points",
    )
    named = Gazetteer().locate_file(placed.posts, by_author=by_author)
    is_at_home = (named["evidence"] == "author").fill_null(False).to_numpy() & file.has_home
    placed.put_at_homes(np.flatnonzero(is_at_home & placed.is_left), HomeErrors.of(file))
    words = named.select(pl.when(pl.Series(placed.is_left)).then("named_place"))
    placed.put_by_names(np.flatnonzero(placed.is_left), named.filter(placed.is_left))

    def distributions() -> Iterator[RowDistributions]:
        groups = file.authors if by_author else file.rows
        firsts, start = np.unique(groups, return_index=True)[1], 0
        for distribution in Gazetteer().distribute_file(file, file.points, groups):
            own = np.arange(len(distribution))
            yield firsts[start + own], own, distribution
            start += len(own)

    filling = placed.result()
    return replace(filling, located=filling.located.hstack(words), distributions=distributions)
