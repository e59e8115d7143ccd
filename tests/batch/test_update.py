"""`scan --update`, on a painted city of 3 × 3 tiles with models that need no network."""

import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import date
from pathlib import Path

import numpy as np
import pandas
import pyogrio
import pytest
import rasterio
import shapely
from geopandas.testing import assert_geodataframe_equal
from rasterio import Affine, features
from shapely import box

import aerialscan
from aerialscan.api import scans
from aerialscan.errors import UsageError
from aerialscan.inference import plans, windows
from aerialscan.results.geopackage.rows import add_spatial_functions, blobs
from aerialscan.surfaces import sheets
from aerialscan.surfaces import task as surface_task
from tests.batch.spots import Spots, damage_the_middle
from tests.support import Picture, layer, layers, run
from tests.surfaces.painted import CRS, OWN, PIXEL_M, SOUTH, WEST, placed

TILES = Path("tiles")
TILE_PX, TILE_M = 200, 50
STREETS = box(-9, 70, 160, 80) | box(20, -9, 30, 160) | box(120, -9, 130, 160)
HOUSES = [box(5, 10, 15, 25), box(42, 30, 62, 42), box(135, 110, 145, 130), box(90, 95, 112, 115)]
SCANNED = ("cars", "surfaces", "crossings")


def city(*more, cars=()):
    transform = Affine(PIXEL_M, 0, WEST, 0, -PIXEL_M, SOUTH + 3 * TILE_M)
    pixels = np.full((3, 3 * TILE_PX, 3 * TILE_PX), 40, np.uint8)
    for shape, name in [(STREETS, "street"), *((house, "building") for house in HOUSES), *more]:
        features.rasterize([(placed(shape), 40 + 20 * OWN.value(name))], out=pixels[0], transform=transform)
    features.rasterize([(placed(box(48, 70, 53, 80)), 250)], out=pixels[1], transform=transform)
    for col, row in [*((col, 290) for col in range(30, 600, 60)), (100, 60), (500, 60), (500, 540), *cars]:
        pixels[:2, row, col] = 255, 0
    return Picture(pixels, transform, CRS)


def save(picture, *places, **profile):
    for col, row in places or np.ndindex(3, 3):
        tile = picture.crop(col * TILE_PX, row * TILE_PX, (col + 1) * TILE_PX, (row + 1) * TILE_PX)
        tile.save(TILES / f"{col}{row}.tif", **profile)


def rebuilt():
    """The north-east tile, with a wider street, another house and another car."""
    save(
        city((box(115, 120, 135, 140), "street"), (box(103, 130, 112, 145), "building"), cars=[(440, 30)]),
        (2, 0),
    )


@pytest.fixture(autouse=True)
def small_windows(no_network, monkeypatch):
    monkeypatch.setattr(scans, "car_task", lambda options: replace(Spots.of(options), core_px=96))
    monkeypatch.setattr(surface_task, "_CORE_PX", 96)
    monkeypatch.setattr(plans, "_LONGEST_UNANCHORED_M", 100)
    monkeypatch.setattr(sheets, "SHEET_CELLS", 160)
    save(city())


def scan(output="city.gpkg", **options):
    (outcome,) = aerialscan.scan(
        "tiles", output, **{"update": True, "measure": False, "threads": 2} | options
    )
    return outcome


def share_scanned(outcome):
    return 1 - outcome.windows_reused / outcome.windows


def assert_is_fresh(**options):
    scan("fresh.gpkg", update=False, overwrite=True, **options)
    for name in SCANNED:
        assert_geodataframe_equal(layer("city.gpkg", name), layer("fresh.gpkg", name))
    ours, fresh = (layer(path, "coverage").drop(columns="scanned") for path in ("city.gpkg", "fresh.gpkg"))
    assert_geodataframe_equal(ours, fresh)


def edit(*statements):
    with closing(sqlite3.connect("city.gpkg")) as db, db:
        add_spatial_functions(db)
        for statement, *values in (each if isinstance(each, tuple) else (each,) for each in statements):
            db.execute(statement, values)


def key_at(name, x, y):
    frame = pyogrio.read_dataframe("city.gpkg", layer=name, fid_as_index=True)
    (key,) = frame.index[frame.distance(placed(shapely.Point(x, y))) < 0.5]
    return int(key)


def blob(shape):
    return next(blobs(np.array([placed(shape)]), 32632))


def at(frame, x, y):
    return frame[frame.distance(placed(shapely.Point(x, y))) < 0.5]


def test_scan_gives_the_layers_of_the_separate_commands():
    scan(update=False)
    for verb in ("cars", "segment"):
        run(verb, "tiles", "-o", "apart.gpkg")
    for name in SCANNED:
        assert_geodataframe_equal(layer("city.gpkg", name), layer("apart.gpkg", name))
    surfaces = layer("city.gpkg", "surfaces")
    assert surfaces["class"].value_counts().to_dict() == {"building": 4, "street": 1}
    assert surfaces["area_m2"].max() == pytest.approx((STREETS & box(0, 0, 150, 150)).area, rel=0.01)
    assert len(layer("city.gpkg", "crossings")) == 1


def test_a_replaced_tile_is_all_that_is_scanned():
    scan(update=False)
    assert share_scanned(scan()) == 0
    rebuilt()
    assert 0 < share_scanned(scan()) < 0.25
    assert len(at(layer("city.gpkg", "cars"), 110, 142.5)) == 1
    assert_is_fresh()


@pytest.mark.parametrize("pixel_m", [PIXEL_M, PIXEL_M / 3, 0.2])
def test_tiles_come_and_go_at_the_top_left(pixel_m):
    shutil.rmtree("tiles")
    rng, side = np.random.default_rng(0), round(160 * PIXEL_M / pixel_m) + 2
    for col, row in np.ndindex(5, 2):
        pixels = np.kron(
            rng.choice([40, 60, 100], (1, 4, 4)),
            np.ones((3, 1, 1)).repeat(side // 4 + 1, 1).repeat(side // 4 + 1, 2),
        )
        transform = Affine(pixel_m, 0, WEST + col * side * pixel_m, 0, -pixel_m, SOUTH - row * side * pixel_m)
        Picture(np.uint8(pixels[:, :side, :side]), transform, CRS).save(TILES / f"{col}{row}.tif")
    scan()
    for name in ("00.tif", "01.tif"):
        shutil.move(f"tiles/{name}", name)
    assert share_scanned(scan()) < 0.35
    assert_is_fresh()
    shutil.move("00.tif", "tiles")
    assert share_scanned(scan()) < 0.35
    assert_is_fresh()


def test_a_retouch_of_one_pixel_is_seen_but_not_a_copy():
    big = city().holding(np.tile(city().pixels, (1, 1, 3)))
    shutil.rmtree("tiles")
    path = big.save(TILES / "a.tif")
    count = scan().totals.features["cars"]
    path.write_bytes(path.read_bytes())
    assert share_scanned(scan()) == 0
    with rasterio.open(path, "r+") as file:
        file.write(np.uint8([[[255]], [[0]], [[0]]]), window=((33, 34), (777, 778)))
    assert scan().totals.features["cars"] == count + 1


def test_a_changed_setting_scans_what_it_must():
    scan()
    assert share_scanned(scan(min_area=190)) == 0
    assert len(layer("city.gpkg", "surfaces")) == 4
    assert_is_fresh(min_area=190)
    assert share_scanned(scan(threshold=0.7)) == 0.5


def test_a_stopped_scan_shows_nothing_and_is_resumed():
    def stop(share):
        if share > 0.8:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        scan(update=False, on_progress=stop)
    assert not Path("city.gpkg").exists()
    assert share_scanned(scan()) < 0.15
    assert_is_fresh()


def test_a_missing_or_damaged_cache_only_costs_time():
    scan()
    for entry in sorted(Path("city.gpkg.cache").iterdir())[::2]:
        entry.write_bytes(entry.read_bytes()[:-9])
    assert 0 < share_scanned(scan()) < 1
    shutil.rmtree("city.gpkg.cache")
    assert share_scanned(scan()) == 1
    assert_is_fresh()


def test_the_cache_keeps_two_runs_and_the_users_files():
    folder = Path("city.gpkg.cache")
    scan()
    (folder / "notes.txt").touch()
    counts = [len(list(folder.iterdir()))]
    for _ in range(2):
        scan(threshold=0.7)
        counts.append(len(list(folder.iterdir())))
    assert counts[0] == counts[2] < counts[1]


def test_a_damaged_tile_leaves_the_result_and_is_scanned_once_mended():
    scan()
    before = layer("city.gpkg", "cars")
    noise = np.random.default_rng(0).integers(40, 60, (3, TILE_PX, TILE_PX), np.uint8)
    damage_the_middle(TILES / "00.tif", city().crop(0, 0, TILE_PX, TILE_PX).holding(noise))
    run("scan", "tiles", "-o", "city.gpkg", "--update", "--no-measure", status=1)
    assert_geodataframe_equal(layer("city.gpkg", "cars"), before)
    save(city(), (0, 0))
    assert share_scanned(scan()) == 0


def test_corrections_stay_on_untouched_ground_and_are_set_aside_on_the_rest(caplog):
    scan()
    edit(
        "ALTER TABLE cars ADD COLUMN note TEXT",
        ("DELETE FROM cars WHERE fid IN (?, ?)", key_at("cars", 7.5, 77.5), key_at("cars", 125, 135)),
        ("UPDATE cars SET note = 'taxi' WHERE fid = ?", key_at("cars", 22.5, 77.5)),
        ("UPDATE cars SET geom = ? WHERE fid = ?", blob(shapely.Point(40, 72)), key_at("cars", 37.5, 77.5)),
        (
            "INSERT INTO cars (geom, note) VALUES (?, 'west'), (?, 'east')",
            *map(blob, shapely.points([(9, 9), (140, 140)])),
        ),
        ("UPDATE surfaces SET class = 'paving' WHERE fid = ?", key_at("surfaces", 10, 20)),
        ("DELETE FROM surfaces WHERE fid = ?", key_at("surfaces", 50, 35)),
    )
    rebuilt()
    for _ in range(2):  # the second finds nothing to do
        scan()
        cars, surfaces = layer("city.gpkg", "cars"), layer("city.gpkg", "surfaces")
        assert [len(at(cars, *xy)) for xy in ((7.5, 77.5), (37.5, 77.5), (140, 140))] == [0, 0, 0]
        assert [len(at(cars, *xy)) for xy in ((40, 72), (125, 135), (110, 142.5))] == [1, 1, 1]
        assert sorted(cars["note"].dropna()) == ["taxi", "west"]
        assert len(cars) == 14
        assert surfaces["class"].value_counts().to_dict() == {"building": 3, "paving": 1, "street": 1}
        assert layers("city.gpkg") == {*SCANNED, "coverage", "cars_kept"}
    kept = layer("city.gpkg", "cars_kept")
    assert kept["aerialscan_correction"].tolist() == ["deleted or moved", "edited or added"]
    assert at(kept, 140, 140)["note"].tolist() == ["east"]
    assert "2 of your corrections to cars" in caplog.text
    scan("fresh.gpkg")
    streets = (
        frame[frame["class"] == "street"].geometry.item()
        for frame in (surfaces, layer("fresh.gpkg", "surfaces"))
    )
    assert shapely.equals_exact(*streets)
    scan(update=False, overwrite=True)
    assert "taxi" in layer("city.gpkg", "cars_kept_2")["note"].tolist()


def test_an_edited_street_keeps_its_edit_and_takes_in_the_new_ground():
    scan()
    lay_by = box(60, 60, 80, 72)
    street = shapely.affinity.translate(
        at(layer("city.gpkg", "surfaces"), 25, 75).geometry.item(), -WEST, -SOUTH
    )
    edit(
        "ALTER TABLE surfaces ADD COLUMN name TEXT",
        (
            "UPDATE surfaces SET geom = ?, name = 'Main' WHERE fid = ?",
            blob(street | lay_by),
            key_at("surfaces", 25, 75),
        ),
    )
    rebuilt()
    scan()
    scan("fresh.gpkg")
    ours, fresh = (at(layer(path, "surfaces"), 25, 75) for path in ("city.gpkg", "fresh.gpkg"))
    assert (layer("city.gpkg", "surfaces")["class"] == "street").sum() == 1
    assert ours["name"].item() == "Main"
    assert (ours.geometry.item() ^ (fresh.geometry.item() | placed(lay_by))).area < 5
    assert ours["area_m2"].item() == pytest.approx(ours.area.item(), rel=0.002)
    assert layer("city.gpkg", "surfaces_kept").within(placed(box(100, 100, 150, 150)).buffer(0.01)).all()


def test_corrections_survive_a_layer_saved_anew_and_a_lost_cache():
    scan()
    for name in ("cars", "surfaces"):
        frame = layer("city.gpkg", name)
        frame = frame.drop(at(frame, 7.5, 77.5 if name == "cars" else 20).index)[::-1]
        pyogrio.write_dataframe(frame, "city.gpkg", layer=name, promote_to_multi=name == "surfaces")
    shutil.rmtree("city.gpkg.cache")
    rebuilt()
    scan()
    assert layers("city.gpkg") == {*SCANNED, "coverage"}
    assert (len(layer("city.gpkg", "cars")), len(layer("city.gpkg", "surfaces"))) == (13, 5)


def test_a_corrected_place_stays_as_the_area_grows():
    scan(measure=True, aoi=placed(box(0, 0, 100, 150)))
    edit(("UPDATE cars SET place = 'roof' WHERE fid = ?", key_at("cars", 22.5, 77.5)))
    scan(measure=True)
    cars = layer("city.gpkg", "cars")
    assert at(cars, 22.5, 77.5)["place"].item() == "roof"
    assert cars["place"].count() == len(cars) == 13
    assert not any("kept" in name for name in layers("city.gpkg"))


def test_an_edited_result_of_cars_is_kept_whole():
    run("cars", "tiles", "-o", "city.gpkg")
    edit("DELETE FROM cars WHERE fid = 1")
    scan()
    assert len(layer("city.gpkg", "cars_kept")) == len(layer("city.gpkg", "cars")) - 1


def test_coverage_says_when_each_scene_was_flown_and_scanned():
    with rasterio.open("tiles/00.tif", "r+") as file:
        file.update_tags(TIFFTAG_DATETIME="2024:01:02 03:04:05", Acquisition_Date="2023-05-17T10:00")
    with rasterio.open("tiles/01.tif", "r+") as file:
        file.update_tags(TIFFTAG_DATETIME="2022:04:30 03:04:05")
    scan()
    assert layer("city.gpkg", "coverage")["flown"].count() == 4
    edit("UPDATE coverage SET scanned = '2001-01-01T00:00:00Z'")
    rebuilt()
    scan(flown=date(2025, 6, 1))
    rows = layer("city.gpkg", "coverage").drop_duplicates("scene").set_index("scene")
    assert rows["flown"][["00.tif", "01.tif", "20.tif"]].tolist() == [
        "2023-05-17",
        "2022-04-30",
        "2025-06-01",
    ]
    assert rows.index[pandas.to_datetime(rows["scanned"]).dt.year > 2001].tolist() == ["20.tif"]


@pytest.mark.parametrize(
    "wrong",
    [
        {"output": "results/"},
        {"overwrite": True},
        {"flown": "17.5.2024"},
        {"flown": "2024-13"},
        {"model": "own.onnx"},
        {"grid_m": 50},
        {"measure": True, "grid_m": -1},
        {"update": False, "output": "results/", "measure": True, "grid_m": 50, "population": 9},
    ],
    ids=str,
)
def test_a_wrong_call_scans_nothing(wrong, monkeypatch):
    monkeypatch.delattr(windows, "scan_window")
    with pytest.raises(UsageError):
        scan(**wrong)
