import numpy as np

from aerialscan.pictures.picture import LAND
from aerialscan.results.styles.changes import COLORS, OPACITY
from tests.pictures.results import box, covered, levels, write
from tests.pictures.test_drawing import SQUARE, drawn


def test_changes_are_coloured_and_totalled_by_kind(tmp_path):
    path = write(tmp_path / "r.gpkg", "cars", [], coverage=[covered(SQUARE)])
    write(path, "changes", [box(10, 40, 30, 60), box(60, 40, 90, 60)], {"change": ["Built ", "demolished"]})
    pixels, totals = drawn(path, layers=("changes",))
    assert totals["Building changes"] == {"all": "2", "built": "400 m²", "demolished": "600 m²"}
    side = len(pixels)
    expected = [OPACITY * levels(color) + (1 - OPACITY) * levels(LAND) for color in COLORS.values()]
    np.testing.assert_allclose(pixels[side // 2, [side // 5, 3 * side // 4]], expected, atol=3)
