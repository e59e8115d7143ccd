"""Labels as vector files, in any format and CRS."""

from pathlib import Path

from geopandas import GeoDataFrame
from pandas import Series

from aerialscan.errors import DataError
from aerialscan.geo.vectors import layer_names, read_layer, shapeless

Labels = dict[str, GeoDataFrame]
"""By kind, with field names in lower case. The `class` of surfaces is in lower case too."""

_KINDS = ("cars", "surfaces", "checked", "ignore")
_SUFFIXES = (".gpkg", ".geojson", ".json", ".shp", ".fgb", ".kml", ".gml", ".sqlite", ".tab")
_CUT_BY_SHAPEFILES = {"orientatio": "orientation", "heading_de": "heading_deg"}
DRAWN_CLASSES = ("background", "paved", "parking", "street", "sidewalk", "building")
"""Later ones lie over earlier ones."""


def labels_in(folder: Path) -> Labels:
    """From `labels.*`, and from files named after one kind, such as `checked.shp`."""
    paths = [path for path in sorted(folder.glob("*")) if path.suffix.lower() in _SUFFIXES]
    return read_labels([path for path in paths if path.stem.lower() in ("labels", *_KINDS)])


def read_labels(paths: list[Path]) -> Labels:
    labels: Labels = {}
    origins: dict[str, Path] = {}
    for path in paths:
        for kind, frame in _kinds(path):
            if kind in labels:
                raise DataError(
                    f"{origins[kind]} and {path} both hold {kind}: keep one of them in the folder"
                )
            labels[kind], origins[kind] = frame, path
    for kind in labels.keys() & {"checked", "ignore"}:
        if not labels[kind].geom_type.str.endswith("Polygon").all():
            raise DataError(f"{origins[kind]} has points or lines as {kind} ground: draw polygons")
    for kind in labels.keys() & {"cars", "surfaces"}:
        # Were all of a scan's result taken as true, the model would learn its own mistakes.
        if "score" in labels[kind] and "checked" not in labels:
            raise DataError(
                f"{origins[kind]} is a scan's result, and does not say where it was corrected: "
                "add a polygon layer named checked"
            )
    return labels


def _kinds(path: Path) -> list[tuple[str, GeoDataFrame]]:
    names, stem, found = layer_names(path), path.stem.lower(), []
    for name in names:
        kind = stem if stem in _KINDS and len(names) == 1 else name.strip().lower()
        if kind not in _KINDS and len(names) > 1:
            continue
        frame = read_layer(path, name, keep_shapeless=True).rename(columns=lambda f: f.strip().lower())
        frame = _with_shapes(frame.rename(columns=_CUT_BY_SHAPEFILES), path)
        if kind not in _KINDS:  # the only layer of a file such as labels.geojson
            points = frame.geom_type.str.endswith("Point")
            found += [("cars", frame[points])] if points.any() else []
            found += _by_class(frame[~points], path) if not points.all() else []
        else:
            found += _by_class(frame, path) if kind == "surfaces" else [(kind, frame)]
    return found


def _class_names(frame: GeoDataFrame) -> Series:
    return frame["class"].astype(str).str.strip().str.lower()


def _with_shapes(frame: GeoDataFrame, path: Path) -> GeoDataFrame:
    lost = shapeless(frame)
    if "class" in frame:
        checked = _class_names(frame) == "checked"
        # Leaving these out would make all of the ground count as checked.
        if checked.any() and lost[checked].all():
            raise DataError(f"{path} has a checked polygon whose shape is missing or damaged: draw it again")
    return frame[~lost].reset_index(drop=True)


def _by_class(frame: GeoDataFrame, path: Path) -> list[tuple[str, GeoDataFrame]]:
    """Surfaces, and apart from them the polygons whose class is `checked` or `ignore`."""
    classes = (*DRAWN_CLASSES, "checked", "ignore")
    known = ", ".join(classes)
    if "class" not in frame or frame["class"].isna().any():
        raise DataError(f"{path} has polygons with no value in a field named class: give each one of {known}")
    names = _class_names(frame)
    if len(unknown := frame["class"][~names.isin(classes)]):
        raise DataError(f"{path} has the unknown class {str(unknown.iloc[0])!r}: use one of {known}")
    frame = frame.assign(**{"class": names})
    areas = [(kind, frame[names == kind]) for kind in ("checked", "ignore") if (names == kind).any()]
    return [("surfaces", frame[names.isin(DRAWN_CLASSES)]), *areas]
