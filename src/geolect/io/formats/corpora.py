"""The research corpora and the peers' inputs: a post a line, with no header and no quoting."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from urllib.parse import unquote

import polars as pl

from geolect.io.columns import Layout
from geolect.io.formats.plain_text import numbered_lines
from geolect.io.source import BLOCK_BYTES, LINE, MAX_POST_BYTES, NotPostsError, OpenFile

POST_BREAK = " ||| "

_NUMBER = r" ?[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)? ?"
_FIELD = r"[^\t]*"


@dataclass(frozen=True)
class LineFormat:
    """Lines of `fields`, the last of which takes the rest. Most first lines match `pattern`."""

    pattern: str
    fields: tuple[str, ...]
    separator: str = "\t"

    def recognise(self, source: OpenFile) -> bool:
        """Whether the file has this format. One with a header does not."""
        lines = [line[:2000] for line in source.lines if line.strip()][:20]
        matches = [re.match(self.pattern, line) is not None for line in lines]
        return bool(matches) and matches[0] and 2 * sum(matches) >= len(matches)

    def read(self, source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
        """All fields as strings."""
        layout.choose(self.fields)
        for frame in numbered_lines(source, source.blocks()):
            parts = pl.col("text").str.splitn(self.separator, len(self.fields))
            filled = frame.filter(pl.col("text").str.contains(r"\S"))
            yield filled.select(LINE, parts.struct.rename_fields(self.fields).struct.unnest())


GEOTEXT = LineFormat(
    rf"{_FIELD}\t\d{{4}}-\d\d-\d\dT[\d:]+\t{_FIELD}\t{_NUMBER}\t{_NUMBER}\t",
    ("author", "time", "location", "lat", "lon", "text"),
)
USER_INFO = LineFormat(rf"[^\t]+\t{_NUMBER}\t{_NUMBER}\t", ("author", "lat", "lon", "text"))
VARDIAL = LineFormat(rf"{_NUMBER}\t{_NUMBER}\t", ("lat", "lon", "text"))
LOCKDE = LineFormat(rf"\d{{1,7}}\t{_NUMBER}\t{_NUMBER}\t", ("cell", "lat", "lon", "text"))
LOCKDE_GRID = LineFormat(rf"\d+(\t{_NUMBER}){{4}}\s*$", ("cell", "south", "west", "north", "east"))
GEOLOC = LineFormat(rf"{_NUMBER},{_NUMBER}(,|$)", ("lat", "lon", "text"), ",")
WORD_COUNTS = LineFormat(
    rf"[^\t]+\t{_NUMBER},{_NUMBER}\t({_FIELD}\t)?(\S*:\d+( |$)|$)", ("author", "point", "text")
)


def is_lockde(source: OpenFile) -> bool:
    """Whether lines start with a grid cell's number, and not a user's id before many posts."""
    return LOCKDE.recognise(source) and b" ||| " not in source.head


def refuse_lockde_grid(source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
    """A grid holds no posts. Say which parameters give the same one."""
    cells = pl.concat(LOCKDE_GRID.read(source, Layout(source.name, source.options, (), ())))
    edges = cells.select(pl.exclude(LINE, "cell").cast(pl.Float64, strict=False))
    box = edges.select(pl.min("south", "west"), pl.max("north", "east")).row(0)
    raise NotPostsError(
        f"{source.name} is a LocKDE grid: it has cells, but no text. To train on that grid, give "
        f"--set grid={edges['south'].n_unique()} --set bounds={','.join(map(str, box))}"
    )


def is_geoloc(source: OpenFile) -> bool:
    """Whether lines start with two coordinates. Whole numbers may as well be ids."""
    return GEOLOC.recognise(source) and re.search(rb"(?m)^-?\d+\.\d", source.head) is not None


def read_geoloc(source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
    """geoloc's features, joined by spaces."""
    for frame in GEOLOC.read(source, layout):
        yield frame.with_columns(pl.col("text").str.replace_all(",", " ", literal=True))


def read_word_counts(source: OpenFile, layout: Layout) -> Iterator[pl.DataFrame]:
    """Wing and Baldridge's `word:count` lists, as text in which no two words are neighbours."""
    for frame in WORD_COUNTS.read(source, layout):
        # Twitter-World has the city before the counts, which would give the answer away.
        lists = frame["text"].fill_null("").str.split("\t").list.last()
        texts: list[str] = []
        size = done = 0
        for line, counts in zip(frame[LINE], lists, strict=True):
            texts.append(_spell_out(source, line, counts))
            size += len(texts[-1])
            if size > 2 * BLOCK_BYTES:
                yield frame.slice(done, len(texts)).with_columns(text=pl.Series(texts))
                texts, size, done = [], 0, done + len(texts)
        yield frame.slice(done).with_columns(text=pl.Series(texts, dtype=pl.String))


def _spell_out(source: OpenFile, line: int, counts: str) -> str:
    runs, size, flawed = [], 0, False
    for entry in filter(None, counts.split(" ")):
        word, _, count = entry.rpartition(":")
        if not count.isdecimal():
            flawed = True
            continue
        word, times = (unquote(word) if "%" in word else word) + POST_BREAK, int(count[:18])
        if (size := size + len(word) * times) > MAX_POST_BYTES:
            raise source.too_long(line, "post", MAX_POST_BYTES)
        runs.append(word * times)
    if flawed:
        source.note("Left out entries that are not word:count in {rows}", [line])
    return "".join(runs).removesuffix(POST_BREAK)
