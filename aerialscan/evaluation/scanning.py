"""Scanning labelled patches as part of their image, so that they give what a scan of it gives."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from typing import Protocol, Self, TypeVar

import shapely
from geopandas import GeoDataFrame

from aerialscan.batch.scanner import Scanner
from aerialscan.inference.aoi import Aoi
from aerialscan.inference.scan import Scan
from aerialscan.labels.folders import Patch

_WHOLE_UP_TO_KM2 = 4


class _OnPatch(Protocol):
    @property
    def patch(self) -> Patch: ...

    def within(self, ground: shapely.Geometry) -> Self: ...


_Labelled = TypeVar("_Labelled", bound=_OnPatch)


def with_scans(
    scanner: Scanner, labelled: Iterable[_Labelled], reach_m: float
) -> Iterator[tuple[_Labelled, dict[str, GeoDataFrame]]]:
    """Each patch's labels, with the layers of its image's scan. They may have features beyond the patch.

    Labels count only where there was imagery to scan. `reach_m` is how far from a patch the ground still
    shapes the features within it.
    """
    for _, group in groupby(labelled, lambda labels: labels.patch.image):
        of_image = list(group)
        patches = [labels.patch for labels in of_image]
        scan = Scan(scanner.task, [patches[0].scene], scanner.scheduler, _area_to_scan(patches, reach_m))
        layers, (scene,) = scan.gathered()
        for labels in of_image:
            yield labels.within(scene.ground), layers


def _area_to_scan(patches: list[Patch], reach_m: float) -> Aoi | None:
    """None for the whole image."""
    scene = patches[0].scene
    grid = scene.grid
    if grid.ground.flat_unit_m or patches[0].box == grid.box:
        return None
    # No reach is quite enough for the outline of a street, which is simplified from end to end.
    if reach_m and grid.width * grid.height * scene.pixel_m**2 <= _WHOLE_UP_TO_KM2 * 1e6:
        return None
    boxes = [patch.box.grown(round(reach_m / scene.pixel_m)).polygon for patch in patches]
    return Aoi([grid.to_map(box, grid.ground.crs) for box in boxes])
