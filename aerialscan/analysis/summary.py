"""The totals that `measure` and `compare` print, as values for JSON and as a table."""

from pathlib import Path

import numpy as np
import pandas
import shapely

from aerialscan.analysis.dates.stays import Change
from aerialscan.analysis.inputs.results import Result
from aerialscan.results.layer import Layer


def measure_summary(result: Result, layers: list[Layer]) -> dict:
    totals = {"parking": _parking, "streets": _streets, "zones": _zones}
    areas = {f"{k}_m2": round(shapely.area(v.shapes).sum()) for k, v in (result.surfaces or {}).items()}
    return {
        "output": str(result.path),
        "layers": [layer.name for layer in layers],
        "cars": None if result.cars is None else len(result.cars),
        "surfaces": areas or None,
        **dict.fromkeys(totals),
        **{layer.name: totals[layer.name](layer.frame) for layer in layers},
    }


def _sum(column: pandas.Series) -> int | None:
    return round(float(column.sum())) if column.notna().any() or column.empty else None


def _occupancy(lots: pandas.DataFrame) -> float | None:
    counted = lots[lots["cars"].notna()]
    capacity = counted["capacity"].sum()
    return round(float(counted["cars"].sum() / capacity), 3) if capacity else None


def _parking(lots: pandas.DataFrame) -> dict:
    sums = {name: _sum(lots[name]) for name in ("cars", "capacity")}
    return {"lots": len(lots), **sums, "occupancy": _occupancy(lots)}


def _streets(streets: pandas.DataFrame) -> dict:
    known = streets.dropna(subset="width_m")
    return {
        "stretches": len(streets),
        "length_m": _sum(streets["length_m"]),
        "mean_width_m": round(np.average(known["width_m"], weights=known["length_m"]), 1)
        if len(known)
        else None,
        "cars": _sum(streets["cars"]),
    }


def _zones(zones: pandas.DataFrame) -> dict:
    return {"zones": len(zones), "cars": _sum(zones["cars"]), "population": _sum(zones["population"])}


def compare_summary(
    output: Path,
    results: dict[str, Result],
    changes: list[Change],
    usage: pandas.DataFrame,
    stays: pandas.DataFrame,
) -> dict:
    dates = [
        {
            "date": date,
            "file": str(result.path),
            "cars": len(result.car_xy),
            "occupancy": _occupancy(usage[(usage["date"] == date) & (usage["kind"] == "parking")]),
            **_since_last(change),
        }
        for (date, result), change in zip(results.items(), [None, *changes], strict=True)
    ]
    return {
        "output": str(output),
        "layers": ["usage", "stays"],
        "places": len(usage) // len(dates),
        "stays": len(stays),
        "stays_on_all_dates": int((stays["dates"] == len(dates)).sum()),
        "dates": dates,
    }


def _since_last(change: Change | None) -> dict:
    if change is None or change.shift_m is None:
        return dict.fromkeys(("stayed", "turnover", "shift_m"))
    stayed, comparable = int((change.earlier >= 0).sum()), int(change.comparable.sum())
    return {
        "stayed": stayed,
        "turnover": round(1 - stayed / comparable, 3) if comparable else None,
        "shift_m": round(float(np.hypot(*change.shift_m)), 2),
    }


def measure_table(summary: dict) -> str:
    rows = [["cars", "count", _text("cars", summary["cars"])]]
    for name in ("surfaces", "parking", "streets", "zones"):
        totals = summary[name] or {}
        rows += [["" if row else name, key, _text(key, totals[key])] for row, key in enumerate(totals)]
    return _table(rows, text_columns=2)


def compare_table(summary: dict) -> str:
    rows = [[_text(key, value) for key, value in date.items()] for date in summary["dates"]]
    totals = "{output}: {places} places, {stays} stays, {stays_on_all_dates} of them on all dates"
    return _table([list(summary["dates"][0]), *rows], text_columns=2) + "\n" + totals.format(**summary)


def _text(key: str, value: object) -> str:
    if value is None or isinstance(value, str):
        return value or "-"
    return format(value, ".0%" if key in ("occupancy", "turnover") else ",")


def _table(rows: list[list[str]], text_columns: int) -> str:
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{'<' if i < text_columns else '>'}{sizes[i]}}" for i, cell in enumerate(row))
        for row in rows
    )
