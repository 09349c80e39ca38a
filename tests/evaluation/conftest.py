import pytest
from evaluation.villages import Lookup, village_posts


@pytest.fixture
def posts():
    return village_posts()


@pytest.fixture
def data(posts, tmp_path, monkeypatch):
    """The posts as a file in the current folder."""
    monkeypatch.chdir(tmp_path)
    posts.write_csv("posts.csv")
    return "posts.csv"


@pytest.fixture(autouse=True)
def _no_earlier_fits():
    Lookup.fits.clear()
