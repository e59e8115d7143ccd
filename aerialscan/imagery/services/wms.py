"""A WMS draws any grid, so it is asked for one at the model's pixel size."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from urllib.parse import quote
from xml.etree.ElementTree import Element

import numpy as np
import pyproj
import shapely
from affine import Affine

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Box, Grid, transformed
from aerialscan.geo.ground import LON_LAT, Ground
from aerialscan.imagery.services import client, places
from aerialscan.imagery.services.address import Address
from aerialscan.imagery.services.levels import Level, Offer, Tile, chosen, elements, fetch_options
from aerialscan.imagery.services.places import Place, Wanted, known

_TILE_PX = 512
_SPARE_TILES = 2
_COARSER_LEVELS = 12
"""For previews. Each has twice the pixel size of the one before."""
_MOST_CRSS = 40
"""GeoServer offers every CRS there is."""
_FORMATS = ("image/png", "image/png; mode=24bit", "image/png32", "image/tiff", "image/jpeg")
"""The lossless first, which also show where there is no imagery."""
_ROUNDING = 5e-6
"""MapServer states an extent to six digits, which can cut metres off it."""
_SIZE_STEP = 1.01
"""In a CRS that is not true to scale, pixel sizes are powers of this, so that nearby areas share a grid."""


@dataclass(frozen=True)
class _Layer:
    title: str = ""
    codes: tuple[str, ...] = ()
    extent: shapely.Polygon = places.WORLD
    """In degrees."""
    boxes: dict[str, shapely.Polygon] = field(default_factory=dict)
    """Its extent by CRS, where it states one."""
    children: tuple[str, ...] = ()


@dataclass(frozen=True, repr=False)
class _Request:
    """What all GetMap requests share, escaped for a URL."""

    url: str
    version: str
    code: str
    layers: str
    styles: str
    kind: str

    @property
    def description(self) -> str:
        return elements(
            Version=self.version,
            ServerUrl=self.url,
            **{self._crs_setting: self.code},
            Layers=self.layers,
            Styles=self.styles,
            ImageFormat=self.kind,
            Transparent="FALSE" if self.kind == "image/jpeg" else "TRUE",
            BBoxOrder="yxYX" if _is_swapped(self.code, self.version) else "xyXY",
        )

    def url_of(self, tiles_to_map: Affine, tile: Tile) -> str:
        """The tile's ground in a few pixels, which costs the server less than the tile itself."""
        corners = np.array(
            [tiles_to_map @ (tile.column + across, tile.row + 1 - across) for across in (0, 1)]
        )
        box = corners[:, ::-1] if _is_swapped(self.code, self.version) else corners
        return (
            f"{self.url}{'&' if '?' in self.url else '?'}SERVICE=WMS&REQUEST=GetMap&VERSION={self.version}"
            f"&LAYERS={self.layers}&STYLES={self.styles}&{self._crs_setting}={self.code}&FORMAT={self.kind}"
            f"&WIDTH=64&HEIGHT=64&BBOX={','.join(map(str, box.ravel()))}"
        )

    @property
    def _crs_setting(self) -> str:
        return "CRS" if self.version >= "1.3" else "SRS"


def offer(address: Address, capabilities: Element, wanted: Wanted) -> tuple[Offer, Place]:
    version = capabilities.get("version", "1.1.1")
    layers = dict(_layers(capabilities.find("{*}Capability"), _Layer(), version))
    names = _chosen_names(address, wanted.layer or address.layer, layers)
    address = address.with_setting("layers", ",".join(names))
    layer = layers[names[0]]
    extent = shapely.union_all([layers[name].extent for name in names]).envelope
    asked = (address.setting("crs") or address.setting("srs")).upper()
    codes = [asked] if known(asked) else _likely_codes(layer)
    place = places.located(address, wanted, codes, extent)
    if not known(asked) and (own := f"EPSG:{pyproj.CRS(place.crs).to_epsg()}") in layer.codes:
        # A box marks the CRS that the imagery is kept in, and so is not warped from.
        codes.insert(len(layer.boxes) if len(layer.boxes) < 3 else 0, own)
    code = places.best_crs(address, codes, place)
    crs = known(code) or LON_LAT
    box = layer.boxes.get(code) if len(names) == 1 else None
    if box and not Place(box, crs).within(LON_LAT).intersects(extent):
        box = None  # The server has mixed up the axes.
    request = _request(address, capabilities, code, version)
    size = _pixel_size(crs, place.middle(crs), wanted.pixel_m)
    # At the imagery's own corner, so that a server with the model's pixel size need not resample.
    corner = (box.bounds[0], box.bounds[3]) if box else (0, 0)
    tile_px = int(
        min(
            _TILE_PX, *(_number(capabilities, f"{{*}}Service/{{*}}Max{side}") for side in ("Width", "Height"))
        )
    )
    levels = [
        _level(request, Affine.translation(*corner) @ Affine.scale(*size * 2**step), tile_px, place, crs)
        for step in range(_COARSER_LEVELS + 1)
    ]
    if box:
        box = box.buffer(_ROUNDING * np.abs(box.bounds).max(), join_style="mitre")
    return Offer(address, levels, box), place


def _layers(parent: Element | None, inherited: _Layer, version: str) -> Iterator[tuple[str, _Layer]]:
    """Those with a name, at any depth. A layer inherits its parent's CRSs and extents."""
    for element in [] if parent is None else parent.findall("{*}Layer"):
        listed = (e.text or "" for tag in ("CRS", "SRS") for e in element.findall(f"{{*}}{tag}"))
        own_extent = _geographic_extent(element)
        boxes = dict(_boxes(element, version))
        layer = _Layer(
            title=element.findtext("{*}Title", "").strip(),
            codes=(*" ".join(listed).upper().split(), *inherited.codes),
            extent=own_extent or inherited.extent,
            boxes=boxes if boxes or own_extent else inherited.boxes,
            children=tuple((e.text or "").strip() for e in element.findall(".//{*}Layer/{*}Name")),
        )
        if name := element.findtext("{*}Name", "").strip():
            yield name, layer
        yield from _layers(element, layer, version)


def _geographic_extent(layer: Element) -> shapely.Polygon | None:
    if (box := layer.find("{*}EX_GeographicBoundingBox")) is not None:
        sides = ("westBoundLongitude", "southBoundLatitude", "eastBoundLongitude", "northBoundLatitude")
        return places.box_of(box.findtext(f"{{*}}{side}") for side in sides)
    if (box := layer.find("{*}LatLonBoundingBox")) is not None:
        return places.box_of(box.get(side) for side in ("minx", "miny", "maxx", "maxy"))
    return None


def _boxes(layer: Element, version: str) -> Iterator[tuple[str, shapely.Polygon]]:
    for element in layer.findall("{*}BoundingBox"):
        code = (element.get("CRS") or element.get("SRS") or "").upper()
        sides = (
            ("miny", "minx", "maxy", "maxx")
            if _is_swapped(code, version)
            else ("minx", "miny", "maxx", "maxy")
        )
        if box := places.box_of(map(element.get, sides)):
            yield code, box


def _is_swapped(code: str, version: str) -> bool:
    """From 1.3 on, coordinates are in the CRS's own order."""
    crs = known(code) if version >= "1.3" else None
    return crs is not None and places.is_northing_first(crs)


def _chosen_names(address: Address, wanted: str, layers: dict[str, _Layer]) -> list[str]:
    """A list names layers to be drawn on top of each other. A group of one layer leaves no choice."""
    single = [name for name, layer in layers.items() if not layer.children]
    if not wanted and len(single) == 1:
        return single
    titles = {name: layer.title for name, layer in layers.items()}
    is_title = wanted in titles.values()
    return [chosen(address, name.strip(), titles) for name in ([wanted] if is_title else wanted.split(","))]


def _likely_codes(layer: _Layer) -> list[str]:
    codes = dict.fromkeys(layer.codes or layer.boxes)
    boxed = [code for code in layer.boxes if code in codes]
    worldwide = [code for code in (places.WEB_MERCATOR, "EPSG:4326") if code in codes]
    listed = list(codes) if len(codes) <= _MOST_CRSS else []
    return list(dict.fromkeys([*boxed[:_MOST_CRSS], *listed, *worldwide])) or list(codes)[:_MOST_CRSS]


def _pixel_size(crs: str, middle: shapely.Point, pixel_m: float) -> np.ndarray:
    """(across, down) in the CRS's units, with the sign of a grid that is north up."""
    parsed = pyproj.CRS(crs)
    nominal = 1e-6 if parsed.is_geographic else pixel_m / parsed.axis_info[0].unit_conversion_factor
    ratios = pixel_m / np.hypot(*Ground.of(crs).step_m(middle.x, middle.y, [nominal, 0], [0, nominal]).T)
    if not parsed.is_geographic:
        ratios[:] = 1 if abs(ratios[0] - 1) < _SIZE_STEP - 1 else ratios.mean()
    return nominal * _SIZE_STEP ** np.round(np.log(ratios) / np.log(_SIZE_STEP)) * (1, -1)


def _request(address: Address, capabilities: Element, code: str, version: str) -> _Request:
    offered = [(e.text or "").strip() for e in capabilities.findall(".//{*}GetMap/{*}Format")]
    usable = [kind for kind in (address.setting("format"), *_FORMATS) if kind in offered]
    if offered and not usable:
        raise SceneError(f"{address} draws no PNG, TIFF or JPEG: name one of {', '.join(offered)} as FORMAT=")
    kind = usable[0] if usable else _FORMATS[0]
    styles = address.setting("styles")
    return _Request(
        url=_map_url(address, capabilities),
        version=version,
        code=code,
        layers=quote(address.layer, ",:"),
        styles=quote(styles, ",:") if styles.count(",") == address.layer.count(",") else "",
        kind=quote(kind),
    )


def _map_url(address: Address, capabilities: Element) -> str:
    """The address as it was given, since the one that a server states is often its internal one."""
    stated = capabilities.find(".//{*}GetMap//{*}Get/{*}OnlineResource")
    if stated is not None and address.path.lower().endswith(".xml"):  # A document draws no maps.
        return client.carried_over(address, stated.get("{http://www.w3.org/1999/xlink}href", ""))
    return client.carried_over(address, address.url(address.own_settings))


def _level(request: _Request, lattice: Affine, tile_px: int, place: Place, crs: str) -> Level:
    """The tiles of a lattice that lie around the place."""
    tiles = Box.around(transformed(place.within(crs), ~(lattice @ Affine.scale(tile_px))))
    box = tiles.grown(_SPARE_TILES).scaled(tile_px)
    grid = Grid(box.width, box.height, lattice @ Affine.translation(box.left, box.top), Ground.of(crs))
    (left, top), (right, bottom) = grid.transform @ (0, 0), grid.transform @ (box.width, box.height)
    window = elements(
        UpperLeftX=left,
        UpperLeftY=top,
        LowerRightX=right,
        LowerRightY=bottom,
        SizeX=box.width,
        SizeY=box.height,
    )
    # A WMS has no missing tiles, so a 404 is a failure.
    rest = elements(BandsCount=4, BlockSizeX=tile_px, BlockSizeY=tile_px, OverviewCount=0) + fetch_options(
        "204"
    )
    service = f'<Service name="WMS">{request.description}</Service>'
    description = f"<GDAL_WMS>{service}<DataWindow>{window}</DataWindow>{rest}</GDAL_WMS>"
    return Level(
        "",
        grid,
        Box(0, 0, tile_px, tile_px),
        partial(request.url_of, grid.transform @ Affine.scale(tile_px)),
        description,
    )


def _number(element: Element, path: str) -> float:
    text = element.findtext(path, "").strip()
    return int(text) if text.isdecimal() and int(text) else math.inf
