"""Whether two sightings could be the same car, by orientation and colour."""

import numpy as np
import pandas
from scipy.spatial import cKDTree

from aerialscan.geo.ground import angle_between

_AXIS_DEG = 20.0
_SURE_FRONT = 0.9
_CHROMA = 0.22
_VALUE = 0.3
_HUE_DEG = 45.0


def positions(cars: pandas.DataFrame) -> np.ndarray:
    return cars[["x", "y"]].to_numpy(float)


def alike_pairs(
    before: pandas.DataFrame, before_tree: cKDTree, after: pandas.DataFrame, within_m: float
) -> tuple[np.ndarray, np.ndarray]:
    """Indices of the earlier and the later car of each pair that is this near and looks alike."""
    pairs = before_tree.sparse_distance_matrix(cKDTree(positions(after)), within_m, output_type="ndarray")
    pairs = pairs[_alike(before.iloc[pairs["i"]], after.iloc[pairs["j"]])]
    return pairs["i"], pairs["j"]


def _alike(one: pandas.DataFrame, other: pandas.DataFrame) -> np.ndarray:
    """Row by row. What is null on either side, as in a grey image, does not tell cars apart."""
    return ~(_turned(one, other) | _repainted(one, other))


def _on_both_dates(one: pandas.DataFrame, other: pandas.DataFrame, field: str) -> np.ndarray:
    return np.stack([one[field].to_numpy(float), other[field].to_numpy(float)])


def _turned(one: pandas.DataFrame, other: pandas.DataFrame) -> np.ndarray:
    """Front and back count only where both dates are sure of them."""
    before, after = _on_both_dates(one, other, "orientation")
    sure = ~(_on_both_dates(one, other, "front_score") < _SURE_FRONT).any(0)
    return (angle_between(before, after, 180) > _AXIS_DEG) | (sure & (angle_between(before, after) > 90))


def _repainted(one: pandas.DataFrame, other: pandas.DataFrame) -> np.ndarray:
    """By the numbers where there are some, since a name flips when light moves paint across its limit."""
    hue, saturation, value = (_on_both_dates(one, other, field) for field in ("hue", "saturation", "value"))
    chroma = saturation * value
    by_numbers = (np.ptp(chroma, 0) > _CHROMA) | (np.ptp(value, 0) > _VALUE)
    names = one["color"].array != other["color"].array
    by_name = names.to_numpy(bool, na_value=False)
    return np.where(np.isnan(chroma).any(0), by_name, by_numbers) | (angle_between(*hue) > _HUE_DEG)
