"""Locating the posts or authors of a Spark DataFrame."""

import functools
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pyspark import Broadcast
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import from_arrow_schema
from pyspark.sql.types import StructType

from geolect.methods.registry import load
from geolect.spark.columns import Columns, evidence_of, numbered
from geolect.spark.tasks import author_or_post, context_of, keep_to_own_cores

if TYPE_CHECKING:
    import polars as pl

    from geolect.methods.base import Geolocator


def locate(
    posts: DataFrame,
    model: "Geolocator | str | os.PathLike[str]",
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
    shipped = context_of(posts).broadcast(_file_of(fitted))

    if pooled:
        columns.require("author")
        pairs = columns.table.select(columns.strings("author").alias("author"), *read)
        gathered = pairs.repartition(author_or_post(pairs["author"], pairs["text"]))
        on_authors = functools.partial(_locate_authors, shipped, query, list(evidence))
        return gathered.mapInArrow(on_authors, added)

    schema = StructType([*columns.table.schema.fields, *added.fields])
    on_partition = functools.partial(_locate_posts, shipped, query, list(evidence))
    located = columns.table.select("*", *read).mapInArrow(on_partition, schema)
    return located.toDF(*_beside(posts.columns, added.names), *added.names)


def _beside(names: list[str], added: list[str]) -> list[str]:
    """The input's names, with `input_` before one that a prediction takes. Spark ignores case."""
    taken = {name.lower() for name in [*names, *added]}

    def free(name: str) -> str:
        return free(f"input_{name}") if name.lower() in taken else name

    return [free(name) if name.lower() in added else name for name in names]


def _file_of(model: "Geolocator") -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        return path.read_bytes()


@functools.lru_cache(maxsize=1)
def _opened(shipped: "Broadcast[bytes]") -> "Geolocator":
    """Spark keeps a worker's process and its broadcasts from task to task, so this runs once."""
    keep_to_own_cores()
    return load(shipped.value)


def _locate_posts(
    shipped: "Broadcast[bytes]",
    query: dict[str, Any],
    also: list[str],
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    model = _opened(shipped)
    for batch in batches:
        located = _to_arrow(model.locate(batch["text"], also=evidence_of(batch, also), **query))
        carried = batch.select(range(batch.schema.get_field_index("text")))
        names = [*carried.column_names, *located.column_names]
        yield from pa.table([*carried.columns, *located.columns], names).to_batches()


def _locate_authors(
    shipped: "Broadcast[bytes]",
    query: dict[str, Any],
    also: list[str],
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    model = _opened(shipped)
    import polars as pl

    from geolect.core.results import Query
    from geolect.workflows.locate import pool_authors

    named = (batch.rename_columns(["author", "text", *also]) for batch in batches)
    pool = pool_authors(model, map(pl.DataFrame, named))
    yield from _to_arrow(model.locate_pool(pool, Query.of(**query))).to_batches()


def _to_arrow(table: "pl.DataFrame") -> pa.Table:
    """With the plain strings that Spark expects, rather than polars' long ones."""
    arrow = table.to_arrow()
    kinds = [pa.string() if kind == pa.large_string() else kind for kind in arrow.schema.types]
    return arrow.cast(pa.schema(zip(arrow.column_names, kinds, strict=True)))
