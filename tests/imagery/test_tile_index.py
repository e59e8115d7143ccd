"""Tile indexes, and the two formats that hold tiles in SQLite."""

import sqlite3
from contextlib import closing
from pathlib import Path

import geopandas
import numpy as np
import pytest
import rasterio
import rasterio.shutil
import shapely

import aerialscan
from aerialscan.errors import AerialscanError
from aerialscan.imagery.area import PlacedArea
from aerialscan.imagery.sources import Source
from aerialscan.imagery.tile_index import expanded
from tests.imagery.reading import as_read, opened
from tests.support import TOWN, agreement, assert_same_cars, layer, picture, run

WEST = shapely.box(500010, 5399900, 500072, 5399990)
"""It ends on the border between the two tiles."""


@pytest.fixture
def index(tmp_path):
    tiles = {
        "tiles/west.tif": picture().crop(0, 0, 480, 720),
        "tiles\\east.tif": picture().crop(480, 0, 960, 720),
    }
    for name, tile in tiles.items():
        tile.save(tmp_path / name.replace("\\", "/"))

    def write(name, crs="EPSG:32632", field="location", **options):
        rows = {field: list(tiles), "year": [2024, 2019]}
        frame = geopandas.GeoDataFrame(rows, geometry=[t.outline for t in tiles.values()], crs=picture().crs)
        frame.to_crs(crs).to_file(tmp_path / name, **options)
        return tmp_path / name

    return write


def names(path, area=None):
    return [source.name for source in expanded([Source(str(path))], area)]


def test_an_index_is_one_mosaic_with_one_result(index, tmp_path):
    run("cars", index("city.gti.gpkg"))
    whole = aerialscan.find_cars(picture().save(tmp_path / "whole.tif"))
    assert_same_cars(layer(tmp_path / "city.results.gpkg", "cars"), whole)
    assert set(layer(tmp_path / "city.results.gpkg", "coverage")["source"]) == {
        "tiles/west.tif",
        "tiles/east.tif",
    }


def test_only_the_tiles_that_the_area_touches_are_opened(index, tmp_path):
    path = index("city.shp")
    (tmp_path / "tiles" / "east.tif").unlink()
    assert set(aerialscan.find_cars(path, aoi=WEST.bounds)["scene"]) == {"west.tif"}
    assert "east.tif does not exist" in run("cars", path, status=1).output
    with pytest.raises(AerialscanError, match="city.shp lies outside --aoi"):
        aerialscan.find_cars(path, aoi=(0, 0, 9, 9))


@pytest.mark.parametrize("name", ["a.shp", "a.gpkg", "a.fgb", "a.geojson"])
@pytest.mark.parametrize("area_crs", [None, "EPSG:32632"])
def test_an_index_may_be_in_another_crs(index, name, area_crs):
    assert names(index(name, "EPSG:4326"), PlacedArea([WEST.buffer(-1)], area_crs)) == ["west.tif"]


def test_gtis_settings_say_where_the_paths_are_and_what_lies_on_top(index, tmp_path):
    assert names(index("a.gpkg")) == ["east.tif", "west.tif"]
    settings = {"LOCATION_FIELD": "file", "SORT_FIELD": "year"}
    assert names(index("b.gti.gpkg", field="file", layer_metadata=settings)) == ["west.tif", "east.tif"]
    (xml := tmp_path / "c.gti").write_text(
        "<GDALTileIndexDataset><IndexDataset>a.gpkg</IndexDataset><Filter>year &lt; 2020</Filter>"
        "</GDALTileIndexDataset>"
    )
    assert names(xml) == names(f"GTI:{xml}") == ["east.tif"]


def test_other_vectors_are_refused(index):
    with pytest.raises(AerialscanError, match="neither a raster nor a tile index"):
        aerialscan.find_cars(index("a.shp", field="street"))


@pytest.mark.parametrize(("driver", "table"), [("MBTiles", "tiles"), ("GPKG", "town")])
def test_tiles_in_sqlite_give_the_same_cars_and_a_missing_one_is_no_imagery(
    driver, table, tmp_path, cars_of_town
):
    path = Path(tmp_path, f"town.{driver.lower()}")
    options = {"ZOOM_LEVEL_STRATEGY": "UPPER"} if driver == "MBTiles" else {}
    rasterio.shutil.copy(TOWN, path, driver, TILE_FORMAT="JPEG", QUALITY=90, **options)
    assert agreement(aerialscan.find_cars(path), cars_of_town).f1 >= 0.95
    pixel_m = opened(path).pixel_m
    before = np.sum(as_read(path, pixel_m)[..., 3] > 0)
    with closing(sqlite3.connect(path)) as database, database:
        inner = f"SELECT min(tile_column) + 1, min(tile_row) + 1 FROM {table}"
        database.execute(f"DELETE FROM {table} WHERE (tile_column, tile_row) = ({inner})")
    assert before - np.sum(as_read(path, pixel_m)[..., 3] > 0) == pytest.approx(256**2, rel=0.05)
