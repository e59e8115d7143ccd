"""A transparent sheet to draw shapes on. Pillow has no antialiasing, so it is drawn large and reduced."""

import numpy as np
import shapely
from PIL import Image, ImageColor, ImageDraw

Rgba = tuple[int, ...]

_MOST_SAMPLES, _MOST_SHEET_PX = 4, 20_000_000


def rgba(color: str, opacity: float = 1) -> Rgba:
    return (*ImageColor.getrgb(color)[:3], round(255 * opacity))


class Sheet:
    """Coordinates and widths are in the picture's pixels. A later shape replaces what lies beneath it."""

    def __init__(self, width: int, height: int) -> None:
        self._samples = int(np.clip(np.sqrt(_MOST_SHEET_PX / (width * height)), 2, _MOST_SAMPLES))
        # Premultiplied, so that reducing it takes no second copy.
        self._image = Image.new("RGBa", (width * self._samples, height * self._samples))
        self._draw = ImageDraw.Draw(self._image)
        self._inside = (0.01, 0.01, width - 0.01, height - 0.01)

    def area(self, polygon: shapely.Polygon, color: Rgba) -> None:
        shell, *holes = (self._fine(shapely.get_coordinates(ring)) for ring in shapely.get_rings(polygon))
        if not holes:
            self._draw.polygon(shell.ravel().tolist(), _ink(color))
            return
        # What was drawn inside a hole must stay.
        corner = shell.min(0)
        mask = Image.new("1", (shell.max(0) - corner + 1).tolist())
        stencil = ImageDraw.Draw(mask)
        for index, ring in enumerate([shell, *holes]):
            stencil.polygon((ring - corner).ravel().tolist(), int(not index))
        self._draw.bitmap(corner.tolist(), mask, _ink(color))

    def shape(self, corners: np.ndarray, color: Rgba) -> None:
        self._draw.polygon(self._fine(corners).ravel().tolist(), _ink(color))

    def line(self, points: np.ndarray, color: Rgba, width_px: float) -> None:
        width = max(1, round(width_px * self._samples))
        self._draw.line(self._fine(points).ravel().tolist(), _ink(color), width, "curve")
        if width_px > 2:
            for end in (points[0], points[-1]):
                self.dot(end, color, width_px - 1 / self._samples)

    def outline(self, polygon: shapely.Polygon, color: Rgba, width_px: float) -> None:
        """Where the sheet's edge cut the polygon, there is no boundary to show."""
        for stretch in shapely.get_parts(shapely.clip_by_rect(polygon.boundary, *self._inside)):
            self.line(shapely.get_coordinates(stretch), color, width_px)

    def dot(self, centre: np.ndarray, color: Rgba, diameter_px: float) -> None:
        self._draw.circle(self._fine(centre).tolist(), diameter_px * self._samples / 2, _ink(color))

    def paste_on(self, picture: Image.Image, corner: tuple[int, int] = (0, 0)) -> None:
        reduced = self._image.reduce(self._samples).convert("RGBA")
        picture.paste(reduced, corner, reduced)

    def _fine(self, points: np.ndarray) -> np.ndarray:
        return np.floor(np.asarray(points) * self._samples).astype(int)


def _ink(color: Rgba) -> Rgba:
    return (*(level * color[3] // 255 for level in color[:3]), color[3])
