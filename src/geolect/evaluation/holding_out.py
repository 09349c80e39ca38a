"""The held-out error of a method whose own training does not measure it."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from geolect.core.corpus import Corpus
from geolect.core.held_out import HeldOut
from geolect.evaluation.specs import MethodSpec, only_notes, scored
from geolect.evaluation.splits import Splits, author_groups, drawn
from geolect.methods.base import Geolocator
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log

# Enough to score on, within shares that leave the second fit nearly as good as the first.
_DOCUMENTS_WANTED = 2000
_LEAST_SHARE, _GREATEST_SHARE = 0.02, 0.2
_FEWEST_DOCUMENTS = 20


def held_out_error(
    model: Geolocator,
    posts: pl.DataFrame,
    dev: pl.DataFrame | None = None,
    *,
    label: str | None = None,
    drop_points: Sequence[str] = (),
) -> HeldOut | None:
    """Score a model of `posts` on the new authors of `dev`, or else fit it again without some.

    Returns None if the posts are too few for that.
    """
    if dev is not None:
        is_new = ~pl.col("author").is_in(posts["author"].drop_nulls().unique().implode())
        dev = dev.filter(is_new.fill_null(True))
    try:
        with only_notes(lambda _: False):  # they would repeat the first fit's, with other numbers
            train, test = _parted(posts, model) if dev is None else (posts, dev)
            splits = Splits.of(
                train,
                test=test,
                by_author=model.by_author,
                label=label,
                also=model.also_,
                drop_points=drop_points,
            )
            if dev is None:
                model = MethodSpec.of(replace(model), model.seed).fitted(splits)
            errors = scored(model, splits)["error_km"].to_numpy()
    except GeolectError as error:  # the first fit worked, so it is the split that is too small
        log.debug("No held-out error: %s", error)
        return None
    return HeldOut.of(errors) if len(errors) >= _FEWEST_DOCUMENTS else None


def _parted(posts: pl.DataFrame, model: Geolocator) -> tuple[pl.DataFrame, pl.DataFrame]:
    if model.by_author:
        people = author_groups(posts)
    else:  # as training does, leave duplicates out, and make people of posts with no author
        corpus = Corpus.of(posts["text"], posts["lat", "lon"].to_numpy(), posts["author"])
        posts, people = posts[corpus.rows], corpus.authors
    share = _DOCUMENTS_WANTED / model.footprint_.documents
    held = drawn(people, min(max(share, _LEAST_SHARE), _GREATEST_SHARE), model.seed, "authors")
    return posts.filter(~held), posts.filter(held)
