"""What happened to rows, gathered by cause and told once at the end."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import polars as pl

from geolect.runtime.feedback import log

SHOWN = 3


def counted(number: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str] | pl.Series, most: int = 100, longest: int = 80) -> str:
    """Names for a message, cut short where they are long or many."""
    shown = ", ".join(name[:longest] for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


class RowReport:
    """Counts of rows by cause, each with the first few places where it occurred."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._places: dict[str, list[str]] = defaultdict(list)
        self._latest_file: dict[str, str] = {}  # a cause's places name each file once
        self._remarks: dict[str, None] = {}

    def add(
        self, cause: str, file: str, unit: str, lines: pl.Series, values: pl.Series | None
    ) -> None:
        """Count rows under `cause`, a sentence in which `{rows}` stands for their number."""
        self._counts[cause] += len(lines)
        places = self._places[cause]
        for at in range(min(len(lines), SHOWN - len(places))):
            place = f"{unit} {lines[at]}"
            if values is not None:
                value = values[at]
                place += f" ({value[:40] if isinstance(value, str) else value!r})"
            places.append(place if file == self._latest_file.get(cause) else f"{file} {place}")
            self._latest_file[cause] = file

    def remark(self, sentence: str) -> None:
        """Note something that concerns no row in particular."""
        self._remarks[sentence] = None

    def tell(self) -> None:
        """Log everything that was gathered."""
        for sentence in self._remarks:
            log.warning("%s", sentence)
        for cause, count in self._counts.items():
            sentence = cause.replace("{rows}", counted(count, "row"))
            more = ", ..." if count > SHOWN else ""
            log.warning("%s: %s%s", sentence, ", ".join(self._places[cause]), more)
