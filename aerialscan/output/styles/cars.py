"""The style of `cars`: dots from afar, and from near a car of true size and heading.

The car is a polygon in the layer's coordinates, not a turned marker. QGIS then reprojects it like
any other shape, so it lies on the imagery whatever the project's CRS.
"""

from collections.abc import Sequence
from functools import lru_cache

from aerialscan.output.styles import palette, qml
from aerialscan.output.styles.metres import Metres

DOTS_FROM_SCALE = 2500
_PAINT = f"coalesce(nullif(\"rgb\", ''), '{palette.UNKNOWN}')"
_GLASS = (
    f"if(color_part({_PAINT}, 'value') < {100 * palette.DARK_PAINT:g}, "
    f"'{palette.PALE_GLASS}', '{palette.DARK_GLASS}')"
)


@lru_cache(maxsize=64)
def car_style(metres: Metres, has_scale: bool) -> str:
    """Without a CRS, QGIS has no map scale to go by. The dot then stays, and the car grows over it."""
    near = f'"orientation" IS NOT NULL AND @map_scale < {DOTS_FROM_SCALE}' if has_scale else "true"
    far = f"NOT coalesce({near}, false)" if has_scale else "true"
    ink = qml.rgba(palette.INK)
    dot = qml.dot(qml.rgba(palette.UNKNOWN), 1.5 if has_scale else 1.2)
    body = qml.driven(qml.fill(qml.rgba(palette.UNKNOWN), ink, 0.15), fillColor=_PAINT)
    glass = qml.driven(qml.part("SimpleFill", color=ink, outline_style="no"), fillColor=_GLASS)
    symbol = qml.symbol(
        "marker",
        qml.driven(dot, fillColor=_PAINT, enabled=far),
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
