"""From the cross-sections along a line to its width.

A model's sidewalks are too wide in two ways. They spill into shadows, planting strips and forecourts, which
widens some sections by metres, so the lower quartile is nearer the truth than the median. And the cells
of the network's output blur both edges, which matters the more the narrower a sidewalk is. Both settings
were chosen on training imagery with `benchmarks/sidewalk_widths.py`. What an analyst drew needs neither.
"""

import numpy as np
import pandas

from aerialscan.analysis.inputs.results import Findings

_QUANTILE = 0.25
_BLUR_M = 0.9
"""It adds to a width in quadrature."""
_LEAST_SHARE = 0.8
"""Taking the blur out leaves at least this much of a width."""
_MODELLED_STEP_M, _DRAWN_STEP_M = 0.2, 0.1
"""Half metres would suit the model's error, but would let 1.3 m pass for 1.5 m."""


def is_modelled(xy: np.ndarray, findings: Findings) -> np.ndarray:
    """For points on sidewalks: False where an analyst drew or reshaped the polygon."""
    drawn = findings.drawn_sidewalks
    return ~drawn.holds(xy) if drawn else np.ones(len(xy), bool)


def line_widths(width_m: np.ndarray, line: np.ndarray, modelled: np.ndarray) -> pandas.DataFrame:
    """`width_m` and `narrowest_m` by line, rounded, from sections in their order. NaN is no section."""
    sharp_m = np.sqrt(np.maximum(width_m**2 - _BLUR_M**2, (_LEAST_SHARE * width_m) ** 2))
    sections_m = pandas.Series(np.where(modelled, sharp_m, width_m))
    by_line = sections_m.groupby(line)
    mostly_modelled = (
        pandas.Series(modelled, dtype=float).where(sections_m.notna()).groupby(line).mean() > 0.5
    )
    # A sidewalk tapers where it breaks off, so sections beside a break count only if there are no others.
    at_break = by_line.shift(1, fill_value=0).isna() | by_line.shift(-1, fill_value=0).isna()
    quartile_m = sections_m.mask(at_break).groupby(line).quantile(_QUANTILE).fillna(by_line.median())
    typical_m = quartile_m.where(mostly_modelled, by_line.median())

    # A narrow place spans two sections, and is no such taper.
    is_inner = by_line.shift(2).notna() & by_line.shift(-3).notna()
    pinch_m = np.maximum(sections_m, by_line.shift(-1)).where(is_inner).groupby(line).min()

    widths = pandas.DataFrame({"width_m": typical_m, "narrowest_m": np.fmin(pinch_m, typical_m)})
    step_m = np.where(mostly_modelled, _MODELLED_STEP_M, _DRAWN_STEP_M)[:, None]
    return ((widths / step_m).round().clip(lower=1) * step_m).round(1)
