"""GeoJSON features, one a line, in WGS 84."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, TextIO

import shapely

if TYPE_CHECKING:
    from geopandas import GeoDataFrame

_DECIMALS = 9
"""A tenth of a millimetre."""


def write_lines(frame: GeoDataFrame, stream: TextIO) -> None:
    geometry = shapely.orient_polygons(frame.geometry.to_crs("OGC:CRS84").to_numpy())
    frame = frame.set_geometry(shapely.transform(geometry, lambda xy: xy.round(_DECIMALS)))
    stream.writelines(json.dumps(feature) + "\n" for feature in frame.iterfeatures(drop_id=True))
    stream.flush()
