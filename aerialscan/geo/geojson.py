"""GeoJSON as people and scripts write it, made strict before GDAL reads it.

GDAL passes over a feature whose `type` is missing or in lower case, drops the damaged parts of a shape, and
skips a damaged line of a sequence, all without a word. Here what has one meaning is mended, and the rest is
refused by name.
"""

import json
import re
from pathlib import Path

import numpy as np

from aerialscan.errors import DataError

_NESTING = {
    "Point": 0,
    "MultiPoint": 1,
    "LineString": 1,
    "MultiLineString": 2,
    "Polygon": 2,
    "MultiPolygon": 3,
}
"""How many lists deep a geometry's positions lie."""
_COLLECTION = "GeometryCollection"
_GEOMETRY_TYPES = {name.lower(): name for name in (*_NESTING, _COLLECTION)}
_OTHER_DIALECTS = {"geometrytype", "spatialreference", "fieldaliases", "arcs", "conformsto", "coordrefsys"}
"""Members by which Esri's JSON, TopoJSON and JSON-FG are told."""
_START = re.compile(rb"[\xef\xbb\xbf\xff\xfe\0\x1e\s]*[{\[]")
_BETWEEN_TEXTS = re.compile(r"[\x1e\s]*")


class _Damaged(Exception):
    """Says what is wrong with a feature."""


def read_collection(path: Path) -> dict | None:
    """A file's content as one FeatureCollection, or None if it is not GeoJSON. Call `strict` on it."""
    with path.open("rb") as file:
        if not _START.match(file.read(256)):
            return None
    texts = _json_texts(path)
    if len(texts) == 1 and isinstance(texts[0], list):
        texts = texts[0]
    collection: dict = {"type": "FeatureCollection", "name": path.stem, "features": []}
    for text in texts:
        members = _members(text)
        if members.keys() & _OTHER_DIALECTS:
            return None
        collection |= {key: members[key] for key in ("crs",) if key in members}
        if isinstance(members.get("features"), list):
            collection["features"] += members["features"]
            if isinstance(members.get("name"), str):
                collection["name"] = members["name"]
        else:
            collection["features"].append(text)
    return collection


def strict(collection: dict, path: Path) -> bytes:
    features = []
    for number, feature in enumerate(collection["features"], 1):
        try:
            features.append(_feature(feature))
        except _Damaged as damage:
            raise DataError(f"{path}: feature {number}{_called(feature)} {damage}: draw it again") from None
    # GDAL tells the format from the first bytes, so the features come last.
    head = {key: value for key, value in collection.items() if key != "features"}
    return json.dumps(head | {"features": features}).encode()


def _json_texts(path: Path) -> list:
    """One for an ordinary file, and several for a sequence."""
    data = path.read_bytes()
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise DataError(f"{path} is not in UTF-8: save it again with that encoding") from None
    decoder, values, at = json.JSONDecoder(strict=False), [], 0
    try:
        while (at := _BETWEEN_TEXTS.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            value, at = decoder.raw_decode(text, at)
            values.append(value)
    except (ValueError, RecursionError) as error:
        raise DataError(
            f"{path} cannot be read as a vector file ({error}): "
            "check that it holds the data and nothing else, or save it again from QGIS"
        ) from None
    return values


def _members(value: object) -> dict:
    return {key.lower(): member for key, member in value.items()} if isinstance(value, dict) else {}


def _feature(value: object) -> dict:
    members = _members(value)
    if "geometry" in members:
        shape = members["geometry"]
    elif members.keys() & {"coordinates", "geometries"}:
        shape = value
    else:
        raise _Damaged("has no geometry")
    properties = members.get("properties")
    feature = {"type": "Feature", "properties": properties if isinstance(properties, dict) else {}}
    if "id" in members:
        feature["id"] = members["id"]
    return feature | {"geometry": None if shape is None else _geometry(shape)}


def _geometry(value: object) -> dict:
    members = _members(value)
    kind = _GEOMETRY_TYPES.get(str(members.get("type")).strip().lower())
    if kind is None:
        raise _Damaged("has a geometry of no known type")
    if kind == _COLLECTION:
        return {"type": kind, "geometries": [_geometry(part) for part in _list(members.get("geometries"))]}
    coordinates = _list(members.get("coordinates"))
    if kind == "Point":
        return {"type": kind, "coordinates": _positions([coordinates], 1)[0] if coordinates else []}
    fewest = 3 if kind.endswith("Polygon") else 2 if kind.endswith("LineString") else 1
    return {"type": kind, "coordinates": _nested(coordinates, _NESTING[kind], fewest) if coordinates else []}


def _nested(coordinates: list, depth: int, fewest: int) -> list:
    if depth == 1:
        return _positions(coordinates, fewest)
    return [_nested(_list(part), depth - 1, fewest) for part in coordinates]


def _positions(positions: list, fewest: int) -> list:
    """Without heights. Numbers may be text."""
    try:
        points = np.array([_list(position)[:2] for position in positions], float)
    except (TypeError, ValueError, OverflowError):
        points = np.empty(0)
    if points.shape[1:] != (2,) or not np.isfinite(points).all():
        raise _Damaged("has damaged coordinates")
    if len(points) < fewest:
        raise _Damaged("has too few points")
    return points.tolist()


def _list(value: object) -> list:
    if not isinstance(value, list):
        raise _Damaged("has damaged coordinates")
    return value


def _called(feature: object) -> str:
    members = _members(feature)
    fields = members | _members(members.get("properties"))
    names = (fields[key] for key in ("name", "id", "class") if isinstance(fields.get(key), str | int))
    return next((f" ({name!r:.40})" for name in names), "")
