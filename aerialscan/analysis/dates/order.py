"""The order of the results, from their dates as people write them."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from aerialscan.errors import UsageError

log = logging.getLogger(__name__)

_YEAR_FIRST = ("%Y", "%Y%m", "%Y-%m", "%Y/%m", "%Y.%m", "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y_%m_%d")
_YEAR_LAST = ("%m/%Y", "%m-%Y", "%m.%Y", "%d.%m.%Y")
_MONTH_NAMED = ("%b %Y", "%B %Y", "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y")
_PLAIN = (*_YEAR_FIRST, *_YEAR_LAST, *_MONTH_NAMED)
_DAY_FIRST = (*_PLAIN, "%d/%m/%Y", "%d-%m-%Y")
_MONTH_FIRST = (*_PLAIN, "%m/%d/%Y", "%m-%d-%Y")
_TIMES = ("", " %H:%M", "T%H:%M", " %H:%M:%S", "T%H:%M:%S")


def by_date(paths: Sequence[Path], dates: Sequence[object] | None) -> dict[str, Path]:
    """The files by the name of their date, earliest first. Names that are not dates keep their order."""
    if len(paths) < 2:
        raise UsageError("give the results of two or more dates")
    if dates is None:
        return {str(number): path for number, path in enumerate(paths, 1)}
    names = [str(date).strip() for date in dates]
    if len(names) != len(paths) or len(set(names)) != len(names) or not all(names):
        raise UsageError(
            f"--dates needs {len(paths)} different names, one for each file, such as 2021-04-12,2023-05-02"
        )
    path_of = dict(zip(names, paths, strict=True))
    return {name: path_of[name] for name in _in_order(tuple(names))}


def _in_order(names: tuple[str, ...]) -> tuple[str, ...]:
    orders = set()
    for formats in (_DAY_FIRST, _MONTH_FIRST):
        moments = {name: moment for name in names if (moment := _moment(name, formats))}
        if len(moments) == len(names):
            orders.add(tuple(sorted(names, key=moments.__getitem__)))
    if len(orders) < 2:
        return orders.pop() if orders else names
    doubt = f"--dates {','.join(names)} has one order if the day comes first, and another if the month does"
    if names not in orders:
        raise UsageError(f"{doubt}: write the year first, as in 2024-04-12")
    log.warning("%s. The order that you gave is kept", doubt)
    return names


def _moment(name: str, formats: Sequence[str]) -> datetime | None:
    with suppress(ValueError):
        moment = datetime.fromisoformat(name)
        return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    for time in _TIMES:
        for day in formats:
            with suppress(ValueError):
                return datetime.strptime(name, day + time).replace(tzinfo=UTC)
    return None
