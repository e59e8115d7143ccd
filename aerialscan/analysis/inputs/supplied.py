"""The zones, lots and streets that users bring, with their own fields."""

import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas
import shapely
from geopandas import GeoDataFrame

from aerialscan.analysis.areas import Places, repaired
from aerialscan.analysis.inputs.fields import amount, field_named, stacked
from aerialscan.analysis.inputs.plane import with_short_edges
from aerialscan.analysis.inputs.results import Findings
from aerialscan.errors import DataError
from aerialscan.geo.ground import LON_LAT, Ground, PlacementError, known_crs
from aerialscan.geo.shapes import GeometryType
from aerialscan.geo.vectors import Vectors, name_of, read_vectors, split_layer

log = logging.getLogger(__name__)

VectorInputs: TypeAlias = Vectors | Sequence[Vectors]
"""One input, or a list of them."""
_NOUNS = {"Polygon": "polygon", "LineString": "line", "Point": "point", None: "shape"}
_GRAZING_M = 3.0
"""A line with less than this on the scan only ends at its edge."""


class Origin(NamedTuple):
    file: str
    feature: int
    """Counted from 1 within its file."""
    number: int
    """Counted from 1 through all the files."""


@dataclass(frozen=True)
class Supplied:
    """The features of one or more inputs that lie on scanned ground."""

    name: str
    """Of all the inputs, for messages."""
    fields: pandas.DataFrame
    origins: list[Origin]
    places: Places
    """On the result's plane."""
    on_map: np.ndarray
    """In the result's CRS, with the user's own points."""
    not_scanned: int
    """How many more features the inputs have."""

    def amounts(self, field: str) -> np.ndarray:
        """A field of counts. NaN where it is blank."""
        rows = zip(self.fields[field], self.origins, strict=True)
        return np.array([amount(value, field, origin.file, origin.feature) for value, origin in rows], float)


def listed(given: VectorInputs | None) -> tuple[Vectors, ...]:
    """Each input once. A list of geometries is one input."""
    if given is None:
        return ()
    if not isinstance(given, list | tuple) or (given and all(isinstance(g, shapely.Geometry) for g in given)):
        return (given,)
    return tuple({_identity(each): each for each in given}.values())


def file_of(given: Vectors) -> Path | None:
    return split_layer(given)[0] if isinstance(given, str | os.PathLike) else None


def short_name(given: Vectors) -> str:
    """Without the folders, which are no business of those who get the result."""
    return os.path.basename(name_of(given))


def _identity(given: Vectors) -> object:
    return os.path.realpath(given) if isinstance(given, str | os.PathLike) else id(given)


def read_supplied(
    inputs: Sequence[Vectors], dates: Sequence[Findings], geometry_type: GeometryType | None = "Polygon"
) -> Supplied:
    """Features to lay over results that share a plane. Those on ground that none scanned are left out."""
    parts: list[Supplied] = []
    elsewhere = []
    for given in inputs:
        name, frame = name_of(given), read_vectors(given, geometry_type)
        ground = _ground_of(name, frame, dates)
        before = sum(len(part.places) + part.not_scanned for part in parts)
        parts.append(_on_scan(name, frame, ground, dates, before, geometry_type))
        if not len(parts[-1].places) and not _surrounds_scan(frame, ground, dates):
            elsewhere.append(
                f"{name} has no {_NOUNS[geometry_type]} on the ground of {dates[0].path}: check its CRS"
            )
    if len(elsewhere) == len(inputs) and all(date.has_coverage for date in dates):
        raise DataError(elsewhere[0])
    for message in elsewhere:
        log.warning("%s", message)
    return Supplied(
        ", ".join(part.name for part in parts),
        stacked([part.fields for part in parts]),
        [origin for part in parts for origin in part.origins],
        Places(np.concatenate([part.places.shapes for part in parts])),
        np.concatenate([part.on_map for part in parts]),
        sum(part.not_scanned for part in parts),
    )


def _on_scan(
    name: str,
    frame: GeoDataFrame,
    ground: Ground,
    dates: Sequence[Findings],
    features_before: int,
    geometry_type: GeometryType | None,
) -> Supplied:
    shapes, plane = frame.geometry.to_numpy(), dates[0].plane
    try:
        places = Places(repaired(plane.to_metres(with_short_edges(shapes, ground), ground)))
        rows = np.flatnonzero(np.any([_is_on_scan(places, geometry_type, date) for date in dates], axis=0))
        on_map = plane.to_map(shapes[rows], ground)
    except PlacementError:
        raise DataError(
            f"{name} reaches beyond the CRS of {dates[0].path}: check its CRS, or clip it"
        ) from None
    fields = _own_fields(name, frame).iloc[rows]
    origins = [Origin(name, row + 1, features_before + row + 1) for row in rows.tolist()]
    left_out = len(frame) - len(rows)
    return Supplied(name, fields, origins, Places(places.shapes[rows]), repaired(on_map), left_out)


def _is_on_scan(places: Places, geometry_type: GeometryType | None, date: Findings) -> np.ndarray:
    if geometry_type == "Polygon":
        return date.reaches(places)
    feature, _, shared = places.overlaps(date.footprint)
    if geometry_type != "LineString":
        return np.isin(np.arange(len(places)), feature)
    scanned_m = np.bincount(feature, shapely.length(shared), len(places))
    return scanned_m > np.minimum(_GRAZING_M, shapely.length(places.shapes) / 2)


def _own_fields(name: str, frame: GeoDataFrame) -> pandas.DataFrame:
    fields = pandas.DataFrame(frame.drop(columns=frame.geometry.name)).rename(columns=str)
    if name.lower().endswith(".csv"):  # GDAL gives the geometry's column as a field too
        return fields.drop(columns=field_named(list(fields), "WKT") or [])
    return fields


def _ground_of(name: str, frame: GeoDataFrame, dates: Sequence[Findings]) -> Ground:
    own = dates[0].plane.ground
    if crs := known_crs(frame.crs and frame.crs.srs):
        ground = Ground.of(crs)
        if bool(ground.flat_unit_m) != bool(own.flat_unit_m):
            raise DataError(
                f"{name} cannot be laid over {dates[0].path}, as only one of them is georeferenced: "
                "draw the shapes over the result, in its CRS or lack of one, and save them as a GeoPackage"
            )
        return ground
    if own.flat_unit_m:
        return own
    # A CSV or a bare geometry cannot name its CRS. That its shapes fall on the scan is evidence enough.
    for ground, crs_name in ((own, "the result's CRS"), (Ground.of(LON_LAT), "longitude and latitude")):
        if _surrounds_scan(frame, ground, dates):
            log.warning("%s has no CRS. It is read in %s, where it falls on the scan", name, crs_name)
            return ground
    raise DataError(f"{name} has no CRS and misses the scan: assign its CRS and save it as a GeoPackage")


def _surrounds_scan(frame: GeoDataFrame, ground: Ground, dates: Sequence[Findings]) -> bool:
    """Whether the box around all the shapes meets a scan. If not, the CRS or the file is the wrong one."""
    try:
        bounds = shapely.total_bounds(dates[0].plane.to_metres(frame.geometry.to_numpy(), ground))
    except PlacementError:  # the coordinates make no sense in this CRS
        return False
    return any(
        shapely.envelope(shapely.multipoints(bounds.reshape(2, 2))).intersects(d.extent) for d in dates
    )
