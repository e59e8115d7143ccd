"""What labels allow, on an image of ten upright strips, each 1.5 m wide."""

import geopandas
import numpy as np
import pytest
import rasterio

from aerialscan.errors import DataError
from aerialscan.labels.folders import Folder
from aerialscan.labels.masks import CROSSING, NO_CROSSING, UNKNOWN
from aerialscan.labels.surfaces import labelled_surfaces
from aerialscan.results.classes import FORMAT_1, STANDARD, SurfaceClass
from tests.support import picture

OWN = STANDARD.plus([SurfaceClass("pool", "#00ffff", 6), SurfaceClass("solar", "#000080", 7)])
EVERY = set(OWN.names)


@pytest.fixture
def folder(tmp_path):
    picture().crop(0, 0, 100, 20).save(tmp_path / "a.tif")
    return tmp_path


def draw(folder, *strips, name="labels.gpkg", layer="surfaces"):
    """Each strip is a list of the classes that are drawn on it."""
    rows = [(index, one) for index, names in enumerate(strips) for one in names]
    boxes = [picture().crop(10 * index, 0, 10 * index + 10, 20).outline for index, _ in rows]
    frame = geopandas.GeoDataFrame({"class": [one for _, one in rows]}, geometry=boxes, crs=picture().crs)
    frame.to_file(folder / name, layer=layer)


def mask(folder, *values, name="a.mask.tif", **tags):
    strips = np.repeat(np.array([*values, *[255] * (10 - len(values))], np.uint8), 10)
    with rasterio.open(picture().holding(np.tile(strips, (1, 20, 1))).save(folder / name), "r+") as file:
        file.update_tags(**tags)


def labels_of(folder, classes=OWN, extra=None):
    return next(labelled_surfaces(Folder(folder), classes, extra))


def strips(labels):
    return labels.allowed(labels.patch.grid)[10, 5::10]


def allowed(folder, classes=OWN, extra=None):
    labels = labels_of(folder, classes, extra)
    return [set(np.array(classes.names)[row]) for row in labels.sets.members(strips(labels))]


def test_ground_may_be_what_a_source_never_uses(folder):
    draw(folder, ["street"], ["building"], [], ["background"])
    rest = {"background", "paving", "pool", "solar"}
    assert allowed(folder)[:4] == [{"street"}, {"building", "pool", "solar"}, rest, rest]
    labels = labels_of(folder)
    assert labels.sets.stated(strips(labels))[:4].tolist() == [1, 4, 0, 0]
    draw(folder, ["street"], ["building"], [], ["paving"], ["solar"])
    assert allowed(folder)[1:5] == [{"building", "pool"}, {"background", "pool"}, {"paving"}, {"solar"}]


def test_who_draws_only_pools_says_only_where_there_are_none(folder):
    draw(folder, ["Pool"], [], ["background"])
    assert allowed(folder)[:3] == [{"pool"}, EVERY - {"pool"}, {"background", "paving", "solar"}]


def test_drawn_pools_narrow_a_mask_and_do_not_replace_it(folder):
    mask(folder, 0, 0, 1, 4, 253)
    draw(folder, ["pool"])
    assert allowed(folder)[:4] == [{"pool"}, {"background", "solar"}, {"street"}, {"building", "solar"}]
    labels = labels_of(folder)
    assert strips(labels)[4] == labels.sets.paved


def test_polygons_stack_by_their_classes_order(folder):
    draw(folder, ["solar", "building"], ["street", "parking"], ["paving", "paved"], ["parking", "paving"])
    assert allowed(folder)[:4] == [{"solar"}, {"street"}, {"paving"}, {"parking"}]


def test_a_model_without_paving_reads_it_as_background(folder):
    classes = FORMAT_1.plus(OWN.members[-2:])
    mask(folder, 5, 6, 7, 1)
    assert allowed(folder, classes)[:3] == [{"background"}, {"pool"}, {"solar"}]
    draw(folder, [], ["paving"], ["street"])
    assert allowed(folder, classes)[1] == {"background", "pool", "solar"}


def test_a_mask_that_a_scan_wrote_is_read_by_its_own_classes(folder):
    mask(folder, 5, 0, AERIALSCAN_CLASSES=",".join([*FORMAT_1.names, "solar"]))
    assert allowed(folder)[0] == {"solar"}


def test_paved_is_told_from_the_rest_of_a_source_of_buildings(folder):
    mask(folder, 253, 254, 255, LABELLED_CLASSES="4")
    labels = labels_of(folder, STANDARD)
    assert (strips(labels)[:3] == labels.sets.paved).tolist() == [True, False, False]
    assert allowed(folder, STANDARD)[:2] == [set(STANDARD.names) - {"building"}] * 2


def test_a_masks_background_may_be_paving_unless_the_folder_sets_it_apart(folder):
    mask(folder, 0, 1)
    assert allowed(folder, STANDARD)[0] == {"background", "paving"}
    picture().crop(0, 0, 100, 20).save(folder / "b.tif")
    mask(folder, 253, name="b.mask.tif")
    assert allowed(folder, STANDARD)[0] == {"background"}


def test_a_roof_of_the_mask_need_not_be_drawn_again(folder, tmp_path_factory):
    mask(folder, 4, 254, 4, LABELLED_CLASSES="4")
    draw(extra := tmp_path_factory.mktemp("extra"), [], [], ["street"], name="A.gpkg")
    assert allowed(folder, FORMAT_1, extra)[:3] == [{"building"}, {"background"}, {"street"}]


def test_thirty_classes(folder):
    classes = STANDARD.plus(SurfaceClass(f"crop{n}", "#00ff00", 6) for n in range(24))
    draw(folder, ["crop23"], ["paved"], [], ["ignore"])
    every = set(classes.names)
    assert allowed(folder, classes)[:4] == [{"crop23"}, every - {"building"}, every - {"crop23"}, every]
    labels = labels_of(folder, classes)
    assert labels.allowed(labels.patch.read(0.3)[0])[5, 7] == labels.sets.paved


def test_classes_that_the_model_lacks_are_refused(folder):
    draw(folder, ["Pool"])
    with pytest.raises(DataError, match="labels.gpkg has the unknown class 'Pool'"):
        labels_of(folder, STANDARD)
    mask(folder, 0, 8)
    with pytest.raises(DataError, match="a.mask.tif has the value 8"):
        labels_of(folder)


def crossings(folder):
    labels = labels_of(folder)
    return labels.crossings(labels.patch.grid)[10, 5::10].tolist()


def test_crossings_from_a_mask(folder):
    mask(folder, 255, 1, 1, 4, 253)
    mask(folder, 1, 0, name="a.crossings.mask.tif")
    assert crossings(folder)[:5] == [CROSSING, NO_CROSSING, UNKNOWN, NO_CROSSING, UNKNOWN]
    assert allowed(folder)[0] == {"street"}


def test_drawn_crossings(folder):
    draw(folder, ["street"], ["street"], ["ignore"])
    assert crossings(folder)[:4] == [UNKNOWN, UNKNOWN, UNKNOWN, NO_CROSSING]
    draw(folder, ["street"], ["street"], ["ignore"], ["crossing"])
    draw(folder, ["any"], layer="Crossings")
    assert crossings(folder)[:4] == [CROSSING, NO_CROSSING, UNKNOWN, CROSSING]
    assert labels_of(folder).kinds["drawn"][10, 35] == 1 << OWN.value("street")


def test_who_draws_only_crossings_says_nothing_of_the_rest(folder):
    draw(folder, ["crossing"])
    assert crossings(folder)[:2] == [CROSSING, NO_CROSSING]
    assert allowed(folder)[:2] == [{"street"}, EVERY]
