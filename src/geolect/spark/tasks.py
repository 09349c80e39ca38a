"""What the driver and the executors do for both training and locating."""

import os
import sys

from pyspark import SparkContext, TaskContext
from pyspark.sql import Column, DataFrame, functions


def context_of(posts: DataFrame) -> SparkContext:
    """In local mode its workers run this Python, which has geolect, not the first on the PATH."""
    context = posts.sparkSession.sparkContext
    if str(context.master).startswith("local") and "PYSPARK_PYTHON" not in os.environ:
        context.pythonExec = sys.executable
    return context


def keep_to_own_cores() -> None:
    """Use only the cores that Spark gave this task. Call it before polars is imported."""
    task = TaskContext.get()
    cores = str(task.cpus() if task else 1)
    os.environ.update(GEOLECT_THREADS=cores, POLARS_MAX_THREADS=cores)


def author_or_post(author: Column, *post: Column) -> Column:
    """A key that keeps each author's posts together, and spreads posts that have no author."""
    return functions.when(author != "", functions.xxhash64(author)).otherwise(
        functions.xxhash64(*post)
    )
