"""Telling car parks from scraps of `parking`.

Networks call a few square metres of a yard or street parking wherever a car stands or could stand there.
Such a scrap would count as a car park, so it is given back to the yard or street.
"""

import numpy as np

from aerialscan.results.classes import MIN_AREA_M2, NO_IMAGERY, Classes, Role
from aerialscan.surfaces.specks import FaceGraph

_SMALLEST_LOT_M2 = 60
"""Five bays without an aisle."""


def smallest_lot_m2(min_area_m2: float) -> float:
    """Whoever asks for smaller polygons than usual gets smaller lots too."""
    return _SMALLEST_LOT_M2 * min(1, min_area_m2 / MIN_AREA_M2)


def without_scraps(faces: FaceGraph, classes: Classes, smallest_lot: float) -> np.ndarray:
    """Each face's new class. A scrap becomes the street or paving that it shares most border with.

    It is paving if it borders on neither. One at the imagery's edge stays, since it may go on beyond, and so
    do all those of a model without paving.
    """
    if not (paving := classes.values_with(Role.PAVING)):
        return faces.classes
    hosts = [*paving, *classes.values_with(Role.STREET)]
    region = faces.regions()
    areas = np.bincount(region, faces.areas)
    own, other = np.vstack([faces.sides, faces.sides[:, ::-1]]).T
    own_region, other_class, lengths = region[own], faces.classes[other], np.tile(faces.lengths, 2)

    def border_with(value: int) -> np.ndarray:
        return np.bincount(own_region, lengths * (other_class == value), len(areas))

    too_small = (areas < smallest_lot) & (border_with(NO_IMAGERY) == 0)
    is_scrap = too_small[region] & np.isin(faces.classes, classes.values_with(Role.PARKING))
    host = np.array(hosts)[np.argmax([border_with(value) for value in hosts], 0)]
    return np.where(is_scrap, host[region], faces.classes)
