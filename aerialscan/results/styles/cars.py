"""The style of `cars`: dots from afar, and from near a car of true size and heading.

The car is a polygon in the layer's coordinates, not a turned marker. QGIS then reprojects it like
any other shape, so it lies on the imagery whatever the project's CRS.
"""

from collections.abc import Sequence
from functools import lru_cache

from aerialscan.results.styles import palette, qml
from aerialscan.results.styles.metres import Metres

DOTS_FROM_SCALE = 2000
_PAINT = f"if(regexp_match(\"rgb\", '^{palette.PAINT_PATTERN}$'), \"rgb\", '{palette.UNKNOWN}')"
_IS_DARK = f"color_part({_PAINT}, 'value') < {100 * palette.DARK_PAINT:g}"
_GLASS = f"if({_IS_DARK}, '{palette.PALE_GLASS}', '{palette.DARK_GLASS}')"
_EDGE = f"if({_IS_DARK}, '{palette.PAPER}', '{palette.INK}')"
_DOT_MM = "coalesce(clamp(0.7, 1.5 * sqrt(3000 / @map_scale), 1.5), 1.5)"
"""Smaller from afar, or a city's cars would hide the city."""


@lru_cache(maxsize=64)
def car_style(metres: Metres, has_scale: bool) -> str:
    """Without a CRS, QGIS has no map scale to go by. The dot then stays, and the car grows over it."""
    near = f'"orientation" IS NOT NULL AND @map_scale < {DOTS_FROM_SCALE}' if has_scale else "true"
    far = f"NOT coalesce({near}, false)" if has_scale else "true"
    # The layer tree's icon is drawn without a feature, and would show these two as squares over the dot.
    clear = qml.rgba(palette.INK, 0)
    dot = qml.dot(qml.rgba(palette.UNKNOWN), 1.5 if has_scale else 1.2)
    shrinking = {"size": _DOT_MM, "outlineWidth": f"{_DOT_MM} / 10"} if has_scale else {}
    body = qml.driven(qml.fill(clear, clear, 0.15), fillColor=_PAINT, outlineColor=_EDGE)
    glass = qml.driven(qml.part("SimpleFill", color=clear, outline_style="no"), fillColor=_GLASS)
    symbol = qml.symbol(
        "marker",
        qml.driven(dot, fillColor=_PAINT, enabled=far, **shrinking),
        qml.driven(qml.generated(_polygon(palette.CAR_BODY, metres), body), enabled=near),
        qml.driven(qml.generated(_polygon(palette.CAR_WINDSCREEN, metres), glass), enabled=near),
    )
    return qml.document(qml.single(symbol))


def _polygon(corners: Sequence[tuple[float, float]], metres: Metres) -> str:
    sin, cos = 'sin(radians("orientation"))', 'cos(radians("orientation"))'
    steps = {
        "ahead_x": f"{sin} * {metres.east_x} + {cos} * {metres.north_x}",
        "ahead_y": f"{sin} * {metres.east_y} + {cos} * {metres.north_y}",
        "right_x": f"{cos} * {metres.east_x} - {sin} * {metres.north_x}",
        "right_y": f"{cos} * {metres.east_y} - {sin} * {metres.north_y}",
    }
    points = ",\n".join(
        f"  make_point({right} * @right_x + {ahead} * @ahead_x, {right} * @right_y + {ahead} * @ahead_y)"
        for right, ahead in (*corners, corners[0])
    )
    variables = "".join(f"with_variable('{name}', {value},\n" for name, value in steps.items())
    shape = f"translate(make_polygon(make_line(\n{points}\n)), $x, $y)"
    return f'if("orientation" IS NULL, NULL,\n{variables}{shape}{")" * len(steps)})'
