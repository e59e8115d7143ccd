"""What a model says about itself, as JSON values in its ONNX metadata."""

import json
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
    format_version: int = FORMAT_VERSION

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
            values = {field.name: json.loads(properties[field.name]) for field in fields(Metadata)}
            values["classes"] = tuple(values["classes"])
            values["anchors"] = tuple(map(tuple, values["anchors"]))
        except (KeyError, TypeError, ValueError):
            raise ModelError(
                f"{path} lacks aerialscan's metadata: make models with `aerialscan train`"
            ) from None
        return Metadata(**values)
