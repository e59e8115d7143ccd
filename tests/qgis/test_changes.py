import pytest

from aerialscan.results.styles.changes import COLORS, OPACITY
from aerialscan.results.styles.palette import UNKNOWN
from tests.pictures.results import write
from tests.qgis.test_layers import assert_fills, cells, render_cells

pytestmark = pytest.mark.qgis


def test_changes_have_a_colour_a_kind(qgis, tmp_path):
    fields = {"change": ["Built ", "demolished", None], "area_m2": [56.0, 126.0, None]}
    path = write(tmp_path / "r.gpkg", "changes", cells(3), fields)
    assert_fills(render_cells(qgis, path, "changes", 3), [*COLORS.values(), UNKNOWN], OPACITY)
