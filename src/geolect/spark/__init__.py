"""The same models on a Spark cluster. docs/scaling.md shows their use."""

import os

from geolect.runtime.errors import import_extra

# An executor imports this package as it unpacks a task. It must keep to the cores that Spark gave
# that task, and say so before polars is imported.
if task := import_extra("pyspark", "spark").TaskContext.get():
    os.environ.update(GEOLECT_THREADS=str(task.cpus()), POLARS_MAX_THREADS=str(task.cpus()))

from geolect.spark.locating import locate
from geolect.spark.training import fit

__all__ = ["fit", "locate"]
