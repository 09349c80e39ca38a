"""The decorators for compiled code."""

import atexit
import functools
import os
import shutil
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from geolect.runtime.feedback import log

F = TypeVar("F", bound=Callable[..., Any])

# Loops may be reordered so that they vectorise, but NaN and infinity keep their meaning.
_FAST_MATH = {"reassoc", "contract", "nsz", "arcp"}
_OPTIONS = {"error_model": "numpy", "fastmath": _FAST_MATH, "no_cfunc_wrapper": True}


def kernel(function: F) -> F:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    compile_cached = numba.njit(cache=True, nogil=True, **_OPTIONS)
    try:
        return cast(F, compile_cached(function))
    except RuntimeError:  # neither the package's folder nor the user's cache can be written
        os.environ["NUMBA_CACHE_DIR"] = numba.config.CACHE_DIR = tempfile.mkdtemp()
        atexit.register(shutil.rmtree, numba.config.CACHE_DIR, ignore_errors=True)
        return cast(F, compile_cached(function))


def subkernel(function: F) -> F:
    """Compile a function that only kernels call, which is quicker without a Python entry point.

    Numba's cache watches the caller's file alone, so keep a subkernel in its callers' file.
    """
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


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
