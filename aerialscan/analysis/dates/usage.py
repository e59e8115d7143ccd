"""Cars by place and date, on one set of lots and streets for all dates."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas
import shapely

from aerialscan.analysis.areas import Places, dissolved
from aerialscan.analysis.inputs.results import Result
from aerialscan.analysis.layers import layer, ratio, whole
from aerialscan.analysis.parking.lots import Lots
from aerialscan.analysis.streets.stretches import Streets
from aerialscan.results.layer import Layer

_NAME_FIELDS = ("place", "name", "id")


def shifted_back(result: Result, shift_m: np.ndarray) -> Result:
    """A date moved onto the first one."""

    def moved(by_name: dict[str, Places]) -> dict[str, Places]:
        return {k: Places(shapely.transform(v.shapes, lambda xy: xy - shift_m)) for k, v in by_name.items()}

    assert result.cars is not None
    cars = result.cars.assign(x=result.cars["x"] - shift_m[0], y=result.cars["y"] - shift_m[1])
    return replace(
        result, cars=cars, surfaces=moved(result.surfaces or {}) or None, scanned=moved(result.scanned)
    )


def usage_layer(results: dict[str, Result], surveyed: Lots | None) -> Layer:
    dates, plane = list(results.values()), next(iter(results.values())).plane
    segmented = [result for result in dates if result.surfaces]
    lots = surveyed or Lots.found(
        _on_any_date(r.surfaces["parking"] for r in dates if r.surfaces).shapes, plane
    )
    scanned = [result.scanned["surfaces"] for result in segmented if "surfaces" in result.scanned]
    streets = Streets(
        _on_any_date(result.surfaces["street"] for result in dates if result.surfaces),
        np.array([], object),
        _on_any_date(scanned) if len(scanned) == len(segmented) else None,
    )
    cars = pandas.DataFrame(
        {
            date: np.append(lots.cars(result), streets.cars(result, lots.places))
            for date, result in results.items()
        }
    )
    peak, counts = cars.max(axis=1).to_numpy(), (len(lots.places), len(streets.lines))
    capacity = np.append(lots.capacity(peak[: counts[0]]), streets.capacity())
    names = [*_lot_names(lots), *(f"street {number + 1}" for number in range(counts[1]))]
    place, by_row = np.repeat(np.arange(len(cars)), len(dates)), cars.to_numpy().ravel()
    fields = {
        "place": np.array(names, object)[place],
        "kind": np.repeat(np.array(["parking", "street"], object), counts)[place],
        "date": np.tile(np.array(list(results), object), len(cars)),
        "cars": whole(by_row),
        "capacity": whole(capacity[place]),
        "occupancy": ratio(by_row, capacity[place]),
        "mean_cars": cars.mean(axis=1).to_numpy(float).round(2)[place],
        "peak_cars": whole(peak[place]),
    }
    return layer(
        "usage", "Polygon", fields, np.append(lots.on_map, plane.to_map(streets.ribbons()))[place], plane
    )


def _on_any_date(dates: Iterable[Places]) -> Places:
    return Places(dissolved(np.concatenate([np.array([], object), *(places.shapes for places in dates)])))


def _lot_names(lots: Lots) -> list[str]:
    """The user's own names, if a field tells all the lots apart."""
    fields = {name.strip().lower(): name for name in lots.own_fields}
    for name in filter(fields.__contains__, _NAME_FIELDS):
        names = lots.own_fields[fields[name]].astype("string").replace("", None)
        if names.notna().all() and names.is_unique:
            return names.tolist()
    return [f"lot {number + 1}" for number in range(len(lots.places))]
