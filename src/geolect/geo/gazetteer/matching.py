"""From texts to the places that they name."""

import functools
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from geolect.geo import geonames
from geolect.geo.gazetteer.candidates import FEATURES, Candidates, list_candidates
from geolect.geo.gazetteer.tables import COUNTRY, REGION, Index
from geolect.geo.gazetteer.words import split_words
from geolect.geo.sphere import Bounds
from geolect.runtime.arrays import Bools, Floats, Ints, Records
from geolect.runtime.cache import Arrays, cached_arrays
from geolect.runtime.kernels import lean_kernel, subkernel
from geolect.runtime.threads import parallel_map
from geolect.text.ragged import offsets_of, positions_of
from geolect.text.tokenizer import text_spans

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
MOST_PLACES = 4
_NEGLIGIBLE = 0.01
_FAR_BEHIND = 6.0  # a score this far below the best of its text is passed over
_IN_THE_BOX = 2.0  # added to the score of a place in the area that texts are known to come from
_BELOW_ONE = 1 - 1e-3  # so that rounding cannot take a sum past 1
_EVEN_SPLIT = 0.12  # an area keeps half where the places within have this share of its probability
_BUILT_BY = (
    "geonames",
    *(f"gazetteer/{name}" for name in ("building", "places", "tables", "words")),
)


@dataclass(frozen=True, eq=False)
class NamedPlaces:
    """The places that text `i` may be about lie at `offsets[i]:offsets[i + 1]`, likeliest first.

    A text's probabilities sum to at most 1: the rest is the chance that its words name no place.
    """

    offsets: Ints
    places: Ints  # ids in `index()`, int32
    probabilities: Floats  # float32
    starts: Ints  # the words are `text[start:end]`
    ends: Ints

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return np.diff(self.offsets)

    @property
    def rows(self) -> Ints:
        """The text of each place."""
        return np.arange(len(self), dtype=np.int32).repeat(self.lengths)

    @property
    def totals(self) -> Floats:
        """The chance that each text names a place."""
        return np.bincount(self.rows, self.probabilities, len(self)).astype(np.float32)

    def take(self, texts: Ints) -> "NamedPlaces":
        """Those of the given texts, in the given order."""
        return self._gather(self.offsets[texts], self.lengths[texts])

    def only(self, texts: Bools) -> "NamedPlaces":
        """With the texts that are not marked naming nothing."""
        return self._gather(self.offsets[:-1], np.where(texts, self.lengths, 0))

    def _gather(self, firsts: Ints, lengths: Ints) -> "NamedPlaces":
        at = positions_of(firsts, lengths)
        return NamedPlaces(
            offsets_of(lengths),
            self.places[at],
            self.probabilities[at],
            self.starts[at],
            self.ends[at],
        )

    @staticmethod
    def concatenate(parts: Sequence["NamedPlaces"]) -> "NamedPlaces":
        fields = ("lengths", "places", "probabilities", "starts", "ends")
        lengths, *rest = (np.concatenate([getattr(p, field) for p in parts]) for field in fields)
        return NamedPlaces(offsets_of(lengths), *rest)


@functools.cache
def index() -> Index:
    """The index of all places. The first call on a machine builds it."""

    def build() -> Arrays:
        from geolect.geo.gazetteer.building import build_index

        return build_index()

    packages = (*geonames.PACKAGES, "wordfreq")
    return Index(
        **cached_arrays("gazetteer", packages, [f"geo/{name}" for name in _BUILT_BY], build)
    )


@functools.cache
def fitted_weights(profile: bool) -> Floats:
    """The weight of each of `FEATURES`, as scripts/fit_gazetteer.py found it."""
    table = json.loads(WEIGHTS_FILE.read_bytes())["profile" if profile else "post"]
    return np.array([table.get(name, 0) for name in FEATURES], np.float32)


def find_places(
    texts: Sequence[str], *, profile: bool = False, within: Bounds | None = None
) -> NamedPlaces:
    """The places that each text names, whatever texts come with it.

    With `profile` they are read as what people give as their location, and else as posts.
    `within` leaves only the places in that box.
    """

    def find(span: slice) -> NamedPlaces:
        scored = weigh(texts[span], profile, every=within is not None)
        if within is not None:
            is_inside = within.contains(index().points[scored.candidates["place"]])
            scored.candidates["score"] += np.where(is_inside, _IN_THE_BOX, -np.inf)
        return likeliest(scored)

    index()
    return NamedPlaces.concatenate(list(parallel_map(find, text_spans(texts))))


def weigh(texts: Sequence[str], profile: bool, *, every: bool) -> Candidates:
    """The places that any words of each text may stand for, scored."""
    split = split_words(texts, index().folding)
    return list_candidates(split, index(), fitted_weights(profile), profile, every=every)[0]


def likeliest(scored: Candidates) -> NamedPlaces:
    """Turn scores into probabilities, and keep each text's best few places."""
    kept, offsets = np.empty_like(scored.candidates), np.zeros_like(scored.offsets)
    positions, spare = np.empty(len(index()), np.int32), np.empty(1, kept.dtype)
    _choose(scored, index().traits, positions, spare, Candidates(offsets, kept))
    fields = ("place", "score", "start", "end")
    return NamedPlaces(offsets, *(kept[field][: offsets[-1]].copy() for field in fields))


@lean_kernel
def _choose(
    scored: Candidates, traits: Records, positions: Ints, spare: Records, chosen: Candidates
) -> None:
    """Fill in `chosen`, with probabilities in place of scores.

    `positions` and `spare` are scratch space, and may hold anything at first.
    """
    offsets, candidates = scored
    kept, first = chosen.candidates, 0
    for text in range(len(offsets) - 1):
        # 1. The odds of each place, under the first words that name it.
        total, distinct, highest = 1.0, first, 0.0
        for at in range(offsets[text], offsets[text + 1]):
            highest = max(highest, candidates[at]["score"])
        for at in range(offsets[text], offsets[text + 1]):
            if candidates[at]["score"] < highest - _FAR_BEHIND:
                continue
            place, odds = candidates[at]["place"], math.exp(candidates[at]["score"])
            total += odds
            if not (
                first <= positions[place] < distinct and kept[positions[place]]["place"] == place
            ):
                kept[distinct], positions[place] = candidates[at], distinct
                kept[distinct]["score"] = 0
                distinct += 1
            kept[positions[place]]["score"] += odds

        # 2. Probabilities, without the very small ones.
        end = first
        for at in range(first, distinct):
            kept[at]["score"] *= _BELOW_ONE / total
            if kept[at]["score"] > _NEGLIGIBLE / 4:
                kept[end] = kept[at]
                end += 1
        if end - first > 1:
            _prefer_finest(kept[first:end], traits)

        # 3. The likeliest few, in order.
        for rank in range(first, min(first + MOST_PLACES, end)):
            best = rank
            for at in range(rank + 1, end):
                if kept[at]["score"] > kept[best]["score"]:
                    best = at
            if kept[best]["score"] < _NEGLIGIBLE:
                break
            spare[0] = kept[rank]
            kept[rank] = kept[best]
            kept[best] = spare[0]
            first += 1
        chosen.offsets[text + 1] = first


@subkernel
def _prefer_finest(named: Records, traits: Records) -> None:
    """An area hands its probability to the places named within it, unless they are far less
    likely than it is: "Beira, Mozambique" is about Beira. Countries go first, districts last."""
    for level in range(3):
        for area in named:
            if _level(traits[area["place"]]) != level:
                continue
            within = 0.0
            for other in named:
                if _is_named_within(other, area, traits, level):
                    within += other["score"]
            if within > 0:
                handed = area["score"] / (1 + (_EVEN_SPLIT * area["score"] / within) ** 2)
                for other in named:
                    if _is_named_within(other, area, traits, level):
                        other["score"] *= 1 + handed / within
                area["score"] -= handed


@subkernel
def _level(place: np.void) -> int:
    """0 for a country, 1 for a region, 2 for a district and 3 for a town."""
    if place["kind"] == REGION:
        return 1 if place["region"] < 0 else 2
    return 0 if place["kind"] == COUNTRY else 3


@subkernel
def _is_named_within(inner: np.void, area: np.void, traits: Records, level: int) -> bool:
    """Where the same words name both, a region gives way only to a town that is much of it, and a
    country not at all."""
    place = traits[inner["place"]]
    if (place["country"], place["region"], place["district"])[level] != area["place"]:
        return False
    is_much = level > 0 and place["size"] > traits[area["place"]]["size"] - 1
    return bool(inner["start"] != area["start"] or is_much)
