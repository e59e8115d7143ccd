import numpy as np
import pytest
import shapely
from affine import Affine

from aerialscan.errors import AerialscanError
from aerialscan.geo.grid import Grid
from aerialscan.geo.ground import LON_LAT, Ground, reproject, world_width

NEAR, FAR = shapely.box(9, 48, 9.1, 48.1), shapely.box(99, 1, 99.1, 1.1)
ACROSS_THE_ANTIMERIDIAN = {
    "UTM": Grid(960, 720, Affine(0.15, 0, 819_717, 0, -0.15, 8_140_148), Ground.of("EPSG:32760")),
    "past 180°": Grid(960, 720, Affine(1e-6, 0, 179.9995, 0, -1e-6, -16.8), Ground.of("EPSG:4326")),
    "web mercator": Grid(
        960, 720, Affine(0.15, 0, -20_037_570, 0, -0.15, -1_897_500), Ground.of("EPSG:3857")
    ),
}


def test_a_place_beyond_a_crs_is_an_error_or_none_but_never_infinity():
    with pytest.raises(AerialscanError, match="beyond where WGS 84 / UTM zone 32N"):
        reproject(np.array([NEAR, FAR]), LON_LAT, "EPSG:32632")
    near, far = reproject(np.array([NEAR, FAR]), LON_LAT, "EPSG:32632", lenient=True)
    assert near.bounds[0] == pytest.approx(500_000)
    assert far is None
    assert reproject(FAR, LON_LAT, "EPSG:32632", lenient=True) is None


@pytest.mark.parametrize(
    ("crs", "width"),
    [
        ("EPSG:4326", 360),
        ("EPSG:4807", 400),
        ("EPSG:3857", 40_075_016.7),
        ("EPSG:32632", None),
        ("EPSG:3031", None),
        ("EPSG:2154", None),
    ],
)
def test_world_width(crs, width):
    assert world_width(crs) == pytest.approx(width)


@pytest.mark.parametrize("name", ACROSS_THE_ANTIMERIDIAN)
@pytest.mark.parametrize("crs", [LON_LAT, "EPSG:3857", "EPSG:32701"])
def test_an_outline_across_the_antimeridian_is_whole_and_comes_back(name, crs):
    grid = ACROSS_THE_ANTIMERIDIAN[name]
    left, _, right, _ = grid.outline(crs).bounds
    assert right - left < (0.01 if crs == LON_LAT else 200)
    assert grid.to_pixels(grid.outline(crs), crs).hausdorff_distance(grid.box.polygon) < 0.01
