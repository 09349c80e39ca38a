"""The look of every figure, and saving it or showing it in a notebook."""

import base64
import io
import os
import warnings
from html import escape
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure
from matplotlib.text import Text

from geolect.io import printable
from geolect.runtime.atomic import atomic_write
from geolect.runtime.errors import GeolectError
from geolect.runtime.feedback import log
from geolect.views import FIGURE_FORMATS
from geolect.views.fonts import USUAL_FONTS, fonts_for
from geolect.views.palette import GREY, INK

MAP_LABELS = 10  # the z-order of all that is written on a map

_NO_DATE = {"png": {}, "pdf": {"CreationDate": None}, "svg": {"Date": None}}

_STYLE: dict[Any, Any] = {
    "font.family": USUAL_FONTS,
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
# Runs a function in this project's style, and leaves the caller's settings as they were.
styled = matplotlib.rc_context(_STYLE)


def caption(text: str, longest: int) -> str:
    """A user's word or label on one short line, without the control characters that break SVG."""
    line = printable(" ".join(text.encode(errors="replace").decode().split()))
    if len(line) <= longest:
        return line
    # Long names often differ only in their endings.
    ending = longest // 3
    return f"{line[: longest - ending - 1]}…{line[-ending:]}"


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
        texts = self.findobj(Text)
        families, missing = fonts_for("".join(text.get_text() for text in texts))
        for text in texts:
            text.set_fontfamily(families)
        if missing and ending != "svg":
            log.warning(
                "No installed font has %s, so the figure shows boxes. Install one, such as Noto, "
                "or draw to .svg, whose viewer sets the text.",
                caption(" ".join(sorted(missing)), 24),
            )
        content = self._svg_with_text(dpi) if missing and ending == "svg" else self._as(ending, dpi)
        with atomic_write(path) as file:
            file.write(content)

    def _repr_html_(self) -> str:
        # Maps go in as pixels, whose size does not depend on how ragged a coast is. Their words
        # stay text.
        maps = [axes for axes in self.axes if axes.get_gid() == "map"]
        for axes in maps:
            axes.set_rasterization_zorder(MAP_LABELS - 1)
        drawing = self._svg_with_text(220)
        for axes in maps:
            axes.set_rasterization_zorder(None)
        source = f"data:image/svg+xml;base64,{base64.b64encode(drawing).decode()}"
        return f'<img alt="{escape(str(self.get_label()))}" src="{source}">'

    def _svg_with_text(self, dpi: int) -> bytes:
        """SVG whose viewer sets the text, in whatever fonts its scripts need."""
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            drawing = self._as("svg", dpi)
        return drawing.replace(b"'DejaVu Sans'", b"Arial, 'DejaVu Sans', sans-serif")

    @styled
    def _as(self, ending: str, dpi: int) -> bytes:
        buffer = io.BytesIO()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # `save` names them all at once
            self.savefig(buffer, format=ending, dpi=dpi, metadata=_NO_DATE[ending])
        return buffer.getvalue()
