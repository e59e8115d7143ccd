"""From an address and an area to the part of a service that is scanned."""

from __future__ import annotations

import hashlib
from dataclasses import dataclass, field, replace
from xml.etree import ElementTree

import numpy as np
import shapely
from affine import Affine
from rasterio import features

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Box, Grid, transformed
from aerialscan.geo.ground import LON_LAT
from aerialscan.imagery.anchoring import corner_from_origin
from aerialscan.imagery.placing import MAX_AREA_KM2, MAX_SIDE_PX
from aerialscan.imagery.scaling import period_px
from aerialscan.imagery.services import client, wms, wmts, xyz
from aerialscan.imagery.services.address import Address, Protocol
from aerialscan.imagery.services.fetching import TileError
from aerialscan.imagery.services.judging import look_enlarged
from aerialscan.imagery.services.levels import Level, Offer, Tile
from aerialscan.imagery.services.places import Place, Wanted
from aerialscan.imagery.services.tiles import Tiles
from aerialscan.imagery.settings import gdal_settings, users_settings

_ROOTS = {
    "WMS_Capabilities": Protocol.WMS,
    "WMT_MS_Capabilities": Protocol.WMS,
    "Capabilities": Protocol.WMTS,
}
_COARSE_ENOUGH = 1.1
"""A level whose pixels are up to so many times the model's spares fetching four times the tiles."""
_MARGIN_PX = 160
"""The model's pixels around the area that are fetched too, since they shape the features on its border."""
_LEVELS_TRIED = 5
_SAMPLES, _MOST_SAMPLES = 3, 16


class NoServiceError(SceneError):
    """Nothing at an address answers as a service."""


@dataclass(frozen=True)
class Extract:
    """The tiles of one level that lie around an area."""

    offer: Offer
    place: Place = field(repr=False)
    tiles: Tiles
    grid: Grid
    stored: shapely.Geometry = field(repr=False)
    """In the grid's pixels."""
    tile_count: int
    digest: str = ""
    """Of the tiles that were sampled."""
    looks_enlarged: bool = False
    """Whether the samples have far less detail than their pixels could hold."""

    def coarsened(self, pixel_m: float) -> Extract:
        """For a picture with larger pixels: from a level of its own, if that saves requests."""
        level = _suitable_levels(self.offer, self.place, pixel_m)[0]
        if level.grid.transform.a <= self.tiles.level.grid.transform.a or self.tiles.has_kept_all:
            return self
        return _extract(self.offer, self.place, level, pixel_m)[0]


def open_service(address: Address, wanted: Wanted) -> Extract:
    with gdal_settings():
        if address.protocol is not Protocol.XYZ:
            protocol, capabilities = _capabilities(address)
            describe = wms.offer if protocol is Protocol.WMS else wmts.offer
            return _with_imagery(*describe(replace(address, protocol=protocol), capabilities, wanted), wanted)
        try:
            return _with_imagery(*xyz.offer(address, wanted, xyz.USUAL_TILE_PX), wanted)
        except TileError as error:
            if error.tile_px not in (512, 1024):
                raise
            return _with_imagery(*xyz.offer(address, wanted, error.tile_px), wanted)


def _capabilities(address: Address) -> tuple[Protocol, ElementTree.Element]:
    """A bare endpoint is asked as each kind of service, and lastly for a RESTful WMTS's document."""
    guesses = (
        [Protocol.WMTS, Protocol.WMS] if "wmts" in address.path.lower() else [Protocol.WMS, Protocol.WMTS]
    )
    protocols = [address.protocol] if address.protocol else guesses
    urls = [address.capabilities_url(protocol) for protocol in protocols]
    if protocols[0] is Protocol.WMTS and not address.path.lower().endswith(".xml"):
        folder = address.endpoint.rstrip("/").removesuffix("/1.0.0")
        urls.append(
            replace(address, endpoint=f"{folder}/1.0.0/WMTSCapabilities.xml").capabilities_url(Protocol.WMTS)
        )
    answers = []
    for url in dict.fromkeys(urls):
        answers.append(client.get(url))
        try:
            root = ElementTree.fromstring(answers[-1].body.lstrip())
        except (ElementTree.ParseError, ValueError, LookupError):
            if answers[-1].status == 0 or answers[-1].is_busy:
                break
        else:
            if protocol := _ROOTS.get(root.tag.rpartition("}")[2]):
                return protocol, root
    raise NoServiceError(
        f"{address} answers as no {' or '.join(protocols)} "
        f"({address.quoted(answers[0].words) or 'it sends something else'}): "
        "check the address, its key, and the connection"
    )


def _with_imagery(offer: Offer, place: Place, wanted: Wanted) -> Extract:
    """At the level that suits the model or, where a cache of tiles ends before that, at its last."""
    levels = _suitable_levels(offer, place, wanted.pixel_m)
    refusal = None
    for level in levels[: 1 if offer.address.protocol is Protocol.WMS else _LEVELS_TRIED]:
        extract, tiles = _extract(offer, place, level, wanted.pixel_m)
        try:
            for count in (_SAMPLES, _MOST_SAMPLES):
                if samples := extract.tiles.sample(_spread(tiles, count), users_settings()):
                    digest = hashlib.sha256(b"".join(sample.tobytes() for sample in samples)).hexdigest()
                    return replace(extract, digest=digest, looks_enlarged=look_enlarged(samples))
        except TileError as error:
            if not error.is_refusal:
                raise refusal or error from None
            refusal = refusal or error
    raise refusal or SceneError(
        f"{offer.address} sends only missing, blank or error pictures for --aoi, which lies around "
        f"{place.middle(LON_LAT).x:.4f},{place.middle(LON_LAT).y:.4f} in degrees: check the key, the layer, "
        "and the area and its CRS (--crs names that of XMIN,YMIN,XMAX,YMAX)"
    )


def _suitable_levels(offer: Offer, place: Place, pixel_m: float) -> list[Level]:
    """The coarsest that is fine enough, or else the finest. Then the coarser ones."""
    middle = place.middle(offer.levels[0].grid.ground.crs)
    levels = sorted(offer.levels, key=lambda level: level.grid.transform.a)
    fine_enough = sum(level.pixel_m(middle).max() <= _COARSE_ENOUGH * pixel_m for level in levels)
    return levels[max(0, fine_enough - 1) :]


def _extract(offer: Offer, place: Place, level: Level, pixel_m: float) -> tuple[Extract, np.ndarray]:
    """Also the (column, row) of each tile that the area itself touches."""
    crs, to_pixels = level.grid.ground.crs, ~level.grid.transform
    own_pixel_m = level.pixel_m(place.middle(crs))
    offered = level.grid.box.polygon
    if offer.extent:
        offered &= shapely.set_precision(transformed(offer.extent, to_pixels), 1)
    area = transformed(place.within(crs), to_pixels) & offered
    if not area.area:
        raise SceneError(f"{offer.address} lies outside --aoi: check the area and its CRS")
    _check_size(offer.address, area, own_pixel_m)
    near = area.buffer(_MARGIN_PX * pixel_m / own_pixel_m.min(), quad_segs=2, join_style="mitre") & offered
    is_fetched, to_level = _touched_tiles(near, level)
    shapes = features.shapes(is_fetched, is_fetched, transform=to_level)
    stored = shapely.union_all([shapely.geometry.shape(shape) for shape, _ in shapes]) & offered
    # From here the model's pixels fall on the same ground whatever the area, and so do the results.
    box = Box.around(stored)
    corner = corner_from_origin(level.grid.transform) + (box.left, box.top)
    across_px, down_px = (corner % period_px(own_pixel_m, pixel_m)).tolist()
    box = replace(box, left=box.left - across_px, top=box.top - down_px)
    transform = level.grid.transform @ Affine.translation(box.left, box.top)
    extract = Extract(
        offer,
        place,
        Tiles(offer.address, level, box, area),
        Grid(box.width, box.height, transform, level.grid.ground),
        transformed(stored, Affine.translation(-box.left, -box.top)),
        int(is_fetched.sum()),
    )
    is_touched, to_level = _touched_tiles(area, level)
    first_tile = round(to_level.c / to_level.a), round(to_level.f / to_level.e)
    return extract, np.argwhere(is_touched)[:, ::-1] + first_tile


def _check_size(address: Address, area: shapely.Geometry, pixel_m: np.ndarray) -> None:
    box, area_km2 = Box.around(area), area.area * pixel_m.prod() / 1e6
    if area_km2 > MAX_AREA_KM2 or max(box.width, box.height) > MAX_SIDE_PX:
        raise SceneError(
            f"{address} has {area_km2:,.0f} km² in --aoi, across {box.width:,} × {box.height:,} pixels, past "
            f"the limit of {MAX_AREA_KM2:,} km² or {MAX_SIDE_PX:,} pixels a side: scan it in parts"
        )


def _touched_tiles(shape: shapely.Geometry, level: Level) -> tuple[np.ndarray, Affine]:
    """A raster with a cell for each tile around the shape, and its transform to the level's pixels."""
    size = Affine.scale(level.tile.width, level.tile.height)
    tiles = Box.around(transformed(shape, ~size))
    to_level = size @ Affine.translation(tiles.left, tiles.top)
    size_tiles = max(1, tiles.height), max(1, tiles.width)
    return features.rasterize(
        [shape], size_tiles, transform=to_level, all_touched=True, dtype="uint8"
    ), to_level


def _spread(tiles: np.ndarray, count: int) -> list[Tile]:
    picks = np.unique(((np.arange(count) + 0.5) / count * len(tiles)).astype(int))
    return [Tile(*tile) for tile in tiles[picks].tolist()]
