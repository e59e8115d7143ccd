"""Lots, ours or the user's, with their cars and capacity."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas
import shapely

from aerialscan.analysis.areas import WHOLLY, Places
from aerialscan.analysis.inputs.plane import Plane
from aerialscan.analysis.inputs.results import Result
from aerialscan.analysis.inputs.supplied import Supplied, beside
from aerialscan.analysis.layers import layer, ratio, whole
from aerialscan.analysis.parking.capacity import lot_capacity
from aerialscan.results.layer import Layer

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lots:
    places: Places
    on_map: np.ndarray
    surveyed_capacity: np.ndarray
    """NaN where it must be estimated."""
    own_fields: pandas.DataFrame

    @staticmethod
    def found(shapes: np.ndarray, plane: Plane) -> "Lots":
        shapes = shapes[np.argsort(-shapely.area(shapes).round(1), kind="stable")]
        unknown = np.full(len(shapes), np.nan)
        return Lots(Places(shapes), plane.to_map(shapes), unknown, pandas.DataFrame(index=range(len(shapes))))

    @staticmethod
    def surveyed(supplied: Supplied) -> "Lots":
        fields, field = supplied.fields, supplied.field_named("capacity")
        capacity = supplied.amounts(field) if field else np.full(len(fields), np.nan)
        if missing := np.isnan(capacity).sum():
            log.warning("%s: %d lots have no `capacity`, so theirs is estimated", supplied.path, missing)
        return Lots(supplied.places, supplied.on_map, capacity, fields.drop(columns=field or []))

    def cars(self, result: Result) -> np.ndarray:
        """NaN for a lot that was not scanned for cars, or only in part."""
        seen = (self.places.share_in(result.scanned.get("cars")) >= WHOLLY) & (result.cars is not None)
        return np.where(seen, self.places.count(result.car_xy), np.nan)

    def capacity(self, most_cars: np.ndarray) -> np.ndarray:
        """A lot holds at least the cars that were seen in it. A surveyed figure stands as it is."""
        estimate = np.fmax(lot_capacity(self.places.shapes), most_cars)
        return np.where(np.isnan(self.surveyed_capacity), estimate, self.surveyed_capacity).round()


def parking_layer(lots: Lots, result: Result) -> Layer:
    cars = lots.cars(result)
    capacity = lots.capacity(cars)
    ours = {
        "area_m2": shapely.area(lots.places.shapes).round(1),
        "cars": whole(cars),
        "capacity": whole(capacity),
        "occupancy": ratio(cars, capacity),
    }
    fields = {**beside(lots.own_fields, ours, "lot_"), **ours}
    return layer("parking", "Polygon", fields, lots.on_map, result.plane)
