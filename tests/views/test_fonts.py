"""Scripts that Matplotlib's own font lacks, against a font made here."""

import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from matplotlib import font_manager

from geolect.views.paper import Chart


def make_font(path, family, characters):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((500, 800))
    pen.lineTo((1000, 0))
    pen.closePath()
    glyphs = {".notdef": TTGlyphPen(None).glyph(), "triangle": pen.glyph()}
    builder = FontBuilder(1000, isTTF=True)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(dict.fromkeys(map(ord, characters), "triangle"))
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": family, "styleName": "Regular", "psName": family})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


@pytest.fixture
def installed(monkeypatch):
    """The system's fonts: none, until a test adds their paths."""
    paths = []
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: paths)
    monkeypatch.setattr(font_manager.fontManager, "ttflist", [*font_manager.fontManager.ttflist])
    return paths


def saved(path):
    chart = Chart.sized(2, 1, "A title")
    chart.add_subplot(title="合肥 हम")
    chart.save(path)
    return path.read_bytes()


def test_any_installed_font_with_the_characters_is_used(installed, tmp_path, caplog):
    (tmp_path / "broken.ttf").write_text("not a font")
    installed.append(str(tmp_path / "broken.ttf"))
    for family, characters in (("MadeHan", "合肥"), ("MadeHindi", "हम"), ("LastResort", "合肥हम")):
        installed.append(make_font(tmp_path / f"{family}.ttf", family, characters))
    content = saved(tmp_path / "f.pdf")
    assert b"MadeHan" in content and b"MadeHindi" in content and b"LastResort" not in content
    assert not caplog.text


def test_without_a_font_svg_keeps_the_text_and_other_formats_say_so(installed, tmp_path, caplog):
    assert ">合肥 हम</text>" in saved(tmp_path / "f.svg").decode() and not caplog.text
    saved(tmp_path / "f.png")
    assert "No installed font has म ह 合 肥" in caplog.text
