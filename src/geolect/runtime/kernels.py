"""The decorators for compiled code."""

import functools
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

from geolect.runtime.feedback import log

F = TypeVar("F", bound=Callable[..., Any])

# Loops may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS = {"error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return cached(function, function)


def lean_kernel(function: F) -> F:
    """A kernel that neither allocates nor returns an array, and so need not count references.

    Counting takes a lock for each slice and subkernel call: a sixth of the time of locating.
    """
    return cached(function, function, _nrt=False)


def cached(function: F, known_as: Callable[..., Any], **options: bool) -> F:
    """Compile a function, whose cache has the name and watches the file of `known_as`."""
    compiled = numba.njit(nogil=True, **_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # neither the package's folder nor the user's cache can be written
        compiled._cache = _ForgivingCache(known_as)
    return cast(F, compiled)


def subkernel(function: F) -> F:
    """Compile a function that only kernels call, which is quicker without a Python entry point.

    The cache watches only its callers' file and this folder, so keep it in one of those.
    """
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


class _ForgivingCache(caching.FunctionCache):  # type: ignore[misc]
    """Numba's cache, but a damaged file or a full disk costs only the time to compile."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # Numba's own method first imports all that compiling needs, in a fifth of a second.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # unpickling raises all kinds
            self._forget()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        try:
            super().save_overload(signature, compiled)
        except Exception:
            self._forget()  # the index is written first, and may now point to outdated code
            _warn_of_unsaved_code()

    def _index_key(self, signature: Any, codegen: Any) -> Any:
        return super()._index_key(signature, codegen), _shared_code()

    def _forget(self) -> None:
        with suppress(OSError):
            Path(self._cache_file._index_path).unlink()


@functools.cache
def _shared_code() -> int:
    """Numba watches a kernel's own file. Kernels also take in code from this folder."""
    return zlib.crc32(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.rglob("*.py")))))


@functools.cache
def _warn_of_unsaved_code() -> None:
    log.warning("Cannot save the compiled code. NUMBA_CACHE_DIR names another folder for it.")


@functools.cache
def _announce_compiling() -> None:
    log.info("Compiling for this machine. Only the first run does this.")


class _CompileListener(event.Listener):  # type: ignore[misc]
    def on_start(self, started: Any) -> None:
        if started.data["dispatcher"].py_func.__module__.startswith("geolect."):
            _announce_compiling()

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileListener())
