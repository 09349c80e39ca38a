"""How time and memory grow with the number of posts.

Usage: scale.py [training|streaming] [METHOD]...
"""

import sys

import harness
from generated import growing, paper_size
from harness import header, row, scratch

import geolect


def _train(method, data):
    model = scratch() / f"{method}.geolect"
    return model, harness.geolect("train", data, "-o", model, "--method", method)


def training(methods):
    """Ten times the paper's size, with a vocabulary that keeps growing."""
    header("Training", "Posts", "Seconds", "Times the first", "Peak MB", "Model MB", "Features")
    for method in methods:
        _train(method, growing(1000))  # so that no timed run has to compile
        first = None
        for name, data in ("paper size", paper_size()), ("3,000,000", growing(3_000_000)):
            model, run = _train(method, data)
            first = first or run.seconds
            row(
                *(method, name, f"{run.seconds:.1f}", f"{run.seconds / first:.1f}"),
                *(f"{run.peak_mb:,.0f}", f"{model.stat().st_size / 1e6:.0f}"),
                f"{geolect.load(model).feature_count:,}",
            )


def streaming(methods):
    """One file of a million posts, and the same file ten times over."""
    header("Streaming", "Command", "Posts", "Seconds", "Peak MB")
    million = growing(1_000_000, seed=1)
    copies = [scratch() / f"copy-{number}.parquet" for number in range(10)]
    for copy in copies:
        copy.unlink(missing_ok=True)
        copy.write_bytes(million.read_bytes())
    for method in methods:
        model, _ = _train(method, growing(30_000))
        for command, options in ("locate", ["-o", scratch() / "out.csv"]), ("evaluate", []):
            for files in copies[:1], copies:
                run = harness.geolect(command, model, *files, *options)
                figures = f"{run.seconds:.0f}", f"{run.peak_mb:,.0f}"
                row(method, command, f"{len(files)},000,000", *figures)


if __name__ == "__main__":
    parts = {"training": training, "streaming": streaming}
    for part in [name for name in sys.argv[1:] if name in parts] or parts:
        parts[part](
            [name for name in sys.argv[1:] if name not in parts] or ["fusion", "lockde-scop"]
        )
