"""Results made by hand, and what a picture of them shows. The tests of QGIS styles use them too."""

from functools import cache

import numpy as np
import pyproj
import shapely
from geopandas import GeoDataFrame

from aerialscan.results.classes import FORMAT_1, STANDARD, SurfaceClass
from aerialscan.results.contract import BY_NAME
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.layer import Covered, Layer
from aerialscan.results.provenance import Provenance

UTM = "EPSG:25832"
X, Y = 500_000, 5_300_000
RED = "#e01010"
GEOD = pyproj.Geod(ellps="WGS84")
COLORS = {one.name: one.color for one in FORMAT_1.outlined}
WITH_POOLS = STANDARD.plus([SurfaceClass("pool", "#00c8ff")])

PLACES = {
    "utm": (UTM, 9.0, 48.0),
    "polar-grid-north-70-degrees-off": ("EPSG:3413", 25.0, 70.0),
    "degrees": ("EPSG:4326", 26.7, 58.4),
    "feet": ("EPSG:2263", -74.0, 40.7),
    "web-mercator": ("EPSG:3857", 18.9, 69.6),
    "no-code": ("+proj=lcc +lat_1=40 +lat_2=60 +lon_0=-30 +datum=WGS84 +units=ft", 10.0, 50.0),
}
"""A CRS, and a longitude and latitude within it."""


def write(path, name, geometry, fields=None, crs=UTM, coverage=(), overwrite=False):
    frame = GeoDataFrame(fields or {}, geometry=list(geometry), crs=crs)
    kind = BY_NAME[name].geometry_type if name in BY_NAME else "Polygon"
    GeoPackage(path).write([Layer(name, kind, frame, list(coverage))], overwrite)
    return path


def covered(geometry, source="scene.tif", pixel_m=0.15, **provenance):
    return Covered(geometry, source, source, pixel_m=pixel_m, provenance=Provenance(**provenance))


def box(left, bottom, right, top):
    """In metres from (X, Y)."""
    return shapely.box(X + left, Y + bottom, X + right, Y + top)


def point(x, y):
    return shapely.Point(X + x, Y + y)


@cache
def _from_degrees(crs):
    return pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True)


def walked(crs, lon, lat, azimuth_deg=0, distance_m=0):
    """The map coordinates after a walk on the ellipsoid, worked out without the code under test."""
    lon, lat, _ = GEOD.fwd(lon, lat, azimuth_deg, distance_m)
    return np.array(_from_degrees(crs).transform(lon, lat))


def levels(color):
    return np.array(list(bytes.fromhex(color[1:])))


def painted(pixels, color, within=40):
    return np.abs(np.asarray(pixels, int) - levels(color)).max(-1) <= within


def car_seen(pixels, metres_per_px, glass="#1d2733"):
    """Heading in degrees, length and width in metres of the one red car in a picture.

    `metres_per_px` takes (column, row) to (east, north). The windscreen says which end is the front.
    """

    def on_ground(mask):
        return np.argwhere(mask)[:, ::-1] @ metres_per_px

    pixels = np.asarray(pixels, int)
    body = shapely.multipoints(on_ground(pixels[..., 0] - pixels[..., 1] > 100)).convex_hull
    inside = body.buffer(-0.15)
    dark = on_ground(painted(pixels, glass, 12))
    ahead = dark[shapely.contains_xy(inside, *dark.T)].mean(0) - body.centroid.coords[0]
    ahead /= np.hypot(*ahead)
    corners = shapely.get_coordinates(body)
    length_m, width_m = np.ptp(corners @ ahead), np.ptp(corners @ [ahead[1], -ahead[0]])
    return np.degrees(np.arctan2(*ahead)) % 360, length_m, width_m


def metres_per_px(crs, lon, lat, units_per_px):
    units_per_m = np.array([walked(crs, lon, lat, azimuth, 1) - walked(crs, lon, lat) for azimuth in (90, 0)])
    return np.diag(np.multiply(units_per_px, [1, -1])) @ np.linalg.inv(units_per_m)
