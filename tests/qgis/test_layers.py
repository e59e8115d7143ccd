"""How real QGIS draws the other layers, and whose style it finds."""

import numpy as np
import pytest
import shapely

from aerialscan.results.styles import palette
from tests.pictures.results import COLORS, RED, WITH_POOLS, box, covered, levels, painted, point, write
from tests.support import layers

pytestmark = pytest.mark.qgis

MAGENTA = "#ff00ff"


def cells(count):
    """Squares in a row, 100 pixels apart in `render_cells`."""
    return [box(25 * index + 2, 2, 25 * index + 23, 23) for index in range(count)]


def render_cells(qgis, path, layer, count):
    return qgis.render(path, [layer], box(0, 0, 25 * count, 25).bounds, (100 * count, 100))


def assert_fills(render, colors, opacity):
    """Sampled below the middle, where a label may be."""
    expected = [opacity * levels(color) + (1 - opacity) * 255 for color in colors]
    np.testing.assert_allclose(render.pixels[82, 50::100], expected, atol=3)


def assert_steps(render, steps):
    expected = [step.opacity * levels(step.color) + (1 - step.opacity) * 255 for step in steps]
    np.testing.assert_allclose(render.pixels[82, 50::100], expected, atol=3)


def test_surfaces_have_a_colour_a_class_and_a_legend(qgis, tmp_path):
    path = write(tmp_path / "r.gpkg", "surfaces", cells(4), {"class": list(COLORS)})
    assert_fills(render_cells(qgis, path, "surfaces", 4), COLORS.values(), palette.SURFACE_OPACITY)
    legend = qgis.call("legend", path=path, name="surfaces")
    assert legend == [*map(list, COLORS.items()), ["other", palette.UNKNOWN]]


def test_classes_are_the_models_own_in_any_letter_case(qgis, tmp_path):
    coverage = [covered(*cells(1), classes=WITH_POOLS)]
    path = write(
        tmp_path / "r.gpkg", "surfaces", cells(3), {"class": ["pool", " Street", "PAVING"]}, coverage=coverage
    )
    colors = ["#00c8ff", COLORS["street"], "#c3b8a8"]
    assert_fills(render_cells(qgis, path, "surfaces", 3), colors, palette.SURFACE_OPACITY)


def test_crossings_have_a_colour_of_their_own(qgis, tmp_path):
    path = write(tmp_path / "r.gpkg", "crossings", cells(1))
    assert_fills(render_cells(qgis, path, "crossings", 1), [palette.CROSSING], palette.CROSSING_OPACITY)


def test_odd_classes_stay_text_and_stay_visible(qgis, tmp_path):
    classes = [None, "Grünfläche", "x' OR 'a' = 'a", "[% 'street' %]", '<rule filter="true"/>']
    path = write(tmp_path / "r.gpkg", "surfaces", cells(5), {"class": classes})
    assert_fills(render_cells(qgis, path, "surfaces", 5), [palette.UNKNOWN] * 5, palette.SURFACE_OPACITY)


def test_parking_is_shaded_by_occupancy(qgis, tmp_path):
    fields = {
        "cars": [0, 5, 12, 15, 17, 24, 3],
        "capacity": [20] * 6 + [None],
        "occupancy": [0, 0.25, 0.6, 0.75, 0.85, 1.2, None],
    }
    render = render_cells(qgis, write(tmp_path / "r.gpkg", "parking", cells(7), fields), "parking", 7)
    assert_steps(render, [*palette.OCCUPANCY, palette.OCCUPANCY[-1], palette.UNKNOWN_OCCUPANCY])
    assert palette.OCCUPANCY[0].opacity <= 0.3, "an empty lot shows the imagery"
    assert (np.diff(render.pixels[82, 50:500:100].sum(-1)) < 0).all(), "fuller is darker"
    assert set(render.labels) == {"0 / 20", "5 / 20", "12 / 20", "15 / 20", "17 / 20", "24 / 20", "3"}


def test_labels_are_bold_enough_to_read(qgis, tmp_path):
    path = write(
        tmp_path / "r.gpkg", "parking", cells(1), {"cars": [4], "capacity": [88], "occupancy": [0.0]}
    )
    assert (render_cells(qgis, path, "parking", 1).pixels[35:65, 20:80].max(-1) < 110).sum() > 25


def test_streets_are_darker_and_thicker_by_width(qgis, tmp_path):
    lines = [shapely.LineString([point(25 * i + 12.5, 1), point(25 * i + 12.5, 24)]) for i in range(6)]
    path = write(tmp_path / "r.gpkg", "streets", lines, {"width_m": [3.0, 5, 8.25, 12, 30, None]})
    render = render_cells(qgis, path, "streets", 6)
    across = render.pixels[90].reshape(6, 100, 3)
    colors = [*(step.color for step in palette.WIDTH_M), palette.UNKNOWN]
    assert all(painted(row[50], color, 12) for row, color in zip(across, colors, strict=True))
    widths_px = [(255 - row[40:60, 0]).sum() / (255 - row[50, 0]) for row in across[:5]]
    assert (np.diff(widths_px) > 0.5).all()
    assert set(render.labels) == {"3.0 m", "5.0 m", "8.3 m", "12.0 m", "30.0 m"}


def test_usage_shows_each_place_once_by_its_mean(qgis, tmp_path):
    fields = {
        "date": ["May", "May", "May", *["[% 1 + 1 %]"] * 3],
        "capacity": [10, 10, None] * 2,
        "mean_cars": [1.5, 9.0, 2.0] * 2,
        "peak_cars": [2, 10, 3] * 2,
    }
    render = render_cells(qgis, write(tmp_path / "r.gpkg", "usage", cells(3) * 2, fields), "usage", 3)
    assert_steps(render, [palette.OCCUPANCY[0], palette.OCCUPANCY[-1], palette.UNKNOWN_OCCUPANCY])
    assert render.labels == ["mean 1.5\npeak 2", "mean 2\npeak 3", "mean 9\npeak 10"]


def test_stays_are_coloured_by_their_number_of_dates(qgis, tmp_path):
    path = write(tmp_path / "r.gpkg", "stays", shapely.centroid(cells(4)), {"dates": [2, 4, 9, None]})
    expected = [levels(color) for color in (*(step.color for step in palette.DATES), palette.UNKNOWN)]
    np.testing.assert_allclose(render_cells(qgis, path, "stays", 4).pixels[50, 50::100], expected, atol=3)


@pytest.mark.parametrize(
    ("fields", "labels"),
    [
        ({"cars": [1, 1200], "population": [2.6, None]}, ["1 car\n3 people", "1,200 cars"]),
        ({"cars": [0, 7], "name": ["[% 6 * 7 %]", "<b>Old Town</b>"]}, ["0 cars", "7 cars"]),
        ({"building_m2": [5.0, 6.0]}, []),
    ],
)
def test_zones_are_outlines_labelled_with_what_was_measured(qgis, tmp_path, fields, labels):
    render = render_cells(qgis, write(tmp_path / "r.gpkg", "zones", cells(2), fields), "zones", 2)
    assert_fills(render, [palette.PAPER] * 2, 1)
    assert painted(render.pixels, palette.ZONE, 70)[90:94, 20:80].any()
    assert render.labels == labels


def test_coverage_hides_nothing(qgis, tmp_path):
    path = write(tmp_path / "r.gpkg", "cars", [point(9, 9)], {"rgb": [RED]}, coverage=[covered(*cells(1))])
    pixels = render_cells(qgis, path, "coverage", 1).pixels
    assert (pixels[15:85, 15:85] == 255).all()
    assert (pixels[5:11, 15:85] < 200).any()


def test_coverage_shows_no_seams_between_scenes(qgis, tmp_path):
    tiles = [covered(box(2, 2, 12.5, 23), "a.tif"), covered(box(12.500001, 2, 23, 23), "b.tif")]
    path = write(tmp_path / "r.gpkg", "cars", [], coverage=tiles)
    pixels = render_cells(qgis, path, "coverage", 1).pixels
    assert (pixels[15:85, 15:85] == 255).all()
    assert (pixels[5:11, 15:45] < 200).any() and (pixels[5:11, 55:85] < 200).any()


def test_opening_and_restyling_is_no_edit_but_drawing_is(qgis, tmp_path):
    path = write_street(tmp_path / "r.gpkg")
    qgis.call("save_style", path=path, name="surfaces", style="mine", color=MAGENTA, as_default=True)
    render_cells(qgis, path, "surfaces", 1)
    assert layers(write_street(path, overwrite=True)) == {"surfaces"}

    qgis.call("add_feature", path=path, name="surfaces", wkt=cells(2)[1].wkt, fields={"class": "street"})
    assert layers(write_street(path, overwrite=True)) == {"surfaces", "surfaces_kept"}
    qgis.call("add_feature", path=path, name="surfaces_kept", wkt=cells(3)[2].wkt, fields={})
    assert_fills(render_cells(qgis, path, "surfaces_kept", 3), [MAGENTA] * 3, 1)


def write_street(path, overwrite=False):
    return write(path, "surfaces", cells(1), {"class": ["street"]}, overwrite=overwrite)


@pytest.mark.parametrize("style", ["mine", "aerialscan"], ids=["beside-ours", "over-ours"])
def test_default_saved_in_qgis_is_kept_by_overwrite(qgis, tmp_path, style):
    path = write_street(tmp_path / "r.gpkg")
    qgis.call("save_style", path=path, name="surfaces", style=style, color=MAGENTA, as_default=True)
    write_street(path, overwrite=True)
    assert_fills(render_cells(qgis, path, "surfaces", 1), [MAGENTA], 1)
    assert qgis.call("styles", path=path, name="surfaces") == sorted({"aerialscan", style})


def test_second_style_saved_in_qgis_is_kept_and_stays_second(qgis, tmp_path):
    path = write_street(tmp_path / "r.gpkg")
    qgis.call("save_style", path=path, name="surfaces", style="print", color=MAGENTA, as_default=False)
    write_street(path, overwrite=True)
    assert_fills(render_cells(qgis, path, "surfaces", 1), [COLORS["street"]], palette.SURFACE_OPACITY)
    assert qgis.call("styles", path=path, name="surfaces") == ["aerialscan", "print"]
