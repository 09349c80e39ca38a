"""Reading `KEY=VALUE` settings by the types of an estimator's parameters."""

import math
import types
import typing
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from geolect.core.estimator import Estimator
from geolect.runtime.errors import GeolectError

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def parse_settings(estimator: type[Estimator], settings: Iterable[str]) -> dict[str, Any]:
    """Parameters by name."""
    hints = typing.get_type_hints(estimator)
    parameters = {}
    for name, text in map(split_setting, settings):
        estimator.check_parameter_names([name])
        try:
            parameters[name] = _parse(text, hints[name])
        except (KeyError, ValueError):
            raise GeolectError(f"{name} must be {_describe(hints[name])}, not {text!r}") from None
    return parameters


def split_setting(setting: str) -> tuple[str, str]:
    """A setting's name, in which hyphens count as underscores, and its value as text."""
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not equals:
        raise GeolectError(f"a setting is KEY=VALUE, not {setting!r}")
    return key.replace("-", "_"), text


def _is_union(hint: Any) -> bool:
    return typing.get_origin(hint) in (typing.Union, types.UnionType)


def _parse(text: str, hint: Any) -> Any:
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if _is_union(hint):
        for option in sorted(arguments, key=lambda option: option is str):  # text fits anything
            try:
                return _parse(text, option)
            except (KeyError, ValueError):
                continue
        raise ValueError(text)
    if origin is Literal:
        return {str(choice).lower(): choice for choice in arguments}[text.lower()]
    if origin in (tuple, list, Sequence):
        return tuple(_parse(part, arguments[0]) for part in text.split(","))
    if hint is types.NoneType:
        return {"none": None}[text.lower()]
    if hint is bool:
        return _BOOLEANS[text.lower()]
    if hint is float and not math.isfinite(float(text)):
        raise ValueError(text)
    return hint(text) if hint in (int, float) else text


def _describe(hint: Any) -> str:
    arguments = typing.get_args(hint)
    if _is_union(hint):
        return " or ".join(map(_describe, arguments))
    if typing.get_origin(hint) is Literal:
        return " or ".join(map(str, arguments))
    words = {int: "a whole number", float: "a number", bool: "true or false", type(None): "none"}
    return "numbers separated by commas" if arguments else words.get(hint, "text")
