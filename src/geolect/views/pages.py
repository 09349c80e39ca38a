"""Filling the HTML templates. Every value is escaped unless it is marked as ours."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from geolect.views.palette import km_text

_FOLDER = Path(__file__).parent
_TEMPLATES = Environment(
    loader=FileSystemLoader([_FOLDER / "assets", _FOLDER / "server" / "assets"]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"km": km_text, "percent": "{:.1%}".format, "number": "{:,}".format}


def render(template: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(values)
