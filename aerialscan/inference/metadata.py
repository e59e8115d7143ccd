"""What a model says about itself, as JSON values in its ONNX metadata."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from aerialscan.errors import ModelError
from aerialscan.results.classes import FORMAT_1, Classes

FORMAT_VERSION = 3
CROSSINGS = "crossings"
"""The one overlay that scans know."""

_FORMAT_1_FIELDS = (
    *("existence", "dx_px", "dy_px", "hue_sin", "hue_cos", "saturation", "value"),
    *("axis_sin", "axis_cos", "front_sin", "front_cos"),
)


@dataclass(frozen=True)
class Metadata:
    task: str
    """`cars` or `segment`."""
    name: str
    pixel_m: float
    coarsest_pixel_m: float
    """Scenes with larger pixels are refused, since accuracy falls off there."""
    stride_px: int
    """Windows start at multiples of this."""
    cell_px: int
    """Input pixels to one output position."""
    context_px: int
    """How far the network looks beyond a cell."""
    threshold: float
    classes: Classes = Classes()
    """Of a `segment` model, which gives a logit for each, to go through a softmax."""
    overlays: tuple[str, ...] = ()
    """Further outputs of a `segment` model, after its classes. Each is a logit of its own."""
    anchors: tuple[tuple[float, float], ...] = ()
    anchor_fields: tuple[str, ...] = ()
    """What a `cars` model gives for each anchor, in order."""
    chip_px: tuple[int, ...] = ()
    """The height and width of the chips in which a `cars` model takes a second look, if it does."""
    tile_px: int | None = None
    """The side of the tiles that a `segment` model's transformer is given one by one, if it is."""
    core_px: int | None = None
    """The side of a window's core, for a network whose layers would take too much memory at the usual one."""
    calibration: tuple[float, float] = (1, 0)
    """The slope and offset that turn the logit of a car's raw score into that of a probability."""
    class_offsets: tuple[float, ...] = ()
    """What to add to each class's logit, if anything, to undo the bias of training."""
    terms: str = ""
    """The terms of use that the model has from its training data."""
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        sizes_px = (self.stride_px, self.cell_px, self.context_px, self.core_px or 1, *self.chip_px)
        if not all(isinstance(px, int) and px > 0 for px in sizes_px):
            raise ValueError("sizes in pixels must be whole and above 0")
        if self.tile_px not in (None, self.stride_px):
            raise ValueError("a tile must be as wide as a stride")
        if len(self.class_offsets) not in (0, len(self.classes)) or not math.isfinite(
            sum(self.class_offsets)
        ):
            raise ValueError("each class needs one offset")
        check_scan_settings(self.pixel_m, self.coarsest_pixel_m, self.threshold, self.calibration)

    def to_properties(self) -> dict[str, str]:
        plain = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "classes"}
        return {key: json.dumps(value) for key, value in plain.items()} | {"classes": self.classes.to_json()}

    @staticmethod
    def from_properties(properties: Mapping[str, str], path: str) -> "Metadata":
        try:
            version = json.loads(properties["format_version"])
            if version > FORMAT_VERSION:
                raise ModelError(
                    f"{path} has model format {version}, newer than this release: upgrade aerialscan"
                )
            if version == 1:
                properties = _from_format_1(properties)
            if version <= 2:  # A model with a transformer cut its own tiles.
                properties = {**properties, "tile_px": "null", "class_offsets": "[]"}
            values = {f.name: _frozen(json.loads(properties[f.name])) for f in fields(Metadata)}
            values["classes"] = Classes.from_json(properties["classes"])
            return Metadata(**values)
        except (KeyError, TypeError, ValueError):
            raise ModelError(
                f"{path} lacks aerialscan's metadata, or it is damaged: make models with `aerialscan train`"
            ) from None


def check_scan_settings(
    pixel_m: float, coarsest_pixel_m: float, threshold: float, calibration: tuple[float, ...]
) -> None:
    """Raise a ValueError for the numbers that a recipe hands on to its model, if they are out of range."""
    if not 0 < pixel_m <= coarsest_pixel_m:
        raise ValueError("pixel_m must lie between 0 and coarsest_pixel_m")
    if not 0 <= threshold <= 1:
        raise ValueError("threshold must lie between 0 and 1")
    if len(calibration) != 2 or calibration[0] <= 0 or not math.isfinite(sum(calibration)):
        raise ValueError("calibration must be a slope above 0 and an offset")


def _from_format_1(properties: Mapping[str, str]) -> dict[str, str]:
    """Format 1 had fixed classes and anchor fields, and no overlays, chips or terms."""
    finds_cars = json.loads(properties["task"]) == "cars"
    if not finds_cars and tuple(json.loads(properties["classes"])) != FORMAT_1.names:
        raise ValueError("these are not the classes of format 1")
    return {
        "calibration": "[1, 0]",
        **properties,
        "classes": (Classes() if finds_cars else FORMAT_1).to_json(),
        "anchor_fields": json.dumps(_FORMAT_1_FIELDS if finds_cars else ()),
        "overlays": "[]",
        "chip_px": "[]",
        "core_px": "null",
        "terms": '""',
    }


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
