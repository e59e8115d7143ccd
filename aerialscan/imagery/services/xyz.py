"""XYZ tiles describe nothing: they lie on the web's one lattice, and end at a level that must be found."""

import re
from functools import partial
from string import Template

from affine import Affine

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Box, Grid
from aerialscan.geo.ground import LON_LAT, Ground
from aerialscan.imagery.services import client, places
from aerialscan.imagery.services.address import Address
from aerialscan.imagery.services.levels import Level, Offer, Tile, elements, fetch_options
from aerialscan.imagery.services.places import Place, Wanted

USUAL_TILE_PX = 256
_HALF_WORLD_M = 20037508.342789244
_MOST_PX = 2**30
_FOR_GDAL = {
    **{name: f"${{{name}}}" for name in "xyz"},
    **dict.fromkeys(("q", "quadkey"), "${quadkey}"),
    **dict.fromkeys(("r", "ratio"), ""),
    "zoom": "${z}",
    "-y": "${y}",
    "s": "a",
}


def offer(address: Address, wanted: Wanted, tile_px: int) -> tuple[Offer, Place]:
    url = client.carried_over(address, re.sub(r"\{(.*?)\}", partial(_for_gdal, address), address.url()))
    if "${quadkey}" not in url and not all(_FOR_GDAL[name] in url for name in "xyz"):
        raise SceneError(f"{address} lacks one of {{z}}, {{x}} and {{y}}: give the whole template")
    place = places.located(address, wanted, [places.WEB_MERCATOR], places.WORLD)
    from_south = "{-y}" in address.url().lower()
    zooms = range(1, (_MOST_PX // tile_px).bit_length())
    return Offer(address, [_level(url, zoom, tile_px, from_south) for zoom in zooms], None), place


def _for_gdal(address: Address, placeholder: re.Match[str]) -> str:
    name = placeholder[1].lower()
    if servers := re.fullmatch(r"switch:(\w+),.*|(\w)-\w", name):
        return servers[1] or servers[2]
    if name.startswith("tile"):
        raise SceneError(
            f"{address} is a WMTS's template, which does not say where its tiles lie: "
            "give the address of the service's WMTSCapabilities.xml"
        )
    if name not in _FOR_GDAL:
        raise SceneError(f"{address} has a placeholder other than {{z}}, {{x}} and {{y}}: put its value in")
    return _FOR_GDAL[name]


def _level(url: str, zoom: int, tile_px: int, from_south: bool) -> Level:
    side_px = tile_px << zoom
    size_m = 2 * _HALF_WORLD_M / side_px
    transform = Affine(size_m, 0, -_HALF_WORLD_M, 0, -size_m, _HALF_WORLD_M)
    grid = Grid(side_px, side_px, transform, Ground.of(places.known(places.WEB_MERCATOR) or LON_LAT))
    window = elements(
        UpperLeftX=-_HALF_WORLD_M,
        UpperLeftY=_HALF_WORLD_M,
        LowerRightX=_HALF_WORLD_M,
        LowerRightY=-_HALF_WORLD_M,
        TileLevel=zoom,
        TileCountX=1,
        TileCountY=1,
        YOrigin="bottom" if from_south else "top",
    )
    kind = "VirtualEarth" if "${quadkey}" in url else "TMS"
    service = f'<Service name="{kind}">{elements(ServerUrl=url)}</Service>'
    rest = elements(BandsCount=4, BlockSizeX=tile_px, BlockSizeY=tile_px, OverviewCount=0) + fetch_options()
    description = f"<GDAL_WMS>{service}<DataWindow>{window}</DataWindow>{rest}</GDAL_WMS>"
    return Level(
        f"zoom {zoom}",
        grid,
        Box(0, 0, tile_px, tile_px),
        partial(_url_of, url, zoom, from_south),
        description,
    )


def _url_of(url: str, zoom: int, from_south: bool, tile: Tile) -> str:
    quadkey = "".join(
        str((tile.column >> bit & 1) + 2 * (tile.row >> bit & 1)) for bit in reversed(range(zoom))
    )
    row = 2**zoom - 1 - tile.row if from_south else tile.row
    return Template(url).safe_substitute(z=zoom, x=tile.column, y=row, quadkey=quadkey)
