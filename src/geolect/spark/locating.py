"""Locating the posts or authors of a Spark DataFrame."""

import functools
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame, functions
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from geolect.core.results import Query
from geolect.methods.base import Geolocator
from geolect.methods.registry import load
from geolect.spark.columns import Columns
from geolect.spark.tasks import context_of, evidence_of, numbered
from geolect.workflows.locate import pool_authors


def locate(
    posts: DataFrame,
    model: Geolocator | str | os.PathLike[str],
    *,
    text: str | None = None,
    author: str | None = None,
    by_author: bool = False,
    top: int = 0,
    within: str | Sequence[float] | None = None,
    max_radius_km: float | None = None,
) -> DataFrame:
    """`posts` with the columns of `geolect locate` added, or a row for each author.

    model: a fitted model, or the path of its file on the driver.
    text, author: the names of those columns, where the command line would not find them.
    by_author: pool each author's posts, as a model trained by author does anyway.
    The other parameters are those of `model.locate`.
    """
    fitted = load(model) if isinstance(model, str | os.PathLike) else model
    query: dict[str, Any] = {"top": top, "within": within, "max_radius_km": max_radius_km}
    columns = Columns(posts, {"text": text, "author": author})
    evidence = columns.evidence(fitted.also_)
    read = [columns.strings("text").alias("text"), *numbered(evidence)]
    pooled = by_author or (fitted.by_author and "author" in columns.names)
    example = fitted.locate([""], authors=[None] if pooled else None, **query)
    added = from_arrow_schema(_to_arrow(example).schema)
    locator = _Locator(context_of(posts).broadcast(_file_of(fitted)), query, list(evidence))

    if pooled:
        columns.require("author")
        pairs = columns.table.select(columns.strings("author").alias("author"), *read)
        # Each author's posts come together, and posts that have no author are spread by their text.
        key = functions.when(pairs["author"] != "", pairs["author"]).otherwise(pairs["text"])
        return pairs.repartition(key).mapInArrow(locator.authors, added)

    schema = StructType([*columns.table.schema.fields, *added.fields])
    located = columns.table.select("*", *read).mapInArrow(locator.posts, schema)
    return located.toDF(*_beside(posts.columns, added.names), *added.names)


def _beside(names: list[str], added: list[str]) -> list[str]:
    """The input's names, with `input_` before one that a prediction takes. Spark ignores case."""
    taken = {name.lower() for name in [*names, *added]}

    def free(name: str) -> str:
        return free(f"input_{name}") if name.lower() in taken else name

    return [free(name) if name.lower() in added else name for name in names]


def _file_of(model: Geolocator) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return path.read_bytes()


@functools.lru_cache(maxsize=1)
def _opened(shipped: "Broadcast[bytes]") -> Geolocator:
    """Spark keeps a worker's process and its broadcasts from task to task, so this runs once."""
    return load(shipped.value)


@dataclass(frozen=True)
class _Locator:
    """What executors run. query: options of `model.locate`. also: the names of the evidence."""

    shipped: "Broadcast[bytes]"
    query: dict[str, Any]
    also: list[str]

    def posts(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        model = _opened(self.shipped)
        for batch in batches:
            also = evidence_of(batch, self.also)
            located = _to_arrow(model.locate(batch["text"], also=also, **self.query))
            carried = batch.select(range(batch.schema.get_field_index("text")))
            names = [*carried.column_names, *located.column_names]
            yield from pa.table([*carried.columns, *located.columns], names).to_batches()

    def authors(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        model = _opened(self.shipped)
        named = (batch.rename_columns(["author", "text", *self.also]) for batch in batches)
        pool = pool_authors(model, map(pl.DataFrame, named))
        yield from _to_arrow(model.locate_pool(pool, Query.of(**self.query))).to_batches()


def _to_arrow(table: pl.DataFrame) -> pa.Table:
    """With the plain strings that Spark expects, rather than polars' long ones."""
    arrow = table.to_arrow()
    kinds = [pa.string() if kind == pa.large_string() else kind for kind in arrow.schema.types]
    return arrow.cast(pa.schema(zip(arrow.column_names, kinds, strict=True)))
