"""Files to posts, and tables to files.

    inputs → formats → columns → posts → located, cleaning          writers

Names are imported on first use, so that the command line's help does not wait for polars.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from geolect.io.options import ReadOptions
from geolect.io.terminal import printable

if TYPE_CHECKING:
    from geolect.io.located import located_batches, read_located
    from geolect.io.posts import read, read_batches, read_whole
    from geolect.io.writers import check_output, write_table

__all__ = [
    "ReadOptions",
    "check_output",
    "located_batches",
    "printable",
    "read",
    "read_batches",
    "read_located",
    "read_whole",
    "write_table",
]

_MODULES = {
    "check_output": "writers",
    "located_batches": "located",
    "read": "posts",
    "read_batches": "posts",
    "read_located": "located",
    "read_whole": "posts",
    "write_table": "writers",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
