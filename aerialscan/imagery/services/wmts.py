"""A WMTS offers tile matrices. GDAL places them, given the capabilities cut down to what was chosen."""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator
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
    chosen,
    elements,
    fetch_options,
    opened,
)
from aerialscan.imagery.services.places import Place, Wanted, known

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
    url = _carry_secrets_over(root, address)
    choice = elements(Layer=name, **_style_and_format(layer, address))
    # Sets in the best CRS come first, but one that ends at a coarse level gives way.
    remaining, tried = list(sets), []
    while remaining:
        code = places.best_crs(address, map(_code, remaining), place)
        matrices = next(s for s in remaining if _code(s) == code)
        remaining = [s for s in remaining if s is not matrices and known(_code(s))]
        if levels := list(_levels(root, matrices, choice, url, place)):
            middle = place.middle(known(code))
            tried.append((min(level.pixel_m(middle).max() for level in levels), levels))
            if tried[-1][0] <= _FINE_ENOUGH * wanted.pixel_m:
                break
    if not tried:
        raise SceneError(
            f"{address} has no tile matrix that can be read at --aoi: check the area, or use its WMS"
        )
    return Offer(address, min(tried, key=lambda finest_and_levels: finest_and_levels[0])[1], None), place


def _levels(root: Element, matrices: Element, choice: str, url: str, place: Place) -> Iterator[Level]:
    crs = known(_code(matrices)) or LON_LAT
    for matrix in matrices.findall("TileMatrix"):
        capabilities = ElementTree.tostring(_with_only(root, _identifier(matrices), _identifier(matrix)))
        description = elements(GetCapabilitiesUrl=CAPABILITIES, TileMatrixSet=_identifier(matrices)) + choice
        description = f"<GDAL_WMTS>{description}{fetch_options()}</GDAL_WMTS>"
        try:
            with opened(description, capabilities) as dataset:
                grid = Grid(dataset.width, dataset.height, dataset.transform, Ground.of(crs))
            tile = Box(0, 0, int(matrix.findtext("TileWidth", "")), int(matrix.findtext("TileHeight", "")))
        except (*GDAL_ERRORS, ValueError):
            continue  # GDAL's rasters end at 2³¹ pixels a side, which levels of millimetres exceed.
        if grid.outline(crs).intersects(place.within(crs)):
            yield Level(f"level {_identifier(matrix)}", grid, tile, url, description, capabilities)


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


def _style_and_format(layer: Element, address: Address) -> dict[str, str]:
    """Those of the address, where the layer has them. GDAL's own choice is the default style, and PNG."""
    offered = {
        "Style": [_identifier(style) for style in layer.findall("Style")],
        "Format": [(kind.text or "").strip() for kind in layer.findall("Format")],
    }
    asked = {tag: address.setting(tag.lower()) for tag in offered}
    return {tag: value for tag, value in asked.items() if value in offered[tag]}


def _choose_dimensions(layer: Element, address: Address) -> None:
    """GDAL asks for the default of each, such as the latest year."""
    for dimension in layer.findall("Dimension"):
        if value := address.setting(_identifier(dimension).lower()):
            dimension[:] = [element for element in dimension if element.tag != "Default"]
            ElementTree.SubElement(dimension, "Default").text = value


def _carry_secrets_over(root: Element, address: Address) -> str:
    """Few servers repeat the key in the URLs that they state. Returns one of the tiles' URLs."""
    urls = []
    for path, attribute in (
        ("Contents/Layer/ResourceURL[@resourceType='tile']", "template"),
        ("OperationsMetadata/Operation[@name='GetTile']//Get", "href"),
    ):
        for element in root.findall(path):
            urls.append(client.carried_over(address, element.get(attribute, "")))
            element.set(attribute, urls[-1])
    return next(iter(urls), address.endpoint)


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
