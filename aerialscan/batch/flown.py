"""When a scene was flown, as the user or the file's tags say."""

import datetime
import re
from contextlib import closing, suppress

from aerialscan.errors import SceneError, UsageError
from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.scene import Scene

_TAGS = (
    *("FLOWN", "DATEFLOWN", "FLIGHTDATE", "ACQUISITIONDATETIME", "ACQUISITIONDATE", "DATEACQUIRED"),
    *("CAPTUREDATE", "EXIFDATETIMEORIGINAL", "NITFIDATIM", "TIFFTAGDATETIME"),
)
"""In capitals alone, the most telling first. The last may also be when the file was saved."""
_DAY = re.compile(r"\s*(\d{4})[-:/.]?(\d\d)[-:/.]?(\d\d)")


def checked_date(given: object) -> str:
    """A day, a month or a year, as ISO 8601 writes it."""
    text = given.strftime("%Y-%m-%d") if isinstance(given, datetime.date) else str(given).strip()
    if re.fullmatch(r"\d{4}(-\d\d?){0,2}", text):
        parts = [int(part) for part in text.split("-")]
        with suppress(ValueError):
            datetime.date(*[*parts, 1, 1][:3])
            return "-".join(f"{part:02}" for part in parts)
    raise UsageError(f"--flown {given} is no date: give one such as 2024-05-17, 2024-05 or 2024")


def date_in_tags(scene: Scene) -> str | None:
    if scene.extract:
        return None  # A service has no tags.
    tags: dict[str, str] = {}
    with (
        suppress(SceneError),
        closing(Datasets()) as datasets,
        datasets.borrow(scene.source, scene.settings, exclusive=False) as dataset,
    ):
        # For IMAGERY, GDAL looks for a dozen vendors' sidecars, which a server would be asked for.
        for domain in (None, "EXIF") if scene.storage.remote else (None, "EXIF", "IMAGERY"):
            with suppress(UnicodeError):
                tags |= {
                    re.sub("[^A-Z]", "", name.upper()): text for name, text in dataset.tags(ns=domain).items()
                }
    for name in _TAGS:
        if day := _DAY.match(tags.get(name, "")):
            with suppress(ValueError):
                return datetime.date(*map(int, day.groups())).isoformat()
    return None
