"""The look of every figure, and saving it or showing it in a notebook."""

import base64
import functools
import io
import os
import warnings
from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import IO, Any, ParamSpec, TypeVar

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from geolect.io import printable
from geolect.runtime.atomic import atomic_write
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.views import FIGURE_FORMATS
from geolect.views.palette import GREY, INK

P = ParamSpec("P")
R = TypeVar("R")

MAP_LABELS = 10  # the z-order of all that is written on a map

_NO_DATE = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}
# A character is set in the first of these that is installed and has it. Matplotlib brings DejaVu.
_FONTS = (
    *("Arial", "Liberation Sans", "DejaVu Sans"),
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Hiragino Sans", "PingFang SC", "Microsoft YaHei"),
    *("Malgun Gothic", "Noto Sans Thai", "Noto Sans Devanagari", "Nirmala UI", "Arial Unicode MS"),
    *("Noto Emoji", "Segoe UI Emoji", "Symbola"),
)


@functools.cache
def _style() -> dict[Any, Any]:
    installed = set(fontManager.get_font_names())
    return {
        "font.family": [font for font in _FONTS if font in installed],
        "font.size": 8.5,
        "figure.constrained_layout.h_pad": 0.06,
        "figure.constrained_layout.w_pad": 0.05,
        "legend.fontsize": 8,
        "legend.title_fontsize": 8,
        "axes.titlepad": 4,
        "text.parse_math": False,  # a term such as "$5 or $6" is not a formula
        "text.usetex": False,
        "text.color": INK,
        "axes.titlesize": 9.5,
        "axes.titlelocation": "left",
        "axes.labelcolor": INK,
        "axes.edgecolor": GREY,
        "axes.linewidth": 0.6,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.color": "#e6e8ea",
        "grid.linewidth": 0.6,
        "xtick.color": GREY,
        "ytick.color": GREY,
        "legend.frameon": False,
        "lines.linewidth": 1.6,
        "pdf.fonttype": 42,  # publishers refuse Type 3 fonts
        "svg.hashsalt": "geolect",  # the same figure gives the same bytes
    }


def styled(draw: Callable[P, R]) -> Callable[P, R]:
    """Run a function in this project's style, and leave the caller's settings as they were."""

    @functools.wraps(draw)
    def in_style(*arguments: P.args, **keywords: P.kwargs) -> R:
        with matplotlib.rc_context(_style()):
            return draw(*arguments, **keywords)

    return in_style


def caption(text: str, longest: int) -> str:
    """A user's word or label on one short line, without the control characters that break SVG."""
    line = printable(" ".join(text.encode(errors="replace").decode().split()))
    return line if len(line) <= longest else line[: longest - 1] + "…"


def figure_format(path: str | os.PathLike[str]) -> str:
    """The format that a file's ending names."""
    ending = Path(path).suffix.lower()[1:]
    if ending not in FIGURE_FORMATS:
        raise GeolectError(f"cannot tell what to draw to {path}: end it in .png, .pdf or .svg")
    return ending


class Chart(Figure):
    """A Matplotlib figure that saves itself for print and shows itself in a notebook."""

    @classmethod
    def sized(cls, width: float, height: float, description: str) -> "Chart":
        """An empty chart of a size in inches, described for those who cannot see it."""
        chart = cls(figsize=(width, height), layout="constrained")
        chart.set_label(description)
        return chart

    def save(self, path: str | os.PathLike[str], *, dpi: int = 300) -> None:
        """Write a .png, .pdf or .svg file, whole or not at all."""
        ending = figure_format(path)
        with atomic_write(path) as file:
            complete = self._write(file, ending, dpi)
        if not complete:
            log.warning("No installed font has some of the characters: they show as boxes.")

    def _repr_html_(self) -> str:
        buffer = io.BytesIO()
        # The browser sets the text, in whatever fonts its scripts need.
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            # Maps go in as pixels, whose size does not depend on how ragged a coast is.
            maps = [axes for axes in self.axes if axes.get_gid() == "map"]
            for axes in maps:
                axes.set_rasterization_zorder(MAP_LABELS)
            self._write(buffer, "svg", 220)
            for axes in maps:
                axes.set_rasterization_zorder(None)
        drawing = buffer.getvalue().replace(b"'DejaVu Sans'", b"Arial, 'DejaVu Sans', sans-serif")
        source = f"data:image/svg+xml;base64,{base64.b64encode(drawing).decode()}"
        return f'<img alt="{escape(str(self.get_label()))}" src="{source}">'

    @styled
    def _write(self, file: IO[bytes], ending: str, dpi: int) -> bool:
        """Returns whether the fonts had every character."""
        with warnings.catch_warnings(record=True) as caught:
            warnings.filterwarnings("always", "Glyph")
            self.savefig(file, format=ending, dpi=dpi, metadata=_NO_DATE[ending])
        return not any(str(warning.message).startswith("Glyph") for warning in caught)
