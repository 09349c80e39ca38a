import functools

import lisbon
import pytest

import geolect

QUICK = {"geonn": ["max_epochs=3"], "fasttext": ["epochs=3", "grid=10"]}
EXTRAS = {"geonn": "torch", "fasttext": "fasttext"}


@pytest.fixture(scope="session")
def fitted():
    """A model of each method, with labels, trained on first use."""

    @functools.cache
    def fit(method, by_author=False):
        pytest.importorskip(EXTRAS.get(method, "geolect"))
        posts = lisbon.posts(600)
        model = geolect.create(method, QUICK.get(method, ()), by_author=by_author)
        texts = posts["text"] + " @" + posts["author"].shift(1).fill_null("")
        return model.fit(
            texts, posts["lat", "lon"], authors=posts["author"], labels=posts["district"]
        )

    return fit
