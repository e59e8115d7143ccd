"""The roofs that one date has and another lacks.

Two scans of one roof never agree: it leans another way, and the model draws its edge a little differently.
So each of the other date's roofs is first slid to where it fits best, the difference is then opened
(eroded and dilated), which removes the strips along walls, and what is left must be large enough.
"""

import numpy as np
import shapely

from aerialscan.analysis.areas import Places, polygon_parts

_NARROWEST_M = 3.5
_SMALLEST_M2 = 20.0
_LEAN_STEPS_M = (2.0, 2.0, 1.0, 1.0, 0.5)
_LARGEST_LEAN_M = sum(_LEAN_STEPS_M)
_LEAN_COST = 0.5
"""To slide a metre, a roof must gain this share of the strip that such a step uncovers along its side."""
_LEAN_PER_SIDE = 0.3
"""A shed is low, so a roof slides by at most this share of its side."""
_DIRECTIONS = np.array([(np.cos(angle), np.sin(angle)) for angle in np.arange(8) * np.pi / 4])


def translated(shapes: np.ndarray, by_m: np.ndarray) -> np.ndarray:
    """Each shape by its own (east, north)."""
    xy, shape = shapely.get_coordinates(shapes, return_index=True)
    return shapely.set_coordinates(shapes.copy(), xy + by_m[shape])


def only_in(roofs: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The parts of `roofs` that no roof of `others` accounts for."""
    parts = _substantial(_without(roofs, others))
    near = np.unique(shapely.STRtree(others).query(parts, "dwithin", _LARGEST_LEAN_M)[1])
    return _substantial(_without(parts, _leaned(others[near], Places(roofs))))


def _without(shapes: np.ndarray, others: np.ndarray) -> np.ndarray:
    left = shapes.copy()
    for shape, other in shapely.STRtree(others).query(shapes, "intersects").T:
        left[shape] = left[shape].difference(others[other])
    return polygon_parts(left)


def opened(shapes: np.ndarray, width_m: float) -> np.ndarray:
    """Each shape without its parts that are narrower than this. Square corners stay."""
    cores = shapely.buffer(shapes, -width_m / 2, join_style="mitre", mitre_limit=2)
    grown = shapely.buffer(cores, width_m / 2 + 0.01, join_style="mitre", mitre_limit=2)
    return shapely.intersection(shapes, grown)


def _substantial(parts: np.ndarray) -> np.ndarray:
    parts = polygon_parts(opened(parts[shapely.area(parts) >= _SMALLEST_M2], _NARROWEST_M))
    return parts[shapely.area(parts) >= _SMALLEST_M2]


def _leaned(roofs: np.ndarray, onto: Places) -> np.ndarray:
    """Each roof where it overlaps most with the other date's, by hill climbing."""
    lean_m, side_m = np.zeros((len(roofs), 2)), np.sqrt(shapely.area(roofs))
    best_m2 = Places(roofs).area_of(onto)
    for step_m in _LEAN_STEPS_M:
        for tried_m in lean_m + step_m * _DIRECTIONS[:, None]:
            slid_m = np.hypot(*tried_m.T)
            fit_m2 = Places(translated(roofs, tried_m)).area_of(onto) - _LEAN_COST * side_m * slid_m
            better = (fit_m2 > best_m2) & (slid_m <= _LEAN_PER_SIDE * side_m)
            lean_m[better], best_m2[better] = tried_m[better], fit_m2[better]
    return translated(roofs, lean_m)
