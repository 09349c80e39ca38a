"""The values in JSON Lines or in a JSON document, a batch at a time, with their line numbers.

ijson streams documents too, but gives no lines, and stops at NaN, a raw tab or a huge integer.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import jiter
import msgspec

from geolect.io.formats.json_paths import KeyPath
from geolect.io.source import (
    BLOCK_BYTES,
    HEAD_BYTES,
    MAX_LINE_BYTES,
    MEGABYTE,
    Block,
    OpenFile,
)
from geolect.runtime.errors import GeolectError

Values = Iterable[tuple[int, KeyPath, Any]]  # each after its line's number and the keys above it

_COMMENT = r"(?://|\#)[^\r\n]*[\r\n] | /\*(?s:.*?)\*/"
# Before the JSON: a Markdown fence, comments, or a script such as `window.YTD.tweets.part0 = [`.
_OPENING = re.compile(
    rf"""(?:(?:[^\n{{]*\n){{0,10}}?```\w*\ *[\r\n])? (?:[\s\x1e]|{_COMMENT})*+
    (?:(?:(?:var|let|const)\ )?[\w.$]+\s*[=(]\s*(?=[\[{{]))?""",
    re.VERBOSE,
)
_JSON_START = re.compile(
    r"""\{\s*["}] | \[\s*(?:\[\s*)* (?: \[\[\[ | \{\s*["}] | "[^\n]*"\s*(?:,\s*"|\]\s*$) | \]\s*$ )
    """,
    re.VERBOSE,
)
# Between values. The words between one Markdown fence and the next are no JSON either.
_GAP = re.compile(
    rf"[\s,;)\x1e]*+ (?:(?:{_COMMENT} | (?://|\#)[^\n]*\Z | ```[^{{\[]*) [\s,;]*+)*", re.VERBOSE
)
_KEY = re.compile(r'("(?:[^"\\]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*+")\s*:\s*(?=\S)')
_FIRST_KEY = re.compile(r'\{"[^"]*":')
_OBJECTS = re.compile(r"\[\s*\{")
_OBJECTS_OR_NONE = re.compile(r"\[\s*[{\]]")
_COLLECTION = re.compile(r'\{\s*"type"\s*:\s*"FeatureCollection"')
_FOLLOWED = re.compile(r'\s*[,\]}{"/#]')
_WITHOUT_CONTROLS = bytes.maketrans(bytes(range(32)), b" " * 32)
_LENIENT = json.JSONDecoder(strict=False)


def looks_like_json(source: OpenFile) -> bool:
    """Whether the file starts as JSON does, or most lines do after a broken one or a title."""
    filled, text = [line for line in source.lines if line.strip()], "\n".join(source.lines)
    objects = sum(line.startswith('{"') and line.rstrip().endswith("}") for line in filled)
    starts_well = _JSON_START.match(text, _match_end(_OPENING, text, 0))
    return bool(starts_well) or 2 * objects >= len(filled) > 1


def first_values(source: OpenFile) -> list[Any]:
    """Some values from the start of the file, by which to recognise it. None if it is no JSON."""
    if source.first_values is None:
        source.first_values = _parse_start(source) if looks_like_json(source) else []
    return source.first_values


def _parse_start(source: OpenFile) -> list[Any]:
    if not _is_document(source):
        values: list[Any] = []
        for line in filter(None, source.head[: 2 * MEGABYTE].splitlines()[:600]):
            if len(values) < 20 or len(line) < 1000:  # a long run of notices may come first
                values += _start_of(line.decode(errors="replace"))
        return values
    text = source.head[: 2 * MEGABYTE].decode(errors="replace")
    text = text[_match_end(_OPENING, text, 0) :]
    # Only an object can have much else before its records.
    return _start_of(text[: 2 * HEAD_BYTES] if text.startswith("[") else text)


def _start_of(text: str) -> list[Any]:
    """The first value, or an array's first items, as far as the text goes or is valid."""
    start = text.replace("\\ud", "\\u0").encode().translate(_WITHOUT_CONTROLS)  # for jiter's sake
    while start:
        with suppress(ValueError):
            value = jiter.from_json(start, partial_mode="trailing-strings")
            return value[:200] if isinstance(value, list) else [value]
        start = start[: len(start) * 3 // 4]
    return []


def json_values(
    source: OpenFile, path: KeyPath, decode: Callable[[memoryview], Any] = msgspec.json.decode
) -> Iterator[Values]:
    """All top-level values, or the items of a top-level array. `decode` parses a line.

    A wrapper too large to take whole is opened along `path`, and its items come one by one.
    """
    if _is_document(source):
        return _document_values(source, path)
    return (_line_values(source, block, decode) for block in source.blocks())


def _is_document(source: OpenFile) -> bool:
    """Whether values are not one to a line, or the first is too long to be read as a line."""
    text = "\n".join(source.lines)
    start = _match_end(_OPENING, text, 0)
    is_enclosed, text = re.search(r"```|\*/|[=(]\s*$", text[:start]), text[start:].strip()
    spans_lines = re.match(
        r'\{\s*\n|[^\n]*(?:[^}\s]\s*\n\s*["\]}]|(?:\[\s*\n\s*|,\s*\n\s+)\{)', text
    )
    is_long = not source.ended and b"\n" not in source.head
    return bool(text.startswith("[") or spans_lines or is_long or is_enclosed)


def _line_values(source: OpenFile, block: Block, decode: Callable[[memoryview], Any]) -> Values:
    data, view, start = block.data, memoryview(block.data), 0
    for number in range(block.first, block.first + block.line_feeds + 1):
        if (stop := data.find(b"\n", start)) < 0:
            stop = len(data)
        if stop > start:
            try:
                yield number, (), decode(view[start:stop])
            except (msgspec.DecodeError, ValueError, RecursionError):
                line = source.decode(data[start:stop], number)
                yield from ((number, (), value) for value in _odd_line(source, line, number))
        start = stop + 1


def _odd_line(source: OpenFile, line: str, number: int) -> Sequence[Any]:
    """Python's parser also takes NaN, half an emoji, raw tabs, and values that lack a newline."""
    values, line = [], line.lstrip("\ufeff").rstrip()
    if line.endswith((",}", ", }")):
        line = line.rpartition(",")[0] + "}"
    at = _match_end(_GAP, line, 0)
    while at < len(line):
        try:
            value, at = _LENIENT.raw_decode(line, at)
        except RecursionError:
            raise too_deep(source, number) from None
        except ValueError:
            source.note("Skipped {rows} of broken or cut-off JSON", [number])
            break
        values.append(value)
        at = _match_end(_GAP, line, at)
    return values


def _document_values(source: OpenFile, path: KeyPath) -> Iterator[Values]:
    """Step into the brackets that lead along `path`, and parse whole each value within them.

    `text` is decoded but not yet parsed, and `done` is how far the whole values in it reach.
    `line` is the number of the line at `counted`. What is unfinished waits for the next chunk.
    """
    text, line, rest = "", 1, b""
    closers = ""  # of the arrays and objects that have been opened
    for number, chunk in enumerate(source.chunks()):
        # Keep back what may be part of a character.
        rest += chunk
        cut = len(rest) if source.ended else len(rest.rstrip(bytes(range(128, 256))))
        text, rest = text + source.decode(rest[:cut], line + text.count("\n")), rest[cut:]
        at = done = 0 if number else _match_end(_OPENING, text, 0)
        values: list[tuple[int, KeyPath, Any]] = []
        counted = 0
        while (at := _match_end(_GAP, text, done)) < len(text):
            line, counted, done = line + text.count("\n", counted, at), at, at
            keys = path[: closers.count("}")] if path else ()
            if closers and text[at] == closers[-1]:
                closers, done = closers[:-1], at + 1
                continue
            if not values and closers.endswith("]") and len(keys) == len(path):
                items, done = _run_of_objects(text, at)
                if values := [(line, keys, item) for item in items]:
                    continue
            is_on_path = True
            if closers.endswith("}") and (key := _KEY.match(text, at)):
                name = _LENIENT.decode(key[1])
                is_on_path, keys, at = name == keys[-1], (*keys[:-1], name), key.end()
            may_open = is_on_path and len(keys) < len(path) and text[at] == "{"
            opens_array = text[at] == "[" and (not closers or _OBJECTS_OR_NONE.match(text, at))
            if (is_on_path and opens_array) or (may_open and _COLLECTION.match(text, at)):
                closers, done = closers + ("}" if may_open else "]"), at + 1
                continue
            try:
                value, end = _LENIENT.raw_decode(text, at)
            except RecursionError:
                raise too_deep(source, line) from None
            except ValueError as error:
                if may_open and (source.ended or len(text) - at >= BLOCK_BYTES // 2):
                    closers, done = closers + "}", at + 1
                    continue
                _require_cut_off(source, error, text, line, done)
                break
            may_go_on = closers and type(value) is not dict and not source.ended
            if may_go_on and not _FOLLOWED.match(text, end):
                break  # a number may go on, and a string may prove to be a key
            if is_on_path or _OBJECTS.search(text, at, end):
                values.append((line, keys, value))
            done = end
        line, text = line + text.count("\n", counted, done), text[done:]
        if len(text) + len(rest) > MAX_LINE_BYTES:
            raise source.too_long(line, "JSON value")
        if source.ended and (closers or _match_end(_GAP, text, 0) < len(text)):
            source.note("Skipped {rows} of broken or cut-off JSON", [line])
        yield values


def _run_of_objects(text: str, at: int) -> tuple[list[Any], int]:
    """The items of an array that share a line, and where they end. One call parses them faster."""
    if first_key := _FIRST_KEY.match(text, at):
        line_end = found if (found := text.find("\n", at)) >= 0 else len(text)
        end = max(text.rfind(gap + first_key[0], at, line_end) for gap in ("},", "}, ")) + 1
        with suppress(msgspec.DecodeError, ValueError, RecursionError):  # it ends inside an item
            return msgspec.json.decode(f"[{text[at:end]}]"), max(end, at)
    return [], at


def _require_cut_off(source: OpenFile, error: ValueError, text: str, line: int, at: int) -> None:
    """Refuse JSON that is wrong, as opposed to unfinished."""
    if isinstance(error, json.JSONDecodeError):
        near_end = error.pos >= len(text.rstrip()) - len("-Infinity")
        if near_end or error.msg.startswith("Unterminated"):
            return
        line += text.count("\n", at, error.pos)
    reason = getattr(error, "msg", error)
    raise GeolectError(f"{source.name} line {line} is not valid JSON: {reason}") from None


def too_deep(source: OpenFile, line: int) -> GeolectError:
    """The refusal of JSON that exhausts the parser's stack."""
    return GeolectError(
        f"{source.name} line {line}: JSON is nested deeper than the limit of about 1,000 levels"
    )


def _match_end(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
