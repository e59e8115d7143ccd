"""How real QGIS draws `kerbs`."""

import pytest
import shapely

from aerialscan.results.styles.kerbs import KERB_OCCUPANCY, NO_OCCUPANCY
from tests.pictures.results import painted, point, write
from tests.qgis.test_layers import render_cells

pytestmark = pytest.mark.qgis


def test_kerbs_are_coloured_by_occupancy_and_labelled_with_their_counts(qgis, tmp_path):
    lines = [shapely.LineString([point(25 * i + 12.5, 1), point(25 * i + 12.5, 24)]) for i in range(6)]
    parked = [0, 3, 5, 8, 11, 0]
    fields = {"parked": parked, "spaces": [10] * 5 + [0], "occupancy": [n / 10 for n in parked[:5]] + [None]}
    render = render_cells(qgis, write(tmp_path / "r.gpkg", "kerbs", lines, fields), "kerbs", 6)
    across = render.pixels[90].reshape(6, 100, 3)
    assert all(painted(row[50], step.color, 12) for row, step in zip(across, KERB_OCCUPANCY, strict=False))
    assert painted(across[5, 50], NO_OCCUPANCY.color, 60)  # so thin that its casing shows through
    assert set(render.labels) == {"0 / 10", "3 / 10", "5 / 10", "8 / 10", "11 / 10"}
