"""Keys: 63-bit hashes that stand for words and their combinations in every process and model.

Saved models hold these keys, so the hash functions are part of the file format.
"""

import numpy as np

from geolect.runtime.arrays import Ints
from geolect.runtime.kernels import lean_kernel, subkernel

_WINDOW = 8
_KEYS_AT_ONCE = 128  # searched side by side, so that their waits for memory overlap


@subkernel
def _mix(state: np.uint64, value: np.uint64) -> np.uint64:
    state = (state ^ value) * np.uint64(0x9E3779B97F4A7C15)
    return state ^ (state >> np.uint64(32))


@subkernel
def _finish(state: np.uint64) -> np.int64:
    return np.int64(_mix(state, np.uint64(0x5BD1E995)) >> np.uint64(1))


@lean_kernel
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


@lean_kernel
def _find(known: Ints, keys: Ints, found: Ints) -> None:
    last, density = len(known) - 1, len(known) / 2.0**63
    for first in range(0, len(keys), _KEYS_AT_ONCE):
        wanted, guesses = keys[first : first + _KEYS_AT_ONCE], found[first : first + _KEYS_AT_ONCE]
        # Keys are spread evenly, so interpolating lands within a step or two of the answer.
        guesses[:] = 0
        for _ in range(4):
            for query in range(len(wanted)):
                step = int((wanted[query] - known[np.uint32(guesses[query])]) * density)
                guesses[query] = max(0, min(guesses[query] + step, last))
        for query in range(len(wanted)):
            # Counting the smaller keys in a window has no branch to mispredict.
            key, start = (
                wanted[query],
                max(0, min(guesses[query] - _WINDOW // 2, last + 1 - _WINDOW)),
            )
            at = start
            for step in range(_WINDOW):
                at += known[np.uint32(min(start + step, last))] < key
            at = min(at, last)
            if at == start or at == start + _WINDOW:
                while at < last and known[at] < key:
                    at += 1
                while at > 0 and known[at] > key:
                    at -= 1
            guesses[query] = at if known[np.uint32(at)] == key else -1


def find(known: Ints, keys: Ints) -> Ints:
    """Each key's position in the sorted, distinct `known`, or -1."""
    found = np.full(len(keys), -1, np.int32)
    if len(known):
        _find(known, keys, found)
    return found
