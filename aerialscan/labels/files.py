"""Labels as vector files, in any format and CRS."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import pandas
from geopandas import GeoDataFrame

from aerialscan.errors import DataError
from aerialscan.geo.vectors import layer_names, read_layer, shapeless
from aerialscan.results.contract import CARS, CROSSINGS, SURFACES

LAYER_OF_CLASS = {"checked": "checked", "ignore": "ignore", "crossing": CROSSINGS.name}
"""Polygons of these classes among the surfaces stand for a layer of their own."""
_LAYERS = (CARS.name, "lures", SURFACES.name, CROSSINGS.name, "checked", "ignore")
_SUFFIXES = (".gpkg", ".geojson", ".json", ".shp", ".fgb", ".kml", ".gml", ".sqlite", ".tab")
_CUT_BY_SHAPEFILES = {"orientatio": "orientation", "heading_de": "heading_deg"}


@dataclass(frozen=True, eq=False)
class Labels:
    """Layers by their name, with field names in lower case. The `class` of surfaces is in lower case too."""

    layers: dict[str, GeoDataFrame] = field(default_factory=dict)
    origins: dict[str, Path] = field(default_factory=dict)
    """The file that each layer came from."""

    def __contains__(self, name: str) -> bool:
        return name in self.layers

    def __getitem__(self, name: str) -> GeoDataFrame:
        return self.layers[name]


def files_by_stem(folder: Path) -> dict[str, list[Path]]:
    """A folder's vector files, by their name in lower case and without its suffix."""
    files = defaultdict(list)
    for path in sorted(folder.glob("*")):
        if path.suffix.lower() in _SUFFIXES:
            files[path.stem.lower()].append(path)
    return dict(files)


def labels_in(folder: Path) -> Labels:
    """From `labels.*`, and from files named after one layer, such as `checked.shp`."""
    files = files_by_stem(folder)
    return read_labels([path for stem in files if stem in ("labels", *_LAYERS) for path in files[stem]])


def read_labels(paths: list[Path]) -> Labels:
    labels = Labels()
    for path in paths:
        for name, frame in _layers_of(path):
            if name in labels and labels.origins[name] != path:
                raise DataError(
                    f"{labels.origins[name]} and {path} both hold {name}: keep one of them in the folder"
                )
            if name in labels:  # as a layer, and as a class among the surfaces
                frame = pandas.concat([labels[name], _in_crs_of(labels[name], frame)], ignore_index=True)
            labels.layers[name], labels.origins[name] = frame, path
    _check(labels)
    return labels


def _in_crs_of(model: GeoDataFrame, frame: GeoDataFrame) -> GeoDataFrame:
    return (
        frame.to_crs(model.crs) if frame.crs and model.crs else frame.set_crs(model.crs, allow_override=True)
    )


def _check(labels: Labels) -> None:
    for name, frame in labels.layers.items():
        path = labels.origins[name]
        if name in LAYER_OF_CLASS.values() and not frame.geom_type.str.endswith("Polygon").all():
            raise DataError(f"{path} has points or lines in its layer {name}: draw polygons")
        # Were all of a scan's result taken as true, the model would learn its own mistakes.
        if (
            name in (CARS.name, SURFACES.name, CROSSINGS.name)
            and "score" in frame
            and "checked" not in labels
        ):
            raise DataError(
                f"{path} is a scan's result, and does not say where it was corrected: "
                "add a polygon layer named checked"
            )


def _layers_of(path: Path) -> Iterator[tuple[str, GeoDataFrame]]:
    stored_names, stem = layer_names(path), path.stem.lower()
    for stored_name in stored_names:
        name = stem if stem in _LAYERS and len(stored_names) == 1 else stored_name.strip().lower()
        if name not in _LAYERS and len(stored_names) > 1:
            continue
        frame = read_layer(path, stored_name, keep_shapeless=True).rename(columns=lambda f: f.strip().lower())
        frame = _with_shapes(frame.rename(columns=_CUT_BY_SHAPEFILES), path)
        if name == SURFACES.name:
            yield from _split_by_class(frame, path)
        elif name in _LAYERS:
            yield name, frame
        else:  # the only layer of a file such as labels.geojson
            points = frame.geom_type.str.endswith("Point")
            if points.any():
                yield CARS.name, frame[points]
            if not points.all():
                yield from _split_by_class(frame[~points], path)


def _class_names(frame: GeoDataFrame) -> pandas.Series:
    return frame["class"].astype(str).str.strip().str.lower()


def _with_shapes(frame: GeoDataFrame, path: Path) -> GeoDataFrame:
    lost = shapeless(frame)
    if "class" in frame:
        checked = _class_names(frame) == "checked"
        # Leaving these out would make all of the ground count as checked.
        if checked.any() and lost[checked].all():
            raise DataError(f"{path} has a checked polygon whose shape is missing or damaged: draw it again")
    return frame[~lost].reset_index(drop=True)


def _split_by_class(frame: GeoDataFrame, path: Path) -> Iterator[tuple[str, GeoDataFrame]]:
    if "class" not in frame or frame["class"].isna().any():
        raise DataError(
            f"{path} has polygons with no value in a field named class: give each one, such as street"
        )
    names = _class_names(frame)
    frame = frame.assign(**{"class": names, "class as written": frame["class"].astype(str)})
    surfaces = frame[~names.isin(LAYER_OF_CLASS)]
    # Who draws only crossings does not say that the rest is background.
    if len(surfaces) or not (names == "crossing").any():
        yield SURFACES.name, surfaces
    for name, layer in LAYER_OF_CLASS.items():
        if (names == name).any():
            yield layer, frame[names == name]
