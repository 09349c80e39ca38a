"""Arrays that are slow to make, kept in the user's cache folder and memory-mapped from there.

A file is a series of `.npy` arrays, each padded to 64 bytes, of which the first names the others.
A checksum ends it.
"""

import io
import math
import mmap
import os
import threading
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from geolect.runtime.atomic import atomic_write
from geolect.runtime.errors import GeolectError

Arrays = Mapping[str, NDArray[Any]]

_ALIGNMENT = 64
_building = threading.RLock()


def cached_arrays(
    name: str, packages: Sequence[str], code: Sequence[str], build: Callable[[], Arrays]
) -> Arrays:
    """What `build` returns, read-only. It runs only if no sound copy is kept under `name` for
    these releases of `packages` and this source of geolect's modules `code`. Processes that build
    at once each write a whole file."""
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    path = Path(home, "geolect", f"{name}-{_edition(packages, code):08x}.arrays")
    with _building:
        if (kept := _open(path)) is not None:
            return kept
        content = _pack(build())
        with suppress(OSError, GeolectError):
            path.parent.mkdir(parents=True, exist_ok=True)
            with atomic_write(path) as file:
                file.write(content)
        return _open(path) or _unpack(content)


def _edition(packages: Sequence[str], code: Sequence[str]) -> int:
    """A number that changes with the code and the packages' releases."""
    releases = []  # from folders' names, as `importlib.metadata` takes 40 ms
    for package in packages:
        found = find_spec(package)
        if found is None or found.origin is None:
            raise GeolectError(f"place names need a package: pip install {package}")
        installed = Path(found.origin).parents[1].glob(f"{package}-*-info")
        releases += sorted(folder.name for folder in installed)
    sources = (Path(__file__).parents[1].joinpath(f"{module}.py").read_bytes() for module in code)
    return zlib.crc32(" ".join(releases).encode() + b"".join(sources))


def _open(path: Path) -> Arrays | None:
    with suppress(OSError, ValueError), path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        if _checksum(memoryview(content)[:-8]) == content[-8:]:
            return _unpack(content)
    return None


def _checksum(content: memoryview) -> bytes:
    # A plain sum runs at the speed of memory, several times that of a CRC.
    total = int(np.frombuffer(content, np.uint64).sum()) + len(content) + 1
    return (total % 2**64).to_bytes(8)


def _pack(arrays: Arrays) -> bytes:
    buffer = io.BytesIO()
    for array in (np.array(list(arrays)), *arrays.values()):
        np.save(buffer, np.ascontiguousarray(array), allow_pickle=False)
        buffer.write(bytes(-buffer.tell() % _ALIGNMENT))
    buffer.write(_checksum(buffer.getbuffer()))
    return buffer.getvalue()


def _unpack(content: bytes | mmap.mmap) -> Arrays:
    reader: Any = io.BytesIO(content) if isinstance(content, bytes) else content
    arrays = []
    while reader.tell() < len(content) - 8:
        np.lib.format.read_magic(reader)
        shape, _, dtype = np.lib.format.read_array_header_1_0(reader)
        array = np.frombuffer(content, dtype, math.prod(shape), reader.tell())
        arrays.append(array.reshape(shape))
        reader.seek(array.nbytes + -array.nbytes % _ALIGNMENT, os.SEEK_CUR)
    return dict(zip(arrays[0].tolist(), arrays[1:], strict=True))
