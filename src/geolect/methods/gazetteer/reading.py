"""Which words locate each post: those of its text, or else those of its author's profile."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from geolect.core.posts import PROFILE, Posts
from geolect.geo.gazetteer import NamedPlaces, index
from geolect.runtime.arrays import Bools, Ints
from geolect.text.ragged import Counts

Finder = Callable[..., NamedPlaces]  # `find_places` or `find_places_in_file`

_NAMED = 0.2  # with a smaller chance than this, a text names nothing
_SURE = 0.5  # and with a smaller one than this, it gives way to a surer profile
_LONGEST_PROFILE = 60
_SEPARATORS = (",", "/", "|", " -", " |", " /", "、", "،")


@dataclass(frozen=True, eq=False)
class Reading:
    """The places that each post names, in `texts`: its own, or where `in_profile` its profile."""

    named: NamedPlaces
    texts: list[str]
    in_profile: Bools

    @property
    def counts(self) -> Counts:
        """The probability of each of the gazetteer's places."""
        return Counts(self.named.offsets, self.named.places, self.named.probabilities, len(index()))

    def words(self, entries: Ints) -> list[str | None]:
        """For each post, the words behind one entry of `named`, or None for -1."""
        rows = np.flatnonzero(entries >= 0)
        starts, ends = self.named.starts[entries[rows]], self.named.ends[entries[rows]]
        words: list[str | None] = [None] * len(entries)
        for row, start, end in zip(rows.tolist(), starts.tolist(), ends.tolist(), strict=True):
            words[row] = self.texts[row][start:end]
        return words


def read(posts: Posts, find: Finder) -> Reading:
    """What each post names."""
    named, texts = _read_texts(posts.texts, find), posts.texts
    in_profile = np.zeros(len(posts), np.bool_)
    if PROFILE in posts.also:
        profiles = posts.column(PROFILE)
        homes = find(profiles, profile=True)
        in_profile = (named.totals < _SURE) & (homes.totals > named.totals)
        rows = np.arange(len(posts)) + len(posts) * in_profile
        named = NamedPlaces.concatenate([named, homes]).take(rows)
        both = texts + profiles
        texts = [both[row] for row in rows.tolist()]
    return Reading(named.only(named.totals >= _NAMED), texts, in_profile)


def _read_texts(texts: list[str], find: Finder) -> NamedPlaces:
    """Read each text as a post, unless it has the form of a profile's location: it is short, and
    opens with a name that is half of it or is set off from the rest."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    short = np.flatnonzero(lengths <= _LONGEST_PROFILE)
    as_profiles = find([texts[row] for row in short.tolist()], profile=True)
    opening = np.flatnonzero((as_profiles.starts <= 1) & (as_profiles.probabilities >= _NAMED))
    owners, ends = as_profiles.rows[opening], as_profiles.ends[opening]
    stands_alone = 2 * ends >= lengths[short[owners]]
    for at in np.flatnonzero(~stands_alone).tolist():
        stands_alone[at] = texts[short[owners[at]]].startswith(_SEPARATORS, ends[at])

    rows = np.full(len(texts), -1)
    rows[short[owners[stands_alone]]] = owners[stands_alone]
    others = np.flatnonzero(rows < 0)
    rows[others] = len(short) + np.arange(len(others))
    as_posts = find([texts[row] for row in others.tolist()])
    return NamedPlaces.concatenate([as_profiles, as_posts]).take(rows)
