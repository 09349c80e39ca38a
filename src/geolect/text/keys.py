"""Keys: 63-bit hashes that stand for words and their combinations in every process and model.

Saved models hold these keys, so the hash functions are part of the file format.
"""

import numpy as np

from geolect.runtime.arrays import Ints
from geolect.runtime.kernels import kernel, subkernel

_KEYS_AT_ONCE = 128  # searched side by side, so that their waits for memory overlap


@subkernel
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state ^ value) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ (state >> np.uint64(32))


@subkernel
def _finish(state: np.uint64) -> np.int64:
    return np.int64(_mix(state, np.uint64(0x5BD1E995)) >> np.uint64(1))


@kernel
def _hash_spans(values: Ints, starts: Ints, ends: Ints, salt: int, keys: Ints) -> None:
    for span in range(len(keys)):
        state = _mix(np.uint64(salt), np.uint64(0x2545F491))
        for at in range(starts[span], ends[span]):
            state = _mix(state, np.uint64(values[at]))
        keys[span] = _finish(state)


def span_keys(values: Ints, starts: Ints, ends: Ints, salt: int = 0) -> Ints:
    """A key for each `values[start:end]`. Different salts keep kinds of keys apart."""
    keys = np.empty(len(starts), np.int64)
    _hash_spans(values, starts, ends, salt, keys)
    return keys


@kernel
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


@kernel
def _find(known: Ints, keys: Ints, found: Ints) -> None:
    last, density = len(known) - 1, len(known) / 2.0**63
    for first in range(0, len(keys), _KEYS_AT_ONCE):
        queries = range(first, min(first + _KEYS_AT_ONCE, len(keys)))
        # Keys are spread evenly, so interpolating lands within a step or two of the answer.
        for query in queries:
            found[query] = 0
        for _ in range(5):
            for query in queries:
                step = int((keys[query] - known[np.uint32(found[query])]) * density)
                found[query] = max(0, min(found[query] + step, last))
        for query in queries:
            key, at = keys[query], found[query]
            while at < last and known[at] < key:
                at += 1
            while at > 0 and known[at] > key:
                at -= 1
            found[query] = at if known[at] == key else -1


def find(known: Ints, keys: Ints) -> Ints:
    """Each key's position in the sorted, distinct `known`, or -1."""
    found = np.full(len(keys), -1, np.int32)
    if len(known):
        _find(known, keys, found)
    return found
