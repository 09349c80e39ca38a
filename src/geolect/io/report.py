"""What happened to rows, gathered by cause and told once at the end."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from geolect.runtime.feedback import log

SHOWN = 3


def counted(number: int, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Sequence[str], most: int = 100, longest: int = 80) -> str:
    """Names for a message, cut short where they are long or many."""
    shown = ", ".join(name[:longest] for name in names[:most])
    return shown + (f" and {len(names) - most:,} more" if len(names) > most else "")


@dataclass
class _Tally:
    count: int = 0
    firsts: list[tuple[str, str]] = field(default_factory=list)


class RowReport:
    """Counts of rows by cause, each with the first few places where it occurred."""

    def __init__(self) -> None:
        self._causes: dict[str, _Tally] = {}
        self._remarks: dict[str, None] = {}

    def add(self, cause: str, file: str, places: Sequence[str], count: int) -> None:
        """Count rows under `cause`, a sentence in which `{rows}` stands for their number."""
        tally = self._causes.setdefault(cause, _Tally())
        tally.count += count
        tally.firsts += [(file, place) for place in places[: SHOWN - len(tally.firsts)]]

    def remark(self, sentence: str) -> None:
        """Note something that concerns no row in particular."""
        self._remarks[sentence] = None

    def tell(self) -> None:
        """Log everything gathered so far, and forget it."""
        for sentence in self._remarks:
            log.warning("%s", sentence)
        for cause, tally in self._causes.items():
            files = ["", *(file for file, _ in tally.firsts)]
            places = [
                place if file == previous else f"{file} {place}"
                for (file, place), previous in zip(tally.firsts, files, strict=False)
            ]
            more = ", ..." if tally.count > len(places) else ""
            sentence = cause.replace("{rows}", counted(tally.count, "row"))
            log.warning("%s: %s%s", sentence, ", ".join(places), more)
        self._causes.clear()
        self._remarks.clear()


def describe_rows(unit: str, lines: pl.Series, values: pl.Series | None) -> list[str]:
    """The first few rows, as in `line 7 (123.0)`."""
    places = [f"{unit} {line}" for line in lines.head(SHOWN)]
    if values is None:
        return places
    shown = (repr(value[:40] if isinstance(value, str) else value) for value in values.head(SHOWN))
    return [f"{place} ({value})" for place, value in zip(places, shown, strict=True)]
