"""Figures as they are reported."""

import math
from collections.abc import Mapping, Sequence

import pandas


def rounded(figure: float) -> float | None:
    return None if math.isnan(figure) else round(float(figure), 4)


def share(part: float, whole: float) -> float | None:
    return rounded(part / whole) if whole else None


def as_table(rows: Sequence[Mapping[str, object]]) -> str:
    """With a dash for what is unknown."""
    cells = [{name: _cell(value) for name, value in row.items()} for row in rows]
    return pandas.DataFrame(cells).to_string(index=False)


def _cell(value: object) -> str:
    if value is None:
        return "-"
    return f"{value:.3f}" if isinstance(value, float) else str(value)
