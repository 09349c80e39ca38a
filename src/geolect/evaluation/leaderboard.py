"""A comparison's summary as tables: a flat one for programs, a short one for people."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import polars as pl

Row = dict[str, Any]

_SHARES = {"cell_accuracy": "cell %", "label_accuracy": "label %"}
_RADII_SHOWN = 6  # those within this factor of the chosen radius
_SPLITS = {
    "given": "Given split",
    "author": "Split by author",
    "random": "Random split",
    "time": "Split by time",
}


def flat(summary: dict[str, Any]) -> pl.DataFrame:
    """Every figure in a column of its own, with its interval in `_low` and `_high`."""
    rows = [dict(_flattened(row, summary["best"])) for row in summary["methods"]]
    fullest_first = sorted(rows, key=len, reverse=True)
    columns = dict.fromkeys(name for row in fullest_first for name in row)
    return pl.DataFrame({name: [row.get(name) for row in rows] for name in columns})


def _flattened(row: Row, best: str) -> Iterator[tuple[str, Any]]:
    def spread_out(figures: Row) -> Row:
        within = {f"within_{km}_km": value for km, value in figures.get("within_km", {}).items()}
        return {
            key: value for key, value in figures.items() if not isinstance(value, dict)
        } | within

    bounds = spread_out(row.get("intervals", {}))
    for name, value in spread_out(row).items():
        yield name, value
        yield from zip((f"{name}_low", f"{name}_high"), bounds.get(name, ()), strict=False)
    yield from ((f"mcnemar_{key}", value) for key, value in row.get("mcnemar", {}).items())
    yield "best", row["method"] == best


def readable(summary: dict[str, Any]) -> pl.DataFrame:
    """The main figures as text, for the methods that ran."""
    rows = [row for row in summary["methods"] if "error" not in row]
    radius = summary["radius_km"]

    def cells(show: Callable[[float], str], *path: str, interval: bool = False) -> list[str]:
        texts = []
        for row in rows:
            value, bounds = _at(row, path), _at(row, ("intervals", *path))
            spread = f" [{show(bounds[0])}, {show(bounds[1])}]" if interval and bounds else ""
            texts.append("" if value is None else show(value) + spread)
        return texts

    def percent(share: float) -> str:
        return f"{100 * share:.1f}"

    columns = {
        "method": [row["method"] for row in rows],
        "median km": cells(km_figure, "median_km", interval=True),
        "mean km": cells(km_figure, "mean_km", interval=True),
    }
    for km in rows[0]["within_km"]:
        if radius / _RADII_SHOWN <= float(km) <= radius * _RADII_SHOWN:
            chosen = km == f"{radius:g}"
            columns[f"≤{km} km %"] = cells(percent, "within_km", km, interval=chosen)
    for key, name in _SHARES.items():
        columns[name] = cells(percent, key, interval=key == "label_accuracy")
    columns |= {
        "McNemar p": cells(_chance, "mcnemar", "p"),
        "p by author": cells(_chance, "mcnemar", "p_by_author"),
        "features": cells("{:,}".format, "features"),
        "train s": cells("{:.1f}".format, "train_s"),
        "locate s": cells("{:.2f}".format, "locate_s"),
    }
    return pl.DataFrame({name: texts for name, texts in columns.items() if any(texts)})


def notes(summary: dict[str, Any]) -> list[str]:
    """What a reader of the table needs to know, a sentence each."""
    rows, unit = summary["methods"], summary["unit"]
    lines = [
        f"{_SPLITS[summary['split']]}: {summary['n_train']:,} training and "
        f"{summary['n_test']:,} test {unit}."
    ]
    if shared := summary["shared_authors"].get("train_test"):
        lines.append(f"Authors on both sides: {shared:,}.")
    if any(row.get("intervals") for row in rows):
        level, resampled = summary["level"], summary["resampled"]
        lines.append(f"In brackets: {level:.0%} bootstrap intervals over {resampled}.")
    if any("mcnemar" in row for row in rows):
        lines.append(
            f"Best within {summary['radius_km']:g} km: {summary['best']}. "
            "McNemar's test is against it, at that radius."
        )
    return lines + [f"{row['method']} failed: {row['error']}" for row in rows if "error" in row]


def markdown(summary: dict[str, Any]) -> str:
    """The readable table and its notes."""
    table = readable(summary)
    rows = [
        table.columns,
        ["---", *["---:"] * (table.width - 1)],
        *([_literally(name), *figures] for name, *figures in table.iter_rows()),
    ]
    lines = ["| " + " | ".join(row) + " |" for row in rows]
    return "\n".join([*lines, "", *map(_literally, notes(summary))])


def _at(row: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        row = (row or {}).get(key)
    return row


def km_figure(value: float) -> str:
    """Kilometres to about three figures, and never with an exponent."""
    return f"{value:.{0 if value >= 100 else 1 if value >= 10 else 2 if value >= 1 else 3}f}"


def _chance(p: float) -> str:
    return "<0.001" if p < 0.001 else f"{p:.3f}"


def _literally(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word means nothing to it."""
    return re.sub(r"[\\`*\[\]<>|&~]|\b_|_\b", r"\\\g<0>", " ".join(text.split()))
