"""Completing a file's coordinates from everything that it holds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from geolect.core.columns import AuthorCodes
from geolect.core.corpus import Corpus
from geolect.core.distribution import RADIUS_LEVEL, Distribution
from geolect.core.held_out import RADII_KM
from geolect.core.people import as_names
from geolect.core.posts import FilePosts, Posts
from geolect.core.results import Answers, Query, decide, tabulate, widened
from geolect.core.sketch import Sketch, fingerprints
from geolect.core.usable import HAS_POINT
from geolect.geo.sphere import distance_km
from geolect.io.evidence import evidence_in
from geolect.io.frames import posts_of, with_columns
from geolect.methods.fusion.estimator import Fusion
from geolect.methods.fusion.filling.evidence import file_sources
from geolect.methods.fusion.filling.filler import Filler
from geolect.methods.fusion.filling.folded import FoldedFile
from geolect.methods.fusion.filling.likeness import matched
from geolect.methods.fusion.shards import LocalShards
from geolect.methods.gazetteer.estimator import Gazetteer
from geolect.runtime.arrays import Bools, Floats, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log, progress
from geolect.text.ragged import Ragged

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


@dataclass(frozen=True, eq=False)
class Filling:
    """located: the added columns, row for row.
    expected: the `median_km` and `within_km` to expect of the inferred rows.
    held_out: the `error_km`, `radius_km` and `weight` of the geotagged rows that this rests on.
    model, filler: what was learned, or None where there was too little to learn from.
    """

    located: pl.DataFrame
    expected: dict[str, Any]
    held_out: pl.DataFrame | None = None
    model: Fusion | None = None
    filler: Filler | None = None
    targets: "_Targets | None" = None
    named: "tuple[FilePosts, Ints] | None" = None  # on the gazetteer: the file, and its groups

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What `fill --json` prints."""
        given = int((self.located["located_by"] == "given").sum())
        return {
            "given": given,
            "inferred": len(self.located) - given,
            "unplaced": self.located["pred_lat"].null_count(),
            "rests_on": "gazetteer" if self.model is None else "fusion",
            "evidence": [] if self.filler is None else self.filler.kinds,
            "expected": self.expected,
        }

    def gains(self) -> pl.DataFrame:
        """A row for each kind of `evidence`: the `share` of rows that have it, and the `median_km`
        and shares `within_N_km` on held-out rows with it and the kinds before it."""
        filler, rows = self.filler, []
        if filler is None or not len(filler.weights):
            return pl.DataFrame()
        for count, kind in enumerate(filler.kinds, start=1):
            figures = _figures(filler.errors_with(filler.kinds[:count]), filler.weights)
            within = {f"within_{km}_km": share for km, share in figures["within_km"].items()}
            about = {"evidence": kind, "share": filler.share_with(kind)}
            rows.append(about | {"median_km": figures["median_km"]} | within)
        return pl.DataFrame(rows)

    def distributions(self) -> Iterator[tuple[Ints, Ints, Distribution]]:
        """In batches: rows of the file, the row of the distribution that is each one's, and it.

        Rows that have a point, or that were put at their author's, may be left out.
        """
        if self.named is not None:
            file, groups = self.named
            firsts, start = np.unique(groups, return_index=True)[1], 0
            for distribution in Gazetteer().distribute_file(file, file.points, groups):
                rows = np.arange(len(distribution))
                yield firsts[start + rows], rows, distribution
                start += len(rows)
        if self.filler is not None and self.targets is not None:
            groups, members = self.targets.groups, self.targets.members
            for distribution, which in self.filler.map(groups, None, lambda *both: both):
                own = members.take(which)
                yield own.ids, own.rows, distribution


@dataclass(frozen=True, eq=False)
class _Targets:
    """groups: the rows that are read together. members: the rows that get each group's answer."""

    groups: Ragged
    members: Ragged


def fill_posts(
    posts: pl.DataFrame,
    also: Sequence[str] = (),
    *,
    by_author: bool = False,
    seed: int = 0,
    must_learn: bool = False,
) -> Filling:
    """Fill posts as `read` gives them, which hold the `also` columns.

    must_learn: the model is wanted, even if no row needs filling.
    """
    posts = posts.with_columns(pl.when(pl.sql_expr(HAS_POINT)).then(pl.col("lat", "lon")))
    if by_author and not posts["author"].count():
        raise GeolectError("filling by author needs an author column. Name it with --author-column")
    file = _as_file(posts, also)
    is_given = ~np.isnan(file.points[:, 0])
    if is_given.all() and not must_learn:
        return Filling(_table(_given(file), is_given), _figures(np.zeros(0), np.zeros(0)))

    rows = np.flatnonzero(is_given)
    authors = posts["author"].gather(rows)
    corpus = None
    if len(rows) >= FEWEST_POINTS:
        corpus = Corpus.of(file.take(rows), file.points[rows], authors)
    if corpus is None or len(corpus) < FEWEST_POINTS or corpus.authors.max() + 1 < FEWEST_PEOPLE:
        if must_learn:
            raise GeolectError(
                f"there is no model to save: learning takes {FEWEST_POINTS} different posts "
                f"with a point, by {FEWEST_PEOPLE} people"
            )
        return _by_place_names(posts, file, by_author)

    model = Fusion(seed=seed)
    training = model.count_shards(LocalShards(corpus))
    model.fit_counted(training)
    model.sketch_ = Sketch.of(fingerprints(corpus.posts.texts))
    answers = _given(file)
    is_left, at_homes = ~is_given, _no_errors()
    if by_author:
        is_left, at_homes = _place_at_homes(file, answers)
    if not is_left.any():
        return Filling(_table(answers, is_given), _expected(at_homes), at_homes, model)

    folded = FoldedFile.of(file, corpus, rows, training, seed)
    if by_author:
        left = np.unique(file.authors[is_left])
        targets = _Targets(folded.pooled(left), file.by_author.take(left))
    else:
        targets = _Targets(*[folded.singly(np.flatnonzero(is_left))] * 2)
    more = file_sources(folded, posts, model, by_author)
    filler = Filler.fit(folded, more, targets.groups, by_author, model.objective, seed)

    own_radii_km = np.empty(len(file))  # before any widening, as the held-out rows have them

    def answer(distribution: Distribution, which: Ints) -> None:
        found, own = (
            decide(replace(distribution, reach=None), Query(), None),
            targets.members.take(which),
        )
        own_radii_km[own.ids] = found["radius_km"][own.rows]
        if distribution.reach is not None:
            found["radius_km"] = widened(found["points"], found["radius_km"], distribution.reach)
        for name, values in answers.items():
            values[own.ids] = found[name][own.rows]

    list(progress(filler.map(targets.groups, model.area_, answer), "Filling"))
    radii_km = filler.validation.radii_km(filler.network.calibration)
    filler = replace(filler, weights=matched(filler.weights, radii_km, own_radii_km[is_left]))
    checked = {
        "error_km": filler.validation.errors_km,
        "radius_km": radii_km,
        "weight": filler.weights,
    }
    held_out = pl.concat([at_homes, pl.DataFrame(checked, at_homes.schema)])
    return Filling(_table(answers, is_given), _expected(held_out), held_out, model, filler, targets)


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


def _given(file: FilePosts) -> Answers:
    return {
        "points": file.points.copy(),
        "radius_km": np.where(np.isnan(file.points[:, 0]), np.nan, 0),
    }


def _table(answers: Answers, is_given: Bools) -> pl.DataFrame:
    located_by = pl.Series("located_by", ["inferred", "given"]).gather(is_given.astype(np.uint32))
    return tabulate([answers], Query(), []).hstack([located_by])


def _place_at_homes(file: FilePosts, answers: Answers) -> tuple[Bools, pl.DataFrame]:
    """Give an author with known points the most central. Returns the rows that are still left,
    and how far known points lie from the central one of their author's others."""
    is_given, homes = ~np.isnan(file.points[:, 0]), file.homes[file.authors]
    is_filled = ~is_given & ~np.isnan(homes[:, 0])
    is_left = ~is_given & ~is_filled
    if not is_filled.any():
        return is_left, _no_errors()
    rows = np.random.default_rng(0).permutation(np.flatnonzero(is_given))
    held_out = rows[np.unique(file.authors[rows], return_index=True)[1]]
    others = file.without_points(held_out).homes[file.authors[held_out]]
    errors = distance_km(others, file.points[held_out])
    errors = errors[~np.isnan(errors)]
    if len(errors) < 1 / (1 - RADIUS_LEVEL):  # too few authors have two points to tell
        errors = distance_km(file.points[rows], file.points[np.roll(rows, 1)])
    radius_km = max(float(np.quantile(errors, RADIUS_LEVEL, method="higher")), 0.01)
    answers["points"][is_filled], answers["radius_km"][is_filled] = homes[is_filled], radius_km
    weight = is_filled.sum() / len(errors)
    return is_left, pl.DataFrame({"error_km": errors, "radius_km": radius_km, "weight": weight})


def _by_place_names(posts: pl.DataFrame, file: FilePosts, by_author: bool) -> Filling:
    is_given = pl.Series(~np.isnan(file.points[:, 0]))
    log.warning(
        "%s to learn from, so the places rest on the gazetteer. They are where posts are about, "
        "which may not be where they were written.",
        "There are too few points, or too few people's,"
        if is_given.any()
        else "There are no points",
    )
    gazetteer = Gazetteer()
    named = gazetteer.locate_file(posts, by_author=by_author)
    answers = _given(file)
    rows = np.flatnonzero(~is_given)
    answers["points"][rows] = named["pred_lat", "pred_lon"].to_numpy()[rows]
    answers["radius_km"][rows] = named["radius_km"].to_numpy()[rows]
    words = named.select(pl.when(~is_given).then("named_place"))
    located = _table(answers, is_given.to_numpy()).hstack(words)
    expected = gazetteer.expected_errors(named.filter(~is_given))
    return Filling(located, expected, named=(file, file.authors if by_author else file.rows))


def _no_errors() -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(("error_km", "radius_km", "weight"), pl.Float64))


def _expected(held_out: pl.DataFrame) -> dict[str, Any]:
    return _figures(held_out["error_km"].to_numpy(), held_out["weight"].to_numpy())


def _figures(errors_km: Floats, weights: Floats) -> dict[str, Any]:
    if not len(errors_km):
        return {"median_km": None, "within_km": {}}
    median = np.quantile(errors_km, 0.5, weights=weights, method="inverted_cdf")
    within = {f"{km:g}": float(np.average(errors_km <= km, weights=weights)) for km in RADII_KM}
    return {"median_km": float(median), "within_km": within}
