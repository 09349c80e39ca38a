"""Lanes beside NumPy, on rows of every length."""

import os
import platform
import subprocess
import sys

import numpy as np
import pytest
from fusion import plain_fusion as plain
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numba import TypingError, njit

from geolect.runtime.simd import rows
from geolect.runtime.simd.lanes import (
    LANES,
    count_true,
    load,
    sqrt,
    store,
    true_lanes,
    where,
    within,
)

GUARD = 7


def floats(least=-100, most=100):
    return arrays(np.float32, st.integers(1, 50), elements=st.floats(least, most, width=32))


def guarded(length):
    """A row, and the same with the memory after it."""
    whole = np.full(length + LANES, GUARD, np.float32)
    return whole[:length], whole


@njit
def arithmetic(values, codes, out):
    for at in range(0, len(out), LANES):
        value, code = load(values, at), load(codes, at)
        mixed = (code >> 8) * value - (code & 255) + 1 / sqrt(1 + value * value)
        store(out, at, where((value > -9) & (value <= 9), mixed, min(max(value, -20), 30)))


@given(floats(), st.data())
def test_arithmetic(values, data):
    codes = data.draw(arrays(np.uint16, len(values)))
    out, whole = guarded(len(values))
    arithmetic(values, codes, out)
    mixed = (codes >> 8) * values - (codes & 255) + 1 / np.sqrt(1 + values * values)
    expected = np.where((values > -9) & (values <= 9), mixed, values.clip(-20, 30))
    assert out == pytest.approx(expected, abs=1e-3)
    assert (whole[len(out) :] == GUARD).all()


@njit
def summaries(values):
    count, positions = 0, []
    for at in range(0, len(values), LANES):
        is_small = within(values, at) & (load(values, at) < 1)
        count += count_true(is_small)
        for lane in true_lanes(is_small):
            positions.append(at + lane)
    best = rows.position_of_largest(values)
    return count, positions, rows.sum_of(values), rows.largest_in(values), best


@given(floats())
def test_summaries_read_nothing_beyond_the_row(values):
    row, _ = guarded(len(values))
    row[:] = values
    count, positions, summed, largest, best = summaries(row)
    assert (count, positions) == ((row < 1).sum(), np.flatnonzero(row < 1).tolist())
    assert (largest, best) == (row.max(), row.argmax())
    assert summed == pytest.approx(row.sum(), abs=0.01)


@njit
def taken(values, positions, out):
    rows.take(values, positions, out)


@given(floats(), st.lists(st.integers(0, 99), max_size=40))
def test_taking_uses_only_the_positions_that_it_needs(values, drawn):
    positions = np.array([at % len(values) for at in drawn] + [2**30] * LANES, np.int32)
    out, whole = guarded(len(drawn))
    taken(values, positions, out)
    assert np.array_equal(whole, [*values[positions[: len(drawn)]], *[GUARD] * LANES])


@njit
def nearest(axes, vector, scratch):
    return rows.nearest_column(axes, vector, scratch)


@given(st.integers(1, 50), st.integers(0, 99))
def test_the_nearest_column(count, seed):
    points = np.random.default_rng(seed).normal(size=(count + 1, 3)).astype(np.float32)
    found = nearest(points[1:].T.copy(), points[0], rows.aligned(count))
    assert found == np.linalg.norm(points[1:] - points[0], axis=1).argmin()


@njit
def logarithms(values, natural, straight):
    for at in range(0, len(values), LANES):
        store(natural, at, rows.quick_log(load(values, at)))
        store(straight, at, rows.straight_log2(load(values, at)))


@given(floats(2.0**-100, 2.0**100))
def test_the_quick_logarithms(values):
    natural, straight = np.empty((2, len(values)), np.float32)
    logarithms(values, natural, straight)
    assert natural == pytest.approx(np.log(values), abs=0.006)
    assert straight == pytest.approx(plain.straight_log2(values.astype(float)), abs=1e-4)


@pytest.mark.parametrize("unfit", [np.ones(20), np.ones(40, np.float32)[::2]])
def test_an_array_that_lanes_would_misread_is_refused(unfit):
    with pytest.raises(TypingError):
        summaries(unfit)


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names an x86 processor")
def test_a_processor_with_only_narrow_vectors():
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", "not processor"]
    old = os.environ | {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": ""}
    done = subprocess.run(command, env=old, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
