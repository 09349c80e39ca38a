"""From texts to the places that they name."""

import functools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from geolect.geo import geonames
from geolect.geo.gazetteer.candidates import FEATURES, Candidates, list_candidates
from geolect.geo.gazetteer.mentions import find_mentions
from geolect.geo.gazetteer.tables import Index
from geolect.geo.gazetteer.words import split_words
from geolect.runtime.arrays import Floats, Ints
from geolect.runtime.cache import Arrays, cached_arrays
from geolect.runtime.kernels import kernel
from geolect.runtime.threads import parallel_map
from geolect.text.ragged import offsets_of
from geolect.text.tokenizer import text_spans

WEIGHTS_FILE = Path(__file__).with_name("weights.json")
MOST_PLACES = 4
_NEGLIGIBLE = 0.01
CHARACTERS_PER_TASK = 250_000
_INDEX_VERSION = 2  # raise it with any change to what `build_index` makes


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
    return Index(**cached_arrays(f"gazetteer-{_INDEX_VERSION}", packages, build))


@functools.cache
def fitted_weights(profile: bool) -> Floats:
    """The weight of each of `FEATURES`, as scripts/fit_gazetteer.py found it."""
    table = json.loads(WEIGHTS_FILE.read_bytes())["profile" if profile else "post"]
    return np.array([table.get(name, 0) for name in FEATURES], np.float32)


def find_places(texts: Sequence[str], *, profile: bool = False) -> NamedPlaces:
    """The places that each text names, whatever texts come with it.

    With `profile` they are read as what people give as their location, and else as posts.
    """
    index()
    parts = parallel_map(
        lambda span: likeliest(weigh(texts[span], profile)), text_spans(texts, CHARACTERS_PER_TASK)
    )
    return NamedPlaces.concatenate(list(parts))


def weigh(texts: Sequence[str], profile: bool) -> Candidates:
    """Every place that any words of each text may stand for, scored."""
    mentions = find_mentions(split_words(texts, index().folding), index(), profile)
    return list_candidates(mentions, index(), fitted_weights(profile))[0]


def likeliest(scored: Candidates) -> NamedPlaces:
    """Turn scores into probabilities, and keep each text's best few places."""
    room = min(len(scored.candidates), MOST_PLACES * (len(scored.offsets) - 1))
    offsets, chosen, chances = (
        np.zeros_like(scored.offsets),
        np.empty(room, np.int64),
        np.empty(room, np.float32),
    )
    _choose(scored, np.empty(len(scored.candidates)), offsets, chosen, chances)
    kept = scored.candidates[chosen[: offsets[-1]]]
    return NamedPlaces(offsets, kept["place"], chances[: len(kept)], kept["start"], kept["end"])


@kernel
def _choose(scored: Candidates, odds: Floats, offsets: Ints, chosen: Ints, chances: Floats) -> None:
    candidates, count = scored.candidates, 0
    for text in range(len(offsets) - 1):
        own = range(scored.offsets[text], scored.offsets[text + 1])
        total = 1.0
        for at in own:
            odds[at] = np.exp(candidates[at]["score"])
            total += odds[at]
        for _ in range(min(MOST_PLACES, len(own))):
            best = own.start
            for at in own:
                if odds[at] > odds[best]:
                    best = at
            together = 0.0  # a place may be named more than once
            for at in own:
                if candidates[at]["place"] == candidates[best]["place"]:
                    together += odds[at]
                    odds[at] = 0
            if together < _NEGLIGIBLE * total:
                break
            chance, rank = np.float32(together / total * (1 - 1e-6)), count
            while rank > offsets[text] and chances[rank - 1] < chance:
                chosen[rank], chances[rank] = chosen[rank - 1], chances[rank - 1]
                rank -= 1
            chosen[rank], chances[rank] = best, chance
            count += 1
        offsets[text + 1] = count
