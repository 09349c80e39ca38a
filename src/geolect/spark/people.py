"""`core.people` on a cluster: dropping duplicates, and keeping each person's posts together."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, Window, functions
from pyspark.sql.types import StructType

from geolect.spark.tasks import keep_to_own_cores

if TYPE_CHECKING:
    from geolect.geo.privacy import Squares


def without_duplicates(posts: DataFrame) -> DataFrame:
    """One of each set of duplicates, with its `wording`, its `square` and its number of `copies`."""
    schema = StructType(posts.schema.fields[:])
    schema.add("wording", "long").add("is_retweet", "boolean").add("square", "long")
    described = posts.mapInArrow(_describe, schema)
    # Posts with no point repeat nothing, and `own` keeps them apart.
    own = functions.when(described["lat"].isNull(), functions.monotonically_increasing_id())
    same = Window.partitionBy("wording", "lat", "lon", "own")
    in_order = same.orderBy("is_retweet", functions.asc_nulls_last("author"), "text", "label")
    ranked = described.withColumn("own", own).withColumns(
        {"rank": functions.row_number().over(in_order), "copies": functions.count("*").over(same)}
    )
    return ranked.where(ranked["rank"] == 1).drop("own", "rank", "is_retweet")


def count_duplicates(distinct: DataFrame) -> int:
    """How many posts `without_duplicates` left out."""
    return int(distinct.select(functions.sum(distinct["copies"] - 1)).collect()[0][0])


def keyed_by_person(distinct: DataFrame) -> tuple[DataFrame, "Squares"]:
    """The posts with a `key` for their person, and the squares of those that have no author."""
    from geolect.core.people import people_per_spot
    from geolect.geo.privacy import Squares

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
    return keyed.drop("wording", "square", "copies", "spot", "people"), squares


def _describe(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    keep_to_own_cores()
    from geolect.core.columns import as_texts
    from geolect.core.people import wordings
    from geolect.geo.squares import squares_of
    from geolect.text.tokenizer import tokenize

    for batch in batches:
        wording, is_retweet = wordings(tokenize(as_texts(batch["text"])))
        points = np.column_stack([batch[name].fill_null(0).to_numpy() for name in ("lat", "lon")])
        added = {"wording": wording, "is_retweet": is_retweet, "square": squares_of(points)}
        yield pa.record_batch(dict(zip(batch.schema.names, batch.columns, strict=True)) | added)
