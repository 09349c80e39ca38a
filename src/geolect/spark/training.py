"""Training fusion on a Spark DataFrame: executors count, and the driver adds their counts up."""

import functools
import math
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
from pyspark import StorageLevel
from pyspark.sql import Column, DataFrame, Window, functions

from geolect.core.corpus import Corpus
from geolect.core.people import report_duplicates
from geolect.core.posts import USUAL_EVIDENCE
from geolect.core.sketch import Sketch, fingerprints
from geolect.core.usable import HAS_POINT, SOME_TEXT
from geolect.geo.privacy import Squares
from geolect.geo.swaps import SAMPLE, check_not_swapped
from geolect.io.evidence import check_evidence
from geolect.methods.fusion.estimator import Fusion
from geolect.methods.fusion.shards import LARGEST_AUTHOR_TOKENS, SAMPLE_TOKENS, LocalShards, merged
from geolect.runtime.errors import GeolectError
from geolect.spark.columns import Columns
from geolect.spark.people import keyed_by_person, with_duplicates_marked
from geolect.spark.tasks import context_of, evidence_of, numbered

R = TypeVar("R")

_BYTES_PER_PARTITION = 8_000_000
_BYTES_PER_TOKEN = 5


def fit(
    posts: DataFrame,
    *,
    text: str | None = None,
    lat: str | None = None,
    lon: str | None = None,
    author: str | None = None,
    label: str | None = None,
    also: Sequence[str] = (),
    trust_coordinates: bool = False,
    **parameters: Any,
) -> Fusion:
    """A fusion model of `posts`. `parameters` are those of `geolect.Fusion`, such as `by_author`.

    text, lat, lon, author: the names of those columns, where the command line would not find them.
    label: the name of a column to predict too.
    also: the names of columns of evidence, besides a profile's location and a post's language.
    trust_coordinates: take the points as they are, even if they look swapped.
    """
    model = Fusion().set_params(**parameters)
    model.check_parameters()
    columns = Columns(posts, {"text": text, "author": author, "lat": lat, "lon": lon})
    if model.by_author:
        columns.require("author")
    authors = functions.regexp_replace(columns.strings("author"), r"(?U)^\s+|\s+$", "")
    labels = columns.named(label, "label") if label else functions.lit(None).cast("string")
    evidence = _evidence(columns, [also] if isinstance(also, str) else also)
    chosen = columns.table.select(
        functions.nullif(authors, functions.lit("")).alias("author"),
        columns.strings("text").alias("text"),
        columns.numbers("lat").alias("lat"),
        columns.numbers("lon").alias("lon"),
        labels.alias("label"),
        *numbered(evidence),
    )
    usable, size = _usable(chosen, model.by_author)
    if not trust_coordinates:
        _check_not_swapped(usable)
    cores = context_of(posts).defaultParallelism
    partitions = max(math.ceil(size / _BYTES_PER_PARTITION), cores)
    with ExitStack() as cleanup:

        def kept(table: DataFrame) -> DataFrame:
            cleanup.callback(table.unpersist)
            return table.persist(StorageLevel.DISK_ONLY)

        marked = kept(with_duplicates_marked(usable, partitions))
        report_duplicates(marked.where("is_duplicate").count())
        keyed, squares = keyed_by_person(marked.where(~marked["is_duplicate"]))
        # Sorted, so that the result does not depend on the order in which a shuffle delivers rows.
        gathered = kept(keyed.repartition(partitions, "key").sortWithinPartitions(*chosen.columns))
        reading = _Reading(model.by_author, model.private, squares, list(evidence))
        model.fit_counted(model.count_shards(_SparkShards(gathered, size, reading)), label)
        model.sketch_ = _sketch(marked)
    return model


def _evidence(columns: Columns, also: Sequence[str]) -> dict[str, Column]:
    check_evidence(also)
    usual = columns.evidence(USUAL_EVIDENCE)
    read_anyway = {*usual, *(columns.names.get(name) for name in usual)}
    return usual | {name: columns.named(name, "also") for name in also if name not in read_anyway}


def _check_not_swapped(posts: DataFrame) -> None:
    points = posts.select("lat", "lon").dropna()
    drawn = points.orderBy(functions.xxhash64(functions.monotonically_increasing_id()))
    advice = "Exchange lat= and lon=, or give trust_coordinates=True if they are right"
    check_not_swapped(np.array(drawn.take(SAMPLE)), "latitude and longitude", advice)


def _sketch(posts: DataFrame) -> Sketch | None:
    """Executors reduce each text to four bytes, and the driver sums those."""
    found = posts.select("text").mapInArrow(_fingerprints, "prints binary")
    return Sketch.of(np.frombuffer(b"".join(row[0] for row in found.collect()), "<u4"))


def _fingerprints(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        prints = fingerprints(batch["text"].to_pylist()).astype("<u4")
        yield pa.record_batch({"prints": pa.array([prints.tobytes()], pa.binary())})


def _usable(posts: DataFrame, by_author: bool) -> tuple[DataFrame, int]:
    """The posts that `geolect train` would use, and their texts' size in bytes."""
    has_point = functions.expr(HAS_POINT)  # NaN fails it too: Spark ranks it above all numbers
    lat, lon = functions.abs(posts["lat"]), functions.abs(posts["lon"])
    is_given = ~functions.isnan(lat + lon) & (lat + lon > 0)
    usable = posts.where(
        posts["text"].rlike(SOME_TEXT) & (posts["author"].isNotNull() if by_author else is_given)
    )
    located, beyond, size = usable.select(
        functions.count_if(has_point),
        functions.count_if(is_given & ~has_point),
        functions.sum(functions.octet_length("text")),
    ).collect()[0]
    if beyond > located / 20:
        raise GeolectError(
            f"{beyond:,} points lie beyond latitude ±90 or longitude ±180. "
            "Are they swapped, or projected?"
        )
    if not located:
        raise GeolectError("there is no post with a text and a point to learn from")
    if not by_author:
        return usable.where(has_point), size
    point = {name: functions.when(has_point, posts[name]) for name in ("lat", "lon")}
    return usable.withColumns(point), size


@dataclass(frozen=True)
class _Reading:
    """How a part of the posts becomes a corpus. `squares` are those of all the posts."""

    by_author: bool
    private: bool
    squares: Squares
    also: list[str]

    def corpus(self, table: pa.Table) -> Corpus | None:
        if table["lat"].null_count == len(table):
            return None
        points = np.column_stack([table["lat"].to_numpy(), table["lon"].to_numpy()])
        labels = table["label"] if table["label"].null_count < len(table) else None
        return Corpus.of(
            table["text"],
            points,
            table["author"],
            labels,
            also=evidence_of(table, self.also),
            by_author=self.by_author,
            private=self.private,
            keep_duplicates=True,  # they are gone already
            squares=self.squares,
        )


@dataclass(frozen=True)
class _SparkShards:
    """Fusion's `Shards`, over partitions that share no person."""

    posts: DataFrame
    size: int
    reading: _Reading

    def reduce(
        self, task: str, work: Callable[[Corpus], R], merge: Callable[[Sequence[R]], R]
    ) -> R:
        on_partition = functools.partial(_reduce_partition, work, merge, self.reading)
        results = self.posts.mapInArrow(on_partition, "result binary")
        # Computed on all executors at once, then fetched one at a time.
        results.persist(StorageLevel.DISK_ONLY).count()
        try:
            fetched: Iterator[R] = (pickle.loads(row[0]) for row in results.toLocalIterator())
            return merged(fetched, merge)
        finally:
            results.unpersist()

    def sample(self, seed: int) -> Corpus:
        share = SAMPLE_TOKENS * _BYTES_PER_TOKEN / self.size
        draw = functions.pmod(functions.xxhash64("key", functions.lit(seed)), 2**30) / 2**30
        written = functions.sum(functions.octet_length("text")).over(Window.partitionBy("key"))
        drawn = self.posts.where(draw < share).withColumn("written", written)
        modest = drawn.where(drawn["written"] <= LARGEST_AUTHOR_TOKENS * _BYTES_PER_TOKEN)
        table = modest.drop("key", "written").toArrow()
        corpus = self.reading.corpus(
            table.sort_by([(name, "ascending") for name in table.column_names])
        )
        if corpus is None:
            raise GeolectError("the authors are too few and too prolific to hold any out")
        return corpus


def _reduce_partition(
    work: Callable[[Corpus], R],
    merge: Callable[[Sequence[R]], R],
    reading: _Reading,
    batches: Iterable[pa.RecordBatch],
) -> Iterator[pa.RecordBatch]:
    held = list(batches)
    if held and (corpus := reading.corpus(pa.Table.from_batches(held))) is not None:
        result = LocalShards(corpus).reduce("", work, merge)
        yield pa.record_batch({"result": pa.array([pickle.dumps(result)], pa.binary())})
