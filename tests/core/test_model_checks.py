"""Models with one array changed under valid checksums: none may crash or mislead."""

import io
import json
import math
import zipfile
from pathlib import Path

import lisbon
import numpy as np
import polars as pl
import pytest

import geolect
from geolect import GeolectError
from geolect.core.model_file import digest

TEXTS = ["", *lisbon.SPOTS, *lisbon.posts(30, seed=3)["text"]]
# Fusion has a migration of its own, which reads the arrays before any record checks them.
RELEASED_FUSION = [Path(__file__).parent / "released/1/fusion.zip"]

# Lists that may have any length, so that only the digest can tell that one was cut.
FREE_LISTS = ("footprint_/sample", "footprint_/stand_ins", "familiar", "own_names")


def with_value(array, value, seed):
    changed = array.copy()
    changed.flat[np.random.default_rng(seed).integers(array.size)] = value
    return changed


def impossible_edits(name, array):
    """Edits that no trained model could hold."""
    if not any(free in name for free in FREE_LISTS):
        yield "cut at the end", array[:-1]
        yield "cut at the start", array[1:]
        yield "halved", array[: len(array) // 2]
        yield "doubled", np.concatenate([array, array])
    if array.ndim > 1:
        yield "narrowed", array[..., :-1]
    yield "given another axis", array[..., None]
    yield "made text", array.astype("U3")
    if array.dtype.kind == "f":
        yield "all NaN", np.full_like(array, np.nan)
        yield "one NaN", with_value(array, np.nan, seed=len(name))
        yield "one infinite", with_value(array, np.inf, seed=len(name))
    else:
        yield "made fractions", array + 0.5


def possible_edits(array):
    """Edits that some arrays, such as weights, could have had from training."""
    yield "rolled", np.roll(array, 1, axis=0)
    yield "reversed", array[::-1]
    yield "zeroed", np.zeros_like(array)
    if array.dtype.kind in "if":
        far = 10**4 if array.dtype.kind == "f" else np.iinfo(array.dtype).max // 4
        for step in (1, -1, far, -far):
            yield f"shifted by {step}", array + array.dtype.type(step)
        yield "one far off", with_value(array, far, seed=array.size)


def arrays_of(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        arrays = {name: np.load(io.BytesIO(archive.read(name))) for name in names}
    return {name: array for name, array in arrays.items() if array.size}


def edited(content, name=None, array=(), *, manifest=None, new_digest=True):
    np.save(packed := io.BytesIO(), array)
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        for entry in set(old.namelist()) - {"model.json"}:
            new.writestr(entry, packed.getvalue() if entry == name else old.read(entry))
        manifest = manifest or json.loads(old.read("model.json"))
        if new_digest and "digest" in manifest:
            manifest["digest"] = digest(manifest, new)
        new.writestr("model.json", json.dumps(manifest))
    return out.getvalue()


def opened(content):
    try:
        return geolect.load(content)
    except GeolectError as error:
        assert "is damaged" in str(error)
        return None


def answers_validly(model):
    located = model.locate(TEXTS, top=2 if hasattr(model, "places_") else 0)
    radii = located.get_column("radius_km", default=pl.Series([0])).to_numpy()
    on_earth = np.abs(located["pred_lat", "pred_lon"].to_numpy()) <= (90, 180)
    return on_earth.all() and (radii >= 0).all()


@pytest.fixture(params=[*geolect.METHODS, *RELEASED_FUSION], ids=lambda one: str(one)[-12:])
def content(request, fitted, tmp_path):
    if isinstance(request.param, Path):
        with zipfile.ZipFile(request.param) as archive:
            return archive.read("model.geolect")
    fitted(request.param).save(path := tmp_path / "model")
    return path.read_bytes()


def test_an_impossible_array_is_refused_without_the_digests_help(content):
    arrays = arrays_of(content)
    assert opened(edited(content, *next(iter(arrays.items())))) is not None
    accepted = [
        f"{name} {edit}"
        for name, array in arrays.items()
        for edit, changed in impossible_edits(name, array)
        if opened(edited(content, name, changed)) is not None
    ]
    assert not accepted


def test_an_array_that_passes_the_checks_gives_valid_answers(content):
    for name, array in arrays_of(content).items():
        for edit, changed in possible_edits(array):
            model = opened(edited(content, name, changed))
            assert model is None or answers_validly(model), f"{name} {edit}"


def numbers_in(node):
    """Each container in the JSON, with each of its keys that holds a number."""
    if isinstance(node, dict | list):
        for key, value in node.items() if isinstance(node, dict) else enumerate(node):
            if type(value) in (int, float):
                yield node, key
            yield from numbers_in(value)


def test_a_changed_number_is_refused_or_gives_valid_answers(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        manifest = json.loads(archive.read("model.json"))
    for node, key in numbers_in(manifest["learned"]):
        kept = node[key]
        for node[key] in (math.nan, -1, 10**9, None, kept + 0.5):
            model = opened(edited(content, manifest=manifest))
            assert model is None or answers_validly(model), f"{key} = {node[key]}"
        node[key] = kept


def test_the_digest_refuses_a_change_that_training_could_have_made(fitted, tmp_path):
    fitted("lockde").save(path := tmp_path / "model")
    content, name = path.read_bytes(), "learned/weights_.npy"
    other = arrays_of(content)[name] / 2
    assert opened(edited(content, name, other)) is not None
    with pytest.raises(GeolectError, match="changed after it was saved"):
        geolect.load(edited(content, name, other, new_digest=False))
