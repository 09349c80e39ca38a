"""The cache of arrays."""

import subprocess
import sys

import numpy as np
import pytest

from geolect.runtime.cache import cached_arrays

ARRAYS = {
    "numbers": np.arange(999.0).reshape(3, -1).T,
    "none": np.zeros(0, np.uint8),
    "records": np.array([(1, 2.5)], [("a", np.uint8), ("b", np.float32)]),
}


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Load the arrays through an empty cache, check them, and say whether they were built."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def run():
        builds = []
        found = cached_arrays("test", ["numpy"], ["geo/towns"], lambda: builds.append(1) or ARRAYS)
        assert list(found) == list(ARRAYS)
        for name, array in found.items():
            assert np.array_equal(array, ARRAYS[name]) and not array.flags.writeable
        return bool(builds)

    return run


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[:-9],
        lambda content: content[:4096],
        lambda content: bytes(len(content)),
        lambda content: content[:3000] + b"?" + content[3001:],
    ],
)
def test_arrays_are_built_once_and_again_if_damaged(load, tmp_path, damage):
    assert load() and not load()
    (cached,) = tmp_path.glob("geolect/*")
    cached.write_bytes(damage(cached.read_bytes()))
    assert load() and not load()


def test_a_cache_that_cannot_be_written_changes_nothing(load, tmp_path):
    (tmp_path / "geolect").touch()  # a file, where the folder should be
    assert load() and load()


def test_processes_may_build_at_once(load, tmp_path):
    program = (
        "import time, numpy; from geolect.runtime.cache import cached_arrays\n"
        "build = lambda: time.sleep(0.3) or {'a': numpy.ones(10**6)}\n"
        "assert cached_arrays('shared', [], [], build)['a'].sum() == 10**6"
    )
    builders = [subprocess.Popen([sys.executable, "-c", program]) for _ in range(3)]
    assert [builder.wait() for builder in builders] == [0, 0, 0]
    assert len(list(tmp_path.glob("geolect/*"))) == 1
