"""The zones and lots that users bring, with their own fields."""

import logging
import re
import warnings
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas
import pyogrio
import shapely
from geopandas import GeoDataFrame

from aerialscan.analysis.areas import Places, repaired
from aerialscan.analysis.inputs.plane import with_short_edges
from aerialscan.analysis.inputs.results import Result, has_crs
from aerialscan.errors import DataError
from aerialscan.geo.ground import LON_LAT, Ground, reproject
from aerialscan.geo.vectors import layer_names, read_polygons

log = logging.getLogger(__name__)

_NUMBER = re.compile(r"\+?\d+([.,]\d+)?([eE][+-]?\d\d?)?")
_BLANK = ("", "na", "n/a", "#n/a", "nan", "null")
_GROUPED_OR_DECIMAL = re.compile(r"\+?[1-9]\d{0,2}[.,]\d{3}")
_WHOLE_TYPES = {"int16": "Int64", "int32": "Int64", "int64": "Int64", "bool": "boolean"}


@dataclass(frozen=True)
class Supplied:
    path: Path
    fields: pandas.DataFrame
    places: Places
    """On the result's plane."""
    on_map: np.ndarray
    """In the result's CRS, with the user's own points."""

    def field_named(self, name: str) -> str | None:
        if name in self.fields:
            return name
        return next((own for own in self.fields if own.strip().lower() == name.lower()), None)

    def amounts(self, field: str) -> np.ndarray:
        """A field of counts, which a CSV holds as text. NaN where it is blank."""
        return np.array([self._amount(field, row, value) for row, value in enumerate(self.fields[field], 1)])

    def _amount(self, field: str, row: int, value: object) -> float:
        if pandas.api.types.is_number(value) and 0 <= float(value) < np.inf:  # type: ignore[arg-type]
            return float(value)  # type: ignore[arg-type]
        text = "" if pandas.isna(value) is True else re.sub(r"\s", "", str(value))
        if text.lower() in _BLANK:
            return np.nan
        where = f"{self.path}: {field} is {str(value)!r} in feature {row}"
        if _GROUPED_OR_DECIMAL.fullmatch(text):
            raise DataError(f"{where}, which can be read two ways: write it without a thousands separator")
        if not _NUMBER.fullmatch(text):
            raise DataError(f"{where}: write a plain number of zero or more, or leave it empty")
        return float(text.replace(",", "."))


def read_supplied(path: Path, results: list[Result]) -> Supplied:
    """Polygons to lay over results that share a plane."""
    result = results[0]
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("always", RuntimeWarning)
        frame = _read(path)
        fields = _own_fields(path, frame)
    for remark in dict.fromkeys(str(remark.message) for remark in remarks):
        log.warning("%s: %s", path, remark)
    shapes, plane = frame.geometry.to_numpy(), result.plane
    ground = _ground_of(path, frame, results)
    in_metres = plane.to_metres(with_short_edges(shapes, ground), ground)
    on_map = shapes if ground.flat_unit_m else reproject(shapes, ground.crs, plane.ground.crs)
    if not np.isfinite(shapely.bounds([in_metres, on_map])).all():
        raise DataError(f"{path} reaches beyond the CRS of {result.path}: check its CRS, or clip it")
    supplied = Supplied(path, fields, Places(repaired(in_metres)), on_map)
    _refuse_elsewhere(supplied, results)
    return supplied


def beside(own: pandas.DataFrame, ours: Collection[str], prefix: str) -> pandas.DataFrame:
    """The user's fields, renamed where a GeoPackage, which ignores letter case, would see a name twice."""
    taken, reserved, names = {*ours, "geometry"}, {name.lower() for name in own}, []
    for name in own:
        if name.lower() in taken:
            while name.lower() in taken or name.lower() in reserved:
                name = prefix + name
        taken.add(name.lower())
        names.append(name)
    return own.set_axis(names, axis=1)


def _read(path: Path) -> GeoDataFrame:
    if path.suffix.lower() == ".csv" and not layer_names(path):
        raise DataError(
            f"{path} has no geometry: its first line must name the columns, "
            "with the polygons in one named WKT, and it must be saved as UTF-8"
        )
    return read_polygons(path)


def _own_fields(path: Path, frame: GeoDataFrame) -> pandas.DataFrame:
    fields = pandas.DataFrame(frame.drop(columns=frame.geometry.name))
    infos = [pyogrio.read_info(path, name, force_feature_count=True) for name in layer_names(path)]
    for info in infos:
        if list(info["fields"]) != list(fields):
            continue
        if len(infos) == 1 and info["features"] > len(frame):
            log.warning(
                "%s: %d features have no polygon and are left out", path, info["features"] - len(frame)
            )
        # One null turns a column of whole numbers into floats, and district 7 into 7.0.
        for name, dtype in zip(info["fields"], info["dtypes"], strict=True):
            if dtype in _WHOLE_TYPES:
                fields[name] = fields[name].astype(_WHOLE_TYPES[dtype])
        if info["driver"] == "CSV":
            return fields.drop(columns=[name for name in fields if name.upper() == "WKT"])
    return fields


def _ground_of(path: Path, frame: GeoDataFrame, results: list[Result]) -> Ground:
    result, own = results[0], results[0].plane.ground
    if has_crs(frame):
        ground = Ground.of(frame.crs.srs)
        if bool(ground.flat_unit_m) != bool(own.flat_unit_m):
            raise DataError(
                f"{path} cannot be laid over {result.path}, as only one of them is georeferenced: "
                "draw the polygons over the result, in its CRS or lack of one, and save them as a GeoPackage"
            )
        return ground
    if own.flat_unit_m:
        return own
    # A CSV cannot name its CRS. That its polygons fall on the scan is evidence enough.
    for ground, name in ((own, "the result's CRS"), (Ground.of(LON_LAT), "longitude and latitude")):
        bounds = shapely.total_bounds(result.plane.to_metres(frame.geometry.to_numpy(), ground))
        if np.isfinite(bounds).all() and any(shapely.box(*bounds).intersects(r.extent) for r in results):
            log.warning("%s has no CRS. It is read in %s, where it falls on the scan", path, name)
            return ground
    raise DataError(f"{path} has no CRS and misses the scan: assign its CRS and save it as a GeoPackage")


def _refuse_elsewhere(supplied: Supplied, results: list[Result]) -> None:
    """Polygons that all miss the scan have a wrong CRS, or are the wrong file."""
    known = all(result.scanned for result in results)
    if not any(shapely.intersects(supplied.places.shapes, result.extent).any() for result in results):
        message = f"{supplied.path} has no polygon on the ground of {results[0].path}: check its CRS"
        if known:
            raise DataError(message)
        log.warning("%s", message)
