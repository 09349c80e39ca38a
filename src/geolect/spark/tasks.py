"""Handing work to executors, for both training and locating."""

import os
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
from pyspark import SparkContext
from pyspark.sql import Column, DataFrame


def context_of(posts: DataFrame) -> SparkContext:
    """In local mode its workers run this Python, which has geolect, not the first on the PATH."""
    context = posts.sparkSession.sparkContext
    if str(context.master).startswith("local") and "PYSPARK_PYTHON" not in os.environ:
        context.pythonExec = sys.executable
    return context


def numbered(evidence: Mapping[str, Column]) -> list[Column]:
    """Columns of evidence under names that are safe in Spark. `evidence_of` undoes that."""
    return [column.alias(f"also{at}") for at, column in enumerate(evidence.values())]


def evidence_of(table: pa.Table | pa.RecordBatch, names: Sequence[str]) -> dict[str, Any]:
    return {name: table[f"also{at}"] for at, name in enumerate(names)}
