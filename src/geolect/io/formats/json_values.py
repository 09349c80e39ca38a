"""The values in JSON Lines or in a JSON document, a batch at a time, with their line numbers."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from geolect.io.source import MAX_LINE_BYTES, Source
from geolect.runtime.errors import GeolectError

Values = tuple[list[int], list[Any]]

# An account archive's files are scripts: `window.YTD.tweets.part0 = [`.
_SCRIPT = r"(?:window\.YTD\.[\w.]+|Grailbird\.data\.\w+)\s*=\s*"
_FEATURES = r'\{[^\[]*?(?:"bbox"\s*:\s*\[[^\[]*?)?"features"\s*:\s*\[(?=\s*[{\]])'
_OPENING = re.compile(rf"\s*(?:{_SCRIPT}|(?P<features>{_FEATURES}))?")
_GAP = re.compile(r"[\s,;\x1e]*")
_LENIENT = json.JSONDecoder(strict=False)


def looks_like_json(source: Source) -> bool:
    """Whether the file starts as JSON does, or its second line does after a broken first."""
    start = rf'[\s\x1e]*(?:{_SCRIPT}|\{{\s*["}}]|\[\s*(?:[\[{{]|"[^\n]*"\s*[,\]]|\]\s*$))'
    return bool(re.match(rf'{start}|[^\n]*}}\s*\n\{{"', "\n".join(source.lines)))


def first_values(source: Source) -> list[Any]:
    """Some values from the start of the file, by which to recognise it."""
    values = []
    if _is_document(source):
        text = source.head.decode(errors="replace")
        start = re.compile(r"[\s\[]*").match(text, _match_end(_OPENING, text, 0))
        with suppress(ValueError, RecursionError):
            values.append(_LENIENT.raw_decode(text, start.end() if start else 0)[0])
        return values
    for line in source.head.split(b"\n", 200)[:200]:
        with suppress(ValueError, RecursionError):
            values.append(_LENIENT.raw_decode(line.decode(errors="replace").lstrip())[0])
    return values


def json_values(source: Source, shape: Any = Any) -> Iterator[Values]:
    """All top-level values, or the items of a top-level array.

    `shape` is a TypedDict of the keys that will be used. Skipping the others is much faster.
    """
    return _document_values(source) if _is_document(source) else _line_values(source, shape)


def _is_document(source: Source) -> bool:
    text = "\n".join(source.lines).strip()
    opening = _OPENING.match(text)
    spans_lines = re.match(r'\{\s*\n|[^\n]*[^}\s]\s*\n\s*["\]}]|[^\n]*[\[,]\s*\n\s+\{', text)
    return bool(text.startswith("[") or spans_lines or (opening and opening.end()))


def _line_values(source: Source, shape: Any) -> Iterator[Values]:
    decode = msgspec.json.Decoder(shape).decode
    for first, block in source.blocks():
        numbers: list[int] = []
        values: list[Any] = []
        for number, line in enumerate(block.split(b"\n"), first):
            try:
                values.append(decode(line))
                numbers.append(number)
            except (ValueError, RecursionError):
                found = _odd_line(source, source.decode(line, number), number)
                values += found
                numbers += [number] * len(found)
        yield numbers, values


def _odd_line(source: Source, line: str, number: int) -> Sequence[Any]:
    """Python's parser also takes NaN, half an emoji, raw tabs, and values that lack a newline."""
    values, line = [], line.lstrip("\ufeff")
    at = _match_end(_GAP, line, 0)
    while at < len(line):
        try:
            value, at = _LENIENT.raw_decode(line, at)
        except RecursionError:
            raise _too_deep(source, number) from None
        except ValueError:
            source.note("Skipped {rows} of broken or cut-off JSON", [number])
            break
        values.append(value)
        at = _match_end(_GAP, line, at)
    return values


def _document_values(source: Source) -> Iterator[Values]:
    text, at, line, rest = "", -1, 1, b""
    in_array = only_features = False
    for chunk in source.chunks():
        # Keep back what may be part of a character.
        rest += chunk
        cut = len(rest) if source.ended else len(rest.rstrip(bytes(range(128, 256))))
        text, rest = text + source.decode(rest[:cut], line + text.count("\n")), rest[cut:]
        if at < 0:
            opening = _OPENING.match(text)
            in_array = only_features = bool(opening and opening["features"])
        at = _match_end(_OPENING, text, 0) if at < 0 else 0
        numbers, values, counted = [], [], 0
        while (at := _match_end(_GAP, text, at)) < len(text):
            if text[at] == ("]" if in_array else "["):
                if only_features:
                    yield numbers, values
                    return
                in_array, at = not in_array, at + 1
                continue
            line, counted = line + text.count("\n", counted, at), at
            try:
                value, at = _LENIENT.raw_decode(text, at)
            except RecursionError:
                raise _too_deep(source, line) from None
            except ValueError as error:
                _require_cut_off(source, error, text, line, at)
                break
            numbers.append(line)
            values.append(value)
        line, text = line + text.count("\n", counted, at), text[at:]
        if len(text) + len(rest) > MAX_LINE_BYTES:
            raise source.too_long(line, "JSON value")
        if source.ended and (text or in_array):
            source.note("Skipped {rows} of broken or cut-off JSON", [line])
        yield numbers, values


def _require_cut_off(source: Source, error: ValueError, text: str, line: int, at: int) -> None:
    """Refuse JSON that is wrong, as opposed to unfinished."""
    if isinstance(error, json.JSONDecodeError):
        if error.msg.startswith("Unterminated") or error.pos >= len(text.rstrip()) - len(
            "-Infinity"
        ):
            return
        line += text.count("\n", at, error.pos)
    reason = getattr(error, "msg", error)
    raise GeolectError(f"{source.name} line {line} is not valid JSON: {reason}") from None


def _too_deep(source: Source, line: int) -> GeolectError:
    return GeolectError(
        f"{source.name} line {line}: JSON is nested deeper than the limit of about 1,000 levels"
    )


def _match_end(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
