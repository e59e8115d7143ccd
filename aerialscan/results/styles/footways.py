"""The style of `footways`: sidewalks coloured by their width, and crossings in the colour of their layer."""

from functools import cache
from xml.etree.ElementTree import Element

from aerialscan.results.styles import qml
from aerialscan.results.styles.layers import graded
from aerialscan.results.styles.palette import CROSSING, PAPER, UNKNOWN, Step

SIDEWALK_WIDTH_M = (
    Step(0, "under 1.5 m", "#4a0d8c", 0.6),
    Step(1.5, "1.5–2 m", "#3a4fd6", 0.6),
    Step(2, "2–3 m", "#1e90e8", 0.6),
    Step(3, "3 m or more", "#2fd0e8", 0.6),
)
"""The narrowest are the darkest. Blues stand apart from the streets' greens and the kerbs' reds."""
UNKNOWN_WIDTH = Step(0, "width unknown", UNKNOWN, 0.4)
MARKED_CROSSING = Step(0, "crossing", CROSSING, 0.6)
CASING_MM = 0.3
CROSSING_KIND, SIDEWALK_KIND = "crossing", "sidewalk"


@cache
def footway_style() -> str:
    def cased(step: Step) -> Element:
        casing = qml.line(qml.rgba(PAPER), step.size_mm + CASING_MM)
        return qml.symbol("line", casing, qml.line(qml.rgba(step.color), step.size_mm))

    is_crossing = f"lower(trim(\"kind\")) = '{CROSSING_KIND}'"
    rules = graded(f'if({is_crossing}, NULL, "width_m")', SIDEWALK_WIDTH_M, cased, UNKNOWN_WIDTH)
    rules.insert(-1, qml.Rule(MARKED_CROSSING.label, is_crossing, cased(MARKED_CROSSING)))
    return qml.document(qml.by_rules(rules))
