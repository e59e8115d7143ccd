"""A small result whose imagery has a red spot under each car, and answers to its review page."""

import base64
import io
import json
import re

import numpy as np
import shapely
from PIL import Image
from rasterio import Affine

from tests.pictures.results import UTM, X, Y, covered, write
from tests.support import Picture

CARS_XY = [(5 + 6 * column, 8 + 14 * row) for column in range(6) for row in range(2)]
MISSED_XY = (60, 30)
PIXEL_M, WIDTH_M, HEIGHT_M = 0.5, 80, 40


def spotted(folder, name="r.gpkg", crs=UTM, cars=CARS_XY):
    """The car that was missed is green. Without a CRS, coordinates are pixels."""
    pixels = np.full((3, int(HEIGHT_M / PIXEL_M), int(WIDTH_M / PIXEL_M)), 90, np.uint8)
    for band, places in enumerate((CARS_XY, [MISSED_XY])):
        for x, y in places:
            row, column = int((HEIGHT_M - y) / PIXEL_M), int(x / PIXEL_M)
            pixels[band, row - 2 : row + 2, column - 2 : column + 2] = 255
    transform = Affine(PIXEL_M, 0, X, 0, -PIXEL_M, Y + HEIGHT_M)
    Picture(pixels, transform if crs else None, crs).save(folder / "scene.tif")

    def placed(shape):
        return shapely.transform(shape, lambda xy: xy + (X, Y) if crs else (xy - (0, HEIGHT_M)) / PIXEL_M)

    coverage = [covered(placed(shapely.box(0, 0, WIDTH_M, HEIGHT_M)), pixel_m=PIXEL_M)]
    points, fields = (
        placed(shapely.points(np.reshape(cars, (-1, 2)))),
        {"score": np.linspace(0.4, 1, len(cars))},
    )
    return write(folder / name, "cars", points, fields, crs, coverage, overwrite=True)


def data_of(page):
    return json.loads(re.search(r'id="data">(.*?)</script>', page.read_text("utf-8"))[1])


def pixels_of(question):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(question["picture"].partition(",")[2])))).astype(
        int
    )


def green_spot(plot, data):
    """In metres east and north of the plot's middle, if it lies in the plot."""
    pixels = pixels_of(plot)
    spot = np.argwhere(pixels[..., 1] - pixels[..., 0] > 100)
    if not len(spot):
        return None
    south, east = ((spot.mean(0) + 0.5) / len(pixels) - 0.5) * data["plotViewMetres"]
    return (east, -south) if max(abs(east), abs(south)) < data["plotMetres"] / 2 else None


def true_answers(data):
    spots = [green_spot(plot, data) for plot in data["plots"]]
    marks = [[{"east": spot[0], "north": spot[1], "verdict": "missed"}] if spot else [] for spot in spots]
    plots = [{"marks": in_plot, "unsure": False} for in_plot in marks]
    return data["questions"] | {"cars": ["car"] * len(data["cars"]), "plots": plots}
