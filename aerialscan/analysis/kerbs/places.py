"""Where each car stands, and whether it is parked."""

import numpy as np
import shapely

from aerialscan.analysis.areas import Places
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.kerbs.points import KerbPoints
from aerialscan.analysis.kerbs.standing import standing
from aerialscan.analysis.parking.bays import Parking
from aerialscan.analysis.streets.sections import Roadway
from aerialscan.results.classes import Role
from aerialscan.results.contract import SURFACES, Place

_DRIVEWAY_M = 5.0
"""A car hides the driveway that it stands on, so one this near to sealed ground counts as on paving."""
_OVER_EDGE_M = 1.5
_SCRAP_M2 = 150.0
_UNDER_EAVES_M = 2.0
"""A roof leans over the ground beside it, so a car is on it only if it is farther from its edge."""


def car_places(
    findings: Findings,
    parking: Parking,
    roadway: Roadway | None,
    kerbs: KerbPoints | None,
    in_own_lot: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Each car's place, or an empty text, and whether it is parked, or NaN.

    The user's own lots come first, then the street, and then the surface beneath the car.
    """
    xy = findings.car_xy
    place = np.full(len(xy), "", object)
    if findings.surfaces is not None:
        is_segmented = findings.scanned_for(SURFACES).holds(xy)
        place[is_segmented] = Place.OTHER.value
        place[is_segmented & _is_by_sealed_ground(findings)] = Place.PAVING.value
        place[parking.lots.is_near(xy, _OVER_EDGE_M)] = Place.LOT.value
        place[_is_on_roof(findings)] = Place.ROOF.value
    if kerbs is not None:
        on_street = standing(findings, roadway, kerbs, parking.lots.holds(xy))
        is_real = np.ones(len(xy), bool) if roadway is None else ~_is_on_scrap(xy, roadway)
        place[on_street.in_bays] = Place.LOT.value
        place[on_street.in_lane & is_real] = Place.LANE.value
        place[on_street.at_kerb & is_real] = Place.KERB.value
    place[in_own_lot] = Place.LOT.value
    return place, np.where(place == "", np.nan, place != Place.LANE.value)


def _is_by_sealed_ground(findings: Findings) -> np.ndarray:
    assert findings.surfaces is not None
    is_near = np.zeros(len(findings.car_xy), bool)
    for name in findings.classes.names_with(Role.SEALED):
        is_near[~is_near] = findings.surfaces[name].is_near(findings.car_xy[~is_near], _DRIVEWAY_M)
    return is_near


def _is_on_scrap(xy: np.ndarray, roadway: Roadway) -> np.ndarray:
    """A small piece of street that joins no other is a driveway, unless the scan's edge cut it off."""
    scraps = roadway.surface.shapes[shapely.area(roadway.surface.shapes) < _SCRAP_M2]
    corners, scrap = shapely.get_coordinates(scraps, return_index=True)
    return Places(np.delete(scraps, scrap[roadway.scan_edge.is_near(corners)])).holds(xy)


def _is_on_roof(findings: Findings) -> np.ndarray:
    buildings = findings.surfaces_with(Role.BUILDING) or Places(np.array([], object))
    car, building = buildings.holding(findings.car_xy)
    to_edge_m = shapely.distance(
        shapely.points(findings.car_xy[car]), shapely.boundary(buildings.shapes[building])
    )
    return np.isin(np.arange(len(findings.car_xy)), car[to_edge_m > _UNDER_EAVES_M])
