"""Lots, ours or the user's, with their cars and capacity."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas
import shapely

from aerialscan.analysis.areas import WHOLLY_SCANNED, Places
from aerialscan.analysis.inputs.fields import beside, field_named
from aerialscan.analysis.inputs.plane import Plane
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.inputs.supplied import Supplied
from aerialscan.analysis.layers import Measured, integers, ratio, to_layer, total
from aerialscan.analysis.parking.bays import surveyed_lot_of, told_apart
from aerialscan.analysis.parking.capacity import lot_capacity
from aerialscan.geo.components import connected_components
from aerialscan.results.contract import CARS, PARKING, SURFACES

log = logging.getLogger(__name__)

_SAME_LOT_IOU = 0.9
_MOSTLY = 0.5
_BESIDE_LOT_M = 3.0


@dataclass(frozen=True)
class Lots:
    places: Places
    on_map: np.ndarray
    numbers: np.ndarray
    """From 1: by size, or as they come in the user's files."""
    surveyed_capacity: np.ndarray
    """NaN where it must be estimated."""
    own_fields: pandas.DataFrame
    not_scanned: int = 0
    """How many more lots the user's files have."""
    are_surveyed: bool = False

    @staticmethod
    def found(parking: Places | None, plane: Plane) -> "Lots":
        """Without slivers."""
        shapes = told_apart(parking, None).lots.shapes
        shapes = shapes[np.argsort(-shapely.area(shapes).round(1), kind="stable")]
        rows = np.arange(len(shapes))
        unknown = np.full(len(shapes), np.nan)
        return Lots(Places(shapes), plane.to_map(shapes), rows + 1, unknown, pandas.DataFrame(index=rows))

    @staticmethod
    def surveyed(supplied: Supplied) -> "Lots":
        """A lot that several inputs have is one lot, with the first value that any gives for each field."""
        field = field_named(list(supplied.fields), "capacity")
        given = supplied.amounts(field) if field else np.full(len(supplied.places), np.nan)
        lot = _lot_of_each_feature(supplied)
        first = np.unique(lot, return_index=True)[1]
        capacity = pandas.Series(given).groupby(lot).first().to_numpy(float)
        if missing := np.isnan(capacity).sum():
            log.warning("%s: %d lots have no `capacity`, so theirs is estimated", supplied.name, missing)
        fields = supplied.fields.drop(columns=field or [])
        if len(first) < len(lot):
            fields = fields.groupby(lot).first().reset_index(drop=True)
        numbers = np.array([supplied.origins[row].number for row in first], int)
        places = Places(supplied.places.shapes[first])
        return Lots(
            places, supplied.on_map[first], numbers, capacity, fields, supplied.not_scanned, are_surveyed=True
        )

    def of_cars(self, car_xy: np.ndarray) -> np.ndarray:
        """The one lot that each car counts in, or -1."""
        return (
            surveyed_lot_of(car_xy, self.places)
            if self.are_surveyed
            else self.places.smallest_holding(car_xy)
        )

    def of_placed_cars(self, car_xy: np.ndarray, lot: np.ndarray, is_parked_in_lot: np.ndarray) -> np.ndarray:
        """`of_cars`, made to agree with the cars' places. One just outside a lot joins it, if it has room."""
        lot = np.where(is_parked_in_lot, lot, -1)
        strays = np.flatnonzero(is_parked_in_lot & (lot < 0))
        is_full = (lot_capacity(self.places.shapes) == 1) & np.isin(np.arange(len(self.places)), lot)
        open_lots = np.flatnonzero(~is_full)
        tree = shapely.STRtree(self.places.shapes[open_lots])
        stray, nearest = tree.query_nearest(shapely.points(car_xy[strays]), _BESIDE_LOT_M, all_matches=False)
        lot[strays[stray]] = open_lots[nearest]
        return lot

    def cars(self, findings: Findings, lot: np.ndarray | None = None) -> np.ndarray:
        """NaN for a lot that was not scanned for cars, or only in part. `lot` is that of each car."""
        lot = self.of_cars(findings.car_xy) if lot is None else lot
        count = np.bincount(lot[lot >= 0], minlength=len(self.places))
        return np.where(findings.scanned_share(self.places, CARS) >= WHOLLY_SCANNED, count, np.nan)

    def capacity(self, most_cars: np.ndarray) -> np.ndarray:
        """A lot holds at least the cars that were seen in it. A surveyed figure stands as it is."""
        estimate = np.fmax(lot_capacity(self.places.shapes), most_cars)
        return np.where(np.isnan(self.surveyed_capacity), estimate, self.surveyed_capacity).round()


def _lot_of_each_feature(supplied: Supplied) -> np.ndarray:
    """Features of different inputs that have one outline share a lot. Within an input they may be storeys."""
    shapes = supplied.places.shapes
    one, other = shapely.STRtree(shapes).query(shapes, "intersects")
    one, other = one[one < other], other[one < other]
    area_m2, shared_m2 = shapely.area(shapes), shapely.area(shapely.intersection(shapes[one], shapes[other]))
    start_of_input = np.array([origin.number - origin.feature for origin in supplied.origins], int)
    is_same = shared_m2 > _SAME_LOT_IOU * (area_m2[one] + area_m2[other] - shared_m2)
    is_same &= start_of_input[one] != start_of_input[other]
    if nested := (~is_same & (shared_m2 > _MOSTLY * np.minimum(area_m2[one], area_m2[other]))).sum():
        log.warning(
            "%s: %d pairs of lots overlap. A car counts in the smaller lot, but both keep their capacity",
            *(supplied.name, nested),
        )
    return connected_components(len(shapes), one[is_same], other[is_same])


def occupancy(cars: np.ndarray, capacity: np.ndarray) -> float | None:
    """Of all the lots whose cars are known."""
    spaces = capacity[~np.isnan(cars)].sum()
    return round(float(np.nansum(cars) / spaces), 3) if spaces else None


def parking_layer(lots: Lots, lot_of_car: np.ndarray, findings: Findings) -> Measured:
    """The totals are of the lots that were wholly scanned, so that they all describe the same lots."""
    cars = lots.cars(findings, lot_of_car)
    capacity = lots.capacity(cars)
    ours = {
        "area_m2": shapely.area(lots.places.shapes).round(1),
        "cars": integers(cars),
        "capacity": integers(capacity),
        "occupancy": ratio(cars, capacity),
    }
    layer = to_layer(PARKING, {**beside(lots.own_fields, ours, "lot_"), **ours}, lots.on_map, findings.plane)
    counted = ~np.isnan(cars)
    if findings.cars is None:
        counted = findings.scanned_share(lots.places, SURFACES) >= WHOLLY_SCANNED
    totals = {
        "lots": int(counted.sum()),
        "cars": None if findings.cars is None else total(cars),
        "capacity": total(np.where(counted, capacity, np.nan)),
        "occupancy": occupancy(cars, capacity),
    }
    left_out = {"lots_partly_scanned": int((~counted).sum()), "lots_not_scanned": lots.not_scanned}
    return Measured(layer, totals, left_out)
