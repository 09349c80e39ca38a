"""From what the user named to the files that are read: folders and zip archives are opened up."""

import glob
import os
import re
import sys
import zipfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePath
from typing import IO, Any

from geolect.geo.columns import is_frame
from geolect.geo.layers import SHAPEFILE_PARTS, gdal_path
from geolect.runtime.errors import GeolectError

PathLike = str | os.PathLike[str]
Sources = PathLike | Iterable[Any]  # paths, or a frame

_MODEL_PART = "model.json"
_WORKBOOK_PARTS = {"[Content_Types].xml", "mimetype"}


@dataclass(frozen=True)
class Input:
    """A file that has not been opened yet."""

    name: str
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    folder: str | None = None  # where it was found, if the user did not name the file itself
    gdal_path: str | None = None
    is_pipe: bool = False
    frame: Any = None  # a caller's table, which stands in for a file


_STANDARD_INPUT = Input("standard input", lambda: nullcontext(sys.stdin.buffer), is_pipe=True)


def find_inputs(sources: Sources) -> list[Input]:
    """The files that `sources` stand for, in order. A folder's files are sorted by name."""
    if is_frame(sources):
        return [Input("the frame", partial(_open_nameless, Path(os.devnull)), frame=sources)]
    named = [sources] if isinstance(sources, str | os.PathLike) else list(sources)
    if not named:
        raise GeolectError("name at least one file of posts")
    inputs: list[Input] = []
    for name in _without_companions([match for given in named for match in matches(given)]):
        path = Path(name).expanduser()
        if name == "-":
            inputs.append(_STANDARD_INPUT)
        elif not name or not path.exists():
            raise GeolectError(f"there is no file or folder {name!r}")
        elif path.is_dir():
            files = _without_companions(list(map(str, files_within(path))))
            found = [each for file in files for each in _file_inputs(Path(file), name)]
            if not found:
                raise GeolectError(f"the folder {name} holds no files")
            inputs += found
        else:
            inputs += _file_inputs(path, None)
    return inputs


def matches(given: PathLike) -> list[str]:
    """The paths that a pattern such as `day-*.csv` stands for, where no shell has expanded it."""
    path = Path(given).expanduser()
    found = [] if path.exists() else glob.glob(str(path), recursive=True)  # noqa: PTH207
    return sorted(found, key=_natural_order) or [os.fspath(given)]


def is_model(path: Path) -> bool:
    """Whether a file is one of geolect's models, which may lie among the posts."""
    return _MODEL_PART in _zip_members(path)


def files_within(folder: Path) -> list[Path]:
    """The files in a folder and below it, other than hidden ones."""
    visible = (path for path in folder.rglob("*") if not _is_hidden(path.relative_to(folder)))
    return sorted((path for path in visible if path.is_file()), key=_natural_order)


def _natural_order(path: str | PurePath) -> list[str]:
    """tweets.js comes before tweets-part2.js, and that before tweets-part10.js."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path)).split(".")


def _without_companions(names: list[str]) -> list[str]:
    """A shapefile's other parts are read along with its .shp."""
    stems = [name.lower().removesuffix(".shp") for name in names if name.lower().endswith(".shp")]
    companions = {stem + ending for stem in stems for ending in SHAPEFILE_PARTS}
    return [name for name in names if name.lower() not in companions]


def _is_hidden(path: PurePath) -> bool:
    return any(part.startswith((".", "~$", "__MACOSX")) for part in path.parts)


def _file_inputs(path: Path, folder: str | None) -> list[Input]:
    members = _without_companions(_zip_members(path)) if path.is_file() else []
    if _MODEL_PART in members:
        if folder:
            return []
        raise GeolectError(f"{path} is a model, not a file of posts")
    if not members or _WORKBOOK_PARTS.intersection(members):
        opener = partial(_open_nameless, path)
        return [Input(str(path), opener, folder, gdal_path(path), is_pipe=not path.is_file())]
    within = folder or (str(path) if len(members) > 1 else None)
    return [
        Input(f"{path}/{name}", partial(_open_member, path, name), within, gdal_path(path, name))
        for name in members
    ]


def _zip_members(path: Path) -> list[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
    except (zipfile.BadZipFile, OSError):  # opening it to read says what is wrong
        return []
    return sorted(
        (name for name in names if name[-1:] != "/" and not _is_hidden(PurePath(name))),
        key=_natural_order,
    )


def _open_nameless(path: Path) -> IO[bytes]:
    # Given a stream with no name, xopen goes by the first bytes instead of the ending.
    return os.fdopen(os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb")


@contextmanager
def _open_member(path: Path, member: str) -> Iterator[IO[bytes]]:
    with zipfile.ZipFile(path) as archive:
        try:
            stream = archive.open(member)
        except (RuntimeError, zipfile.BadZipFile) as error:  # a password, or an unknown method
            raise GeolectError(f"cannot unpack {path}: {error}") from None
        with stream:
            yield stream
