"""From the network's output for one window to the cars that the window owns."""

from collections.abc import Callable

import numpy as np

from aerialscan.cars.anchors import FIELDS, FRONT, HUE, TONE, Anchors
from aerialscan.cars.second_look import second_look
from aerialscan.cars.votes import MERGE_M, Sightings, cast_votes, logit, merge_votes, sigmoid
from aerialscan.errors import ModelError
from aerialscan.geo.grid import Box
from aerialscan.imagery.mosaic import Pixels
from aerialscan.inference.metadata import Metadata
from aerialscan.inference.model import Model
from aerialscan.inference.windows import Window

CAR = np.dtype(
    [
        (name, float)
        for name in ("x", "y", "score", "angle_deg", "front_score", "hue_deg", "saturation", "value")
    ]
)
"""A car in a mosaic's pixels, with its angle clockwise from the grid's up."""

_RIVAL_M = 5.0
"""A proposal this far outside the core can still turn out to be the same car as one inside."""


def decode_cars(
    output: np.ndarray, pixels: Pixels, window: Window, model: Model, threshold: float
) -> np.ndarray:
    """The cars on imagery whose strongest anchor lies in the window's core, so that each has one owner."""
    metadata, origin_xy = model.metadata, (window.box.left, window.box.top)
    anchors = Anchors(metadata.cell_px, metadata.anchors)

    def network(rgba: np.ndarray) -> np.ndarray:
        return _in_our_order(model.run(rgba), metadata)

    views = [cast_votes(_in_our_order(output, metadata), anchors, origin_xy)]
    if metadata.chip_px:  # its second look takes far longer than another pass
        views.append(votes_upside_down(pixels.rgba, window.box, anchors, metadata.stride_px, network))
    cars = merge_votes(views, MERGE_M / metadata.pixel_m)
    cars = cars.where(_on_imagery(cars.xy - origin_xy, pixels))
    if metadata.chip_px:
        near_core = window.core.grown(round(_RIVAL_M / metadata.pixel_m))
        cars = second_look(cars.where(_within(cars.anchor_xy, near_core)), pixels.rgba, origin_xy, model)
    cars = cars._replace(probability=_calibrated(cars.probability, metadata))
    return _described(cars.where(_within(cars.anchor_xy, window.core) & (cars.probability >= threshold)))


def votes_upside_down(
    rgba: np.ndarray, box: Box, anchors: Anchors, stride_px: int, network: Callable[[np.ndarray], np.ndarray]
) -> Sightings:
    """The network's votes on the window turned by 180°, and with its cells half a cell off.

    A car that straddles cells in one view lies well inside a cell of the other.
    """
    half_cell = anchors.cell_px // 2
    kept = slice(half_cell, half_cell - stride_px)
    # Whole pixels are copied much faster than their bytes.
    turned = np.ascontiguousarray(rgba).view(np.uint32)[::-1, ::-1][kept, kept].copy().view(np.uint8)
    votes = cast_votes(network(turned), anchors, (half_cell, half_cell))
    votes.fields[:, FRONT] *= -1
    corner = box.right, box.bottom
    return votes._replace(anchor_xy=corner - votes.anchor_xy, xy=corner - votes.xy)


def _in_our_order(output: np.ndarray, metadata: Metadata) -> np.ndarray:
    if metadata.anchor_fields == FIELDS:
        return output
    if missing := [name for name in FIELDS if name not in metadata.anchor_fields]:
        raise ModelError(f"the model {metadata.name} gives no {missing[0]}: make one with `aerialscan train`")
    return output[..., [metadata.anchor_fields.index(name) for name in FIELDS]]


def _on_imagery(xy: np.ndarray, pixels: Pixels) -> np.ndarray:
    height, width = pixels.rgba.shape[:2]
    col, row = xy.astype(int).clip(0, (width - 1, height - 1)).T
    return pixels.rgba[row, col, 3] > 127


def _within(xy: np.ndarray, box: Box) -> np.ndarray:
    x, y = xy.T
    return (x >= box.left) & (x < box.right) & (y >= box.top) & (y < box.bottom)


def _calibrated(probability: np.ndarray, metadata: Metadata) -> np.ndarray:
    """Platt scaling."""
    slope, offset = metadata.calibration
    return sigmoid(slope * logit(probability) + offset)


def _described(cars: Sightings) -> np.ndarray:
    table = np.empty(len(cars.xy), CAR)
    table["x"], table["y"] = cars.xy.T
    table["score"] = cars.probability
    table["angle_deg"] = cars.heading_deg
    table["front_score"] = sigmoid(np.abs(cars.front_logit))
    table["hue_deg"] = np.degrees(np.arctan2(*cars.fields[:, HUE].T)) % 360
    table["saturation"], table["value"] = cars.fields[:, TONE].clip(0, 1).T
    return table
