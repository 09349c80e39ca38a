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
from geolect.workflows.filling.errors import NO_ERRORS
from geolect.workflows.filling.homes import HomeErrors
from geolect.workflows.filling.learned import fill_by_network
from geolect.workflows.filling.names import errors_of_names
from geolect.workflows.filling.placed import Placed
from geolect.workflows.filling.result import Batch, Filling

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
    placed, rows = Placed(file), np.flatnonzero(file.has_point)
    corpus = None
    if len(rows) >= FEWEST_POINTS and (always_learn or placed.is_left.any()):
        corpus = Corpus.of(file.take(rows), file.points[rows], posts["author"].gather(rows))
    if corpus is None or len(corpus) < FEWEST_POINTS or corpus.authors.max() + 1 < FEWEST_PEOPLE:
        if placed.is_left.any():
            return _fill_by_names(posts, file, by_author)
        return Filling(placed.table(), posts["author"], NO_ERRORS)

    model = Fusion(seed=seed)
    training = model.count_shards(LocalShards(corpus))
    model.fit_counted(training)
    model.sketch_ = Sketch.of(fingerprints(corpus.posts.texts))
    errors = NO_ERRORS
    if by_author:
        errors = placed.put_at_homes(placed.is_left & file.has_home, HomeErrors.of(file))
    if not placed.is_left.any():
        return Filling(placed.table(), posts["author"], errors, model, at_homes=len(errors) > 0)
    folded = FoldedFile.of(file, corpus, rows, training, seed)
    filling = fill_by_network(posts, folded, model, placed, by_author)
    at_homes = filling.at_homes or len(errors) > 0
    return replace(filling, errors=pl.concat([errors, filling.errors]), at_homes=at_homes)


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


def _fill_by_names(posts: pl.DataFrame, file: FilePosts, by_author: bool) -> Filling:
    log.warning(
        "%s to learn from, so the places rest on the gazetteer. They are where posts are about, "
        "which may not be where they were written.",
        "There are too few points, or too few people's,"
        if file.has_point.any()
        else "There are no points",
    )
    placed, named = Placed(file), Gazetteer().locate_file(posts, by_author=by_author)
    is_at_home = (named["evidence"] == "author").fill_null(False).to_numpy() & file.has_home
    is_at_home &= placed.is_left
    at_homes = placed.put_at_homes(is_at_home, HomeErrors.of(file))
    words = named.select(pl.when(pl.Series(placed.is_left)).then("named_place"))
    rows, named = np.flatnonzero(placed.is_left), named.filter(placed.is_left)
    placed.put(rows, named["pred_lat", "pred_lon"].to_numpy(), named["radius_km"].to_numpy())

    def distributions() -> Iterator[Batch]:
        groups = file.authors if by_author else file.rows
        firsts, start = np.unique(groups, return_index=True)[1], 0
        for distribution in Gazetteer().distribute_file(file, file.points, groups):
            own = np.arange(len(distribution))
            yield firsts[start + own], own, distribution
            start += len(own)

    errors = pl.concat([at_homes, errors_of_names(named.drop_nulls("pred_lat"))])
    located = placed.table().hstack(words)
    return Filling(located, posts["author"], errors, None, None, distributions, len(at_homes) > 0)
