"""A WMTS offers tile matrices. GDAL places them, given the capabilities cut down to what was chosen."""

from __future__ import annotations

import copy
import re
from collections.abc import Callable, Iterator
from functools import partial
from urllib.parse import urlencode
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from aerialscan.errors import SceneError
from aerialscan.geo.grid import Box, Grid
from aerialscan.geo.ground import LON_LAT, Ground
from aerialscan.imagery.datasets import GDAL_ERRORS
from aerialscan.imagery.services import client, places
from aerialscan.imagery.services.address import Address
from aerialscan.imagery.services.levels import (
    CAPABILITIES,
    Level,
    Offer,
    Tile,
    chosen,
    elements,
    fetch_options,
    opened,
)
from aerialscan.imagery.services.places import Place, Wanted, known

_TEMPLATES = "Contents/Layer/ResourceURL[@resourceType='tile']"
_ENDPOINTS = "OperationsMetadata/Operation[@name='GetTile']//Get"
_FINE_ENOUGH = 1.5
"""A tile matrix set is preferred whose finest pixels are at most so many times the model's."""


def offer(address: Address, capabilities: Element, wanted: Wanted) -> tuple[Offer, Place]:
    root = _without_namespaces(capabilities)
    layers = {_identifier(layer): layer for layer in root.findall("Contents/Layer")}
    titles = {name: layer.findtext("Title", "").strip() for name, layer in layers.items()}
    name = chosen(address, wanted.layer or address.layer, titles)
    address, layer = address.with_setting("layer", name), layers[name]
    linked = [(link.text or "").strip() for link in layer.findall("TileMatrixSetLink/TileMatrixSet")]
    sets = [s for s in root.findall("Contents/TileMatrixSet") if _identifier(s) in linked]
    sets = [s for s in sets if _identifier(s) == address.setting("tilematrixset")] or sets
    corners = " ".join(layer.findtext(f"WGS84BoundingBox/{end}Corner", "") for end in ("Lower", "Upper"))
    extent = places.box_of(corners.split()) or places.WORLD
    place = places.located(address, wanted, [_code(matrices) for matrices in sets], extent)

    for contents in root.findall("Contents"):
        contents[:] = [layer, *sets]
    _choose_dimensions(layer, address)
    _choose_style_and_format(layer, address)
    _carry_secrets_over(root, address)
    # Sets in the best CRS come first, but one that ends at a coarse level gives way.
    remaining, tried = list(sets), []
    while remaining:
        code = places.best_crs(address, map(_code, remaining), place)
        matrices = next(s for s in remaining if _code(s) == code)
        remaining = [s for s in remaining if s is not matrices and known(_code(s))]
        if levels := list(_levels(root, layer, matrices, place)):
            middle = place.middle(known(code))
            tried.append((min(level.pixel_m(middle).max() for level in levels), levels))
            if tried[-1][0] <= _FINE_ENOUGH * wanted.pixel_m:
                break
    if not tried:
        raise SceneError(
            f"{address} has no tile matrix that can be read at --aoi: check the area, or use its WMS"
        )
    return Offer(address, min(tried, key=lambda finest_and_levels: finest_and_levels[0])[1], None), place


def _levels(root: Element, layer: Element, matrices: Element, place: Place) -> Iterator[Level]:
    crs = known(_code(matrices)) or LON_LAT
    for matrix in matrices.findall("TileMatrix"):
        capabilities = ElementTree.tostring(_with_only(root, _identifier(matrices), _identifier(matrix)))
        description = elements(GetCapabilitiesUrl=CAPABILITIES, Layer=_identifier(layer))
        description = f"<GDAL_WMTS>{description}{fetch_options()}</GDAL_WMTS>"
        try:
            with opened(description, capabilities) as dataset:
                grid = Grid(dataset.width, dataset.height, dataset.transform, Ground.of(crs))
            tile = Box(0, 0, int(matrix.findtext("TileWidth", "")), int(matrix.findtext("TileHeight", "")))
        except (*GDAL_ERRORS, ValueError):
            continue  # GDAL's rasters end at 2³¹ pixels a side, which levels of millimetres exceed.
        if grid.outline(crs).intersects(place.within(crs)):
            yield Level(
                f"level {_identifier(matrix)}",
                grid,
                tile,
                _tile_urls(root, layer, matrices, matrix),
                description,
                capabilities,
            )


def _with_only(root: Element, matrices_name: str, matrix_name: str) -> Element:
    """Capabilities with one tile matrix, so that GDAL can take no other."""
    root = copy.deepcopy(root)
    for parent in [*root.findall("Contents"), *root.findall("Contents/Layer")]:
        for child in list(parent):
            if child.tag == "TileMatrixSet" and _identifier(child) != matrices_name:
                parent.remove(child)
            if (
                child.tag == "TileMatrixSetLink"
                and child.findtext("TileMatrixSet", "").strip() != matrices_name
            ):
                parent.remove(child)
    for matrices in root.findall("Contents/TileMatrixSet"):
        matrices[:] = [e for e in matrices if e.tag != "TileMatrix" or _identifier(e) == matrix_name]
    return root


def _choose_style_and_format(layer: Element, address: Address) -> None:
    """Leave one of each: that of the address, or else the default style, and PNG."""
    styles, kinds = layer.findall("Style"), layer.findall("Format")
    styles.sort(key=lambda s: (_identifier(s) != address.setting("style"), s.get("isDefault") != "true"))
    kinds.sort(
        key=lambda k: [k.text != best for best in (address.setting("format"), "image/png", "image/jpeg")]
    )
    templates = layer.findall("ResourceURL[@resourceType='tile']")
    templates.sort(key=lambda template: bool(kinds) and template.get("format") != kinds[0].text)
    for element in (*styles[1:], *kinds[1:], *templates[1:]):
        layer.remove(element)


def _choose_dimensions(layer: Element, address: Address) -> None:
    """GDAL asks for the default of each, such as the latest year."""
    for dimension in layer.findall("Dimension"):
        if value := address.setting(_identifier(dimension).lower()):
            dimension[:] = [element for element in dimension if element.tag != "Default"]
            ElementTree.SubElement(dimension, "Default").text = value


def _carry_secrets_over(root: Element, address: Address) -> None:
    """Few servers repeat the key in the URLs that they state."""
    for path, attribute in ((_TEMPLATES, "template"), (_ENDPOINTS, "href")):
        for element in root.findall(path):
            element.set(attribute, client.carried_over(address, element.get(attribute, "")))


def _tile_urls(root: Element, layer: Element, matrices: Element, matrix: Element) -> Callable[[Tile], str]:
    values = {
        "Layer": _identifier(layer),
        "Style": layer.findtext("Style/Identifier", ""),
        "Format": layer.findtext("Format", ""),
        "TileMatrixSet": _identifier(matrices),
        "TileMatrix": _identifier(matrix),
        **{_identifier(each): each.findtext("Default", "") for each in layer.findall("Dimension")},
    }
    if (template := root.find(_TEMPLATES)) is not None:
        url = template.get("template", "")
    else:
        url = next((endpoint.get("href", "") for endpoint in root.findall(_ENDPOINTS)), "").rstrip("?&")
        url += "&" if "?" in url else "?"
        url += f"Service=WMTS&Request=GetTile&Version=1.0.0&{urlencode(values)}"
        url += "&TileRow={TileRow}&TileCol={TileCol}"
    # GDAL's raster starts at the first tile within the limits.
    links = (
        e
        for e in layer.findall("TileMatrixSetLink")
        if e.findtext("TileMatrixSet") == values["TileMatrixSet"]
    )
    limits = [
        e
        for link in links
        for e in link.iter("TileMatrixLimits")
        if e.findtext("TileMatrix") == values["TileMatrix"]
    ]
    firsts = (limits[0].findtext(f"MinTile{axis}", "") if limits else "" for axis in ("Col", "Row"))
    return partial(_url_of, url, values, Tile(*(int(first) if first.isdecimal() else 0 for first in firsts)))


def _url_of(template: str, values: dict[str, str], first: Tile, tile: Tile) -> str:
    numbers = {"TileCol": str(first.column + tile.column), "TileRow": str(first.row + tile.row)}
    by_name = {name.lower(): value for name, value in (values | numbers).items()}
    return re.sub(r"\{(\w+)\}", lambda name: by_name.get(name[1].lower(), ""), template)


def _without_namespaces(root: Element) -> Element:
    for element in root.iter():
        element.tag = re.sub(r"\{.*\}", "", element.tag)
        element.attrib = {re.sub(r"\{.*\}", "", name): value for name, value in element.attrib.items()}
    root.set("xmlns", "http://www.opengis.net/wmts/1.0")
    return root


def _identifier(element: Element) -> str:
    return element.findtext("Identifier", "").strip()


def _code(matrices: Element) -> str:
    return matrices.findtext("SupportedCRS", "").strip()
