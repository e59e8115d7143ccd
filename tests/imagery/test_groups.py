from dataclasses import replace

import numpy as np
import pytest
from rasterio import Affine

from aerialscan.imagery.groups import common_crs, repeated_ground, touching_groups
from tests.imagery.reading import opened
from tests.support import picture

TOWN = picture().crop(0, 0, 600, 400)
FIELD = TOWN.holding(np.random.default_rng(0).integers(120, 126, TOWN.pixels.shape, np.uint8))


@pytest.fixture
def scenes(tmp_path):
    return lambda *pictures: [opened(p.save(tmp_path / f"{n}.tif")) for n, p in enumerate(pictures)]


def at(x, y, crs):
    return replace(TOWN, transform=Affine(0.15, 0, x, 0, -0.15, y), crs=crs)


def quarters(scene):
    return [scene.crop(x, y, x + 300, y + 200) for x in (0, 300) for y in (0, 200)]


def blanked(where):
    pixels = TOWN.pixels.copy()
    pixels[:, where] = 0
    return TOWN.holding(pixels)


UPPER = np.triu(np.ones((400, 600), bool))
DATES = {
    "twins": [TOWN, TOWN],
    "tiles over a whole": [*quarters(FIELD), TOWN],
    "a whole over tiles": [TOWN, *quarters(FIELD)],
    "a small old corner": [TOWN, FIELD.crop(0, 0, 150, 150)],
    "another CRS": [TOWN, replace(other := FIELD.warped("EPSG:4326", 0.2), pixels=other.pixels[:3])],
}
ONE_DATE = {
    "tiles": quarters(TOWN),
    "halves of one extent": [blanked(UPPER), blanked(~UPPER)],
    "a narrow last tile": [TOWN.crop(0, 0, 590, 400), TOWN.crop(520, 0, 600, 400)],
    "tiles that overlap by half": [TOWN.crop(x, y, x + 400, y + 266) for x in (0, 200) for y in (0, 133)],
    "an inset on top": [FIELD.crop(0, 0, 150, 150), TOWN],
    "a blank twin": [TOWN, TOWN.holding(TOWN.pixels * 0)],
}


@pytest.mark.parametrize("case", DATES | ONE_DATE)
def test_dates_are_told_by_the_imagery_that_is_hidden(scenes, case):
    assert bool(repeated_ground(scenes(*(DATES | ONE_DATE)[case]))) == (case in DATES)


def test_tiles_touch_also_where_the_first_scenes_crs_does_not_reach(scenes):
    given = scenes(TOWN, *quarters(at(500_000, 200_000, "EPSG:32647")))
    assert touching_groups(given) == [given[:1], given[1:]]
    assert common_crs(given) == "EPSG:4326"
    assert common_crs(given[1:]) == given[1].grid.ground.crs


def test_the_next_zone_shares_the_first_scenes_crs(scenes):
    given = scenes(TOWN, at(300_000, 5_400_000, "EPSG:32633"))
    assert common_crs(given) == given[0].grid.ground.crs


def test_a_scene_across_the_antimeridian_does_not_touch_its_whole_latitude(scenes):
    in_africa = replace(TOWN, transform=Affine(1.4e-6, 0, 30, 0, -1.4e-6, -16.8), crs="EPSG:4326")
    assert len(touching_groups(scenes(in_africa, at(819_740, 8_140_148, "EPSG:32760")))) == 2
