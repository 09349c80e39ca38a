"""The same models on a Spark cluster. docs/scaling.md shows their use.

Executors import this package before they limit their threads, so it loads nothing heavy.
"""

from geolect.runtime.errors import import_extra

import_extra("pyspark", "spark")

from geolect.spark.locating import locate  # noqa: E402
from geolect.spark.training import fit  # noqa: E402

__all__ = ["fit", "locate"]
