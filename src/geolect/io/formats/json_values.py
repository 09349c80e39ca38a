"""The values in JSON Lines or in a JSON document, a batch at a time, with their line numbers."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from geolect.io.source import BLOCK_BYTES, HEAD_BYTES, MAX_LINE_BYTES, Block, Source, positions
from geolect.runtime.errors import GeolectError

Values = Iterable[tuple[int, Any]]  # each with the number of its line

# An account archive's files are scripts: `window.YTD.tweets.part0 = [`.
_SCRIPT = r"(?:window\.YTD\.[\w.]+|Grailbird\.data\.\w+)\s*=\s*"
_OPENING = re.compile(rf"\s*(?:{_SCRIPT})?")
LIST_KEYS = ("features", "data", "posts", "records", "items", "results", "rows", "feed", "tweets")
# An object up to where its list of records starts. A bounding box may come before that.
_WRAPPER = re.compile(
    rf"""\{{[^\[]*?(?:"bbox"\s*:\s*\[[^\[]*?)?"(?:{"|".join(LIST_KEYS)})"\s*:\s*\[(?=\s*\{{)"""
)
_JSON_START = re.compile(
    rf"""[\s\x1e]*(?: {_SCRIPT} | \{{\s*["}}]
    | \[\s*(?:\[\s*)* (?: \[\[\[ | \{{\s*["}}] | "[^\n]*"\s*(?:,\s*"|\]\s*$) | \]\s*$ ) )""",
    re.VERBOSE,
)
_GAP = re.compile(r"[\s,;\x1e]*")
_LENIENT = json.JSONDecoder(strict=False)


def looks_like_json(source: Source) -> bool:
    """Whether the file starts as JSON does, or most lines do after a broken one or a comment."""
    filled = [line for line in source.lines if line.strip()]
    objects = sum(line.startswith('{"') and line.rstrip().endswith("}") for line in filled)
    return bool(_JSON_START.match("\n".join(source.lines))) or 2 * objects >= len(filled) > 1


def first_values(source: Source) -> list[Any]:
    """Some values from the start of the file, by which to recognise it. None if it is no JSON."""
    if source.first_values is None:
        source.first_values = _parse_start(source) if looks_like_json(source) else []
    return source.first_values


def _parse_start(source: Source) -> list[Any]:
    if _is_document(source):
        text = source.head.decode(errors="replace")
        texts = [text[_match_end(_OPENING, text, 0) :].lstrip("[ \t\r\n")]
    else:
        lines = source.head.split(b"\n", 200)[:200]
        texts = [line.decode(errors="replace").lstrip() for line in lines]
    values: list[Any] = []
    for text in texts:
        if len(values) < 20 or len(text) < 1000:  # a long run of notices may come first
            with suppress(ValueError, RecursionError):
                values.append(_LENIENT.raw_decode(text)[0])
    return values


def json_values(source: Source, shape: Any = Any) -> Iterator[Values]:
    """All top-level values, or the items of a top-level array.

    Lines that fit `shape`, a `msgspec.Struct`, come as that: skipping keys is much faster.
    """
    if _is_document(source):
        return _document_values(source)
    decode = msgspec.json.Decoder(shape).decode
    return (_line_values(source, block, decode) for block in source.blocks())


def _is_document(source: Source) -> bool:
    """Whether values are not one to a line, or the first is too long to be read as a line."""
    text = "\n".join(source.lines).strip()
    spans_lines = re.match(
        r'\{\s*\n|[^\n]*(?:[^}\s]\s*\n\s*["\]}]|(?:\[\s*\n\s*|,\s*\n\s+)\{)', text
    )
    is_long = not source.ended and b"\n" not in source.head
    return bool(text.startswith("[") or spans_lines or is_long or _match_end(_OPENING, text, 0))


def _line_values(source: Source, block: Block, decode: Callable[[memoryview], Any]) -> Values:
    """One at a time: values that are dropped at once never wake the garbage collector."""
    view, edges = memoryview(block.data), [*positions(block.data, b"\n").tolist(), len(block.data)]
    start = 0
    for number, stop in enumerate(edges, block.first):
        if stop > start:
            try:
                yield number, decode(view[start:stop])
            except (msgspec.DecodeError, ValueError, RecursionError):
                line = source.decode(block.data[start:stop], number)
                yield from ((number, value) for value in _odd_line(source, line, number))
        start = stop + 1


def _odd_line(source: Source, line: str, number: int) -> Sequence[Any]:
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
        values += value if isinstance(value, list) else [value]
        at = _match_end(_GAP, line, at)
    return values


def _document_values(source: Source) -> Iterator[Values]:
    text, line, rest = "", 1, b""
    in_array = in_wrapper = False
    for number, chunk in enumerate(source.chunks()):
        # Keep back what may be part of a character.
        rest += chunk
        cut = len(rest) if source.ended else len(rest.rstrip(bytes(range(128, 256))))
        text, rest = text + source.decode(rest[:cut], line + text.count("\n")), rest[cut:]
        at = 0 if number else _match_end(_OPENING, text, 0)
        values, counted = [], 0
        while (at := _match_end(_GAP, text, at)) < len(text):
            line, counted = line + text.count("\n", counted, at), at
            if in_wrapper and not in_array:
                closed = _past_wrapper(text, at)
                if closed is None:
                    break
                in_wrapper, at = False, closed
            elif text[at] == ("]" if in_array else "["):
                in_array, at = not in_array, at + 1
            elif not in_array and (opened := _into_wrapper(source, text, at)):
                in_array, in_wrapper, at = True, True, opened
            else:
                try:
                    value, at = _LENIENT.raw_decode(text, at)
                except RecursionError:
                    raise too_deep(source, line) from None
                except ValueError as error:
                    _require_cut_off(source, error, text, line, at)
                    break
                values.append((line, value))
        line, text = line + text.count("\n", counted, at), text[at:]
        if len(text) + len(rest) > MAX_LINE_BYTES:
            raise source.too_long(line, "JSON value")
        if source.ended and (text or in_array):
            source.note("Skipped {rows} of broken or cut-off JSON", [line])
        yield values


def _into_wrapper(source: Source, text: str, at: int) -> int | None:
    """Where the list starts in a GeoJSON collection, or in a wrapper too large to take whole."""
    opening = _WRAPPER.match(text, at, at + HEAD_BYTES)
    if opening is None:
        return None
    if '"FeatureCollection"' in opening.group():
        return opening.end()
    try:
        _LENIENT.raw_decode(text, at)
    except (ValueError, RecursionError):
        return opening.end() if source.ended or len(text) - at >= BLOCK_BYTES // 2 else None
    return None


def _past_wrapper(text: str, at: int) -> int | None:
    """Where the object ends whose remaining members start at `at`."""
    with suppress(ValueError, RecursionError):
        return at + _LENIENT.raw_decode("{" + text[at:])[1] - 1
    return None


def _require_cut_off(source: Source, error: ValueError, text: str, line: int, at: int) -> None:
    """Refuse JSON that is wrong, as opposed to unfinished."""
    if isinstance(error, json.JSONDecodeError):
        near_end = error.pos >= len(text.rstrip()) - len("-Infinity")
        if near_end or error.msg.startswith("Unterminated"):
            return
        line += text.count("\n", at, error.pos)
    reason = getattr(error, "msg", error)
    raise GeolectError(f"{source.name} line {line} is not valid JSON: {reason}") from None


def too_deep(source: Source, line: int) -> GeolectError:
    """The refusal of JSON that exhausts the parser's stack."""
    return GeolectError(
        f"{source.name} line {line}: JSON is nested deeper than the limit of about 1,000 levels"
    )


def _match_end(pattern: re.Pattern[str], text: str, at: int) -> int:
    match = pattern.match(text, at)
    return match.end() if match else at
