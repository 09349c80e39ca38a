"""All that counting keeps of a stream of posts. Its size does not depend on their number.

A part is one period of one group. `members` is a SciPy matrix of rows by parts: a post is in one
part, and an author is shared among those of their posts.
"""

from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import block_diag, csr_array, diags_array

from geolect.geo.places import Places
from geolect.insight.areas import ELSEWHERE, Areas
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.threads import spans

SAMPLE_SIZE = 20_000
_AUTHOR_SLOTS = 2**20
_ENTRIES_AT_ONCE = 2**22
_BACKLOG = 100_000


class PlaceTotals:
    """Sums of the probabilities at a model's own places, and a sample of the rows.

    names, shares: the areas that those places lie in, and each place's share in each.
    After the last place, and the last area, comes one for elsewhere.
    """

    def __init__(self, places: Places, areas: Areas) -> None:
        self.places, self._sums = places, np.zeros((0, len(places) + 1))
        names, shares = areas.shares_of(places)
        self.names = names.append(pl.Series([ELSEWHERE]))
        self.shares = block_diag([shares, csr_array([[1]])], "csr")
        self._single_shares = self.shares.astype(np.float32)
        self._moments = np.zeros((2, len(self.names)))
        own = np.append(places.areas, places.area_count)
        self._to_own_areas = csr_array((np.ones(len(own), np.float32), (np.arange(len(own)), own)))
        # The sample is the rows with the lowest random keys.
        self._random, self._highest_key = np.random.default_rng(0), 1.0
        nothing = np.zeros((0, places.area_count + 1), np.float32)
        self._kept = [(np.zeros(0), np.zeros(0, np.int32), nothing)]

    def add(self, members: Any, weights: Floats, scale: Floats, elsewhere: Floats) -> None:
        """Take in rows whose probabilities are `weights` times `scale`, and `elsewhere`."""
        present, sums = np.unique(members.indices), self.sums(members.shape[1])
        by_part = members[:, present].T
        sums[present, :-1] += (by_part @ diags_array(scale)).astype(np.float32) @ weights
        sums[present, -1] += by_part @ elsewhere

        keys = self._random.random(len(weights))
        sampled = (keys < self._highest_key) & (np.diff(members.indptr) > 0)
        if not sampled.any():
            return
        parts = members.indices[members.indptr[:-1][sampled]]
        # SciPy would copy an array of C's order for each product below.
        dense = np.empty((len(parts), weights.shape[1] + 1), np.float32, order="F")
        dense[:, :-1] = weights[sampled] * scale[sampled, None].astype(np.float32)
        dense[:, -1] = elsewhere[sampled]
        for span in spans(len(dense), _ENTRIES_AT_ONCE // len(self.names) + 1):
            in_areas = dense[span] @ self._single_shares
            self._moments += in_areas.sum(axis=0), np.square(in_areas).sum(axis=0)
        self._kept.append((keys[sampled], parts, dense @ self._to_own_areas))
        if sum(len(keys) for keys, _, _ in self._kept) > 1.25 * SAMPLE_SIZE:
            self.sample()
            self._highest_key = self._kept[0][0][-1]

    def sums(self, parts: int) -> Floats:
        """The sums so far, of shape (parts, places)."""
        if (lacking := parts - len(self._sums)) > 0:
            self._sums = np.pad(self._sums, ((0, max(lacking, len(self._sums) // 2)), (0, 0)))
        return self._sums[:parts]

    def sample(self) -> tuple[Ints, Floats]:
        """For a random sample of the rows, a part and the probabilities of `places.areas`."""
        keys, parts, rows = (np.concatenate(each) for each in zip(*self._kept, strict=True))
        lowest = np.argsort(keys)[:SAMPLE_SIZE]
        self._kept = [(keys[lowest], parts[lowest], rows[lowest])]
        return self._kept[0][1:]

    def uncertainty(self) -> Floats:
        """For each area, Σ p (1 - p) / Σ p: 0 if only sure posts count there, 1 if only unsure."""
        sums, squares = self._moments
        unsure: Floats = np.clip(1 - squares / np.maximum(sums, 1e-30), 0, 1)
        return unsure


class GroupSums:
    """The sums of the columns `values`, for each distinct row of `keys` in order of appearance."""

    def __init__(self, keys: dict[str, Any], values: list[str]) -> None:
        self._keys = list(keys)
        self._tables = [pl.DataFrame(schema=keys | dict.fromkeys(values, pl.Float64))]

    def add(self, rows: pl.DataFrame) -> None:
        """A column of values that `rows` lack counts as 0."""
        self._tables.append(rows)
        # Merging only when the backlog has doubled the size keeps the total work linear.
        if sum(map(len, self._tables[1:])) > max(len(self._tables[0]), _BACKLOG):
            self.table()

    def table(self) -> pl.DataFrame:
        rows = pl.concat(self._tables, how="diagonal_relaxed")
        self._tables = [rows.group_by(self._keys, maintain_order=True).sum()]
        return self._tables[0]


class AuthorRepeats:
    """How often one author has several posts in one part."""

    def __init__(self) -> None:
        self._posts, self._posts_by = 0, np.zeros(_AUTHOR_SLOTS)

    def add(self, authors: pl.Series, parts: Ints) -> None:
        self._posts += len(authors)
        pairs = pl.DataFrame({"author": authors.cast(pl.String).replace("", None), "part": parts})
        np.add.at(self._posts_by, pairs.drop_nulls().hash_rows().to_numpy() % _AUTHOR_SLOTS, 1)

    def fellow_posts(self) -> float:
        """How many other posts the author of a post has in its part, on average."""
        named = self._posts_by.sum()
        sharing_by_chance = named * (named - 1) / _AUTHOR_SLOTS
        pairs = self._posts_by @ self._posts_by - named - sharing_by_chance
        return max(float(pairs), 0) / max(self._posts, 1)
