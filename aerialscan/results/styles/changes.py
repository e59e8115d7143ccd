"""The style of `changes`, in colours that previews share."""

from functools import cache
from xml.etree.ElementTree import Element

from aerialscan.results.styles import qml
from aerialscan.results.styles.palette import PAPER, UNKNOWN
from aerialscan.results.styles.qml import Rule, rgba

COLORS = {"built": "#0a8cff", "demolished": "#ff2d20"}
"""Blue and red stay apart for colour-blind readers, and are stronger than any roof or lawn."""
OPACITY = 0.35
"""The roof, or the ground where it stood, must show through."""
OUTLINE_MM, CASING_MM = 0.5, 0.9


@cache
def change_style() -> str:
    rules = [
        Rule(name, f"lower(trim(\"change\")) = '{name}'", _area(color)) for name, color in COLORS.items()
    ]
    text = "format_number(\"area_m2\", 0) || ' m²'"
    return qml.document(qml.by_rules([*rules, Rule("other", "ELSE", _area(UNKNOWN))]), qml.labels(text))


def _area(color: str) -> Element:
    fill = qml.fill(rgba(color, OPACITY), rgba(PAPER), CASING_MM)
    return qml.symbol("fill", fill, qml.line(rgba(color), OUTLINE_MM))
