import multiprocessing
import os

import pytest

from geolect.runtime.threads import parallel_map


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("GEOLECT_THREADS", "2")


def test_work_goes_on_in_order_after_a_failure():
    with pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda n: 1 / n, range(50)))
    assert list(parallel_map(abs, range(50))) == list(range(50))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_gets_threads_of_its_own():
    def work():
        assert sum(parallel_map(abs, range(50))) == 1225

    work()
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0
