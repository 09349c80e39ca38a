"""Telling that a file is the training data, without being able to tell that of any one post.

This is a count sketch (Charikar, Chen and Farach-Colton, 2002). Each distinct text adds 1 or -1 to
one sum that it shares with about 15 others, whose noise is four times its own part. Only hundreds
of texts together stand out from that.
"""

import math
import zlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from geolect.runtime.arrays import Ints
from geolect.runtime.records import check_array, require, stored

_TEXTS_PER_SUM = 16
_FEWEST_SUMS = 6
_MOST_SUMS = 2**18
_SURE_AT = 3.7  # standard deviations, which chance passes once in 10,000


def fingerprints(texts: Iterable[str]) -> Ints:
    """A uint32 for each text. It ignores white space, which file formats treat differently.

    Points are left out on purpose: whoever knew one person's many texts could try points in turn.
    """
    squeezed = ("".join(text.split()).encode(errors="replace") for text in texts)
    return np.fromiter(map(zlib.crc32, squeezed), np.uint32)


@stored("sketch")
@dataclass(frozen=True, eq=False)
class Sketch:
    """texts: how many distinct texts were added to `sums`."""

    texts: int
    sums: Ints

    @classmethod
    def of(cls, prints: Ints) -> "Sketch | None":
        """The sketch of some `fingerprints`, or None if they are too few to hide each other."""
        distinct = np.unique(prints)
        size = min(len(distinct) // _TEXTS_PER_SUM, _MOST_SUMS)
        if size < _FEWEST_SUMS:
            return None
        return cls(len(distinct), _signed_sums(distinct, size).astype(np.int16))

    def share_of(self, prints: Ints) -> float:
        """The estimated share of these texts that were added; 0 where chance could explain it."""
        distinct = np.unique(prints)
        own, other = self.sums.astype(np.float64), _signed_sums(distinct, len(self.sums)) * 1.0
        agreement = float(own @ other)
        if agreement <= 0:
            return 0.0
        # The correlation of the two sketches, as a normal deviate (Wallace, 1959).
        unexplained = 1 - agreement**2 / float((own @ own) * (other @ other))
        if unexplained > math.exp(-(_SURE_AT**2) / (len(own) - 1.5)):
            return 0.0
        shared = self.texts * agreement / float(own @ own)
        return min(1.0, shared / len(distinct))

    def check(self) -> None:
        check_array("the sketch", self.sums, np.int16, (None,), -self.texts, self.texts)
        size = min(self.texts // _TEXTS_PER_SUM, _MOST_SUMS)
        require(len(self.sums) == size >= _FEWEST_SUMS, "the sketch has the wrong length")


def _signed_sums(prints: Ints, size: int) -> Ints:
    # A CRC is linear, so similar texts have related ones. SplitMix64's finaliser undoes that.
    mixed = prints.astype(np.uint64)
    mixed = (mixed ^ mixed >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> 27) * np.uint64(0x94D049BB133111EB)
    mixed ^= mixed >> 31
    slots = (mixed % (2 * size)).astype(np.int64)
    added, taken = np.bincount(slots, minlength=2 * size).reshape(2, size)
    sums: Ints = added - taken
    return sums
