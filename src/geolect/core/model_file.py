"""The model file: a zip of one JSON document and `.npy` arrays. See docs/model-file.md."""

import dataclasses
import hashlib
import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from geolect.core.estimator import Estimator
from geolect.core.migrations import FORMAT_VERSION, migrate
from geolect.runtime.atomic import atomic_write
from geolect.runtime.errors import GeolectError
from geolect.runtime.records import RECORDS, TAGS, require

E = TypeVar("E", bound=Estimator)

MAX_UNPACKED_BYTES = 16 * 2**30
MAX_MANIFEST_BYTES = 64 * 2**20
_MANIFEST = "model.json"


def write(path: str | os.PathLike[str], method: str, content: dict[str, Any]) -> None:
    """Save arrays, `stored` records, and JSON values that hold them. Equal models, equal bytes."""
    arrays: dict[str, np.ndarray] = {}
    manifest = {"geolect_format": FORMAT_VERSION, "method": method}
    manifest |= {key: _flatten(value, key, arrays) for key, value in content.items()}
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as entry:
                np.lib.format.write_array(entry, array, allow_pickle=False)
        manifest["digest"] = digest(manifest, archive)
        archive.writestr(zipfile.ZipInfo(_MANIFEST), json.dumps(manifest, indent=1))


def digest(manifest: dict[str, Any], archive: zipfile.ZipFile) -> str:
    """Ties the JSON and the arrays together, so that no part can be swapped unnoticed.

    It takes each array by its checksum, which reading verifies anyway, and so costs no time.
    """
    described = {key: value for key, value in manifest.items() if key != "digest"}
    entries = [(entry.filename, entry.file_size, entry.CRC) for entry in archive.infolist()]
    arrays = sorted(entry for entry in entries if entry[0] != _MANIFEST)
    return hashlib.sha256(json.dumps([described, arrays]).encode()).hexdigest()


class ModelFile:
    """A model file whose checksums and version have been checked."""

    def __init__(self, source: str | os.PathLike[str] | bytes) -> None:
        self._name = "the model" if isinstance(source, bytes) else str(source)
        if not isinstance(source, bytes) and not Path(source).is_file():
            raise GeolectError(f"there is no model file at {source}")
        file = io.BytesIO(source) if isinstance(source, bytes) else Path(source).open("rb")  # noqa: SIM115
        try:
            with file, zipfile.ZipFile(file) as archive:
                self._manifest = self._read_manifest(archive)
                self.method = str(self._manifest["method"])
                self._digest = digest(self._manifest, archive)
                names = [name for name in archive.namelist() if name != _MANIFEST]
                self._arrays = {name: _read_array(archive, name) for name in names}
        except (GeolectError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib, json and NumPy each have errors of their own
            raise self._damaged(error) from error

    def restore(self, estimator: type[E]) -> E:
        """The fitted model, migrated and checked. `estimator` is the class of `method`."""
        try:
            tree = _unflatten(self._manifest, self._arrays)
            if tree["geolect_format"] != 1:
                require(tree["digest"] == self._digest, "it was changed after it was saved")
            migrate(tree, tree["geolect_format"], estimator.migrations)
            model = estimator(**_build(tree["parameters"]))
            for name in estimator.learned_names():
                setattr(model, name, _build(tree["learned"][name]))
            model.check_parameters()
            model._check_learned()
        except ValueError as error:
            raise self._damaged(error) from error
        except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
            raise self._damaged(repr(error)) from error
        return model

    def _damaged(self, cause: object) -> GeolectError:
        return GeolectError(f"{self._name} is damaged or is not a geolect model ({cause})")

    def _read_manifest(self, archive: zipfile.ZipFile) -> dict[str, Any]:
        unpacked = sum(entry.file_size for entry in archive.infolist())
        if unpacked > MAX_UNPACKED_BYTES or (
            archive.getinfo(_MANIFEST).file_size > MAX_MANIFEST_BYTES
        ):
            raise GeolectError(
                f"{self._name} unpacks past the limit of {MAX_UNPACKED_BYTES // 2**30} GiB "
                f"({MAX_MANIFEST_BYTES // 2**20} MiB for its JSON)"
            )
        manifest: dict[str, Any] = json.loads(archive.read(_MANIFEST))
        if manifest["geolect_format"] > FORMAT_VERSION:
            raise GeolectError(
                f"{self._name} was saved by a newer release of geolect (format "
                f"{manifest['geolect_format']}; this one reads up to {FORMAT_VERSION}). "
                "Upgrade geolect to open it."
            )
        return manifest


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    # Packed entries are refused, so that a small file can never claim much memory.
    if archive.getinfo(name).compress_type != zipfile.ZIP_STORED:
        raise ValueError(f"{name} is compressed, so its unpacked size cannot be trusted")
    with archive.open(name) as entry:
        array = np.lib.format.read_array(entry, allow_pickle=False)
        if entry.read(1):  # reaching the end is also what makes zipfile check the CRC
            raise ValueError(f"{name} is longer than its header says")
    return array


def _flatten(value: Any, name: str, arrays: dict[str, np.ndarray]) -> Any:
    """`value` as JSON, with its arrays moved to `arrays`."""
    if isinstance(value, np.ndarray):
        arrays[f"{name}.npy"] = value
        return {"$array": f"{name}.npy"}
    if isinstance(value, np.generic):
        return value.item()
    if type(value) in TAGS:
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"$record": TAGS[type(value)], **_flatten(fields, name, arrays)}
    if isinstance(value, dict):
        return {key: _flatten(item, f"{name}/{key}", arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_flatten(item, f"{name}/{i}", arrays) for i, item in enumerate(value)]
        return items if isinstance(value, list) else {"$tuple": items}
    return str(value) if isinstance(value, Path) else value


def _unflatten(node: Any, arrays: dict[str, np.ndarray]) -> Any:
    """The plain tree: arrays and tuples are back in place, and records are still dicts."""
    if isinstance(node, list):
        return [_unflatten(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    if "$array" in node:
        return arrays[node["$array"]]
    if "$tuple" in node:
        return tuple(_unflatten(node["$tuple"], arrays))
    return {key: _unflatten(value, arrays) for key, value in node.items()}


def _build(node: Any) -> Any:
    """A plain tree with its records made and checked, from the innermost out."""
    if isinstance(node, list | tuple):
        return type(node)(map(_build, node))
    if not isinstance(node, dict):
        return node
    fields = {key: _build(value) for key, value in node.items() if key != "$record"}
    if "$record" not in node:
        return fields
    record = RECORDS[node["$record"]](**fields)
    if hasattr(record, "check"):
        record.check()
    return record
