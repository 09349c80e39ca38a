"""Tell where posts and their authors are, and how sure that is."""

import importlib
from typing import TYPE_CHECKING, Any

from geolect.methods.registry import METHODS, create, load
from geolect.runtime.errors import GeolectError

if TYPE_CHECKING:
    from geolect.evaluation.scoring import evaluate as evaluate
    from geolect.io import read as read
    from geolect.methods.fusion.estimator import Fusion as Fusion
    from geolect.workflows.fill import fill as fill
    from geolect.workflows.locate import locate as locate

# Imported on first use, so that a command pays only for what it runs.
_LAZY = {
    "read": "geolect.io",
    "fill": "geolect.workflows.fill",
    "locate": "geolect.workflows.locate",
    "evaluate": "geolect.evaluation.scoring",
    "compare": "geolect.evaluation.comparison",
    "tune": "geolect.evaluation.tuning",
    **{
        target.partition(":")[2]: f"geolect.methods.{target.partition(':')[0]}"
        for target in METHODS.values()
    },
}

__all__ = ["METHODS", "GeolectError", "create", "load"]
__all__ += sorted(_LAZY)


def __getattr__(name: str) -> Any:
    if name == "spark":
        return importlib.import_module("geolect.spark")
    if name not in _LAZY:
        raise AttributeError(f"module 'geolect' has no attribute {name!r}")
    return getattr(importlib.import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return __all__
