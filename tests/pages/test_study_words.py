import numpy as np
import pandas
import pytest
import shapely

from aerialscan.pages.study import wording
from aerialscan.pages.study.lettering import Lettering
from aerialscan.pages.study.markup import MOST_ROWS, table
from aerialscan.pages.study.names import name_field

WAYS = ["Appian Way", "Appian Way", "Fuller Pl", "Oak St"]


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            {
                "street_name": ["Appian", "Appian", "Fuller", "Oak"],
                "street_type": ["Way", "Way", "Pl", "St"],
                "id": ["Appian_Way_1", "Appian_Way_2", "Fuller_Pl_1", "Oak_St_1"],
                "roadways": "F",
                "street": WAYS,
            },
            "street",
        ),
        ({"highway": "residential", "name": ["Oak St", None, None, None], "old_name": WAYS}, "name"),
        ({"from_street": ["A St", "B St", "C St", "D St"], "st_name": WAYS}, "st_name"),
        ({"editor_name": ["Ann Lee", "Bo Li", "Cy Wu", "Di Ho"], "strassenna": WAYS}, "strassenna"),
        ({"surface": ["Asphalt", "Setts", "Gravel", "Dirt"], "nom_voie": WAYS}, "nom_voie"),
        ({"名称": ["中央通り", "中央通り", "昭和通り", "晴海通り"], "幅員": [1.0, 2, 3, 4]}, "名称"),
        ({"tekst": WAYS, "globalid": ["{AB-1}", "{AB-2}", "{AB-3}", "{AB-4}"]}, "tekst"),
        ({"highway": ["primary", "service", "residential", "track"], "oneway": "Yes"}, None),
        ({"street_id": [1, 2, 3, 4], "name": None}, None),
    ],
)
def test_the_field_of_names_is_found_whatever_it_is_called(fields, expected):
    assert name_field(pandas.DataFrame(fields, range(4)), []) == expected


def test_a_code_names_zones_that_have_no_name():
    zones = pandas.DataFrame({"shape_area": [1.5, 2.5], "geoid": ["25017353700", "25017353800"]})
    assert name_field(zones, [], accept_codes=True) == "geoid"
    assert name_field(zones, ["ward", "Shape_Area"], accept_codes=True) == "shape_area"


@pytest.mark.parametrize(
    ("written", "texts"),
    [
        (wording.count, {0: "0", 12345: "12,345"}),
        (wording.percent, {0: "0%", 0.002: "under 1%", 0.456: "46%", 0.998: "over 99%", 1.2: "120%"}),
        (wording.length, {0: "0 m", 3: "under 10 m", 123.4: "120 m", 997: "1.0 km", 123_456: "123 km"}),
        (
            wording.area,
            {0: "0 m²", 47.3: "50 m²", 14_225: "14,000 m²", 126_000: "13 hectares", 1.84e7: "18 km²"},
        ),
    ],
)
def test_figures_are_rounded_and_null_is_not_zero(written, texts):
    assert {value: written(value) for value in texts} == texts
    assert written(None) == written(np.nan) == "not known"


def test_a_large_estimate_has_two_digits():
    assert list(map(wording.estimate, (209, 198_240))) == ["209", "200,000"]


def test_a_long_table_says_what_it_leaves_out_and_keeps_its_total():
    html = table("t", "", ["a", "b"], [[f"row {n}", "1"] for n in range(MOST_ROWS + 25)], ["All", "425"])
    assert (html.count("<tr"), f"the first {MOST_ROWS} rows" in html, ">425<" in html) == (
        MOST_ROWS + 3,
        True,
        True,
    )


def test_names_stand_upright_and_never_on_each_other():
    lines = shapely.linestrings([[(380, 100), (20, 100)], [(20, 105), (370, 105)], [(20, 300), (40, 300)]])
    lettering = Lettering(400, 400)
    lettering.along_lines(np.array(["Westbound Road", "Parallel Road", "Short Lane"], object), lines)
    (text,) = lettering.texts
    assert "translate(200 100) rotate(0)" in text and "Westbound Road" in text
