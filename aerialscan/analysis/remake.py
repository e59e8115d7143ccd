"""What an earlier run of `measure` left: each of its layers is made again, or named."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from aerialscan.analysis.inputs.options import ZoneOptions
from aerialscan.analysis.inputs.supplied import short_name
from aerialscan.errors import UsageError
from aerialscan.geo.vectors import Vectors
from aerialscan.results.contract import PARKING, ZONES, LayerSpec
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)

_OPTIONS = {
    "lots": "--lots",
    "zones": "--zones",
    "grid_m": "--grid",
    "population": "--population",
    "people_per_m2": "--people-per-m2",
}
"""For each stored setting."""


def lots_settings(lots: Sequence[Vectors]) -> dict:
    return {"lots": [short_name(given) for given in lots]}


def zone_settings(zoning: ZoneOptions) -> dict:
    given = {"grid_m": zoning.grid_m, "population": zoning.population, "people_per_m2": zoning.people_per_m2}
    return {
        "zones": [short_name(each) for each in zoning.zones],
        **{
            key: value if value is None or isinstance(value, str) else float(value)
            for key, value in given.items()
        },
    }


def earlier_grid(file: ResultFile) -> ZoneOptions | None:
    """The options of zones that need no file of the user's, which may have moved or changed since."""
    settings = file.settings(ZONES) or {}
    if settings.get("grid_m") and not settings.get("zones"):
        with suppress(UsageError):
            zoning = ZoneOptions(
                (), settings["grid_m"], settings.get("population"), settings.get("people_per_m2")
            )
            log.warning("%s: %s is made again as before, with %s", file.path, ZONES, _as_options(settings))
            return zoning
    return None


def name_left_behind(
    file: ResultFile, remade: Sequence[LayerSpec], lots: Sequence[Vectors]
) -> list[LayerSpec]:
    """Warn of the earlier layers and lots that this run does not make again, and give those layers."""
    earlier_lots = _as_options(file.settings(PARKING) or {})
    if earlier_lots and PARKING in remade and not lots:
        log.warning(
            "%s: %s was made with %s, and now has the lots that were found", file.path, PARKING, earlier_lots
        )
    left = [
        layer
        for layer in file.layers
        if layer.verb == ZONES.verb and layer not in remade and _has_our_fields(file, layer)
    ]
    for layer in left:
        log.warning(
            "%s: the layer %s is from an earlier run, and may be stale. "
            "To make it again, add --overwrite and %s",
            *(file.path, layer, _as_options(file.settings(layer) or {}) or "its --grid, --zones or --lots"),
        )
    return left


def _has_our_fields(file: ResultFile, layer: LayerSpec) -> bool:
    """An analyst's own layer of the same name is not stale."""
    return file.settings(layer) is not None or all(file.has_field(layer, name) for name in layer.field_names)


def _as_options(settings: dict) -> str:
    words = []
    for key, option in _OPTIONS.items():
        values = settings.get(key)
        for value in values if isinstance(values, list) else [values]:
            if value is not None:
                words += [option, f"{value:.12g}" if isinstance(value, float) else str(value)]
    return " ".join(words)
