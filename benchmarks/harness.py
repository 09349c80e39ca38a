"""What the benchmarks share: the corpora's location, timing whole commands, printing results."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

SHARED = Path(os.environ.get("GEOLECT_SHARED", Path(__file__).resolve().parents[2] / "shared"))
GEOLECT = [sys.executable, "-m", "geolect"]
RADIUS_KM = {"barcelona": 1, "london": 1, "hefei": 1, "bcms": 30, "world": 161, "geotext": 161}


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_mb: float
    output: str


def corpus(name, split):
    """The path of one split of an evaluation corpus."""
    path = SHARED / "corpora" / f"{name}.{split}.parquet"
    if not path.exists():
        sys.exit(f"{path} is missing. Point GEOLECT_SHARED at the evaluation data.")
    return path


def scratch():
    """Where generated inputs and models are kept between runs. GEOLECT_SCRATCH moves it."""
    folder = Path(os.environ.get("GEOLECT_SCRATCH", Path(tempfile.gettempdir()) / "geolect-bench"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def run(*command, repeat=1):
    """Time a whole process, start-up included: the median of `repeat` runs, and the peak memory."""
    runs = [_run_once([str(part) for part in command]) for _ in range(repeat)]
    seconds = statistics.median(one.seconds for one in runs)
    return Run(seconds, max(one.peak_mb for one in runs), runs[-1].output)


def geolect(*arguments, repeat=1):
    return run(*GEOLECT, *arguments, repeat=repeat)


def timed(work, repeat=1):
    """The median seconds that `work()` takes in this process, and its last result."""
    seconds = []
    for _ in range(repeat):
        started = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds), result


def row(*cells):
    """Print one row of a Markdown table."""
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


# Linux starts a child's peak memory at its parent's, so a small process stands between them.
_LAUNCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.run(sys.argv[1:]).returncode
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print("\\n", time.perf_counter() - started, peak, file=sys.stderr)
sys.exit(status)
"""


def _run_once(command):
    done = subprocess.run(
        [sys.executable, "-c", _LAUNCHER, *command], capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    seconds, peak = map(float, done.stderr.split()[-2:])
    return Run(seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), done.stdout)
