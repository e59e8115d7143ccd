"""What an earlier run of `measure` left: each of its layers is made again, or named."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from aerialscan.analysis.inputs.options import OwnInputs, ZoneOptions
from aerialscan.analysis.inputs.supplied import short_name
from aerialscan.errors import UsageError
from aerialscan.results.contract import KERBS, PARKING, STREETS, ZONES, LayerSpec
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)

_OPTIONS = {
    "streets": "--streets",
    "lots": "--lots",
    "no_parking": "--no-parking",
    "zones": "--zones",
    "grid_m": "--grid",
    "population": "--population",
    "people_per_m2": "--people-per-m2",
}
"""For each stored setting."""
_OWN_INPUTS = {PARKING: ("lots",), STREETS: ("streets",), KERBS: ("streets", "lots", "no_parking")}
"""Those that each layer is made from."""


def settings_of(layer: LayerSpec, own: OwnInputs, zoning: ZoneOptions) -> dict:
    if layer == ZONES:
        return _zone_settings(zoning)
    return {key: [short_name(given) for given in getattr(own, key)] for key in _OWN_INPUTS.get(layer, ())}


def _zone_settings(zoning: ZoneOptions) -> dict:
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


def name_left_behind(file: ResultFile, remade: Sequence[LayerSpec], own: OwnInputs) -> list[LayerSpec]:
    """Warn of the earlier layers and inputs that this run does without, and give those layers."""
    dropped = {
        key: names
        for layer in remade
        for key, names in (file.settings(layer) or {}).items()
        if key in _OWN_INPUTS.get(layer, ()) and names and not getattr(own, key)
    }
    if dropped:
        log.warning("%s was measured with %s, and is now measured without", file.path, _as_options(dropped))
    left = [
        layer
        for layer in file.layers
        if layer.verb == ZONES.verb and layer not in remade and _has_our_fields(file, layer)
    ]
    for layer in left:
        log.warning(
            "%s: the layer %s is from an earlier run, and may be stale. "
            "To make it again, add --overwrite and %s",
            *(
                file.path,
                layer,
                _as_options(file.settings(layer) or {}) or "its --grid, --zones, --streets or --lots",
            ),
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
