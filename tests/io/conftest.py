import json

import pytest

from geolect.io import source
from geolect.io.formats import json_values


@pytest.fixture
def file(tmp_path):
    """Write text, bytes, or a list of JSON values as lines, and return the path."""

    def write(content, name="posts.csv"):
        if isinstance(content, list):
            content = "".join(json.dumps(value) + "\n" for value in content)
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def small_blocks(monkeypatch):
    """Make a small file cross as many block boundaries as a large one."""
    monkeypatch.setattr(source, "BLOCK_BYTES", 200)
    monkeypatch.setattr(json_values, "BLOCK_BYTES", 200)
