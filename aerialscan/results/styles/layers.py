"""The styles that depend on neither place nor CRS.

QGIS decides the order in which a file's layers are stacked, so fills are translucent, and layers
that span the scene have none.
"""

from collections.abc import Callable, Sequence
from functools import cache
from xml.etree.ElementTree import Element

from aerialscan.results.classes import Classes
from aerialscan.results.styles import palette, qml
from aerialscan.results.styles.palette import INK, PAPER, UNKNOWN, Step
from aerialscan.results.styles.qml import Rule, rgba


@cache
def surfaces(classes: Classes) -> str:
    def area(color: str) -> Element:
        return qml.symbol("fill", qml.fill(rgba(color, palette.SURFACE_OPACITY), rgba(color), 0.15))

    # As in the reader, `Street ` is a street. A class's name has no character that needs quoting.
    rules = [
        Rule(one.name, f"lower(trim(\"class\")) = '{one.name}'", area(one.color)) for one in classes.outlined
    ]
    return qml.document(qml.by_rules([*rules, Rule("other", "ELSE", area(UNKNOWN))]))


@cache
def crossings() -> str:
    paint = qml.fill(rgba(palette.CROSSING, palette.CROSSING_OPACITY), rgba(PAPER), 0.2)
    return qml.document(qml.single(qml.symbol("fill", paint)))


@cache
def coverage() -> str:
    """One outline around all the scanned ground, without the seams between its scenes."""
    # Rounding leaves hairlines between neighbours, which a tiny buffer closes.
    closed = "buffer($geometry, sqrt(area($geometry)) / 100000, 1)"
    outline = qml.symbol("fill", qml.generated(closed, *_outline(INK, 0.25, "dash")))
    return qml.document(qml.merged(qml.single(outline)))


@cache
def parking() -> str:
    rules = graded('"occupancy"', palette.OCCUPANCY, _lot, palette.UNKNOWN_OCCUPANCY)
    text = "\"cars\" || coalesce(' / ' || round(\"capacity\"), '')"
    return qml.document(qml.by_rules(rules), qml.labels(text))


@cache
def usage() -> str:
    """A place has a row for each date, one on top of the other, so this shows what they have in common."""

    def once(step: Step) -> Element:
        symbol = _lot(step)
        qml.driven(symbol[0], enabled='"date" = minimum("date")')
        return symbol

    rules = graded('"mean_cars" / "capacity"', palette.OCCUPANCY, once, palette.UNKNOWN_OCCUPANCY)
    text = "'mean ' || round(\"mean_cars\", 1) || '\\npeak ' || \"peak_cars\""
    return qml.document(qml.by_rules(rules), qml.labels(text))


@cache
def streets() -> str:
    def cased(step: Step) -> Element:
        casing = qml.line(rgba(PAPER), step.size_mm + 0.4)
        return qml.symbol("line", casing, qml.line(rgba(step.color), step.size_mm))

    rules = graded('"width_m"', palette.WIDTH_M, cased, Step(0, "width unknown", UNKNOWN, 0.5))
    text = "format_number(\"width_m\", 1) || ' m'"
    return qml.document(qml.by_rules(rules), qml.labels(text, along_line=True))


@cache
def zones() -> str:
    # `attribute` gives null for a field that is absent, where its quoted name would void the label.
    counts = (
        f"format_number(attribute('{field}'), 0) || if(round(attribute('{field}')) = 1, ' {one}', ' {many}')"
        for field, one, many in (("cars", "car", "cars"), ("population", "person", "people"))
    )
    text = f"array_to_string(array_filter(array({', '.join(counts)}), @element IS NOT NULL), '\\n')"
    return qml.document(qml.single(_outline(palette.ZONE, 0.4)), qml.labels(text, palette.ZONE))


@cache
def stays() -> str:
    def dot(step: Step) -> Element:
        return qml.symbol("marker", qml.dot(rgba(step.color), step.size_mm))

    rules = graded('"dates"', palette.DATES, dot, Step(0, "unknown", UNKNOWN, 1.8))
    return qml.document(qml.by_rules(rules))


def graded(value: str, steps: Sequence[Step], symbol: Callable[[Step], Element], other: Step) -> list[Rule]:
    limits = [f" AND {value} < {step.low}" for step in steps[1:]] + [""]
    rules = [
        Rule(step.label, f"{value} >= {step.low}{limit}", symbol(step))
        for step, limit in zip(steps, limits, strict=True)
    ]
    return [*rules, Rule(other.label, "ELSE", symbol(other))]


def _lot(step: Step) -> Element:
    return qml.symbol("fill", qml.fill(rgba(step.color, step.opacity), rgba(INK, 0.8), 0.25))


def _outline(color: str, width_mm: float, style: str = "solid") -> Element:
    """Its pale casing keeps it visible on dark imagery."""
    return qml.symbol(
        "fill", qml.line(rgba(PAPER, 0.6), width_mm + 0.4), qml.line(rgba(color), width_mm, style)
    )
