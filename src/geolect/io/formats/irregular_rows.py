"""Delimited rows with stray quotes, surplus fields or escapes, read one by one."""

import csv
import re
from collections.abc import Set
from dataclasses import dataclass

import polars as pl

from geolect.io.formulas import written_by_geolect
from geolect.io.source import LINE, MAX_POST_BYTES, Block, OpenFile


@dataclass(frozen=True)
class Table:
    """What is known of a file once its header has been read."""

    names: list[str]
    headings: list[str]  # the names as the file spells them
    chosen: list[str]
    separator: str
    escape: str | None
    padded: bool  # a space follows each separator
    is_rewrapped: bool  # the header shows that a spreadsheet took each row for one cell
    text: str | None = None  # the column that surplus separators belong to
    numbers: Set[str] = frozenset()  # the columns that may be parsed straight to floats

    @property
    def may_lack_quoting(self) -> bool:
        """Scripts join fields with tabs and quote nothing. Then each line is a row."""
        return self.separator == "\t" and not written_by_geolect(self.names)


def parse_irregular(
    source: OpenFile, table: Table, block: Block, is_last: bool
) -> tuple[pl.DataFrame, bytes]:
    """The whole rows in a block, and the start of one that goes on in the next."""
    first, data, _ = block
    lines = re.findall(r"[^\n]*\n|[^\n]+", source.decode(data, first))
    width, positions = len(table.names), [table.names.index(name) for name in table.chosen]
    rows, at = [], 0
    while at < len(lines):
        # A quote that stays open for longer than any post may be is a stray one.
        is_final = is_last or (at == 0 and len(data) > MAX_POST_BYTES)
        fields, used = _next_row(source, table, lines, at, first, is_final)
        if not used:
            break
        if len(fields) > width:
            fields = with_whole_points(fields)
        if any(fields[width:]):
            source.note("Found more fields than the header has in {rows}", [first + at])
            fields = _mend_surplus(table, fields)
        if width == 1 or any(map(str.strip, fields)):
            fields += [""] * width
            rows.append([*(fields[position] or None for position in positions), first + at])
        at += used
    schema = {**dict.fromkeys(table.chosen, pl.String), LINE: pl.Int64}
    return pl.DataFrame(rows, schema, orient="row"), "".join(lines[at:]).encode()


def _next_row(
    source: OpenFile, table: Table, lines: list[str], at: int, first: int, is_final: bool
) -> tuple[list[str], int]:
    """The fields of the row that starts on `lines[at]`, and its lines: 0 if more are to come."""
    width, unquoted = len(table.names), lines[at].rstrip("\r\n").split(table.separator)
    if width > 1 and (table.is_rewrapped or lines[at].startswith('"')):
        row = unwrapped(lines[at], table.separator)
        fields = next(csv.reader([row or ""], delimiter=table.separator), [])
        # A lone quoted text, in a row that stops short, may have as many separators.
        is_text = not table.is_rewrapped and table.names[0] == table.text and '"' not in (row or "")
        if len(fields) == width and not is_text:
            return fields, 1
    if '"' not in lines[at] and not (table.escape or table.padded):
        return unquoted, 1
    reader = csv.reader(
        (lines[each] for each in range(at, len(lines))),
        delimiter=table.separator,
        escapechar=table.escape,
        skipinitialspace=table.padded,
        strict=True,
    )
    try:
        fields, used = next(reader), reader.line_num
    except csv.Error as error:
        if "end of data" in str(error):
            if not is_final:
                return [], 0
            is_cut = not lines[-1].endswith("\n") and len(lines) - at < 100
            if is_cut and not _are_rows(table, lines[at + 1 : -1] or lines[at:]):
                source.note("Found {rows} cut off within quotes", [first + at])
                return next(csv.reader(lines[at:], reader.dialect, strict=False)), len(lines) - at
    else:
        doubtful = table.may_lack_quoting or len(fields) != width
        if used == 1 or not (doubtful and _are_rows(table, lines[at : at + used])):
            return fields, used
    if len(unquoted) != width:
        source.note("Found a stray quote in {rows}", [first + at])
        alone = lines[at].replace("\r", "").rstrip("\n")
        if len(fields := next(csv.reader([alone], reader.dialect, strict=False), [])) == width:
            return fields, 1
    return unquoted, 1


def unwrapped(line: str, separator: str) -> str | None:
    """A row as it was before a spreadsheet that expects another separator saved it again.

    That puts the row in quotes if it has any, and pads it with its own separator.
    """
    own = "," if separator == ";" else ";"
    try:
        cells = next(csv.reader([line.rstrip("\r\n")], delimiter=own, strict=True))
    except csv.Error:
        return None
    return own.join(cells).rstrip(own)


def _are_rows(table: Table, lines: list[str]) -> bool:
    """Whether each line would be a whole row if quotes meant nothing."""
    return all(line.count(table.separator) == len(table.names) - 1 for line in lines)


def with_whole_points(fields: list[str]) -> list[str]:
    """Join what the comma in an unquoted point has cut up, as in the `c(9.9, 53.5)` of R's sf."""
    joined: list[str] = []
    for field in fields:
        if joined and re.fullmatch(r"c?[(\[]-?\d+\.\d[-\d., e]*", joined[-1]):
            joined[-1] += f",{field}"
        else:
            joined.append(field)
    return joined


def _mend_surplus(table: Table, fields: list[str]) -> list[str]:
    """Take surplus separators to be the text's. Fields after it cannot be trusted."""
    if table.text is None:
        return fields[:1]
    start = table.names.index(table.text)
    stop = start + len(fields) - len(table.names) + 1
    return [*fields[:start], table.separator.join(fields[start:stop])]
