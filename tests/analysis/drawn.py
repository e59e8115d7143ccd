"""Results of known size, drawn in true metres and saved in any CRS."""

import warnings
from pathlib import Path

import geopandas
import numpy as np
import pyogrio
import shapely

from aerialscan.geo.ground import reproject

METRES = "+proj=stere +lat_0=42.37 +lon_0=-71.11 +datum=WGS84"
UTM = "EPSG:32619"
PIXEL_M = 0.15
PAINTS = {
    "red": (0.0, 0.8, 0.7),
    "blue": (220.0, 0.7, 0.6),
    "white": (np.nan, 0.02, 0.95),
    "black": (np.nan, 0.1, 0.15),
}
GROUND = shapely.box(0, 0, 200, 160)
LOT = shapely.box(120, 100, 170, 121.6)
"""Two rows of twenty bays, with an aisle between them."""
BAYS = [(121.25 + 2.5 * bay, y) for y in (102.5, 113.5) for bay in range(20)]


def frame(shapes, crs=UTM, drawn_in=METRES, **fields):
    """Without a CRS, coordinates are pixels."""
    if crs is None:
        return geopandas.GeoDataFrame(fields, geometry=shapely.transform(shapes, lambda xy: xy / PIXEL_M))
    return geopandas.GeoDataFrame(
        fields, geometry=reproject(np.array(shapes, object), drawn_in, crs), crs=crs
    )


def save(path, layer, features):
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "'crs' was not provided")
        pyogrio.write_dataframe(features, path, layer=layer)
    return path


def read(path, layer):
    return pyogrio.read_dataframe(path, layer=layer)


def car(x, y, color="white", orientation=0.0, front_score=0.99):
    paint = dict(zip(("hue", "saturation", "value"), PAINTS[color], strict=True))
    return {"x": x, "y": y, "color": color, "orientation": orientation, "front_score": front_score, **paint}


def town():
    """A crossroads of an 8 m and a 6 m street. The first has sidewalks of 2 m (north) and 3 m (south)."""
    streets = shapely.box(0, 76, 200, 84) | shapely.box(97, 0, 103, 160)
    sidewalks = (shapely.box(0, 84, 200, 86) | shapely.box(0, 73, 200, 76)) - streets
    return [
        ("street", streets),
        *(("sidewalk", part) for part in sidewalks.geoms),
        ("parking", LOT),
        ("building", shapely.box(10, 10, 40, 30)),
        ("building", shapely.box(150, 10, 170, 20)),
    ]


def town_cars():
    """Thirty in the lot, three on the western arm, one on the northern arm and one in a yard."""
    return [car(*xy) for xy in [*BAYS[:30], (20, 78), (40, 82), (60, 78), (101, 130), (20, 50)]]


def result(path: Path, surfaces=None, cars=None, crs=UTM, ground=GROUND, drawn_in=METRES, **provenance):
    """`provenance` are further columns of the coverage."""
    layers = []
    if cars is not None:
        fields = {name: [each[name] for each in cars] for name in car(0, 0)}
        points = shapely.points(np.reshape([fields.pop("x"), fields.pop("y")], (2, -1)).T)
        save(path, "cars", frame(points, crs, drawn_in, **fields))
        layers.append("cars")
    if surfaces is not None:
        classes = np.array([name for name, _ in surfaces], object)
        save(path, "surfaces", frame([shape for _, shape in surfaces], crs, drawn_in, **{"class": classes}))
        layers.append("surfaces")
    if ground is not None:
        grounds = [ground[name] if isinstance(ground, dict) else ground for name in layers]
        save(
            path,
            "coverage",
            frame(grounds, crs, drawn_in, layer=layers, source="a.tif", pixel_m=PIXEL_M, **provenance),
        )
    return path


COLORS = np.random.default_rng(0).choice(list(PAINTS), len(BAYS))
PARKED = [car(*xy, str(color)) for xy, color in zip(BAYS, COLORS, strict=True)]


def moved(cars, east_m, north_m):
    rng = np.random.default_rng(1)
    return [
        c | {"x": c["x"] + east_m + rng.normal(0, 0.1), "y": c["y"] + north_m + rng.normal(0, 0.1)}
        for c in cars
    ]
