"""A metre east and a metre north in a layer's own coordinates, as QGIS expressions.

QGIS can only transform from a CRS that has a code, and does it slowly. So the steps are measured
here, and written as polynomials of the position, which for a city come down to constants.
"""

from dataclasses import dataclass

import numpy as np

from aerialscan.geo.ground import Ground, parsed_crs

Bounds = tuple[float, float, float, float]

_POWERS = ((0, 0), (1, 0), (0, 1), (1, 1), (2, 0), (0, 2))
_NEGLIGIBLE = 0.002
"""Of a metre: a ninth of a degree, or a centimetre on a car."""
_U, _V = (axis.ravel() for axis in np.meshgrid(np.linspace(-1, 1, 4), np.linspace(-1, 1, 4)))
_TERMS = np.stack([_U**i * _V**j for i, j in _POWERS], 1)


@dataclass(frozen=True)
class Metres:
    east_x: str
    east_y: str
    north_x: str
    north_y: str


def metres_in(ground: Ground, bounds: Bounds | None) -> Metres:
    if ground.flat_unit_m:
        return _flat(ground.flat_unit_m)
    unit_m = _nominal_unit_m(ground)
    if bounds is None:
        return _flat(unit_m)
    low, high = np.reshape(bounds, (2, 2))
    centre, half = (low + high) / 2, np.maximum((high - low) / 2, 1 / unit_m)
    x, y = (centre + half * np.stack([_U, _V], 1)).T
    with np.errstate(invalid="ignore"):
        to_ground = ground.step_m(x[:, None], y[:, None], [1 / unit_m, 0], [0, 1 / unit_m]) * unit_m
        on_earth = np.abs(np.linalg.det(to_ground)) > 0
    if not on_earth.any():
        return _flat(unit_m)
    steps = np.linalg.inv(to_ground[on_earth]).reshape(-1, 4)
    weights = np.linalg.lstsq(_TERMS[on_earth], steps)[0]
    weights[np.abs(weights) < _NEGLIGIBLE * np.abs(steps).max()] = 0
    u, v = (
        f"clamp(-1, (${name} - {c:.10g}) / {h:.6g}, 1)" for name, c, h in zip("xy", centre, half, strict=True)
    )
    return Metres(*(_polynomial(column, u, v) for column in weights.T))


def _polynomial(weights: np.ndarray, u: str, v: str) -> str:
    terms = [
        " * ".join([f"{weight:.5g}", *[u] * i, *[v] * j])
        for weight, (i, j) in zip(weights, _POWERS, strict=True)
        if weight
    ]
    return f"({' + '.join(terms) or 0})"


def _flat(unit_m: float) -> Metres:
    step = f"{1 / unit_m:.5g}"
    return Metres(step, "0", "0", step)


def _nominal_unit_m(ground: Ground) -> float:
    crs = parsed_crs(ground.crs)
    assert crs
    radius_m = crs.ellipsoid.semi_major_metre if crs.is_geographic and crs.ellipsoid else 1
    return crs.axis_info[0].unit_conversion_factor * radius_m
