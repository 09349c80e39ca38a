"""Finding installed fonts for the scripts in a figure."""

from contextlib import suppress

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

# The families that text is set in where they have its characters. Matplotlib brings DejaVu.
_INSTALLED = font_manager.fontManager.get_font_names()
USUAL_FONTS = [font for font in ("Arial", "Liberation Sans", "DejaVu Sans") if font in _INSTALLED]


def fonts_for(text: str) -> tuple[list[str], set[str]]:
    """Families that between them have the characters of `text`, and those that none has."""
    families: list[str] = list(USUAL_FONTS)
    missing = {character for character in text if not character.isspace()}
    for family in families:
        missing -= _held(font_manager.get_font(font_manager.findfont(family)), missing)
    if not missing:
        return families, missing

    # Matplotlib's own list of fonts is made once, and so lacks any that were installed since.
    fonts = {path: font for path in font_manager.findSystemFonts() if (font := _scalable(path))}

    def merit(path: str) -> tuple[int, bool, bool, str]:
        font = fonts[path]
        is_plain = font.style_name in ("Regular", "Book")
        return len(_held(font, missing)), is_plain, "Sans" in font.family_name, path

    while missing and fonts:
        best = max(fonts, key=merit)
        if not (held := _held(fonts[best], missing)):
            break
        font_manager.fontManager.addfont(best)
        families.append(fonts[best].family_name)
        missing -= held
    return families, missing


def _held(font: FT2Font, characters: set[str]) -> set[str]:
    return {character for character in characters if font.get_char_index(ord(character))}


def _scalable(path: str) -> FT2Font | None:
    with suppress(OSError, RuntimeError):
        font = FT2Font(path)
        # A font of last resort has a box for every character.
        if font.scalable and "lastresort" not in font.family_name.lower().replace(" ", ""):
            return font
    return None
