"""Threads, forks, signals, consoles and the cache of compiled code."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time

import pytest

import geolect
from geolect.runtime.threads import parallel_map

needs_posix = pytest.mark.skipif(os.name != "posix", reason="needs forks and POSIX signals")
GEOLECT = [sys.executable, "-m", "geolect"]


@pytest.fixture(autouse=True)
def two_threads(monkeypatch):
    monkeypatch.setenv("GEOLECT_THREADS", "2")


def test_work_goes_on_in_order_after_a_failure():
    with pytest.raises(ZeroDivisionError):
        list(parallel_map(lambda n: 1 / n, range(50)))
    assert list(parallel_map(abs, range(50))) == list(range(50))


@needs_posix
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("method", ["fusion", "lockde-scop", "nb", "gazetteer"])
def test_a_forked_process_locates_as_its_parent_does(fitted, method):
    model = geolect.load(method) if method == "gazetteer" else fitted(method)
    texts = ["tram to the castle", "", "Paiporta is under water"] * 500
    options = [{}, {"authors": list("abc") * 500}, {"top": 2, "max_radius_km": 2}]

    def work():
        assert sum(parallel_map(abs, range(50))) == 1225
        return [model.locate(texts, **each) for each in options[: 3 if method == "fusion" else 1]]

    expected, (answers, sender) = work(), multiprocessing.Pipe()
    fork = multiprocessing.get_context("fork")
    fork.Process(target=lambda: sender.send(work()), daemon=True).start()
    assert answers.poll(60)
    assert all(ours.equals(theirs) for ours, theirs in zip(expected, answers.recv(), strict=True))


@needs_posix
def test_a_forked_process_can_be_the_first_to_locate(fitted, tmp_path):
    fitted("fusion").save(tmp_path / "model")
    script = """
import os, signal, sys, geolect, polars as pl
pl.concat([pl.DataFrame({"a": [2, 1]})] * 2).sort("a")  # starts polars' threads
if not os.fork():
    signal.alarm(60)
    print(len(geolect.load(sys.argv[1]).locate(["tram"])), flush=True)
    os._exit(0)
os.wait()
"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path / "model"]) == b"1\n"


def test_a_damaged_or_full_cache_costs_only_a_compilation(tmp_path):
    (tmp_path / "doubling.py").write_text(
        "from geolect.runtime.kernels import kernel\n@kernel\ndef double(x): return 2 * x\n"
    )
    script = """
import importlib, pathlib, unittest.mock, doubling
def run():
    double = importlib.reload(doubling).double
    assert double(21) == 42
    return bool(double.stats.cache_hits)
assert [run(), run()] == [False, True]
for ending in ("nbi", "nbc"):
    for size in (0, 40):
        (file,) = pathlib.Path("cache").rglob(f"*.{ending}")
        file.write_bytes(file.read_bytes()[:size])
        assert [run(), run()] == [False, True]
file.unlink()
with unittest.mock.patch("os.replace", side_effect=OSError(28, "No space left on device")):
    assert [run(), run()] == [False, False]
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)


def test_other_scripts_survive_a_narrow_encoding(fitted, tmp_path):
    fitted("prior").save(tmp_path / "model")
    command = [*GEOLECT, "explain", tmp_path / "model", "москва 東京"]
    printed = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "москва" in printed.decode()


@needs_posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_partial_file(tmp_path, name):
    command = [*GEOLECT, "convert", "-", "-o", tmp_path / "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdin.write(b"id,text\n1,a post\n")
        process.stdin.flush()
        while not any(tmp_path.iterdir()) and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(getattr(signal, name))
        assert (process.wait(30), process.stderr.read()) == (130, b"")
    assert not any(tmp_path.iterdir())


@needs_posix
@pytest.mark.parametrize("module", ["logging", "cyclopts", "numpy._core", "polars"])
def test_an_interrupt_during_start_up_is_quiet(module):
    script = f"""
import signal, sys
from geolect.cli import program
sys.addaudithook(
    lambda event, about: event == "import" and about[0] == "{module}" and signal.raise_signal(2)
)
sys.exit(program())
"""
    command = [sys.executable, "-c", script, "convert", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert (process.wait(30), process.stderr.read()) == (130, b"")
