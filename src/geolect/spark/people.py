"""`core.people` on a cluster: dropping duplicates, and keeping each person's posts together."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window, functions
from pyspark.sql.types import StructType

from geolect.core.people import people_per_spot, wordings
from geolect.geo.columns import as_texts
from geolect.geo.privacy import PEOPLE_TO_SHOW, Squares
from geolect.geo.squares import squares_of
from geolect.text.tokenizer import tokenize


def with_duplicates_marked(posts: DataFrame, partitions: int) -> DataFrame:
    """The posts with `wording`, `square`, and `is_duplicate` as `find_duplicates` decides it."""
    schema = StructType(posts.schema.fields[:])
    schema.add("wording", "long").add("is_retweet", "boolean").add("square", "long")
    # Left to itself, the window would make 200 partitions, and a Python task of each.
    posts = posts.mapInArrow(_describe, schema).repartition(partitions, "wording")
    copies = Window.partitionBy("wording", "lat", "lon")
    in_order = copies.orderBy("is_retweet", functions.asc_nulls_last("author"), *posts.columns)
    writer = functions.when(~posts["is_retweet"], posts["author"])
    is_usual = functions.size(functions.collect_set(writer).over(copies)) >= PEOPLE_TO_SHOW
    is_own = (
        is_usual & writer.isNotNull() & ~writer.eqNullSafe(functions.lag(writer).over(in_order))
    )
    is_later = functions.row_number().over(in_order) > 1
    return posts.withColumn("is_duplicate", is_later & ~is_own & posts["lat"].isNotNull())


def keyed_by_person(distinct: DataFrame) -> tuple[DataFrame, Squares]:
    """The posts with a `key` for their person, and the squares of those that have no author."""
    counted = distinct.where(distinct["author"].isNull()).groupBy("square").count().toArrow()
    counted = counted.sort_by("square")
    squares = Squares.of(counted["square"].to_numpy(), counted["count"].to_numpy())
    key = functions.xxhash64("author")
    if len(squares.codes):
        spots = {"square": squares.codes, "spot": squares.spots, "people": people_per_spot(squares)}
        distinct = distinct.join(
            distinct.sparkSession.createDataFrame(pa.table(spots)), "square", "left"
        )
        unknown = functions.xxhash64("spot", distinct["wording"] % distinct["people"])
        key = functions.when(distinct["author"].isNull(), unknown).otherwise(key)
    keyed = distinct.withColumn("key", key)
    return keyed.drop("wording", "is_retweet", "square", "is_duplicate", "spot", "people"), squares


def _describe(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        wording, is_retweet = wordings(tokenize(as_texts(batch["text"])))
        points = np.column_stack([batch[name].fill_null(0).to_numpy() for name in ("lat", "lon")])
        added = {"wording": wording, "is_retweet": is_retweet, "square": squares_of(points)}
        yield pa.record_batch(dict(zip(batch.schema.names, batch.columns, strict=True)) | added)
