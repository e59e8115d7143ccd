"""Cars by place and date, on one set of lots and streets for all dates."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas
import shapely

from aerialscan.analysis.areas import Places
from aerialscan.analysis.inputs.fields import field_named
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.layers import integers, ratio, to_layer
from aerialscan.analysis.parking.lots import Lots
from aerialscan.analysis.streets.stretches import Streets
from aerialscan.results.classes import Role
from aerialscan.results.contract import SURFACES, USAGE
from aerialscan.results.layer import Layer

LOT_KIND, STREET_KIND = Role.PARKING.value, Role.STREET.value
_NAME_FIELDS = ("place", "name", "id")


def shifted_back(findings: Findings, shift_m: np.ndarray) -> Findings:
    """A date moved onto the first one."""

    def moved(places: Places) -> Places:
        return Places(shapely.transform(places.shapes, lambda xy: xy - shift_m))

    cars = findings.cars
    return replace(
        findings,
        cars=None if cars is None else cars.assign(x=cars["x"] - shift_m[0], y=cars["y"] - shift_m[1]),
        surfaces=findings.surfaces and {name: moved(places) for name, places in findings.surfaces.items()},
        scanned={layer: moved(places) for layer, places in findings.scanned.items()},
    )


def usage_layer(by_date: dict[str, Findings], surveyed: Lots | None) -> Layer:
    """A row for each place and date. The lots come before the streets."""
    dates = list(by_date.values())
    plane = dates[0].plane
    lots = surveyed or Lots.found(_on_any_date(dates, Role.PARKING), plane)
    streets = Streets(_on_any_date(dates, Role.STREET), _segmented_on_any_date(dates))
    lot_count, street_count = len(lots.places), len(streets.lines)

    cars = pandas.DataFrame(
        {
            date: np.append(lots.cars(found), streets.cars(found, lots.places))
            for date, found in by_date.items()
        }
    )
    peak = cars.max(axis=1).to_numpy()
    capacity = np.append(lots.capacity(peak[:lot_count]), streets.capacity())
    names = [*_lot_names(lots), *(f"street {number + 1}" for number in range(street_count))]
    kinds = [LOT_KIND] * lot_count + [STREET_KIND] * street_count
    on_map = np.append(lots.on_map, plane.to_map(streets.ribbons()))

    place_of_row, cars_of_row = np.repeat(np.arange(len(cars)), len(dates)), cars.to_numpy().ravel()
    fields = {
        "place": np.array(names, object)[place_of_row],
        "kind": np.array(kinds, object)[place_of_row],
        "date": np.tile(np.array(list(by_date), object), len(cars)),
        "cars": integers(cars_of_row),
        "capacity": integers(capacity[place_of_row]),
        "occupancy": ratio(cars_of_row, capacity[place_of_row]),
        "mean_cars": cars.mean(axis=1).to_numpy(float).round(2)[place_of_row],
        "peak_cars": integers(peak[place_of_row]),
    }
    return to_layer(USAGE, fields, on_map[place_of_row], plane)


def _on_any_date(dates: Sequence[Findings], role: Role) -> Places:
    surfaces = [findings.surfaces_with(role) for findings in dates]
    return Places.union([surface for surface in surfaces if surface is not None])


def _segmented_on_any_date(dates: Sequence[Findings]) -> Places | None:
    """None if a date that has surfaces does not say where it looked for them."""
    segmented = [findings for findings in dates if findings.surfaces]
    if not all(SURFACES in findings.scanned for findings in segmented):
        return None
    return Places.union([findings.scanned[SURFACES] for findings in segmented])


def _lot_names(lots: Lots) -> list[str]:
    """The user's own names, if a field tells all the lots apart."""
    for name in _NAME_FIELDS:
        if field := field_named(list(lots.own_fields), name):
            names = lots.own_fields[field].astype("string").replace("", None)
            if names.notna().all() and names.is_unique:
                return names.tolist()
    return [f"lot {number}" for number in lots.numbers]
