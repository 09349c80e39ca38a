"""Filling the HTML templates. Every value is escaped unless it is marked as ours."""

import functools
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from geolect.views.palette import km_text

ASSETS = Path(__file__).with_name("assets")


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(values)


@functools.cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"km": km_text, "percent": "{:.1%}".format, "number": "{:,}".format}
    return environment
