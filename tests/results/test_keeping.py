"""We replace only what we wrote, as we wrote it, and we name what has gone stale."""

import pyogrio
import pytest
import rasterio
import rasterio.shutil
import shapely

from aerialscan.errors import OutputError
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.layer import Covered
from aerialscan.results.reader import ResultFile
from tests.results.packages import ours, points, query, write
from tests.support import layer, layers, picture


@pytest.fixture
def path(tmp_path):
    return tmp_path / "r.gpkg"


@pytest.mark.parametrize(
    ("table", "written"), [("parking", "parking"), ("Cars", "cars"), ("coverage", "cars")]
)
def test_a_raster_is_never_replaced(path, table, written):
    scene = picture().crop(0, 0, 64, 64).save(path.with_name("a.tif"))
    rasterio.shutil.copy(scene, path, "GPKG", RASTER_TABLE=table)
    before = path.read_bytes()
    for attempt in (lambda: GeoPackage(path).check([written], overwrite=True), lambda: write(path, written)):
        with pytest.raises(OutputError, match=f"has a raster named {table.lower()}"):
            attempt()
    assert path.read_bytes() == before
    write(path, "zones")
    with rasterio.open(path) as raster:
        assert (raster.shape, len(layer(path, "zones"))) == ((64, 64), 3)


def test_a_view_is_never_replaced(path):
    write(path, "cars")
    query(path, "CREATE VIEW zones AS SELECT * FROM cars")
    with pytest.raises(OutputError, match="has a view named zones"):
        write(path, "zones")


@pytest.mark.parametrize("name", ["zones", "Zones", "coverage"])
def test_an_analysts_own_layer_is_kept_with_all_that_belongs_to_it(path, name, caplog):
    write(path, "stays")
    points(5).to_file(path, layer=name, layer_metadata={"by": "the survey"}, GEOMETRY_NAME="shape", FID="key")
    style = f"INSERT INTO layer_styles (f_table_name, styleQML, useAsDefault) VALUES ('{name}', 'mine', 1)"
    query(path, style, f"CREATE VIEW total AS SELECT sum(n) FROM {name}")
    written, kept = "cars" if name == "coverage" else "zones", f"{name.lower()}_kept"
    with pytest.raises(OutputError, match=f"--overwrite, which keeps your {name.lower()} as {kept}"):
        GeoPackage(path).check([written], overwrite=False)

    assert write(path, written) == {name.lower(): kept}
    assert f"is your own, so it is kept as {kept}" in caplog.text
    assert pyogrio.read_dataframe(path, kept, bbox=(1.5, 0, 9, 9))["n"].tolist() == [2, 3, 4]
    assert pyogrio.read_info(path, kept)["layer_metadata"] == {"by": "the survey"}
    assert query(path, "SELECT * FROM total") == [(10,)]
    assert query(path, "SELECT f_table_name FROM layer_styles WHERE styleQML = 'mine'") == [(kept,)]
    assert query(path, f"SELECT styleName FROM layer_styles WHERE f_table_name = '{name.lower()}'") == [
        ("aerialscan",)
    ]
    assert write(path, written) == {}


def test_a_broken_view_does_not_stop_a_layer_from_being_kept(path):
    points(5).to_file(path, layer="zones")
    query(path, "CREATE VIEW broken AS SELECT * FROM deleted")
    assert write(path, "zones") == {"zones": "zones_kept"}
    assert query(path, "SELECT count(*) FROM zones_kept JOIN rtree_zones_kept_geom ON id = fid") == [(5,)]


def test_a_plain_table_is_kept(path):
    write(path, "cars")
    query(path, "CREATE TABLE parking AS SELECT 'fees' AS note", "CREATE TABLE parking_kept AS SELECT 1")
    assert write(path, "parking") == {"parking": "parking_kept_2"}
    assert query(path, "SELECT * FROM parking_kept_2") == [("fees",)]


@pytest.mark.parametrize(
    "edit",
    [
        "DELETE FROM cars WHERE fid = 2",
        "UPDATE cars SET color = 'red' WHERE fid = 2",
        "UPDATE cars SET score = score + 1e-15",
        "UPDATE cars SET geom = (SELECT geom FROM cars WHERE fid = 1) WHERE fid = 3",
        "INSERT INTO cars (color) VALUES (NULL)",
        "ALTER TABLE cars ADD COLUMN checked BOOLEAN",
        "ALTER TABLE cars RENAME COLUMN color TO colour",
        "UPDATE gpkg_geometry_columns SET srs_id = 4326 WHERE table_name = 'cars'",
    ],
)
def test_our_layer_is_kept_once_it_is_edited(path, edit, caplog):
    write(path, "cars")
    edited = query(path, edit, "SELECT * FROM cars")
    assert write(path, ours("cars", 7)) == {"cars": "cars_kept"}
    assert "cars was changed after aerialscan wrote it, so it is kept as cars_kept" in caplog.text
    assert (query(path, "SELECT * FROM cars_kept"), len(layer(path, "cars"))) == (edited, 7)
    assert {("cars",), ("cars_kept",)} <= set(query(path, "SELECT f_table_name FROM layer_styles"))


@pytest.mark.parametrize(
    "harmless",
    [
        "VACUUM",
        "PRAGMA journal_mode = WAL",
        "CREATE INDEX by_color ON cars (color)",
        "UPDATE layer_styles SET styleQML = 'mine'",
        "UPDATE gpkg_contents SET last_change = '2099-01-01T00:00:00.000Z', min_x = NULL",
        "ALTER TABLE coverage ADD COLUMN note TEXT",
    ],
)
def test_what_changes_no_feature_is_no_edit(path, harmless, caplog):
    write(path, "cars", "parking")
    query(path, harmless)
    assert (write(path, "cars"), caplog.text) == ({}, "")


def test_edited_rows_of_coverage_are_kept_when_their_own_layer_is_replaced(path):
    write(path, "cars")
    query(path, "ALTER TABLE coverage ADD COLUMN note TEXT", "UPDATE coverage SET note = 'cloud'")
    assert write(path, "surfaces") == write(path, "surfaces") == {}
    assert write(path, "cars") == {"coverage": "coverage_kept"}
    assert layer(path, "coverage_kept")[["layer", "note"]].values.tolist() == [["cars", "cloud"]]
    assert layer(path, "coverage_kept").area.tolist() == [81]


def test_coverage_follows_its_only_layer_from_pixels_to_a_map(path):
    write(path, ours("cars", crs=None))
    write(path, "cars")
    coverage = layer(path, "coverage")
    assert (coverage.crs, coverage.area.tolist()) == ("EPSG:32632", [81])


def test_crossings_go_with_the_surfaces_that_they_were_scanned_with(path):
    write(path, "surfaces", "crossings")
    write(path, "cars")
    assert "crossings" in layers(path)
    write(path, "surfaces")
    assert layers(path) == {"cars", "surfaces", "coverage"}
    points(2).to_file(path, layer="crossings")
    write(path, "surfaces")
    assert sum(len(layer(path, name)) for name in layers(path) if "crossings" in name) == 2


def stale(path):
    return [str(name) for name in ResultFile(path).stale()]


def test_stale_layers_are_named_in_any_order_of_verbs(path, caplog):
    write(path, "surfaces")
    write(path, "parking", "streets", "zones")
    write(path, "usage", "stays")
    assert (stale(path), caplog.text) == ([], "")
    write(path, "cars")
    assert "stale: parking, streets, zones" in caplog.messages[-1]
    write(path, "parking", "streets")
    assert (stale(path), "stale: zones." in caplog.messages[-1]) == (["zones"], True)
    write(path, "zones")
    write(path, "cars")
    assert stale(path) == [], "the same cars again"
    query(path, "DELETE FROM surfaces WHERE fid = 1")
    assert stale(path) == ["parking", "streets", "zones"]


def test_an_analysts_own_layer_is_never_stale(path):
    points(2).to_file(path, layer="zones")
    write(path, "cars")
    assert stale(path) == []


def test_ground_beyond_the_reach_of_the_coverages_crs_has_no_shape(path):
    write(path, "cars")
    far = Covered(shapely.box(99, 0, 99.01, 0.01), "b.tif", "b.tif")
    write(path, ours("surfaces", crs="EPSG:4326", coverage=[far]))
    assert [row.geometry is None for row in ResultFile(path).coverage()] == [False, True]
