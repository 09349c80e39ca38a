"""The layout of the index, which `building` writes and the matcher reads."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from geolect.runtime.arrays import Floats, Ints, Records
from geolect.text.keys import KeyFinder
from geolect.text.ragged import Ragged

TOWN, REGION, COUNTRY = range(3)

# A slot of the hash table stands for a name, the first words of one, or a common word.
SLOT = np.dtype(
    [
        ("check", np.uint32),  # part of the key; 0 in an empty slot
        ("first", np.int32),  # its places are `entries[first : first + count]`, largest first
        ("next_letters", np.uint32),  # bit `letter % 32` for each letter that a name goes on with
        ("count", np.uint8),
        ("role", np.uint8),
        ("size", np.uint8),  # ten times log10 of the largest place's people, codes aside
        ("zipf", np.uint8),  # ten times its highest Zipf frequency, as one word
        ("usual_zipf", np.uint8),  # the same in the language where it is eighth commonest
        ("language", np.uint8),  # where it is commonest, counted from 1
    ]
)
PREPOSITION, GENERIC, HAS_CODE, PHRASE, ALSO_ENGLISH = 1, 2, 4, 8, 16  # `role` bits
ENGLISH = 1
SIEVE_BITS = 23
OVERFLOW = 256  # slots past the last that a key can point at, so that a search never wraps

# An entry joins a name to a place.
ENTRY = np.dtype([("place", np.int32), ("form", np.uint8)])
# An entry's form: the main name, one in another script, the same without "City" or the like,
# another name that begins as the main one does, any other, a country's everyday initials, and
# any other abbreviation.
MAIN, OTHER_SCRIPT, SHORTENED, AKIN, ALIAS, INITIALS, CODE = range(7)

# A word's likeliest language, and ten times log10 of its uses in a billion words of it.
FREQUENCY = np.dtype([("language", np.uint8), ("zipf", np.uint8)])

# What the matcher reads of a place, side by side in memory.
TRAITS = np.dtype(
    [
        ("languages", np.uint64),  # a bit for each official language of its country
        *((axis, np.float32) for axis in "xyz"),
        ("size", np.float32),  # log10 of its people
        ("fame", np.float32),  # log10 of the number of its names, for a town
        ("coverage", np.float32),  # log10 of its country's listed towns per 10,000 of their people
        ("district", np.int32),  # the places that hold it, or -1
        ("region", np.int32),
        ("country", np.int32),
        ("kind", np.uint8),
    ],
    align=True,
)


@dataclass(frozen=True, eq=False)
class Index:
    """The world's places, by id, and the tables that find them by name. All are read-only."""

    points: Floats  # (n, 2); a region's or country's is where its people crowd
    spread_km: Floats  # root mean square distance of its people from its point
    geometry: Floats  # that of `Spots`, which would take 40 ms to work out
    population: Ints  # a region's or country's is that of its towns
    traits: Records
    name_offsets: Ints
    name_bytes: Ints
    folding: Ints
    slots: Records
    sieve: Ints  # a bit for the first `SIEVE_BITS` bits of each key in `slots`
    entries: Records
    languages: np.ndarray  # their codes, of which the first is empty
    word_keys: Ints
    word_frequencies: Records

    def __len__(self) -> int:
        return len(self.points)

    @property
    def kind(self) -> Ints:
        """`TOWN`, `REGION` or `COUNTRY`."""
        return self.traits["kind"]

    def names(self, places: Ints) -> list[str]:
        """The main name of each of `places`."""
        return Ragged(self.name_offsets, self.name_bytes).strings(places)

    def frequencies(self, keys: Ints) -> Records:
        """The `FREQUENCY` of each of the tokeniser's `Words.keys`: zeros below Zipf 3."""
        rows = self._word_finder(keys)
        packed = self.word_frequencies.view(np.uint16)  # NumPy is slow to copy records
        return np.where(rows >= 0, packed.take(rows), 0).view(FREQUENCY)

    @cached_property
    def _word_finder(self) -> KeyFinder:
        return KeyFinder(self.word_keys)
