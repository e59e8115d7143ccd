"""Which scenes lie together, and which hide others."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import shapely

from aerialscan.geo.components import connected_components
from aerialscan.geo.ground import Ground
from aerialscan.imagery.overlap import compare_hidden
from aerialscan.imagery.scene import Scene

_TOUCHING_PX = 4
_WORTH_A_LOOK = 0.5
"""The share of a scene's outline that others must cover for its pixels to be compared with theirs."""
_MOSTLY = 0.7
_FAIR_PART = 0.3
_WORLD_CRS = "EPSG:4326"


class _Neighbourhood(NamedTuple):
    scene: int
    near: np.ndarray
    """The scenes that touch it, itself among them."""
    outlines: np.ndarray
    """Those of all scenes, in this one's CRS."""


def touching_groups(scenes: Sequence[Scene]) -> list[list[Scene]]:
    """Scenes that are connected by shared borders or overlaps, in their given order."""
    pairs = [(here.scene, other) for here in _neighbourhoods(scenes) for other in here.near]
    labels = connected_components(len(scenes), *np.array(pairs, int).reshape(-1, 2).T)
    groups: dict[int, list[Scene]] = {}
    for scene, label in zip(scenes, labels.tolist(), strict=True):
        groups.setdefault(label, []).append(scene)
    return list(groups.values())


def repeated_ground(scenes: Sequence[Scene]) -> tuple[Scene, Scene] | None:
    """An earlier scene and a later one that look like two dates of one place, if there are any.

    Earlier scenes must hide most of the later one's imagery. Tiles with a wide overlap and a narrow last
    tile do that too, so what is hidden must also look different, or be hidden by a scene of about its extent.
    """
    for index, near, outlines in _neighbourhoods(scenes):
        own, earlier = outlines[index], near[near < index]
        shared = shapely.area(shapely.intersection(outlines[earlier], own))
        if shared.sum() <= _WORTH_A_LOOK * own.area:
            continue
        hidden = compare_hidden(scenes[index], [scenes[other] for other in earlier[shared > 0]])
        is_twin = (shared > _MOSTLY * own.area) & (shared > _FAIR_PART * shapely.area(outlines[earlier]))
        if hidden.share > _MOSTLY and (hidden.differs or is_twin.any()):
            return scenes[earlier[shared.argmax()]], scenes[index]
    return None


def common_crs(scenes: Sequence[Scene]) -> str | None:
    """The CRS for one layer of all these scenes: the first one's, or WGS 84 if some lie beyond its reach."""
    first = scenes[0].grid.ground
    others = (scene.grid for scene in scenes if scene.grid.ground != first)
    return first.crs if all(grid.fits(first.crs) for grid in others) else _WORLD_CRS


def _neighbourhoods(scenes: Sequence[Scene]) -> Iterator[_Neighbourhood]:
    """Each scene's neighbours are sought in its own CRS, since no one CRS holds the whole earth."""
    if len(scenes) < 2:
        return
    for ground in dict.fromkeys(scene.grid.ground for scene in scenes if scene.grid.ground.crs):
        outlines = np.array([_outline(scene, ground) for scene in scenes])
        tree = shapely.STRtree(outlines)
        for index, scene in enumerate(scenes):
            if scene.grid.ground == ground:
                pixel_in_map_units = abs(scene.grid.transform.determinant) ** 0.5
                near = tree.query(outlines[index], "dwithin", _TOUCHING_PX * pixel_in_map_units)
                yield _Neighbourhood(index, np.sort(near), outlines)


def _outline(scene: Scene, ground: Ground) -> shapely.Geometry | None:
    own = scene.grid.ground
    if own != ground and (own.flat_unit_m or ground.flat_unit_m or not scene.grid.fits(ground.crs)):
        return None
    return scene.grid.outline(ground.crs)
