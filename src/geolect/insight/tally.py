"""All that counting keeps of a stream of posts. Its size does not depend on their number."""

from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import csr_array

from geolect.geo.places import Places
from geolect.runtime.arrays import Floats
from geolect.runtime.threads import spans

SAMPLE_SIZE = 20_000
_AUTHOR_SLOTS = 2**20
_ENTRIES_AT_ONCE = 2**22


class Tally:
    """count: how many posts there were. totals: the sum of their probabilities, for each place."""

    def __init__(self, places: Places, shares: Any) -> None:
        """`shares` is the matrix of places by the areas that are counted in."""
        self.count, self.totals = 0, np.zeros(len(places))
        self._shares, self._moments = shares, np.zeros((2, shares.shape[1]))
        ones = np.ones(len(places), np.float32)
        self._zones = csr_array((ones, (np.arange(len(places)), places.areas)))
        # The sample is the posts with the lowest random keys.
        self._random, self._highest_key = np.random.default_rng(0), 1.0
        self._kept = [(np.zeros(0), np.zeros((0, places.area_count), np.float32))]
        self._posts_by = np.zeros(_AUTHOR_SLOTS)

    def add(self, dense: Floats) -> None:
        """Take in rows of probabilities over the places."""
        self.count += len(dense)
        self.totals += dense.sum(axis=0)
        keys = self._random.random(len(dense))
        sampled = keys < self._highest_key
        if not sampled.any():
            return
        dense = dense[sampled]
        for span in spans(len(dense), _ENTRIES_AT_ONCE // self._shares.shape[1] + 1):
            in_areas = dense[span] @ self._shares
            self._moments += in_areas.sum(axis=0), np.square(in_areas).sum(axis=0)
        self._kept.append((keys[sampled], dense @ self._zones))
        if sum(len(keys) for keys, _ in self._kept) > 1.25 * SAMPLE_SIZE:
            self._thin()
            self._highest_key = self._kept[0][0][-1]

    def add_authors(self, authors: pl.Series) -> None:
        """Note who wrote a batch of the posts."""
        named = authors.cast(pl.String).replace("", None).drop_nulls()
        np.add.at(self._posts_by, named.hash().to_numpy() % _AUTHOR_SLOTS, 1)

    @property
    def sample(self) -> Floats:
        """For a random sample of the posts, the probability of each of the places' own areas."""
        self._thin()
        return self._kept[0][1]

    def uncertainty(self) -> Floats:
        """For each area, Σ p (1 - p) / Σ p: 0 if only sure posts count there, 1 if only unsure."""
        sums, squares = self._moments
        unsure: Floats = np.clip(1 - squares / np.maximum(sums, 1e-30), 0, 1)
        return unsure

    def fellow_posts(self) -> float:
        """How many other posts the author of a post has, on average."""
        named = self._posts_by.sum()
        sharing_by_chance = named * (named - 1) / _AUTHOR_SLOTS
        pairs = self._posts_by @ self._posts_by - named - sharing_by_chance
        return max(float(pairs), 0) / max(self.count, 1)

    def _thin(self) -> None:
        keys, rows = (np.concatenate(part) for part in zip(*self._kept, strict=True))
        lowest = np.argsort(keys)[:SAMPLE_SIZE]
        self._kept = [(keys[lowest], rows[lowest])]
