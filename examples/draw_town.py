"""Draw the small made-up town that is the example scene: python examples/draw_town.py

It shows that the tool runs. Being a drawing, it says nothing about accuracy.
"""

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
from PIL import Image, ImageChops, ImageDraw, ImageFilter

PIXEL_M = 0.15
WIDTH_PX, HEIGHT_PX = 960, 720
CRS = "EPSG:32632"
TRANSFORM = rasterio.Affine(PIXEL_M, 0, 500_000, 0, -PIXEL_M, 5_400_000)
PAINTS = {
    "white": (236, 236, 234),
    "gray": (158, 161, 166),
    "black": (34, 35, 40),
    "red": (182, 36, 40),
    "blue": (40, 76, 168),
}
_FINER = 3
_ASPHALT, _PAVING, _LINE = (112, 112, 115), (182, 178, 170), (222, 222, 216)
_ROOFS = [(166, 98, 74), (128, 84, 70), (104, 102, 108), (178, 116, 88)]

Color = tuple[int, ...]
Points = list[tuple[float, float]]


@dataclass(frozen=True)
class Car:
    """Metres right of and below the top left corner, and degrees clockwise from up."""

    x_m: float
    y_m: float
    heading_deg: float
    paint: str


def town_cars() -> list[Car]:
    rng = np.random.default_rng(1)
    places = [(x, 52.2, 90) for x in (12, 41, 96, 128)] + [(x, 47.8, 270) for x in (24, 82, 113)]
    places += [(62.2, 18, 0), (57.8, 33, 180), (62.2, 88, 0), (57.8, 72, 180)]
    for y, heading in ((66, 0), (77.5, 180), (82.5, 0), (94, 180)):
        places += [(79.3 + 2.6 * bay, y, heading) for bay in range(20) if rng.random() < 0.65]
    return [
        Car(x, y, heading + rng.normal(0, 1.5), str(rng.choice(list(PAINTS)))) for x, y, heading in places
    ]


class _Canvas:
    def __init__(self) -> None:
        self.rng = np.random.default_rng(0)
        self.image = Image.new("RGB", (WIDTH_PX * _FINER, HEIGHT_PX * _FINER), (88, 112, 66))
        self._draw = ImageDraw.Draw(self.image, "RGBA")

    def polygon(self, points: Points, color: Color) -> None:
        self._draw.polygon([(x * _FINER / PIXEL_M, y * _FINER / PIXEL_M) for x, y in points], color)

    def box(self, left: float, top: float, right: float, bottom: float, color: Color) -> None:
        self.polygon([(left, top), (right, top), (right, bottom), (left, bottom)], color)

    def disc(self, x: float, y: float, radius: float, color: Color) -> None:
        self.polygon([(x + radius * math.cos(k / 2), y + radius * math.sin(k / 2)) for k in range(13)], color)

    def noise(self, grain_px: int, spread: float) -> Image.Image:
        values = self.rng.normal(128, spread, (HEIGHT_PX // grain_px, WIDTH_PX // grain_px)).astype(np.uint8)
        return Image.fromarray(values).resize((WIDTH_PX, HEIGHT_PX), Image.Resampling.BICUBIC).convert("RGB")


def _shade(color: Color, factor: float) -> Color:
    return tuple(min(255, int(value * factor)) for value in color)


def _streets(canvas: _Canvas) -> None:
    for half, color in ((6.7, _PAVING), (4.5, _shade(_ASPHALT, 0.8)), (4.3, _ASPHALT)):
        canvas.box(0, 50 - half, 144, 50 + half, color)
        canvas.box(60 - half, 0, 60 + half, 108, color)
    for at in range(0, 144, 6):
        if not 50 < at < 66:
            canvas.box(at, 49.93, at + 3, 50.07, _LINE)
        if not 40 < at < 56:
            canvas.box(59.93, at, 60.07, at + 3, _LINE)
    canvas.box(72, 63, 136, 97, _ASPHALT)
    canvas.box(72, 56.7, 77.5, 63, _ASPHALT)
    for bay in range(21):
        for top, bottom in ((63.5, 68.5), (75, 85), (91.5, 96.5)):
            canvas.box(77.94 + 2.6 * bay, top, 78.06 + 2.6 * bay, bottom, _LINE)


def _house(canvas: _Canvas, x: float, y: float, color: Color) -> None:
    w, h = canvas.rng.uniform(6, 7.5), canvas.rng.uniform(4.5, 5.5)
    a, b, c, d = (x - w, y - h), (x + w, y - h), (x + w, y + h), (x - w, y + h)
    canvas.polygon([d, b, *((u - 1.8, v - 2.6) for u, v in (b, a, d))], (8, 12, 24, 150))
    west, east = (x - w + h * 0.8, y), (x + w - h * 0.8, y)
    for face, light in (
        ([a, b, east, west], 0.72),
        ([b, c, east], 1),
        ([c, d, west, east], 1.16),
        ([d, a, west], 0.86),
    ):
        canvas.polygon(face, _shade(color, light))
    canvas.box(x + 1, y - 2.6, x + 1.7, y - 1.9, (190, 184, 176))
    canvas.box(x - 2.5, y + 1.8, x - 1.7, y + 3, (64, 72, 88))


def _tree(canvas: _Canvas, x: float, y: float) -> None:
    radius = canvas.rng.uniform(2.2, 3.4)
    canvas.disc(x - 1.2, y - 1.8, radius, (8, 14, 20, 150))
    for _ in range(160):
        dx, dy = canvas.rng.normal(0, radius / 2.4, 2).clip(-radius, radius)
        canvas.disc(x + dx, y + dy, 0.45, _shade((54, 82, 44), canvas.rng.uniform(0.7, 1.3) + (dx + dy) / 14))


def _car(canvas: _Canvas, car: Car) -> None:
    sin, cos = math.sin(math.radians(car.heading_deg)), math.cos(math.radians(car.heading_deg))

    def part(half: Points, color: Color, shift: float = 0) -> None:
        """From the right half of an outline, in metres across and ahead."""
        outline = half + [(-across, ahead) for across, ahead in reversed(half)]
        x, y = car.x_m - 0.7 * shift, car.y_m - shift
        canvas.polygon([(x + u * cos + v * sin, y + u * sin - v * cos) for u, v in outline], color)

    body = [(0.5, 2.25), (0.82, 1.95), (0.9, 1.2), (0.9, -1.7), (0.72, -2.2)]
    for shift in (0.2, 0.45):
        part(body, (6, 8, 16, 130), shift)
    paint = PAINTS[car.paint]
    part(body, _shade(paint, 0.92))
    part([(0.3, 1.2), (0.76, 1.0), (0.76, -1.55), (0.4, -1.75)], (30, 36, 46))
    part([(0.58, 0.3), (0.56, -1.25)], _shade(tuple(value + 8 for value in paint), 1.04))


def draw_town(cars: list[Car]) -> np.ndarray:
    """(band, row, column) uint8."""
    canvas = _Canvas()
    _streets(canvas)
    houses = [(x, y) for x in (14, 38, 82, 105, 128) for y in (11, 32)] + [
        (x, y) for x in (14, 38) for y in (69, 93)
    ]
    for index, (x, y) in enumerate(houses):
        _house(canvas, x, y, _ROOFS[index % len(_ROOFS)])
    for x, y in [
        (26, 21),
        (49, 22),
        (93, 22),
        (117, 21),
        (71, 22),
        (26, 81),
        (4, 81),
        (49, 82),
        (90, 103),
        (120, 103),
    ]:
        _tree(canvas, x, y)
    for car in cars:
        _car(canvas, car)
    image = canvas.image.filter(ImageFilter.GaussianBlur(1.2)).reduce(_FINER)
    for grain_px, spread in ((1, 3), (4, 2), (40, 3)):
        image = ImageChops.add(image, canvas.noise(grain_px, spread), offset=-128)
    return np.asarray(image).transpose(2, 0, 1)


if __name__ == "__main__":
    size = {"width": WIDTH_PX, "height": HEIGHT_PX, "count": 3, "dtype": "uint8"}
    storage = {"tiled": True, "compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 90}
    with rasterio.open(
        Path(__file__).with_name("town.tif"), "w", crs=CRS, transform=TRANSFORM, **size, **storage
    ) as file:
        file.write(draw_town(town_cars()))
