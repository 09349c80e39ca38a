"""Models with one array changed under valid checksums: none may crash or mislead."""

import io
import json
import zipfile
from pathlib import Path

import lisbon
import numpy as np
import pytest

import geolect
from geolect import GeolectError
from geolect.core.model_file import digest

TEXTS = ["", *lisbon.SPOTS, *lisbon.posts(30, seed=3)["text"]]
RELEASED = sorted(Path(__file__).parent.glob("released/*/*.zip"))

# Lists of any length, which no answer is computed from.
FREE_LISTS = ("footprint_/sample", "footprint_/stand_ins")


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


def edited(content, name, array, *, new_digest=True):
    np.save(packed := io.BytesIO(), array)
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        for entry in set(old.namelist()) - {"model.json"}:
            new.writestr(entry, packed.getvalue() if entry == name else old.read(entry))
        manifest = json.loads(old.read("model.json"))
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


@pytest.fixture(params=[*geolect.METHODS, *(p for p in RELEASED if "fusion" in p.stem)], ids=str)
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
            if model is not None:
                located = model.locate(TEXTS, top=2 if hasattr(model, "places_") else 0)
                points = located["pred_lat", "pred_lon"].to_numpy()
                assert (np.abs(points) <= (90, 180)).all(), f"{name} {edit}"


def test_the_digest_refuses_a_change_that_training_could_have_made(fitted, tmp_path):
    fitted("lockde").save(path := tmp_path / "model")
    content, name = path.read_bytes(), "learned/weights_.npy"
    other = arrays_of(content)[name] / 2
    assert opened(edited(content, name, other)) is not None
    with pytest.raises(GeolectError, match="changed after it was saved"):
        geolect.load(edited(content, name, other, new_digest=False))
