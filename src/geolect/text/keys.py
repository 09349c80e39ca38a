"""Keys: 63-bit hashes that stand for words and their combinations in every process and model.

Saved models hold these keys, so the hash functions are part of the file format.
"""

import numpy as np

from geolect.runtime.arrays import Ints
from geolect.runtime.kernels import lean_kernel, subkernel
from geolect.runtime.prefetch import prefetch
from geolect.text.ragged import Ragged, offsets_of

_KEY_BITS = 2**63 - 1


@subkernel
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state ^ value) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ (state >> np.uint64(32))


@subkernel
def _hash(values: Ints, start: int, end: int, salt: int) -> np.int64:
    state = _mix(np.uint64(salt), np.uint64(0x2545F491))
    for at in range(start, end):
        state = _mix(state, np.uint64(values[np.uint64(at)]))
    return np.int64(_mix(state, np.uint64(0x5BD1E995)) >> np.uint64(1))


@lean_kernel
def _hash_spans(values: Ints, starts: Ints, ends: Ints, salt: int, keys: Ints) -> None:
    for span in range(len(keys)):
        keys[span] = _hash(values, starts[span], ends[span], salt)


def span_keys(values: Ints, starts: Ints, ends: Ints, salt: int = 0) -> Ints:
    """A key for each `values[start:end]`. Different salts keep kinds of keys apart."""
    keys = np.empty(len(starts), np.int64)
    _hash_spans(values, starts, ends, salt, keys)
    return keys


def run_keys(rows: Ragged, sizes: Ints, salt: int = 0) -> Ragged:
    """For each row, the keys of all its n-grams of each size."""
    offsets = offsets_of(np.maximum(rows.lengths - sizes[:, None] + 1, 0).sum(axis=0))
    keys = np.empty(offsets[-1], np.int64)
    _hash_runs(rows.offsets, rows.ids, sizes, salt, keys)
    return Ragged(offsets, keys)


@lean_kernel
def _hash_runs(offsets: Ints, values: Ints, sizes: Ints, salt: int, keys: Ints) -> None:
    count = 0
    for row in range(len(offsets) - 1):
        for size in sizes:
            for start in range(offsets[row], offsets[row + 1] - size + 1):
                keys[np.uint64(count)] = _hash(values, start, start + size, salt)
                count += 1


@lean_kernel
def _intern(keys: Ints, slots: Ints, ids: Ints, firsts: Ints) -> int:
    distinct, mask = 0, len(slots) - 1
    for at in range(len(keys)):
        slot = keys[at] & mask
        while slots[slot] >= 0 and keys[firsts[slots[slot]]] != keys[at]:
            slot = (slot + 1) & mask
        if slots[slot] < 0:
            slots[slot], firsts[distinct] = distinct, at
            distinct += 1
        ids[at] = slots[slot]
    return distinct


def intern(keys: Ints) -> tuple[Ints, Ints]:
    """Number distinct keys in order of appearance: each key's id, and each id's first position."""
    slots = np.full(2 << len(keys).bit_length(), -1, np.int32)
    ids, firsts = np.empty(len(keys), np.int32), np.empty(len(keys), np.int64)
    return ids, firsts[: _intern(keys, slots, ids, firsts)].copy()


class KeyFinder:
    """Finds keys among sorted, distinct ones. They are spread evenly, so a key's first bits say
    to within a step or two where it lies."""

    def __init__(self, known: Ints) -> None:
        self._known, bits = known, len(known).bit_length()
        self._shift, self._starts = 63 - bits, np.zeros(2**bits + 1, np.uint32)
        _count_by_first_bits(known, self._shift, self._starts)

    def __len__(self) -> int:
        return len(self._known)

    def __call__(self, keys: Ints) -> Ints:
        """Each key's position, or -1."""
        found = np.full(len(keys), -1, np.int32)
        if len(self._known):
            _find(self._known, self._starts, self._shift, keys, found)
        return found


def find(known: Ints, keys: Ints) -> Ints:
    """For a single search. Keep a `KeyFinder` for more."""
    return KeyFinder(known)(keys)


@lean_kernel
def _count_by_first_bits(known: Ints, shift: int, starts: Ints) -> None:
    for key in known:
        starts[np.uint64((key & _KEY_BITS) >> shift) + np.uint64(1)] += 1
    for at in range(1, len(starts)):
        starts[at] += starts[at - 1]


@lean_kernel
def _find(known: Ints, starts: Ints, shift: int, keys: Ints, found: Ints) -> None:
    last = np.uint32(len(known) - 1)
    for query, key in enumerate(keys):  # a loop of its own, so that the waits for memory overlap
        found[query] = min(starts[np.uint64((key & _KEY_BITS) >> shift)], last)
        prefetch(known, found[query])
    for query, key in enumerate(keys):
        at = np.uint32(found[query])
        for _ in range(2):  # steps that have no branch to mispredict
            at = np.uint32(at + ((known[at] < key) & (at < last)))
        while known[at] < key and at < last:
            at = np.uint32(at + 1)
        found[query] = at if known[at] == key else -1
