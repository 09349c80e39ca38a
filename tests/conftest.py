import os
from pathlib import Path

import pytest
from hypothesis import settings

from geolect.cli import main

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared():
    """Real corpora, format samples and reference output, which are not ours to ship."""
    folder = Path(os.environ.get("GEOLECT_SHARED", Path(__file__).parents[2] / "shared"))
    if not folder.is_dir():
        pytest.skip("needs the evaluation data in ../shared (or GEOLECT_SHARED)")
    return folder


@pytest.fixture
def cli(capfd):
    """Run a command in this process, and return its exit status, output and messages."""

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return (status, *capfd.readouterr())

    return run
