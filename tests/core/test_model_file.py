import io
import json
import zipfile
from pathlib import Path

import lisbon
import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import geolect
from geolect import GeolectError

RELEASED = sorted(Path(__file__).parent.glob("released/*/*.zip"))


@pytest.fixture
def saved(fitted, tmp_path):
    def save(method):
        fitted(method).save(path := tmp_path / "model.geolect")
        return path

    return save


def released(path):
    with zipfile.ZipFile(path) as archive:
        return archive.read("model.geolect")


def rewritten(path, change):
    buffer = io.BytesIO()
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(buffer, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return buffer.getvalue()


@pytest.mark.parametrize("method", geolect.METHODS)
def test_a_loaded_model_answers_as_the_original(method, fitted, saved, tmp_path):
    model, loaded = fitted(method), geolect.load(path := saved(method))
    assert repr(loaded) == repr(model)
    loaded.save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()
    word = st.sampled_from([*lisbon.SPOTS, *lisbon.COMMON]) | st.text(max_size=5)

    @given(st.lists(st.lists(word, max_size=6).map(" ".join), max_size=4))
    def check(texts):
        located = loaded.locate(texts)
        assert_frame_equal(located, model.locate(texts), check_exact=True)
        assert located["pred_lat"].is_finite().sum() == len(texts)

    check()


@pytest.mark.parametrize("method", geolect.METHODS)
def test_a_model_holds_no_author_and_no_private_point(method, saved):
    content = saved(method).read_bytes()
    for encoding in ("utf-8", "utf-32-le"):
        assert "person0x".encode(encoding) not in content
    for latitude in lisbon.posts(600)["lat"]:
        assert np.float64(latitude).tobytes() not in content
        assert repr(latitude).encode() not in content


@pytest.mark.parametrize("path", RELEASED, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_released_models_still_open_and_answer_alike(path, tmp_path):
    model = geolect.load(released(path))
    model.save(tmp_path / "again")
    again = geolect.load(tmp_path / "again")
    for case in json.loads(path.with_suffix(".json").read_text("utf-8")):
        located = model.locate(**case["asked"])
        assert_frame_equal(again.locate(**case["asked"]), located, check_exact=True)
        assert_alike(located, pl.DataFrame(case["answer"], strict=False))


def assert_alike(located, expected):
    """Every column but the names of places, which come from the gazetteer and not the model."""
    assert [name for name in located.columns if name in expected.columns] == expected.columns
    expected = expected.drop("nearest_town", "nearest_region", "nearest_town_km")
    for name in expected.columns:
        tolerance = 1e-5 if name.endswith(("_lat", "_lon")) else 1e-3  # a metre, or 0.1%
        wanted = expected[name].to_list()
        assert located[name].to_list() == pytest.approx(wanted, abs=1.1 * tolerance), name


def test_a_model_of_format_1_is_not_called_private():
    model = geolect.load(released(RELEASED[0]))
    assert (model.private, model.held_out_, model.sketch_) == (False, None, None)


def test_format_1_may_hold_a_number_for_true(tmp_path):
    (path := tmp_path / "model").write_bytes(released(RELEASED[0]))
    changed = rewritten(
        path, lambda _, data: data.replace(b'"by_author": false', b'"by_author": 1')
    )
    assert geolect.load(changed).by_author is True


def test_damage_anywhere_is_refused_or_harmless(saved):
    content = saved("fusion").read_bytes()
    expected = geolect.load(content).locate(["castle"])

    @given(st.integers(0, len(content) - 1), st.booleans())
    def check(at, cut):
        broken = content[:at] + (b"" if cut else bytes([content[at] ^ 0x55]) + content[at + 1 :])
        try:
            assert_frame_equal(geolect.load(broken).locate(["castle"]), expected)
        except GeolectError as error:
            assert "damaged" in str(error) or "limit" in str(error)

    check()


def test_a_newer_format_is_refused(saved):
    def newer(name, data):
        return json.dumps(json.loads(data) | {"geolect_format": 99}) if "json" in name else data

    with pytest.raises(GeolectError, match="newer release"):
        geolect.load(rewritten(saved("prior"), newer))


def test_a_pickle_inside_is_refused(saved):
    np.save(pickled := io.BytesIO(), np.array([{}], dtype=object))
    with pytest.raises(GeolectError, match="damaged"):
        geolect.load(
            rewritten(saved("prior"), lambda n, d: d if "json" in n else pickled.getvalue())
        )


def test_a_failed_save_leaves_the_earlier_model(fitted, saved, monkeypatch):
    before = (path := saved("prior")).read_bytes()

    def full_disk(*_, **__):
        raise OSError("No space left on device")

    monkeypatch.setattr(np.lib.format, "write_array", full_disk)
    with pytest.raises(OSError, match="No space"):
        fitted("nb").save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("method", ["fusion", "lockde-scop", "nb"])
def test_one_authors_word_is_not_spelled(method, tmp_path):
    posts = lisbon.posts(300)
    texts, authors = (
        ["my nickname"] * 10 + [*posts["text"][10:]],
        ["me"] * 10 + [*posts["author"][10:]],
    )
    geolect.create(method).fit(texts, posts["lat", "lon"], authors=authors).save(tmp_path / "m")
    content = (tmp_path / "m").read_bytes()
    assert "castle".encode("utf-32-le") in content
    assert "nickname".encode("utf-32-le") not in content
