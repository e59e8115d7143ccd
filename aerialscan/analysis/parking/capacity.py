"""How many cars a lot or a kerb holds, from its shape alone."""

import numpy as np
import shapely

BAY_WIDTH_M = 2.5
PARALLEL_BAY_M = 5.8
_SPACE_WITH_AISLE_M2 = 27.0
ROW_DEPTH_M = (3.0, 4.0)
"""Cars stand nose to tail up to the first depth, and side by side from the second."""
_RAGGED_M = 0.7
WIDTH_FOR_KERBS_M = (5.0, 7.0)
"""A lane of 3 m must stay free beside one row of parked cars, or between two."""


def depth_m(lots: np.ndarray) -> np.ndarray:
    """The shorter side of the rectangle that has a lot's area and perimeter."""
    area_m2 = shapely.area(lots)
    quarter_m = shapely.length(shapely.simplify(lots, _RAGGED_M)) / 4
    length_m = np.maximum(quarter_m + np.sqrt((quarter_m**2 - area_m2).clip(0)), np.sqrt(area_m2))
    return area_m2 / np.maximum(length_m, 1e-9)


def lot_capacity(lots: np.ndarray) -> np.ndarray:
    """A lot's depth tells its layout."""
    area_m2, deep_m = shapely.area(lots), depth_m(lots)
    length_m = area_m2 / np.maximum(deep_m, 1e-9)
    in_one_row = length_m * np.interp(deep_m, ROW_DEPTH_M, (1 / PARALLEL_BAY_M, 1 / BAY_WIDTH_M))
    return np.maximum(in_one_row, area_m2 / _SPACE_WITH_AISLE_M2).round().clip(1)


def kerb_capacity(kerb_m: np.ndarray, width_m: np.ndarray) -> np.ndarray:
    """What would fit along the kerbs, whether or not parking is allowed there."""
    kerbs = np.searchsorted(WIDTH_FOR_KERBS_M, width_m, side="right")
    return np.where(np.isnan(width_m), np.nan, kerbs * np.floor(kerb_m / PARALLEL_BAY_M))
