"""Lettering, and how amounts are written."""

import unicodedata
from contextlib import suppress

from PIL import ImageFont

_FONT_FILES = (
    ("DejaVuSans.ttf", "DejaVuSans-Bold.ttf"),
    ("segoeui.ttf", "segoeuib.ttf"),
    ("Arial.ttf", "Arial Bold.ttf"),
)
"""Regular and bold, as Linux, Windows and macOS have them."""
_MOST_CHARACTERS = 200


class Font:
    """A font of the system's. Without one it is Pillow's own, which has little more than ASCII."""

    def __init__(self, size_px: float, bold: bool = False) -> None:
        self._ascii_only = False
        for files in _FONT_FILES:
            with suppress(OSError):
                self.face = ImageFont.truetype(files[bold], size_px)
                return
        face = ImageFont.load_default(size_px)
        assert isinstance(face, ImageFont.FreeTypeFont)
        self.face, self._ascii_only = face, True

    def fitted(self, text: str, width_px: float) -> str:
        """One line that this font can show within a width, whatever the user typed."""
        text = " ".join("".join(c if c.isprintable() else " " for c in text[:_MOST_CHARACTERS]).split())
        if self._ascii_only:
            letters = unicodedata.normalize("NFKD", text.replace("–", "-"))
            text = "".join(c if c.isascii() else "?" for c in letters if not unicodedata.combining(c))
        shortened = (text[:end] + "…" for end in range(len(text) - 1, 0, -1))
        return next((line for line in (text, *shortened) if self.face.getlength(line) <= width_px), "")


def area(area_m2: float) -> str:
    if area_m2 < 100_000:
        return f"{area_m2:,.0f} m²"
    return f"{area_m2 / 1e4:,.1f} ha" if area_m2 < 10e6 else f"{area_m2 / 1e6:,.1f} km²"


def length(length_m: float) -> str:
    return f"{length_m:,.0f} m" if length_m < 10_000 else f"{length_m / 1000:,.1f} km"


def count(number: float) -> str:
    return f"{number:,.0f}"
