"""The command line: thin commands over the library.

Command modules import the library inside their functions, so that `--help` stays quick.
"""

import gc
import logging
import os
import signal
import sys
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from geolect.io import printable
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log

COMMANDS = {
    "demo": "Train, evaluate and write a report, with no files or network.",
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


def build_app() -> App:
    """The application, whose commands are imported only when they are used."""
    app = App(
        name="geolect",
        help="Learn from geotagged text, then locate posts and authors from text alone.",
        help_format="plaintext",
        default_parameter=Parameter(negative=()),
        result_action="return_value",
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"geolect.cli.{name}:run", name=name, help=summary, sort_key=order)
    return app


class _SafeMessages(logging.Formatter):
    """Messages may quote a file's text, which must not drive the terminal."""

    def format(self, record: logging.LogRecord) -> str:
        return printable(super().format(record))


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_SafeMessages())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    # Unwind on a polite kill as on Ctrl-C, so that no partial file stays behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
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
    except KeyboardInterrupt:
        return 130
    finally:
        log.removeHandler(handler)
    return 0


def program() -> int:
    """`main` as a whole process. Collecting garbage among the imports, and again at exit, would
    take a quarter of a short command's time."""
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status
