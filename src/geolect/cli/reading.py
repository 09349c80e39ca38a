"""The parameters of every command that reads posts or coordinates."""

from typing import Annotated

from cyclopts import Group, Parameter

from geolect.io import ReadOptions

Data = Annotated[
    list[str],
    Parameter(help="Files or folders of posts, or - for standard input.", consume_multiple=True),
]
Reading = Annotated[ReadOptions, Parameter(name="*", group=Group("Reading posts", sort_key=9))]
Coordinates = Parameter(allow_leading_hyphen=True)  # south and west are negative

DEFAULT_READING = ReadOptions()
