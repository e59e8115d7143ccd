"""Taking the wobble out of lines, as a road is laid out: in straights and even curves.

Douglas-Peucker finds where a line really bends. Each piece between two bends is then replaced by its
least-squares line, or by a parabola if that explains most of what the line leaves. A moving average would
keep a softer wobble, and simplifying alone would keep its very extremes.
"""

import numpy as np
import shapely

from aerialscan.analysis.streets.outlines import Stations, cross, left_of, unit

_STEP_M = 1.5
_CURVE_EXPLAINS = 0.5
"""The share of the squared error around the straight line."""


def straightened(lines: np.ndarray, wobble_m: np.ndarray) -> list[np.ndarray]:
    """The points of each line. Whatever strays by more than its `wobble_m` is a bend."""
    stations = Stations.along(lines, _STEP_M)
    numbered = shapely.linestrings(*stations.xy.T, np.arange(len(stations.xy)), indices=stations.line)
    outline = shapely.simplify(numbered, wobble_m)
    bends = shapely.get_coordinates(outline, include_z=True)[:, 2].astype(int)
    in_one_line = stations.line[bends[:-1]] == stations.line[bends[1:]]
    first, last = bends[:-1][in_one_line], bends[1:][in_one_line]

    # A station at a bend is in both of its pieces.
    count = last - first + 1
    piece, start = np.repeat(np.arange(len(count)), count), np.cumsum(count) - count
    within = np.arange(len(piece)) - start[piece]
    station, share = first[piece] + within, within / (count - 1)[piece]
    xy = _fitted(stations.xy[station], piece, share, stations.xy[first], stations.xy[last])

    # Each piece is tilted to meet the next halfway.
    end, meets_next = start + count - 1, np.flatnonzero(last[:-1] == first[1:])
    at_start, at_end = np.zeros((2, len(count), 2))
    at_end[meets_next] = (xy[start[meets_next + 1]] - xy[end[meets_next]]) / 2
    at_start[meets_next + 1] = -at_end[meets_next]
    straight = np.empty_like(stations.xy)
    straight[station] = xy + at_start[piece] * (1 - share[:, None]) + at_end[piece] * share[:, None]
    return np.split(straight, np.flatnonzero(np.diff(stations.line)) + 1)


def _fitted(
    xy: np.ndarray, piece: np.ndarray, share: np.ndarray, start: np.ndarray, end: np.ndarray
) -> np.ndarray:
    """Points moved square to their piece's chord. The terms are orthogonal, so each is fitted alone."""

    def mean(values: np.ndarray) -> np.ndarray:
        return (np.bincount(piece, values) / np.bincount(piece))[piece]

    chord = unit(end - start)[piece]
    left_m = cross(chord, xy - start[piece])
    slope, bow = share - 0.5, (share - 0.5) ** 2 - mean((share - 0.5) ** 2)
    line_m = mean(left_m) + slope * mean(left_m * slope) / mean(slope**2)
    curve_m = bow * mean(left_m * bow) / np.maximum(mean(bow**2), 1e-12)
    is_curve = mean(curve_m**2) > _CURVE_EXPLAINS * mean((left_m - line_m) ** 2)
    return xy + left_of(chord) * (line_m + np.where(is_curve, curve_m, 0) - left_m)[:, None]
