"""Adding classes to a model."""

import colorsys
import re
from collections.abc import Sequence

from aerialscan.errors import UsageError
from aerialscan.labels.class_sets import MOST_CLASSES
from aerialscan.labels.surfaces import RESERVED_NAMES
from aerialscan.results.classes import STANDARD, Classes, SurfaceClass

_FIRST_HUE, _GOLDEN_TURN = 0.48, 0.382
"""Each new class is this far round the colour wheel from the last, so that any number stay apart."""


def with_own_classes(classes: Classes, names: Sequence[str]) -> Classes:
    """A user's class has no role, and is drawn on top of the others, as a solar panel lies on its roof."""
    standard = {member.name: member for member in STANDARD}
    for given in names:
        name = given.strip().lower()
        if name in RESERVED_NAMES or name == "sealed" or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise UsageError(
                f"--classes cannot have {given!r}: use a-z, digits and _, start with a letter, "
                f"and avoid sealed, {', '.join(RESERVED_NAMES)}"
            )
        if name not in classes.names:
            own = sum(other not in standard for other in classes.names)
            top = max(member.order for member in classes) + 1
            classes = classes.plus([standard.get(name) or SurfaceClass(name, _color(own), top)])
    if len(classes) > MOST_CLASSES:
        raise UsageError(f"a model has at most {MOST_CLASSES} classes: give fewer --classes")
    return classes


def _color(number: int) -> str:
    rgb = colorsys.hsv_to_rgb((_FIRST_HUE + number * _GOLDEN_TURN) % 1, 0.8, 0.8)
    return f"#{bytes(round(255 * channel) for channel in rgb).hex()}"
