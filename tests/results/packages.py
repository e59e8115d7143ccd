"""Small GeoPackages, and ways to look into them that share no code with the writer."""

import sqlite3
import subprocess
from contextlib import closing

import geopandas
import numpy as np
import shapely

from aerialscan.results.contract import BY_NAME, SCANNED, Kind
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.layer import Covered, Layer

CRS = "EPSG:32632"
_SHAPES = {
    "Point": lambda x: shapely.Point(x, 5),
    "LineString": lambda x: shapely.LineString([(x, 0), (x, 9)]),
    "Polygon": lambda x: shapely.box(x, 0, x + 1, 9),
}


def points(count, crs=CRS):
    return geopandas.GeoDataFrame({"n": range(count)}, geometry=shapely.points(np.arange(count), 5), crs=crs)


def ours(name, count=3, crs=CRS, **options):
    """A layer with the fields of the contract and, if it is scanned, a row of coverage."""
    spec = BY_NAME[name]
    fields = {f.name: ["a" if f.kind in (Kind.TEXT, Kind.KEYWORD) else 1.5] * count for f in spec.fields}
    frame = geopandas.GeoDataFrame(
        fields, geometry=list(map(_SHAPES[spec.geometry_type], range(count))), crs=crs
    )
    if spec in SCANNED:
        options.setdefault("coverage", [Covered(shapely.box(0, 0, 9, 9), "a.tif", "a.tif", pixel_m=0.15)])
    return Layer(name, spec.geometry_type, frame, **options)


def write(path, *layers, overwrite=True):
    return GeoPackage(path).write([ours(one) if isinstance(one, str) else one for one in layers], overwrite)


def query(path, *statements):
    """The rows of the last statement. GDAL's triggers find the functions that they call."""

    def shape(blob):
        return shapely.from_wkb(blob[8 + (0, 32)[blob[3] >> 1 & 1] :])

    with closing(sqlite3.connect(path)) as db, db:
        db.create_function("ST_IsEmpty", 1, lambda blob: blob and shape(blob).is_empty)
        for at, name in enumerate(("ST_MinX", "ST_MinY", "ST_MaxX", "ST_MaxY")):
            db.create_function(name, 1, lambda blob, at=at: shape(blob).bounds[at])
        return [db.execute(statement).fetchall() for statement in statements][-1]


def assert_valid(path):
    """By Debian's GDAL, which knows the standard up to 1.3."""
    for command in (
        ["/usr/bin/python3", "-m", "osgeo_utils.samples.validate_gpkg"],
        ["ogrinfo", "-so", "-al"],
    ):
        done = subprocess.run([*command, path], capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, ""), done.stdout + done.stderr
