"""Parameters by their annotations: checking a value, and reading one from `KEY=VALUE`.

An annotation states all that a parameter may be, as in `Annotated[int, limits(1, 500)] | None`.
"""

import re
import sys
import types
import typing
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal

import msgspec

from geolect.runtime.errors import GeolectError

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_KINDS = {int: "a whole number", float: "a number", bool: "true or false", types.NoneType: "none"}
_LIMIT_WORDS = {"ge": "from", "gt": "above", "le": "to", "lt": "to below"}
_LARGEST = sys.float_info.max


def limits(low: float, high: float) -> msgspec.Meta:
    """A range that includes both ends."""
    return msgspec.Meta(ge=low, le=high)


Count = Annotated[int, limits(1, 10**9)]
Seed = Annotated[int, msgspec.Meta(ge=0)]
Positive = Annotated[float, msgspec.Meta(gt=0, le=_LARGEST)]
NotNegative = Annotated[float, msgspec.Meta(ge=0, le=_LARGEST)]
Fraction = Annotated[float, msgspec.Meta(ge=0, lt=1)]


def check_value(name: str, value: Any, hint: Any) -> None:
    """Refuse a value outside the range or choices of its annotation. Other types are only hints."""
    is_limited = any(
        option is bool or typing.get_origin(option) in (Annotated, Literal)
        for option in _options(hint)
    )
    if is_limited and not any(_fits(value, option) for option in _options(hint)):
        raise _refusal(name, value, hint)


def parse_value(name: str, text: str, hint: Any) -> Any:
    """The first reading of `text` that its annotation allows."""
    for option in sorted(_options(hint), key=lambda option: option is str):  # text fits anything
        try:
            value = _parse(text, option)
        except (KeyError, ValueError):
            continue
        if typing.get_origin(option) is not Annotated or _fits(value, option):
            return value
    raise _refusal(name, text, hint)


def split_setting(setting: str) -> tuple[str, str]:
    """A setting's name, in which hyphens count as underscores, and its value as text."""
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not equals:
        raise GeolectError(f"a setting is KEY=VALUE, not {setting!r}")
    return key.replace("-", "_"), text


def split_method(method: str) -> list[str]:
    """A method's name, and then each setting that follows it, as in `nb:grid=20:alpha=1`."""
    # Only before `KEY=`, so that a value may hold colons and commas of its own.
    return re.split(r"[:,](?=\s*[\w-]+\s*=)", method.strip())


def _options(hint: Any) -> tuple[Any, ...]:
    is_union = typing.get_origin(hint) in (typing.Union, types.UnionType)
    return typing.get_args(hint) if is_union else (hint,)


def _fits(value: Any, option: Any) -> bool:
    plain = value.tolist() if hasattr(value, "tolist") else value  # NumPy's numbers
    try:
        msgspec.convert(plain, option)
    except msgspec.ValidationError:
        return False
    return True


def _parse(text: str, option: Any) -> Any:
    origin, arguments = typing.get_origin(option), typing.get_args(option)
    if origin is Annotated:
        return _parse(text, arguments[0])
    if origin is Literal:
        return {str(choice).lower(): choice for choice in arguments}[text.lower()]
    if origin in (tuple, list, Sequence):
        return tuple(_parse(part, arguments[0]) for part in text.split(","))
    if option is types.NoneType:
        return {"none": None}[text.lower()]
    if option is bool:
        return _BOOLEANS[text.lower()]
    if option is float and not abs(float(text)) <= _LARGEST:
        raise ValueError(text)
    return option(text) if option in (int, float) else text


def _refusal(name: str, value: Any, hint: Any) -> GeolectError:
    wanted = " or ".join(words for option in _options(hint) for words in _describe(option))
    return GeolectError(f"{name} must be {wanted}, not {value!r}")


def _describe(option: Any) -> Iterator[str]:
    origin, arguments = typing.get_origin(option), typing.get_args(option)
    if origin is Literal:
        yield from map(str, arguments)
    elif origin is Annotated:
        ends = {word: getattr(arguments[1], key, None) for key, word in _LIMIT_WORDS.items()}
        stated = [f"{word} {at:,}" for word, at in ends.items() if at not in (None, _LARGEST)]
        yield " ".join([*_describe(arguments[0]), *stated])
    else:
        yield "numbers separated by commas" if arguments else _KINDS.get(option, "text")
