"""The style of `kerbs`: lines coloured by how full they are."""

from functools import cache
from xml.etree.ElementTree import Element

from aerialscan.results.styles import qml
from aerialscan.results.styles.layers import graded
from aerialscan.results.styles.palette import INK, UNKNOWN, Step

KERB_OCCUPANCY = (
    Step(0, "under 25%", "#fff3c4", 0.8),
    Step(0.25, "25–50%", "#fed16e", 0.9),
    Step(0.5, "50–70%", "#fd9a3c", 1.0),
    Step(0.7, "70–85%", "#f0552b", 1.1),
    Step(0.85, "85% or more", "#c4102f", 1.2),
)
"""The limits of the lots' steps, in warm colours that stand apart from the streets' greens."""
NO_OCCUPANCY = Step(0, "none or unknown", UNKNOWN, 0.4)
CASING_MM = 0.3


@cache
def kerb_style() -> str:
    def cased(step: Step) -> Element:
        casing = qml.line(qml.rgba(INK), step.size_mm + CASING_MM)
        return qml.symbol("line", casing, qml.line(qml.rgba(step.color), step.size_mm))

    rules = graded('"occupancy"', KERB_OCCUPANCY, cased, NO_OCCUPANCY)
    text = """if("spaces" > 0 OR "parked" > 0, "parked" || coalesce(' / ' || "spaces", ''), NULL)"""
    return qml.document(qml.by_rules(rules), qml.labels(text, along_line=True))
