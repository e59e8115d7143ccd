"""The totals that `compare` gives, as values for JSON and as a table."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas

from aerialscan.analysis.dates.stays import Turnover
from aerialscan.analysis.dates.usage import LOT_KIND
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.parking.lots import occupancy
from aerialscan.analysis.summary import car_count, cell_text, text_table
from aerialscan.results.contract import STAYS, USAGE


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
        counts = {"cars": car_count(findings), "occupancy": occupancy(cars, capacity)}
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


def compare_table(summary: dict) -> str:
    rows = [[cell_text(key, value) for key, value in date.items()] for date in summary["dates"]]
    totals = "{output}: {places} places, {stays} stays, {stays_on_all_dates} of them on all dates"
    return text_table([list(summary["dates"][0]), *rows], text_columns=2) + "\n" + totals.format(**summary)
