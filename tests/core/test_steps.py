import gc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from geolect.runtime.steps import run, step_kernel


@step_kernel
def add(values, amount, first, last):
    for row in range(first, last):
        values[row] += amount


@step_kernel
def note(arrays, first, last):
    values, sums = arrays
    for value in values:
        sums[last - 1] += value


@given(st.integers(0, 20), st.integers(1, 9), st.sampled_from([np.int16, np.float64]))
def test_steps_take_turns_on_each_batch(rows, batch_size, dtype):
    values, sums = np.zeros(2 * rows, dtype)[::2], np.zeros(rows)
    run([add(values, 1), note((values, sums)), add(values, 2)], rows, batch_size)
    expected = np.zeros(rows)
    for first in range(0, rows, batch_size):
        last = min(first + batch_size, rows)
        expected[last - 1] = 3 * first + last - first
    assert values.tolist() == [3] * rows
    assert sums.tolist() == expected.tolist()


def test_a_step_keeps_its_arguments_alive():
    sums = np.zeros(1)
    step = note((np.ones(100_000), sums))
    gc.collect()
    others = [np.full(100_000, 9.0) for _ in range(3)]
    run([step], 1, 1)
    assert sums[0] == len(others[0])


@step_kernel
def fail_from_row_two(first, last):
    if last > 2:
        raise ValueError


def test_an_exception_stops_the_steps():
    values = np.zeros(4)
    with pytest.raises(RuntimeError, match="step 1 of 2"):
        run([fail_from_row_two(), add(values, 1)], 4, 2)
    assert values.tolist() == [1, 1, 0, 0]
