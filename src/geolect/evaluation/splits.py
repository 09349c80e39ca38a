"""The sides of an experiment: posts to train on, to test on, and perhaps to develop on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from geolect.core.footprint import lies_at, resolve_points
from geolect.core.settings import Seed, check_value
from geolect.core.usable import usable
from geolect.evaluation.posts import posts_table
from geolect.io.evidence import evidence_in
from geolect.runtime.arrays import Bools, Ints
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log

SplitKind = Literal["author", "random", "time"]

TEST_SHARES = {"author": 0.2, "random": 0.05, "time": 0.2}  # 5% is the LocKDE paper's
_SIDE_NAMES = {"train": "training", "dev": "development", "test": "test"}


@dataclass(frozen=True, eq=False)
class Splits:
    """Tables of `text`, `lat`, `lon`, `author`, and `label` if `label_column` is set.

    also: the training side's other columns of evidence.
    """

    train: pl.DataFrame
    test: pl.DataFrame
    dev: pl.DataFrame | None
    by_author: bool
    label_column: str | None
    also: Sequence[str] = ()

    @classmethod
    def of(
        cls,
        posts: Any,
        *,
        test: Any = None,
        dev: Any = None,
        split: SplitKind | None = None,
        test_share: float | None = None,
        by_author: bool = False,
        label: str | None = None,
        also: Sequence[str] = (),
        drop_points: Sequence[str | Sequence[float]] = (),
        seed: int = 0,
    ) -> "Splits":
        """Take the given sides, or else split `posts`. `compare` explains the arguments."""
        check_split(split, test_share, given=test is not None)
        check_value("seed", seed, Seed)
        also = [also] if isinstance(also, str) else also
        given = {"train": posts, "test": test, "dev": dev}
        tables = {
            side: posts_table(t, label, timed=split == "time", also=also)
            for side, t in given.items()
            if t is not None
        }
        if len(drop_points):
            tables = _without_points(tables, drop_points)
        tables = {side: _usable(table, by_author) for side, table in tables.items()}
        if test is None:
            # An author who is located as a whole is one document, which no draw can divide.
            kind = "author" if split is None or (by_author and split == "random") else split
            share = test_share or TEST_SHARES[split or kind]
            tables["train"], tables["test"] = divide(tables["train"], kind, share, seed)
        for side, table in tables.items():
            if table["lat"].null_count() == len(table):
                raise GeolectError(f"the {_SIDE_NAMES[side]} side has no post with a point")
        evidence = evidence_in(tables["train"], also)
        return cls(tables["train"], tables["test"], tables.get("dev"), by_author, label, evidence)

    def report_shared_authors(self) -> dict[str, int]:
        """Warn of authors who are on two sides, and count them under keys like `train_test`."""
        tables = {"train": self.train, "dev": self.dev, "test": self.test}
        authors = {
            side: set(table["author"].drop_nulls().unique())
            for side, table in tables.items()
            if table is not None and table["author"].count()
        }
        shared = {}
        for first, second in combinations(authors, 2):
            shared[f"{first}_{second}"] = count = len(authors[first] & authors[second])
            if count:
                log.warning(
                    "%d of the %d %s authors are also on the %s side, which flatters a method "
                    "that memorises where people live.",
                    *(count, len(authors[second]), _SIDE_NAMES[second], _SIDE_NAMES[first]),
                )
        return shared


def check_split(split: str | None, test_share: float | None, *, given: bool) -> None:
    """Refuse a split that cannot be made, or that a `given` test side would leave unused."""
    if split is not None and split not in get_args(SplitKind):
        raise GeolectError(f"split must be {' or '.join(get_args(SplitKind))}, not {split!r}")
    if test_share is not None and not 0 < test_share < 1:
        raise GeolectError(f"the share to hold out must lie between 0 and 1, not {test_share}")
    if given and (split is not None or test_share is not None):
        raise GeolectError("give the posts to score on, or a way to split them off, not both")


def divide(
    posts: pl.DataFrame, split: SplitKind, share: float, seed: int
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The rest of the posts, and `share` of the authors, of the posts, or of the latest posts."""
    if split == "author" and not posts["author"].count():
        log.warning("No post names its author, so the split cannot keep authors on one side.")
        split = "random"
    if split == "time":
        posts = _timed(posts)
        held = _latest(posts["time"], share)
    elif split == "random":
        held = drawn(np.arange(len(posts)), share, seed, "posts")
    else:
        held = drawn(author_groups(posts), share, seed, "authors")
    return posts.filter(~held), posts.filter(held)


def author_groups(posts: pl.DataFrame) -> Ints:
    """Each row's author, numbered from 0 in order of id. An unknown author is a new one."""
    known = posts["author"].rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1
    return np.where(known >= 0, known, known.max(initial=-1) + np.cumsum(known < 0))


def drawn(groups: Ints, share: float, seed: int, unit: str) -> Bools:
    """Which rows belong to a random `share` of the groups, which are numbered from 0."""
    count = int(groups.max(initial=-1)) + 1
    if count < 2:
        advice = ". Give more authors, or a split of your own" if unit == "authors" else ""
        raise GeolectError(f"a split needs at least two {unit}, and there is {count}{advice}")
    ranks = np.random.default_rng(seed).permutation(count)
    return ranks[groups] < min(max(round(share * count), 1), count - 1)


def _timed(posts: pl.DataFrame) -> pl.DataFrame:
    missing = posts["time"].null_count()
    if missing == len(posts):
        raise GeolectError("a split by time needs the posts' times: name them with --time-column")
    if missing:
        log.warning("Left out %d posts with no time.", missing)
    return posts.drop_nulls("time")


def _latest(times: pl.Series, share: float) -> Bools:
    """Posts of one moment stay together, so the cut is the nearest that leaves both sides some."""
    moments = times.rank("dense").to_numpy() - 1
    before = np.cumsum(np.bincount(moments))[:-1]
    if not len(before):
        raise GeolectError("a split by time needs different times, and all posts have the same")
    latest: Bools = moments > np.abs(before - (1 - share) * len(times)).argmin()
    return latest


def _without_points(
    tables: dict[str, pl.DataFrame], typed: Sequence[str | Sequence[float]]
) -> dict[str, pl.DataFrame]:
    points = {side: table["lat", "lon"].to_numpy() for side, table in tables.items()}
    targets = resolve_points(typed, np.concatenate(list(points.values())))
    dropped = {side: lies_at(points[side], targets) for side in tables}
    log.info("%d posts lie at a dropped point.", sum(marks.sum() for marks in dropped.values()))
    return {
        side: table.with_columns(pl.when(pl.Series(~dropped[side])).then(pl.col("lat", "lon")))
        for side, table in tables.items()
    }


def _usable(posts: pl.DataFrame, by_author: bool) -> pl.DataFrame:
    """A post with no point still adds to the text of an author who has one."""
    if not by_author:
        return usable(posts, by_author)
    if not posts["author"].count():
        raise GeolectError("locating authors needs each post's author, and none is given")
    return usable(posts, by_author).filter(pl.col("lat").count().over("author") > 0)
