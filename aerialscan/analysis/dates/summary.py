"""The totals that `compare` gives, as values for JSON and as a table."""

import os
from pathlib import Path

import numpy as np
import pandas

from aerialscan.analysis.dates.changes import BUILT, DEMOLISHED
from aerialscan.analysis.dates.stays import Turnover
from aerialscan.analysis.dates.steps import Step
from aerialscan.analysis.dates.usage import LOT_KIND
from aerialscan.analysis.inputs.results import Findings
from aerialscan.analysis.parking.lots import occupancy
from aerialscan.analysis.summary import car_count, cell_text, text_table
from aerialscan.results.contract import CHANGES, SCANNED, STAYS, USAGE, LayerSpec
from aerialscan.results.reader import ResultFile

_OF_CARS = ("cars", "occupancy", "stayed", "turnover")
_OF_BUILDINGS = (f"{BUILT}_m2", f"{DEMOLISHED}_m2")


def compare_summary(
    output: Path, dates: dict[str, Findings], steps: dict[str, Step], made: dict[LayerSpec, pandas.DataFrame]
) -> dict:
    usage, stays, changes = (made.get(layer) for layer in (USAGE, STAYS, CHANGES))
    rows = [
        {
            "date": date,
            "file": str(dates[date].path),
            "cars": car_count(dates[date]),
            "occupancy": None if usage is None else _occupancy(usage[usage["date"] == date]),
            **_turnover(step.turnover),
            "shift_m": None if step.shift_m is None else round(float(np.hypot(*step.shift_m)), 2),
            **_changed_m2(
                None if changes is None or step.changes is None else changes[changes["date"] == date]
            ),
        }
        for date, step in steps.items()
    ]
    dates_with_cars = sum(findings.cars is not None for findings in dates.values())
    changes_known = changes is not None and any(step.changes is not None for step in steps.values())
    return {
        "output": str(output),
        "layers": [layer.name for layer in made],
        "places": None if usage is None else len(usage) // len(dates),
        STAYS.name: None if stays is None else len(stays),
        "stays_on_all_dates": None if stays is None else int((stays["dates"] == dates_with_cars).sum()),
        CHANGES.name: _change_counts(made[CHANGES]) | _changed_m2(changes) if changes_known else None,
        "dates": rows,
    }


def _occupancy(usage: pandas.DataFrame) -> float | None:
    lots = usage[usage["kind"] == LOT_KIND]
    return occupancy(*(lots[name].to_numpy(float, na_value=np.nan) for name in ("cars", "capacity")))


def _turnover(turnover: Turnover | None) -> dict:
    if turnover is None or turnover.shift_m is None:
        return dict.fromkeys(("stayed", "turnover"))
    share = turnover.new_share
    return {
        "stayed": int((turnover.earlier >= 0).sum()),
        "turnover": None if share is None else round(share, 3),
    }


def _change_counts(changes: pandas.DataFrame) -> dict:
    return {name: int((changes["change"] == name).sum()) for name in (BUILT, DEMOLISHED)}


def _changed_m2(changes: pandas.DataFrame | None) -> dict:
    if changes is None:
        return dict.fromkeys(_OF_BUILDINGS)
    return {
        f"{name}_m2": int(changes["area_m2"][changes["change"] == name].sum()) for name in (BUILT, DEMOLISHED)
    }


def stored_settings(summary: dict, files: dict[str, ResultFile]) -> dict:
    """What the output keeps of each date beside its layers, so that a report needs no other file."""
    folder = Path(summary["output"]).resolve().parent
    return {
        "dates": [
            {
                **{key: row[key] for key in ("date", "cars", "stayed", "turnover")},
                "result": _relative(Path(row["file"]).resolve(), folder),
                "changes_known": row[_OF_BUILDINGS[0]] is not None,
                "models": _models(files[row["date"]]),
            }
            for row in summary["dates"]
        ]
    }


def _relative(path: Path, folder: Path) -> str:
    """Only the name of a file on another drive, since a whole path may name its user."""
    return Path(os.path.relpath(path, folder)).as_posix() if path.drive == folder.drive else path.name


def _models(file: ResultFile) -> list[list[str | None]]:
    made_by = {layer.name: file.provenance(layer) for layer in SCANNED if file.has(layer)}
    return [[layer, provenance.model, provenance.terms] for layer, provenance in made_by.items()]


def compare_table(summary: dict) -> str:
    """Without the columns of layers that were not made."""
    hidden: list[str] = []
    totals = []
    if STAYS.name in summary["layers"]:
        totals.append(
            "{places} places, {stays} stays, {stays_on_all_dates} of them on all dates".format(**summary)
        )
    else:
        hidden += _OF_CARS
    if CHANGES.name not in summary["layers"]:
        hidden += _OF_BUILDINGS
    elif changes := summary[CHANGES.name]:
        totals.append(
            "{built} built ({built_m2:,} m2), {demolished} demolished ({demolished_m2:,} m2)".format(
                **changes
            )
        )
    else:
        totals.append("building changes unknown")
    columns = [key for key in summary["dates"][0] if key not in hidden]
    rows = [[cell_text(key, date[key]) for key in columns] for date in summary["dates"]]
    return f"{text_table([columns, *rows], text_columns=2)}\n{summary['output']}: {'; '.join(totals)}"
