"""Where the area of interest lies, and which of a service's CRSs suits it."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyproj
import shapely
from pyproj.exceptions import CRSError

from aerialscan.errors import SceneError
from aerialscan.geo.ground import LON_LAT, Ground, parsed_crs, reproject
from aerialscan.imagery.area import Area
from aerialscan.imagery.services.address import Address

WEB_MERCATOR = "EPSG:3857"
WORLD = shapely.box(-180, -90, 180, 90)
_ALIASES = {
    **dict.fromkeys(("900913", "102100", "102113", "3785"), WEB_MERCATOR),
    **dict.fromkeys(("84", "CRS84"), LON_LAT),
}
_SAME_PLACE_DEG = 3e-5
_BEYOND_USE_DEG = 3
"""Countries use a UTM zone well beyond its borders."""
_TRUE_SCALE = 0.02
_PIECES_AROUND = 256


@dataclass(frozen=True)
class Wanted:
    """What a scan asks of a service."""

    area: Area | None
    pixel_m: float
    layer: str | None = None
    crs: str | None = None
    """That of the area, if it is bare numbers."""


@dataclass(frozen=True)
class Place:
    shape: shapely.Geometry
    crs: str

    def within(self, crs: str | None) -> shapely.Geometry:
        """Empty beyond the CRS's reach."""
        dense = self.shape.segmentize(self.shape.envelope.length / _PIECES_AROUND or 1)
        return shapely.make_valid(reproject(dense, self.crs, crs, lenient=True) or shapely.Polygon())

    def middle(self, crs: str | None) -> shapely.Point:
        return reproject(self.shape.point_on_surface(), self.crs, crs, lenient=True) or shapely.Point()


@cache
def known(code: str) -> str | None:
    """The WKT of a CRS on earth that a service names, in any of OGC's spellings."""
    number = re.split(r"[:/]", code)[-1].upper()
    try:
        crs = pyproj.CRS(_ALIASES.get(number) or (f"EPSG:{number}" if "EPSG" in code.upper() else code))
    except CRSError:
        return None
    return crs.to_wkt() if crs.is_projected or crs.is_geographic else None


def is_northing_first(crs: str) -> bool:
    first, second = (axis.direction for axis in pyproj.CRS(crs).axis_info[:2])
    return first in ("north", "south") and second in ("east", "west")


def located(address: Address, wanted: Wanted, codes: Sequence[str], extent: shapely.Polygon) -> Place:
    """The area, as far as it lies in `extent`, which is in degrees. `codes` are the layer's CRSs."""
    if wanted.area is None:
        raise SceneError(
            f"{address} is a service, so it needs the area to scan: add --aoi with a vector file, "
            "or with WEST,SOUTH,EAST,NORTH in degrees"
        )
    shape = shapely.union_all(shapely.make_valid(wanted.area.polygons))
    crs = wanted.area.crs or wanted.crs or (LON_LAT if WORLD.covers(shape) else None)
    place = Place(shape, crs) if crs else _place_of_numbers(address, shape, codes, extent)
    in_degrees = place.within(LON_LAT) if place else shapely.Polygon()
    if not (place and in_degrees.intersects(extent)):
        bounds = ",".join(f"{edge:.4f}" for edge in extent.bounds)
        raise SceneError(
            f"{address} lies outside --aoi, as it covers {bounds} in degrees: check the area and its CRS "
            "(--crs names that of XMIN,YMIN,XMAX,YMAX)"
        )
    # Distant parts of the area could lie beyond the reach of the layer's CRS.
    near = extent.buffer(0.1, join_style="mitre")
    if near.covers(in_degrees):
        return place
    return Place(reproject(in_degrees & near, LON_LAT, place.crs), place.crs)


def best_crs(address: Address, codes: Iterable[str], place: Place) -> str:
    """The first that is true to scale at the place, else the first with square pixels, else the first."""

    def distortion(code: str) -> int:
        crs = known(code) or LON_LAT
        middle, parsed = place.middle(crs), pyproj.CRS(crs)
        if middle.is_empty or not _is_in_use(crs, place.middle(LON_LAT)):
            return 3
        if parsed.is_geographic:
            return 2
        unit = 1 / parsed.axis_info[0].unit_conversion_factor
        scales = np.hypot(*Ground.of(crs).step_m(middle.x, middle.y, [unit, 0], [0, unit]).T)
        if np.abs(scales - 1).max() < _TRUE_SCALE:
            return 0
        return 1 if abs(scales[0] / scales[1] - 1) < _TRUE_SCALE else 2

    usable = [code for code in codes if (crs := known(code)) and not place.middle(crs).is_empty]
    if not usable:
        raise SceneError(f"{address} offers no known CRS that holds --aoi: choose another layer or service")
    return min(usable, key=distortion)


def _place_of_numbers(
    address: Address, shape: shapely.Geometry, codes: Sequence[str], extent: shapely.Polygon
) -> Place | None:
    """In the one CRS of the layer that puts them on it."""
    places = {code: Place(shape, crs) for code in codes if (crs := known(code))}
    fitting = {
        code: place
        for code, place in places.items()
        if place.within(LON_LAT).intersects(extent) and _is_in_use(place.crs, place.middle(LON_LAT))
    }
    middles = {code: place.middle(LON_LAT) for code, place in fitting.items()}
    first = next(iter(fitting), "")
    if other := next((c for c in fitting if middles[c].distance(middles[first]) > _SAME_PLACE_DEG), None):
        raise SceneError(
            f"{address} has imagery for the numbers of --aoi both in {first} and in {other}: "
            f"say which is meant, such as --crs {first}"
        )
    return fitting.get(first)


def _is_in_use(crs: str, lon_lat: shapely.Point) -> bool:
    parsed = parsed_crs(crs)
    use = parsed.area_of_use if parsed else None
    if not use or use.west > use.east:
        return True
    return bool(shapely.box(*use.bounds).dwithin(lon_lat, _BEYOND_USE_DEG))


def box_of(sides: Iterable[str | None]) -> shapely.Polygon | None:
    """From a service's words for left, bottom, right and top. None if they make no box."""
    try:
        left, bottom, right, top = (float(side or "") for side in sides)
    except ValueError:
        return None
    is_box = left < right and bottom < top and np.isfinite([left, bottom, right, top]).all()
    return shapely.box(left, bottom, right, top) if is_box else None
