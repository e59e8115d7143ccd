"""Which scenes lie together."""

from collections.abc import Sequence

import numpy as np
import shapely

from aerialscan.imagery.scene import Scene

_TOUCHING_PX = 4
_MOSTLY = 0.7
"""Two scenes that share more than this of the smaller one look like dates, not tiles."""


def _outlines(scenes: Sequence[Scene]) -> np.ndarray:
    """In the first scene's pixels. Scenes with no place on earth get none, and so touch nothing."""
    placed = [scene.grid for scene in scenes if scene.grid.ground.crs]
    if len(placed) < 2:
        return np.full(len(scenes), None)
    crs = placed[0].ground.crs
    outlines = np.array([scene.grid.outline(crs) if scene.grid.ground.crs else None for scene in scenes])
    outlines[~shapely.is_valid(outlines)] = None  # beyond where that CRS is defined
    return placed[0].to_pixels(outlines, crs)


def repeated_ground(scenes: Sequence[Scene]) -> tuple[Scene, Scene] | None:
    """Two scenes that mostly cover each other, if there are any."""
    outlines = _outlines(scenes)
    a, b = shapely.STRtree(outlines).query(outlines)
    a, b = a[a < b], b[a < b]
    shared = shapely.area(shapely.intersection(outlines[a], outlines[b]))
    areas = shapely.area(outlines)
    # A narrow last tile can lie mostly within its neighbour's overlap, so it must be a fair part of both.
    same = (shared > _MOSTLY * np.minimum(areas[a], areas[b])) & (
        shared > 0.3 * np.maximum(areas[a], areas[b])
    )
    return next(((scenes[i], scenes[j]) for i, j in zip(a[same], b[same], strict=True)), None)


def touching_groups(scenes: Sequence[Scene]) -> list[list[Scene]]:
    """Scenes that are connected by shared borders or overlaps, in their given order."""
    outlines = _outlines(scenes)
    a, b = shapely.STRtree(outlines).query(outlines, "dwithin", _TOUCHING_PX)
    first = np.arange(len(scenes))
    while (first[a] != first[b]).any():
        np.minimum.at(first, first[a], first[b])
        first = first[first]
    groups: dict[int, list[Scene]] = {}
    for scene, group in zip(scenes, first.tolist(), strict=True):
        groups.setdefault(group, []).append(scene)
    return list(groups.values())
