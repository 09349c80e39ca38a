"""A post a line, and telling that from a table or a file that merely consists of lines."""

import csv
import re
from collections.abc import Iterator
from pathlib import PurePath

import polars as pl

from geolect.io.columns import Layout
from geolect.io.formats.headers import SEPARATORS, rough_cells
from geolect.io.formats.spreadsheet_text import saved_blocks
from geolect.io.guessing import is_value
from geolect.io.source import LINE, Block, NotPostsError, OpenFile

_DOCUMENTS = {".md", ".rst", ".html", ".js", ".css", ".svg", ".py", ".r", ".log"}
_OTHER_FORMATS = {".json", ".jsonl", ".ndjson", ".geojson", ".parquet", ".xlsx", ".xls", ".ods"}
_OTHER_FORMATS |= {".gpkg", ".shp", ".fgb", ".zip", ".html", ".htm", ".xml", ".kml", ".gpx"}
# How a line of each kind of file goes.
_NOT_POSTS = {
    "JSON within other text": r"""(?:^|[{,])\s*(["'])[^"']{1,80}\1\s*:\s*[-"'\d\[{tfnN]""",
    "XML or HTML": r"^\s*<[?!/]?\w[^>]*>",
    "SQL": r"^\s*(?:INSERT INTO|CREATE TABLE) |^\s*\(.*\)[,;]$",
    "YAML or a list of settings": r"^(?:- |  +)\w+: ",
    "a table with no header": r"^\W?-?\d+\.\d+\W{1,3}\d+\.\d+\W",
}


def read_plain_text(source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
    """A post a line. A blank line is an empty post, so that results line up with the file."""
    layout.choose(["text"])
    return numbered_lines(source, saved_blocks(source))


def numbered_lines(source: OpenFile, blocks: Iterator[Block]) -> Iterator[pl.DataFrame]:
    """Each block's lines, in the column `text`."""
    for first, block, _ in blocks:
        lines = source.decode(block, first).removesuffix("\n").split("\n") if block else []
        text = pl.Series("text", lines, pl.String).str.strip_chars_end("\r")
        yield text.to_frame().with_row_index(LINE, offset=first)


def is_table(source: OpenFile, layout: Layout) -> bool:
    """Whether a file is a table with a header: by its name, its header, or steady separators."""
    endings = set(PurePath(source.name.lower()).suffixes)
    if endings & {".csv", ".tsv"}:
        return True
    if endings & _DOCUMENTS:
        return False
    if layout.names_text:
        return True
    lines = [line for line in source.lines if line.strip()]
    rows = list(map(rough_cells, lines))
    scores = [layout.header_score(row) for row in rows[:10]] or [0]
    if max(scores) >= 2 or (bool(lines) and lines[0].strip('" ').lower() == "text"):
        return True
    if not rows or len(rows[0]) == 1:
        return False
    # A header of other names: short cells, no space after a comma, and as many on every line.
    names = [re.fullmatch(r'"?(\w[\w.]*( \w+)?)?"?', cell) for cell in rows[0]]
    is_steady = all(len(row) >= len(rows[0]) for row in rows[1:3])
    return all(names) and (bool(scores[0]) or (len(rows) > 1 and is_steady))


def require_plain_text(source: OpenFile) -> None:
    """Refuse lines that have a structure, which would be lost if each were taken as a post."""
    lines = [line[:2000] for line in source.lines if line.strip()]
    kinds = [
        kind
        for kind, pattern in _NOT_POSTS.items()
        if 2 * sum(len(line) for line in lines if re.search(pattern, line)) > sum(map(len, lines))
    ]
    if any(_have_columns(lines, separator) for separator in SEPARATORS):
        kinds.append("a table with no header")
    endings = PurePath(source.name.lower()).suffixes
    if ".txt" not in endings and (named := _OTHER_FORMATS.intersection(endings)):
        kinds.append(f"a {min(named)} file by its name, but could not be read as posts")
    if kinds:
        raise NotPostsError(
            f"{source.name} looks like {kinds[0]}. Save it as JSON or as a table whose first row "
            "names the columns, or give --format text if each line is a post"
        )


def _have_columns(lines: list[str], separator: str) -> bool:
    """Whether nearly all lines have a tab or a bar, or a number or a time as the same field."""
    rows = [next(csv.reader([line.replace("\r", "")], delimiter=separator)) for line in lines]
    split = [row for row in rows if len(row) > 1]
    if not split or len(split) < 0.9 * len(rows):
        return False
    is_tight = not any(row[1].startswith(" ") for row in split)  # unlike a `Title | Site`
    if len(rows) > 1 and (separator == "\t" or (separator == "|" and is_tight)):
        return True
    places = (0, 1, -2, -1) if min(map(len, split)) > 3 else range(min(map(len, split)))
    values = sum(sum(is_value(row[at]) for row in split) >= 0.9 * len(split) for at in places)
    return values >= (1 if len(rows) > 1 else 2)
