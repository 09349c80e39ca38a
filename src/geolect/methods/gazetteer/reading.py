"""Which words locate each post: those of its text, or else those of its author's profile."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from geolect.core.posts import PROFILE, Posts
from geolect.geo.gazetteer import NamedPlaces, index
from geolect.runtime.arrays import Bools, Ints
from geolect.text.ragged import Counts, offsets_of

Finder = Callable[..., NamedPlaces]  # `find_places` or `find_places_in_file`

_NAMED = 0.2  # with a smaller chance than this, a text names nothing
_SURE = 0.5  # and with a smaller one than this, it gives way to a surer profile
_LONGEST_PROFILE = 60
_SURE_OF_A_WORD = 0.6  # "nice" and "OK" are profiles' locations about half the time
_SEPARATORS = np.array([ord(sign) for sign in "\n,/|-–•·()、،"])


@dataclass(frozen=True, eq=False)
class PostPlaces:
    """The places that each post names, in `texts`: its own, or where `in_profile` its profile."""

    named: NamedPlaces
    texts: list[str]
    in_profile: Bools

    @property
    def counts(self) -> Counts:
        """The probability of each of the gazetteer's places."""
        return Counts(self.named.offsets, self.named.places, self.named.probabilities, len(index()))

    def words(self, entries: Ints) -> np.ndarray:
        """For each post, the words behind one entry of `named`, or None for -1."""
        rows = np.flatnonzero(entries >= 0)
        starts, ends = self.named.starts[entries[rows]], self.named.ends[entries[rows]]
        words = np.full(len(entries), None, object)
        for row, start, end in zip(rows.tolist(), starts.tolist(), ends.tolist(), strict=True):
            words[row] = self.texts[row][start:end]
        return words


def places_in(posts: Posts, find: Finder) -> PostPlaces:
    """What each post names."""
    named, texts = _read_texts(posts.texts, find), posts.texts
    in_profile = np.zeros(len(posts), np.bool_)
    if PROFILE in posts.also:
        profiles = posts.column(PROFILE)
        homes = find(profiles, profile=True)
        in_profile = (named.totals < _SURE) & (homes.totals > named.totals)
        rows = np.arange(len(posts))
        rows[in_profile] += len(posts)
        named = NamedPlaces.concatenate([named, homes]).take(rows)
        both = texts + profiles
        texts = [both[row] for row in rows.tolist()]
    return PostPlaces(named.only(named.totals >= _NAMED), texts, in_profile)


def _read_texts(texts: list[str], find: Finder) -> NamedPlaces:
    """Read each text as a post, unless it is short and has the form of a profile's location."""
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    short = np.flatnonzero(lengths <= _LONGEST_PROFILE)
    short_texts = [texts[row] for row in short.tolist()]
    as_profiles = find(short_texts, profile=True)
    owners, stands_alone = as_profiles.rows, _stand_alone(as_profiles, short_texts, lengths[short])

    rows = np.full(len(texts), -1)
    rows[short[owners[stands_alone]]] = owners[stands_alone]
    others = np.flatnonzero(rows < 0)
    rows[others] = len(short) + np.arange(len(others))
    as_posts = find([texts[row] for row in others.tolist()])
    return NamedPlaces.concatenate([as_profiles, as_posts]).take(rows)


def _stand_alone(named: NamedPlaces, texts: list[str], lengths: Ints) -> Bools:
    """Which names are set off from the rest of their text, or are half of it and likely."""
    joined = "\n".join(["", "", *texts, "", ""]).encode("utf-32-le", "surrogatepass")
    codes, rows = np.frombuffer(joined, np.uint32), named.rows
    origins = offsets_of(lengths + 1)[rows] + 2

    def is_edge(at: Ints, step: int) -> Bools:
        return np.isin(np.where(codes[at] == ord(" "), codes[at + step], codes[at]), _SEPARATORS)

    is_set_off = is_edge(origins + named.starts - 1, -1) & is_edge(origins + named.ends, 1)
    is_half = 2 * (named.ends - named.starts) >= lengths[rows]
    stand_alone: Bools = np.where(is_half, named.totals[rows] >= _SURE_OF_A_WORD, is_set_off)
    return stand_alone & (named.probabilities >= _NAMED / 2)
