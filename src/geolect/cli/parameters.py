"""The parameters that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Group, Parameter

from geolect.io import ReadOptions

Data = Annotated[
    list[str],
    Parameter(help="Files or folders of posts, or - for standard input.", consume_multiple=True),
]
Reading = Annotated[ReadOptions, Parameter(name="*", group=Group("Reading posts", sort_key=9))]
Coordinates = Parameter(allow_leading_hyphen=True)  # south and west are negative
Output = Annotated[Path | None, Parameter(alias="-o")]
Json = Annotated[bool, Parameter(name="--json")]
Settings = Annotated[tuple[str, ...], Parameter(name="--set")]

DEFAULT_READING = ReadOptions()
