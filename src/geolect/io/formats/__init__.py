"""The table of formats. To add one, write a reader and give it a line here."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

import polars as pl

from geolect.io.columns import Layout
from geolect.io.formats import corpora, json_records, plain_text, tweet_tables, typed, workbooks
from geolect.io.formats.delimited import read_delimited
from geolect.io.formats.json_values import looks_like_json
from geolect.io.formats.platforms import PLATFORMS
from geolect.io.source import NotPostsError, OpenFile
from geolect.runtime.errors import GeolectError


class Format(NamedTuple):
    """`read` yields at least one frame, with line numbers and the columns that a layout chooses."""

    recognise: Callable[[OpenFile], bool] | None
    read: Callable[[OpenFile, Layout], Iterator[pl.DataFrame]]
    has_entities: bool = False  # its texts spell &, < and > as HTML does
    has_types: bool = False  # and so carried columns need not be strings


# The first that recognises a file reads it. Tables and plain text have tests of their own.
FORMATS = {
    "parquet": Format(typed.is_parquet, typed.read_parquet, has_types=True),
    "gis": Format(typed.is_gis, typed.read_gis, has_types=True),
    "excel": Format(workbooks.is_workbook, workbooks.read_workbook),
    **{
        name: Format(each.recognise, each.read, each.has_entities)
        for name, each in PLATFORMS.items()
    },
    "yachay": Format(json_records.is_yachay, json_records.read_json, has_entities=True),
    "json": Format(looks_like_json, json_records.read_json),
    "rtweet": Format(tweet_tables.is_rtweet, tweet_tables.read_rtweet, has_entities=True),
    "twarc-v1-csv": Format(tweet_tables.is_twarc_v1, tweet_tables.read_twarc_v1, has_entities=True),
    "twarc-v2-csv": Format(tweet_tables.is_twarc_v2, tweet_tables.read_twarc_v2, has_entities=True),
    "geotext": Format(corpora.GEOTEXT.recognise, corpora.GEOTEXT.read, has_entities=True),
    "word-counts": Format(corpora.WORD_COUNTS.recognise, corpora.read_word_counts),
    "lockde-grid": Format(corpora.LOCKDE_GRID.recognise, corpora.refuse_lockde_grid),
    "lockde": Format(corpora.is_lockde, corpora.LOCKDE.read),
    "user-info": Format(corpora.USER_INFO.recognise, corpora.USER_INFO.read, has_entities=True),
    "vardial": Format(corpora.VARDIAL.recognise, corpora.VARDIAL.read, has_entities=True),
    "geoloc": Format(corpora.is_geoloc, corpora.read_geoloc),
    "frame": Format(None, typed.read_frame, has_types=True),
    "csv": Format(None, read_delimited),
    "text": Format(None, plain_text.read_plain_text),
}
_ALIASES = {"tsv": "csv", "xlsx": "excel", "txt": "text"}
_ALIASES |= dict.fromkeys(("gpkg", "shp", "fgb"), "gis")
_ALIASES |= dict.fromkeys(("jsonl", "ndjson", "geojson"), "json")


def choose_format(source: OpenFile, layout: Layout) -> str:
    """The name of the format that `--format` gives, or else that the file's start shows."""
    if source.given.frame is not None:
        return "frame"
    if given := source.options.format:
        name = _ALIASES.get(given.lower(), given.lower())
        known = [each for each in FORMATS if each != "frame"]
        if name not in known:
            raise GeolectError(f"--format {given} is unknown. Choose from: {', '.join(known)}")
        return name
    if source.magic[257:262] == b"ustar":
        raise NotPostsError(f"{source.name} is a tar archive. Unpack it, and name the folder")
    for name, candidate in FORMATS.items():
        if candidate.recognise and candidate.recognise(source):
            return name
    start = source.head[:1024]
    controls = len(re.findall(rb"[\x00-\x08\x0e-\x1a]", start))
    if controls > max(len(start) / 20, 8) or start.startswith((b"%PDF", b"{\\rtf")):
        raise NotPostsError(f"{source.name} is neither text, Parquet, a GIS file nor a workbook")
    if source.name.lower().endswith((".json", ".jsonl")) and source.lines[0][:1] in '{["':
        return "json"  # however broken
    if plain_text.is_table(source, layout):
        return "csv"
    plain_text.require_plain_text(source)
    return "text"
