"""The totals that `measure` and `compare` give, as values for JSON and as a table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas
import shapely

from aerialscan.analysis.dates.stays import Turnover
from aerialscan.analysis.dates.usage import LOT_KIND
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.layers import Measured
from aerialscan.analysis.parking.lots import occupancy
from aerialscan.results.contract import CARS, PARKING, STAYS, STREETS, SURFACES, USAGE, ZONES, LayerSpec

_MEASURED = (PARKING.name, STREETS.name, ZONES.name)
_SHARES = ("occupancy", "turnover")


def measure_summary(
    findings: Findings, measured: Sequence[Measured], not_remade: Sequence[LayerSpec]
) -> dict:
    areas_m2 = {
        f"{name}_m2": round(shapely.area(surface.shapes).sum())
        for name, surface in (findings.surfaces or {}).items()
    }
    return {
        "output": str(findings.path),
        "layers": [each.layer.name for each in measured],
        CARS.name: _car_count(findings),
        SURFACES.name: areas_m2 if _saw_ground(findings, SURFACES) else None,
        **dict.fromkeys(_MEASURED),
        **{each.layer.name: each.totals for each in measured},
        "left_out": {reason: count for each in measured for reason, count in each.left_out.items()},
        "not_remade": [layer.name for layer in not_remade],
    }


def _saw_ground(findings: Findings, layer: LayerSpec) -> bool:
    return layer in findings.layers and (layer not in findings.scanned or len(findings.scanned[layer]) > 0)


def _car_count(findings: Findings) -> int | None:
    return len(findings.car_xy) if _saw_ground(findings, CARS) else None


def compare_summary(
    output: Path,
    dates: dict[str, Findings],
    turnovers: Sequence[Turnover],
    usage: pandas.DataFrame,
    stays: pandas.DataFrame,
) -> dict:
    rows = []
    for (date, findings), turnover in zip(dates.items(), [None, *turnovers], strict=True):
        lots = usage[(usage["date"] == date) & (usage["kind"] == LOT_KIND)]
        cars, capacity = (lots[name].to_numpy(float, na_value=np.nan) for name in ("cars", "capacity"))
        counts = {"cars": _car_count(findings), "occupancy": occupancy(cars, capacity)}
        rows.append({"date": date, "file": str(findings.path), **counts, **_since_last(turnover)})
    return {
        "output": str(output),
        "layers": [USAGE.name, STAYS.name],
        "places": len(usage) // len(dates),
        STAYS.name: len(stays),
        "stays_on_all_dates": int((stays["dates"] == len(dates)).sum()),
        "dates": rows,
    }


def _since_last(turnover: Turnover | None) -> dict:
    if turnover is None or turnover.shift_m is None:
        return dict.fromkeys(("stayed", "turnover", "shift_m"))
    stayed, comparable = int((turnover.earlier >= 0).sum()), int(turnover.comparable.sum())
    return {
        "stayed": stayed,
        "turnover": round(1 - stayed / comparable, 3) if comparable else None,
        "shift_m": round(float(np.hypot(*turnover.shift_m)), 2),
    }


def measure_table(summary: dict) -> str:
    groups = {
        CARS.name: {"count": summary[CARS.name]},
        **{name: summary[name] or {} for name in (SURFACES.name, *_MEASURED)},
        "left out": {reason: count for reason, count in summary["left_out"].items() if count},
    }
    rows = [
        ["" if row else name, key, _text(key, value)]
        for name, totals in groups.items()
        for row, (key, value) in enumerate(totals.items())
    ]
    return _table(rows, text_columns=2)


def compare_table(summary: dict) -> str:
    rows = [[_text(key, value) for key, value in date.items()] for date in summary["dates"]]
    totals = "{output}: {places} places, {stays} stays, {stays_on_all_dates} of them on all dates"
    return _table([list(summary["dates"][0]), *rows], text_columns=2) + "\n" + totals.format(**summary)


def _text(key: str, value: object) -> str:
    if value is None or isinstance(value, str):
        return value or "-"
    return format(value, ".0%" if key in _SHARES else ",")


def _table(rows: list[list[str]], text_columns: int) -> str:
    sizes = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(f"{cell:{'<' if i < text_columns else '>'}{sizes[i]}}" for i, cell in enumerate(row))
        for row in rows
    )
