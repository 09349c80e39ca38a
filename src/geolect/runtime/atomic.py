"""Files that appear whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from geolect.runtime.errors import GeolectError


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once the block has ended without error."""
    given = Path(path)
    if given.is_dir():
        raise GeolectError(f"cannot write {given}: it is a folder")
    if given.exists() and not given.is_file():
        with given.open("wb") as device:  # /dev/null and named pipes must not be replaced
            yield device
        return

    target = given.resolve()
    if not target.parent.is_dir():
        raise GeolectError(f"cannot write {given}: there is no folder {target.parent}")
    partial = target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
