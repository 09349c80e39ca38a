"""Notes and progress bars. Both go to standard error, never among the results."""

import logging
import sys
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")

log = logging.getLogger("geolect")


def progress(items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, with a bar when notes are switched on and a person is watching."""
    if not (log.isEnabledFor(logging.INFO) and sys.stderr.isatty()):
        yield from items
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        yield from bar.track(items, total=total, description=description)
