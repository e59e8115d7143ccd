"""The totals that `measure` gives, as values for JSON and as a table."""

from collections.abc import Sequence

import shapely

from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.kerbs.corrections import CarPlaces
from aerialscan.analysis.layers import Measured, total
from aerialscan.results.contract import (
    CARS,
    FOOTWAYS,
    KERBS,
    PARKING,
    STREETS,
    SURFACES,
    ZONES,
    LayerSpec,
    Place,
)

_MEASURED = (KERBS.name, PARKING.name, STREETS.name, FOOTWAYS.name, ZONES.name)
_SHARES = ("occupancy", "turnover")


def measure_summary(
    findings: Findings,
    places: CarPlaces | None,
    measured: Sequence[Measured],
    not_remade: Sequence[LayerSpec],
) -> dict:
    areas_m2 = {
        f"{name}_m2": round(shapely.area(surface.shapes).sum())
        for name, surface in (findings.surfaces or {}).items()
    }
    saw_ground = _saw_ground(findings, CARS) or _saw_ground(findings, SURFACES)
    return {
        "output": str(findings.path),
        "layers": [each.layer.name for each in measured],
        CARS.name: car_count(findings),
        **_place_totals(places if _saw_ground(findings, CARS) else None),
        SURFACES.name: areas_m2 if _saw_ground(findings, SURFACES) else None,
        **dict.fromkeys(_MEASURED),
        **{each.layer.name: each.totals for each in measured if saw_ground},
        "left_out": {reason: count for each in measured for reason, count in each.left_out.items()},
        "not_remade": [layer.name for layer in not_remade],
    }


def _place_totals(places: CarPlaces | None) -> dict:
    if places is None:
        return {"places": None, "parked": None, "corrected": 0}
    counts = {place.value: int(places.are_at(place).sum()) for place in Place}
    return {
        "places": counts | {"unknown": len(places.place) - sum(counts.values())},
        "parked": total(places.parked),
        "corrected": int(places.is_corrected.sum()),
    }


def _saw_ground(findings: Findings, layer: LayerSpec) -> bool:
    return layer in findings.layers and (layer not in findings.scanned or len(findings.scanned[layer]) > 0)


def car_count(findings: Findings) -> int | None:
    return len(findings.car_xy) if _saw_ground(findings, CARS) else None


def measure_table(summary: dict) -> str:
    places = {name: count for name, count in (summary["places"] or {}).items() if count or name != "unknown"}
    cars = {"count": summary[CARS.name], **({"parked": summary["parked"]} if places else {})}
    groups = {
        CARS.name: cars | ({"corrected": summary["corrected"]} if summary["corrected"] else {}),
        "places": places,
        **{name: summary[name] or {} for name in (*_MEASURED, SURFACES.name)},
        "left out": {reason: count for reason, count in summary["left_out"].items() if count},
    }
    rows = [
        ["" if row else name, key, cell_text(key, value)]
        for name, totals in groups.items()
        for row, (key, value) in enumerate(totals.items())
    ]
    return text_table(rows, text_columns=2)


def cell_text(key: str, value: object) -> str:
    if value is None or isinstance(value, str):
        return value or "-"
    return format(value, ".0%" if key in _SHARES else ",")


def text_table(rows: list[list[str]], text_columns: int) -> str:
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{'<' if i < text_columns else '>'}{sizes[i]}}" for i, cell in enumerate(row))
        for row in rows
    )
