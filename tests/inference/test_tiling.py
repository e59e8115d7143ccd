import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from rasterio import Affine

from aerialscan.geo.grid import Box, Grid
from aerialscan.geo.ground import Ground
from aerialscan.inference.tiling import Tiling

GRID = Grid(1000, 700, Affine.identity(), Ground(None, 1))
POINTS = st.tuples(st.integers(0, GRID.width), st.integers(0, GRID.height))
SHAPES = st.lists(POINTS, min_size=3, max_size=4).map(lambda xy: shapely.MultiPoint(xy).convex_hull)
POLYGONS = SHAPES.filter(lambda shape: shape.area > 0)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(POLYGONS, min_size=1, max_size=3), st.none() | POLYGONS, st.integers(40, 900))
def test_cores_cover_the_wanted_ground_once_and_on_the_stride(footprints, aoi, core_px):
    cores = Tiling(core_px, 16, 32).cores(GRID, np.array(footprints), aoi)
    wanted = shapely.union_all(footprints) & (aoi or GRID.box.polygon)
    covered = shapely.union_all([core.polygon for core in cores])
    assert (wanted - covered).area < 1e-3
    assert covered.area == sum(core.width * core.height for core in cores)
    assert all(px % 16 == 0 for core in cores for px in (core.left, core.top, core.right, core.bottom))


def test_a_core_shrinks_to_its_ground():
    footprints = np.array([shapely.box(100, 100, 150, 120), shapely.Polygon()])
    assert Tiling(512, 16, 32).cores(GRID, footprints, None) == [Box(96, 96, 160, 128)]
