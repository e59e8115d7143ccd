"""The colours, classes and shapes that QGIS styles and previews share."""

from dataclasses import dataclass

INK = "#22272e"
PAPER = "#ffffff"
UNKNOWN = "#b9bec6"
ZONE = "#5b2a86"
CROSSING = "#ff5fa8"
CROSSING_OPACITY = 0.55
SURFACE_OPACITY = 0.6


def _mirrored(*right_side: tuple[float, float]) -> tuple[tuple[float, float], ...]:
    return (*right_side, *((-right, ahead) for right, ahead in reversed(right_side)))


# Metres (right, ahead) from a car's centre. A round nose and the windscreen show its front.
CAR_BODY = _mirrored((0.7, -2.25), (0.9, -2.0), (0.9, 1.6), (0.75, 2.05), (0.4, 2.25))
CAR_WINDSCREEN = _mirrored((0.55, 0.35), (0.72, 1.0), (0.3, 1.17))
PAINT_PATTERN = "#[0-9a-fA-F]{6}"
"""Any other `rgb`, as an analyst may leave it, is drawn as unknown."""
DARK_GLASS, PALE_GLASS = "#1d2733", "#c9dbe8"
DARK_PAINT = 0.4
"""Paint with a lower HSV value gets a pale windscreen and edge, or shadows would swallow it."""


@dataclass(frozen=True)
class Step:
    """The values from `low` up to the next step's."""

    low: float
    label: str
    color: str
    size_mm: float = 0
    opacity: float = 1


OCCUPANCY = (
    Step(0, "under 25%", "#8ec9f0", opacity=0.25),
    Step(0.25, "25–50%", "#6fa3e0", opacity=0.4),
    Step(0.5, "50–70%", "#7080d4", opacity=0.55),
    Step(0.7, "70–85%", "#7c55bd", opacity=0.65),
    Step(0.85, "85% or more", "#6e2a8f", opacity=0.75),
)
"""The emptier a lot, the more of the imagery shows through it."""
UNKNOWN_OCCUPANCY = Step(0, "unknown", UNKNOWN, opacity=0.3)
WIDTH_M = (
    Step(0, "under 5 m", "#b5e3a5", 0.5),
    Step(5, "5–7 m", "#6cc887", 0.75),
    Step(7, "7–10 m", "#27a57c", 1.0),
    Step(10, "10–15 m", "#0b7c73", 1.3),
    Step(15, "15 m or more", "#0a4f5c", 1.7),
)
DATES = (
    Step(0, "2 dates", "#ffd166", 1.8),
    Step(3, "3–4 dates", "#f3812e", 2.2),
    Step(5, "5 dates or more", "#b81d3c", 2.6),
)
