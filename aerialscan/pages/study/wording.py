"""Figures in words, no finer than they are known. None and NaN are "not known", and never zero."""

import math
import re
from collections.abc import Callable, Iterable
from functools import wraps

UNKNOWN = "not known"
_ISO_DATE = re.compile(r"(\d{4})(?:-(0[1-9]|1[0-2])(?:-(\d\d)(?:T[\d:]+Z)?)?)?")
_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def is_known(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _if_known(written: Callable[[float], str]) -> Callable[[float | None], str]:
    @wraps(written)
    def wrapper(value: float | None) -> str:
        return written(value) if value is not None and is_known(value) else UNKNOWN

    return wrapper


@_if_known
def count(number: float) -> str:
    return f"{number:,.0f}"


def estimate(number: float) -> str:
    """For a sentence. From a thousand on, it has two digits."""
    return count(float(f"{number:.2g}") if number >= 1000 else number)


def counted(number: float, noun: str) -> str:
    return f"{count(number)} {noun}" if number == 1 else f"{count(number)} {noun}s"


@_if_known
def percent(share: float) -> str:
    """It says none or all only where that is so."""
    if 0 < share <= 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


@_if_known
def length(length_m: float) -> str:
    """The ends of a kerb or a sidewalk are known to a few metres."""
    if 0 < length_m <= 5:
        return "under 10 m"
    if round(length_m, -1) < 1000:
        return f"{round(length_m, -1):.0f} m"
    return f"{length_m / 1000:,.1f} km" if length_m < 100_000 else f"{length_m / 1000:,.0f} km"


@_if_known
def width(width_m: float) -> str:
    """In the steps of 0.2 m in which sidewalks are measured."""
    return f"{round(width_m * 5) / 5:.1f} m"


@_if_known
def area(area_m2: float) -> str:
    """To two digits, since outlines are a few per cent off."""
    if area_m2 <= 5:
        return "under 10 m²" if area_m2 > 0 else "0 m²"
    rounded_m2 = float(f"{round(area_m2, -1):.2g}")
    if rounded_m2 < 100_000:
        return f"{rounded_m2:,.0f} m²"
    return f"{rounded_m2 / 1e4:,g} hectares" if rounded_m2 < 1e6 else f"{rounded_m2 / 1e6:,g} km²"


def date(iso: str) -> str:
    """As "17 May 2024", "May 2024" or "2024", in any locale. Other text stays as it is."""
    if not (parts := _ISO_DATE.fullmatch(iso)):
        return iso
    year, month, day = parts.groups()
    return " ".join(filter(None, (day and day.lstrip("0"), month and _MONTHS[int(month) - 1], year)))


def listed(items: Iterable[str]) -> str:
    """As "a, b and c"."""
    *first, last = items
    return f"{', '.join(first)} and {last}" if first else last


def were(number: float) -> str:
    return "was" if number == 1 else "were"
