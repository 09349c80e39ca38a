"""Filling the HTML templates. Every value is escaped unless it is marked as ours."""

import functools
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from geolect.views.palette import km_text

ASSETS = Path(__file__).with_name("assets")


def render(template: str, folder: Path = ASSETS, /, **values: Any) -> str:
    """Fill a template of `folder`, which may extend and include those of `ASSETS`."""
    return _environment(folder).get_template(template).render(values)


@functools.cache
def _environment(folder: Path) -> Environment:
    environment = Environment(
        loader=FileSystemLoader([folder, ASSETS]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"km": km_text, "percent": "{:.1%}".format, "number": "{:,}".format}
    return environment
