"""The error that a user's mistake raises."""

import importlib
from types import ModuleType


class GeolectError(ValueError):
    """A mistake in the input or the options. The message is written for the user."""


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say how to install the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise GeolectError(
            f"this needs {error.name}, which is not installed. "
            f"In geolect's folder, run: pip install '.[{extra}]'"
        ) from error
