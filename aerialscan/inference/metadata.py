"""What a model says about itself, as JSON values in its ONNX metadata."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields

from aerialscan.errors import ModelError

FORMAT_VERSION = 1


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
    classes: tuple[str, ...]
    anchors: tuple[tuple[float, float], ...] = ()
    calibration: tuple[float, float] = (1, 0)
    """The slope and offset that turn the logit of a car's raw score into that of a probability."""
    format_version: int = FORMAT_VERSION

    def __post_init__(self) -> None:
        whole = all(isinstance(px, int) and px > 0 for px in (self.stride_px, self.cell_px, self.context_px))
        if not (whole and 0 < self.pixel_m <= self.coarsest_pixel_m and 0 <= self.threshold <= 1):
            raise ValueError("a size or the threshold is out of range")
        slope, offset = self.calibration
        if not (0 < slope < math.inf and math.isfinite(offset)):
            raise ValueError("the calibration is out of range")

    def to_properties(self) -> dict[str, str]:
        return {key: json.dumps(value) for key, value in asdict(self).items()}

    @staticmethod
    def from_properties(properties: Mapping[str, str], path: str) -> "Metadata":
        try:
            version = json.loads(properties["format_version"])
            if version > FORMAT_VERSION:
                raise ModelError(
                    f"{path} has model format {version}, newer than this release: upgrade aerialscan"
                )
            properties = {"calibration": "[1, 0]", **properties}
            values = {field.name: json.loads(properties[field.name]) for field in fields(Metadata)}
            values["classes"], values["calibration"] = tuple(values["classes"]), tuple(values["calibration"])
            values["anchors"] = tuple((float(x), float(y)) for x, y in values["anchors"])
            return Metadata(**values)
        except (KeyError, TypeError, ValueError):
            raise ModelError(
                f"{path} lacks aerialscan's metadata, or it is damaged: make models with `aerialscan train`"
            ) from None
