import shapely

from aerialscan import preview
from aerialscan.results.styles.footways import MARKED_CROSSING, SIDEWALK_WIDTH_M
from tests.pictures.results import box, levels, write


def test_footways_are_drawn_by_width_and_kind(tmp_path):
    lines = [shapely.LineString(box(0, north, 100, north + 5).exterior.coords[:3]) for north in (0, 30, 60)]
    fields = {"kind": ["sidewalk", "sidewalk", "Crossing"], "width_m": [1.2, 2.4, 4.0]}
    picture = preview(write(tmp_path / "r.gpkg", "footways", lines, fields), no_imagery=True, size=800)
    colors = {color for _, color in picture.crop((0, 0, 790, picture.height)).getcolors(1 << 20)}
    is_drawn = [tuple(levels(step.color)) in colors for step in (*SIDEWALK_WIDTH_M, MARKED_CROSSING)]
    assert is_drawn == [True, False, True, False, True]
