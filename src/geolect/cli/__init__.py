"""The command line: thin commands over the library.

Command modules import the library inside their functions, so that `--help` stays quick. So does
this one, so that Ctrl-C is handled from the start.
"""

import gc
import io
import os
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from geolect.cli.signals import Interruption

if TYPE_CHECKING:
    from cyclopts import App

COMMANDS = {
    "demo": "Train, evaluate and write a report, with no files or network.",
    "fill": "Complete a file's coordinates from everything that it holds.",
    "train": "Learn from geotagged posts and save a model.",
    "locate": "Say where posts or authors come from.",
    "evaluate": "Score a model on posts whose places are known.",
    "compare": "Train several methods on one split and tabulate their scores.",
    "tune": "Search a method's parameters on held-out authors.",
    "explain": "Show which words drew a prediction where.",
    "terms": "List or map a model's most local terms.",
    "map": "Draw predictions or counts as a figure.",
    "convert": "Write posts as geolect reads them.",
    "serve": "Serve a page and a JSON API that locate posts.",
}


def build_app() -> "App":
    """The application, whose commands are imported only when they are used."""
    from cyclopts import App, Parameter

    app = App(
        name="geolect",
        help="Tell where posts and their authors are, and how sure that is.",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"geolect.cli.{name}:run", name=name, help=summary, sort_key=order)
    return app


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    import logging

    from cyclopts import CycloptsError

    from geolect.cli.printing import SafeMessages
    from geolect.runtime.errors import GeolectError
    from geolect.runtime.feedback import log

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(SafeMessages())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        build_app()(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python flushes standard output once more at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (GeolectError, CycloptsError, OSError) as error:
        log.error("error: %s", error)
        return 2
    except MemoryError:
        log.error("error: out of memory")
        return 1
    finally:
        log.removeHandler(handler)
    return 0


def program() -> int:
    """`main` as a whole process."""
    interruption = Interruption()
    try:
        # Collecting garbage among the imports, and at exit, takes a quarter of a short command.
        gc.set_threshold(100_000)
        if isinstance(sys.stdout, io.TextIOWrapper):
            # A file or a pipe gets UTF-8, like every output. A terminal gets what it can show.
            encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
            sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
        return main()
    except BaseException as error:  # libraries may wrap an interrupt in an error of their own
        if interruption.raised_at is None and not isinstance(error, KeyboardInterrupt):
            raise
        return 130
    finally:
        interruption.end()
        gc.freeze()
