"""Borders between classes, placed between cells where their scores cross. They have no staircase."""

from dataclasses import dataclass

import numpy as np
import shapely

_CORNERS = np.array([(0, 0), (1, 0), (1, 1), (0, 1)])
"""(x, y) of the four cells of a square, clockwise. Side k runs from corner k to the next."""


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

    def joined(self) -> "Arcs":
        """Join what the blocks' edges had cut."""
        parts = [Arcs(self.lines[:0], self.sides[:0])]
        for pair in np.unique(self.sides, axis=0):
            lines = merged(self.lines[(self.sides == pair).all(1)])
            parts.append(Arcs(lines, np.tile(pair, (len(lines), 1))))
        return Arcs.together(parts)


def merged(lines: np.ndarray) -> np.ndarray:
    return shapely.get_parts(shapely.line_merge(shapely.multilinestrings(lines))) if len(lines) else lines


def trace(scores: np.ndarray, labels: np.ndarray, origin: tuple[int, int]) -> Arcs:
    """Marching squares for several classes, on (class, row, column) scores whose winners are `labels`.

    Coordinates count cells from `origin`, with a cell's centre at one half. Blocks that share a row
    or column of cells give the very same points along it.
    """
    first = labels[:-1, :-1]
    row, col = np.nonzero((first != labels[:-1, 1:]) | (first != labels[1:, 1:]) | (first != labels[1:, :-1]))
    x, y = col[:, None] + _CORNERS[:, 0], row[:, None] + _CORNERS[:, 1]
    here = labels[y, x]
    x2, y2, there = (np.roll(part, -1, 1) for part in (x, y, here))
    crossed = here != there

    def lead(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        return np.abs(scores[here, y, x].astype(np.int16) - scores[there, y, x]) + 0.5

    near, far = lead(x, y), lead(x2, y2)
    # On a dyadic lattice, both squares that share a side get the same point exactly.
    share = np.round(near / (near + far) * 256).clip(8, 248) / 256
    points = (x + (x2 - x) * share + origin[0] + 0.5) + 1j * (y + (y2 - y) * share + origin[1] + 0.5)

    # A border passes from one side to another, or ends where three or four classes meet.
    count = crossed.sum(1)
    diagonal = here[:, :2] == here[:, 2:]
    own = scores[here[:, :2, None], y[:, None], x[:, None]].sum(2, dtype=int)
    even_joined = np.where(diagonal.all(1), own[:, 0] >= own[:, 1], diagonal[:, 0])
    partner = np.where(even_joined[:, None], (1, 0, 3, 2), (3, 2, 1, 0))
    partner = np.where(
        (count == 2)[:, None], (crossed * np.arange(4)).sum(1)[:, None] - np.arange(4), partner
    )
    through = ((count == 2) | ((count == 4) & diagonal.any(1)))[:, None]
    junction = (points * crossed).sum(1) / np.maximum(count, 1)
    other = np.where(through, np.take_along_axis(points, partner % 4, 1), junction[:, None])

    # Every segment keeps the smaller class on one hand, so that segments chain head to tail.
    leaving = here < there
    used = crossed & (leaving | ~through)
    start, end = np.where(leaving, points, other)[used], np.where(leaving, other, points)[used]
    sides = np.column_stack([np.minimum(here, there)[used], np.maximum(here, there)[used]])
    return _chain(start, end, sides, (through | ~leaving)[used], (through | leaving)[used])


def _chain(
    start: np.ndarray, end: np.ndarray, sides: np.ndarray, goes_on: np.ndarray, follows: np.ndarray
) -> Arcs:
    """Link segments into lines by pointer doubling. None links across a junction."""
    own = np.arange(len(start))
    if not len(own):
        return Arcs(np.array([], object), sides)
    heads = own[follows][np.argsort(start[follows])]
    found = heads[np.searchsorted(start[heads], end).clip(max=len(heads) - 1)]
    linked = goes_on & (start[found] == end)
    before = own.copy()
    before[found[linked]] = own[linked]

    rounds = len(own).bit_length()
    back, least = before, own
    for _ in range(rounds):
        back, least = back[back], np.minimum(least, least[back])
    # A ring has no first segment, so it is cut before its lowest-numbered one.
    before = np.where((before[back] != back) & (least == own), own, before)
    back, rank = before, (before != own).astype(int)
    for _ in range(rounds):
        back, rank = back[back], rank + rank[back]

    order = np.lexsort((rank, back))
    opens = np.flatnonzero(rank[order] == 0)
    points = np.insert(end[order], opens, start[order[opens]])
    line = np.insert(np.cumsum(rank[order] == 0) - 1, opens, np.arange(len(opens)))
    return Arcs(shapely.linestrings(points.real, points.imag, indices=line), sides[order[opens]])
