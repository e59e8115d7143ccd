"""Seeded properties of pixel, map and true north."""

import numpy as np
import pyproj
import pytest
import shapely
from rasterio import Affine

from aerialscan.geo.grid import Grid, cores
from aerialscan.geo.ground import LON_LAT, Ground, angle_between
from aerialscan.labels.cars import from_up

GEOD = pyproj.Geod(ellps="WGS84")
PLACES = [  # CRS, longitude, latitude, and about how many units make a metre
    ("EPSG:4326", 170, -62, 1e-5),
    ("EPSG:3857", 25, 67, 2.5),
    ("EPSG:2263", -74, 40.7, 3.3),
    ("EPSG:31467", 11, 50, 1),
    ("EPSG:32632", 30, 60, 1),
    ("EPSG:2053", 29, -26, 1),
    ("EPSG:3031", 120, -72, 1),
]


@pytest.fixture(
    params=[(place, seed) for place in PLACES for seed in range(3)], ids=lambda p: f"{p[0][0]}-{p[1]}"
)
def case(request):
    (crs, lon, lat, unit), seed = request.param
    rng = np.random.default_rng(seed)
    origin = pyproj.Transformer.from_crs(LON_LAT, crs, always_xy=True).transform(lon, lat)
    size = unit * rng.uniform(0.02, 0.35, 2) * rng.choice([-1, 1], 2)
    transform = Affine.translation(*origin) @ Affine.rotation(rng.uniform(0, 360)) @ Affine.scale(*size)
    return Grid(1000, 800, transform, Ground.of(crs)), rng.uniform(0, 800, (20, 2)), rng.uniform(0, 360, 20)


def lon_lat(grid, xy):
    return shapely.get_coordinates(grid.to_map(shapely.points(xy), LON_LAT)).T


def test_pixels_come_back_from_any_map(case):
    grid, xy, _ = case
    back = grid.to_pixels(grid.to_map(shapely.points(xy), LON_LAT), LON_LAT)
    np.testing.assert_allclose(shapely.get_coordinates(back), xy, atol=0.1)


def test_azimuths_are_those_of_the_geodesic(case):
    grid, xy, angle = case
    ahead = xy + 20 * np.column_stack([np.sin(np.radians(angle)), -np.cos(np.radians(angle))])
    azimuth = grid.azimuth_deg(*xy.T, angle)
    assert angle_between(azimuth, GEOD.inv(*lon_lat(grid, xy), *lon_lat(grid, ahead))[0]).max() < 0.01
    assert angle_between(from_up(azimuth, grid), angle).max() < 0.1


def test_sizes_are_ground_metres(case):
    grid, *_ = case
    middle = np.array([(500, 400)] * 2)
    across = GEOD.inv(*lon_lat(grid, middle), *lon_lat(grid, middle + 100 * np.eye(2)))[2]
    np.testing.assert_allclose(grid.pixel_m, across / 100, rtol=1e-4)
    area = grid.ground.area_m2(np.array([grid.outline(grid.ground.crs)]))
    np.testing.assert_allclose(area, abs(GEOD.geometry_area_perimeter(grid.outline(LON_LAT))[0]), rtol=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_cores_tile_the_grid_on_the_stride(seed):
    width, height, size, context = np.random.default_rng(seed).integers(1, (900, 900, 20, 8)).tolist()
    grid = Grid(width, height, Affine.identity(), Ground(None, 1))
    owners = np.zeros((height, width), int)
    for core in cores(grid, 16 * size, 16, 16 * context):
        assert not core.empty
        assert core.left % 16 == core.top % 16 == core.right % 16 == core.bottom % 16 == 0
        owners[core.within(grid.box)] += 1
    assert (owners == 1).all()
