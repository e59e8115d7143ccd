r"""Borders between classes, by marching squares for several classes at once.

GDAL's polygonizer follows the cells' edges, which gives staircases. The usual marching squares (GDAL's
contours, scikit-image) trace one class at a time, so neighbours would overlap or leave gaps where three
classes meet. Here each border is traced once, for both of its classes, and lies where their scores cross.

A square has the centres of four cells as its corners. A border cuts each side whose two ends differ:

    two cuts         three classes     a saddle         four classes
    A-----A          A-----A           A--o--B          A--o--B
    |     |          |     |           |   \ |          |  |  |
    o-----o          o--+--o           o     o          o--+--o
    |     |          |  |  |           | \   |          |  |  |
    B-----B          B--o--C           B--o--A          D--o--C

It passes through from cut to cut (o), or ends at a junction (+).
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from aerialscan.surfaces.lines import Segments, chained, merged

_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
"""(x, y) of a square's corners, clockwise. Side k runs from corner k to the next."""
_STEPS_A_SIDE = 256
"""Cuts lie on multiples of a power of two, which are exact in floating point. The two squares that share a
side therefore get the very same point."""
_STEPS_FROM_CORNER = 8
"""Cuts keep this far from a corner, so that borders never touch there."""


@dataclass(frozen=True)
class Arcs:
    """Lines that meet only at their ends, each with the classes on its two sides."""

    lines: np.ndarray
    sides: np.ndarray
    """(line, 2), the smaller class first."""

    def __getitem__(self, wanted: np.ndarray) -> "Arcs":
        return Arcs(self.lines[wanted], self.sides[wanted])

    @staticmethod
    def together(parts: list["Arcs"]) -> "Arcs":
        return Arcs(np.concatenate([p.lines for p in parts]), np.concatenate([p.sides for p in parts]))

    def rings_around(self, value: int) -> np.ndarray:
        """The closed lines around one class, and around its holes."""
        return merged(self.lines[(self.sides == value).any(1)])


class _Corners(NamedTuple):
    """Each is (square, 4), for the squares that a border touches."""

    x: np.ndarray
    y: np.ndarray
    winner: np.ndarray

    def clockwise(self) -> "_Corners":
        """Each corner's next one, which is the other end of its side."""
        return _Corners(*(np.roll(values, -1, 1) for values in self))


def trace(scores: np.ndarray, winners: np.ndarray, origin: tuple[int, int]) -> Arcs:
    """The borders between the `winners` of (class, row, column) scores.

    Coordinates count cells from `origin`, with a cell's centre at one half. Blocks that share a row
    or column of cells give the very same points along it.
    """
    here = _mixed_squares(winners)
    there = here.clockwise()
    is_cut = here.winner != there.winner
    cuts = _cut_points(scores, here, there) + complex(*origin)

    passes_through, partner = _pair_sides(scores, here, is_cut)
    junction = (cuts * is_cut).sum(1) / is_cut.sum(1)
    far_ends = np.where(passes_through, np.take_along_axis(cuts, partner, 1), junction[:, None])

    # Every segment keeps the smaller class on one hand, so that segments chain head to tail.
    enters = here.winner < there.winner
    # A border that passes through is seen from both of its cuts, and is taken from the one where it enters.
    used = is_cut & (enters | ~passes_through)
    segments = Segments(
        start=np.where(enters, cuts, far_ends)[used],
        end=np.where(enters, far_ends, cuts)[used],
        starts_at_junction=(~passes_through & ~enters)[used],
        ends_at_junction=(~passes_through & enters)[used],
    )
    lines, first_segment = chained(segments)
    sides = np.column_stack([here.winner[used][first_segment], there.winner[used][first_segment]])
    return Arcs(lines, np.sort(sides, axis=1))


def _mixed_squares(winners: np.ndarray) -> _Corners:
    top_left = winners[:-1, :-1]
    mixed = (top_left != winners[:-1, 1:]) | (top_left != winners[1:, 1:]) | (top_left != winners[1:, :-1])
    row, col = np.nonzero(mixed)
    x, y = col[:, None] + _CORNERS[:, 0], row[:, None] + _CORNERS[:, 1]
    return _Corners(x, y, winners[y, x])


def _cut_points(scores: np.ndarray, here: _Corners, there: _Corners) -> np.ndarray:
    """Where on each side the scores of the winners at its two ends cross, by linear interpolation."""

    def margin(at: _Corners) -> np.ndarray:
        difference = scores[here.winner, at.y, at.x].astype(np.int16) - scores[there.winner, at.y, at.x]
        return np.abs(difference) + 0.5  # a tie of 8-bit scores is half a step, on average

    near, far = margin(here), margin(there)
    steps = np.round(near / (near + far) * _STEPS_A_SIDE)
    share = steps.clip(_STEPS_FROM_CORNER, _STEPS_A_SIDE - _STEPS_FROM_CORNER) / _STEPS_A_SIDE
    x, y = here.x + (there.x - here.x) * share, here.y + (there.y - here.y) * share
    return (x + 0.5) + 1j * (y + 0.5)


def _pair_sides(scores: np.ndarray, corners: _Corners, is_cut: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether borders pass through each square (square, 1), and from which side to which (square, 4)."""
    cut_count, side = is_cut.sum(1, keepdims=True), np.arange(4)
    other_cut_side = ((is_cut * side).sum(1, keepdims=True) - side) % 4

    # In a saddle, opposite corners of one class are joined. If both pairs could be, the higher score wins.
    opposites_alike = corners.winner[:, :2] == corners.winner[:, 2:]
    totals = scores[corners.winner[:, :2, None], corners.y[:, None], corners.x[:, None]].sum(2, dtype=int)
    joins_0_and_2 = np.where(opposites_alike.all(1), totals[:, 0] >= totals[:, 1], opposites_alike[:, 0])
    around_the_others = np.where(joins_0_and_2[:, None], (1, 0, 3, 2), (3, 2, 1, 0))
    is_saddle = (cut_count == 4) & opposites_alike.any(1, keepdims=True)

    return (cut_count == 2) | is_saddle, np.where(cut_count == 2, other_cut_side, around_the_others)
