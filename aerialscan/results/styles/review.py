"""The style of `review`: the errors stand out, and the cars that were confirmed stay small."""

from functools import cache

from aerialscan.results.styles import qml
from aerialscan.results.styles.palette import PAPER, UNKNOWN

_DOTS = (
    ("missed car", "\"verdict\" = 'missed'", "#ffd400", 3.0),
    ("false or counted twice", "\"verdict\" IN ('false', 'twice')", "#ff3d3d", 3.0),
    ("confirmed car", "\"verdict\" = 'car'", PAPER, 1.4),
    ("could not tell", "ELSE", UNKNOWN, 2.2),
)
"""Label, filter, colour and size in millimetres."""


@cache
def review_style() -> str:
    rules = [
        qml.Rule(label, condition, qml.symbol("marker", qml.dot(qml.rgba(color), size_mm)))
        for label, condition, color, size_mm in _DOTS
    ]
    return qml.document(qml.by_rules(rules))
