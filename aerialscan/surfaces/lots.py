"""Telling car parks from scraps of `parking`.

Networks call a few square metres of a yard or street parking wherever a car stands or could stand there.
Such a scrap would count as a car park, so it is given back to the yard or street.
"""

import numpy as np

from aerialscan.results.classes import NO_IMAGERY, Classes, Role
from aerialscan.surfaces.specks import FaceGraph

_SMALLEST_LOT_M2 = 60
"""Five bays without an aisle."""
_SPECKS_A_LOT = 6


def smallest_lot_m2(min_area_m2: float) -> float:
    """Whoever asks for smaller polygons than usual gets smaller lots too."""
    return min(_SMALLEST_LOT_M2, _SPECKS_A_LOT * min_area_m2)


def without_scraps(faces: FaceGraph, classes: Classes, smallest_lot: float) -> np.ndarray:
    """Each face's new class. A scrap becomes the street or paving that it shares most border with.

    It is paving if it borders on neither. One at the imagery's edge stays, since it may go on beyond, and so
    do all those of a model without paving.
    """
    hosts = [*classes.values_with(Role.PAVING), *classes.values_with(Role.STREET)]
    if not classes.values_with(Role.PAVING):
        return faces.classes
    region = faces.regions()
    areas = np.bincount(region, faces.areas)
    own, other = np.vstack([faces.sides, faces.sides[:, ::-1]]).T

    def border_with(value: int) -> np.ndarray:
        return np.bincount(
            region[own], np.tile(faces.lengths, 2) * (faces.classes[other] == value), len(areas)
        )

    too_small = (areas < smallest_lot) & (border_with(NO_IMAGERY) == 0)
    is_scrap = too_small[region] & np.isin(faces.classes, classes.values_with(Role.PARKING))
    host = np.array(hosts)[np.argmax([border_with(value) for value in hosts], 0)]
    return np.where(is_scrap, host[region], faces.classes)
