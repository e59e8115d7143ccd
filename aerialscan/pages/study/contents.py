"""What a result holds that a study may show as current, and what it lacks."""

import logging
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import pandas
from geopandas import GeoDataFrame

from aerialscan.analysis.inputs.fields import field_named
from aerialscan.analysis.inputs.results import Findings, read_findings
from aerialscan.analysis.summary import car_count
from aerialscan.errors import NOTICE, DataError
from aerialscan.pages.study import names
from aerialscan.results.contract import (
    CARS,
    CHANGES,
    KERBS,
    PARKING,
    SCANNED,
    STAYS,
    STREETS,
    USAGE,
    ZONES,
    LayerSpec,
)
from aerialscan.results.geopackage.database import quoted, reading
from aerialscan.results.geopackage.schema import feature_table
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)

COMPARED = (USAGE, STAYS, CHANGES)
_NAMED = {STREETS: "Street", PARKING: "Lot", ZONES: "Zone"}
"""With what a row that has no name is called."""


class Contents:
    """Layers are read as they now stand. One that is stale, or is the analyst's own, counts as absent."""

    def __init__(self, path: Path, name_fields: Sequence[str] = ()) -> None:
        self.file = ResultFile(path)
        self.stale = self.file.stale()
        self.layers = [
            layer for layer in self.file.layers if layer not in self.stale and self._is_ours(layer)
        ]
        if not any(map(self.has, (*SCANNED, *COMPARED))):
            raise DataError(
                f"{path} has no cars, surfaces or dates to report on: "
                "give the GeoPackage that `aerialscan scan` or `aerialscan compare` wrote"
            )
        self._name_fields = name_fields
        self._frames: dict[LayerSpec, GeoDataFrame] = {}
        self._names: dict[LayerSpec, pandas.Series] = {}
        self._name_field = cache(self._find_name_field)

    def has(self, layer: LayerSpec) -> bool:
        return layer in self.layers

    def rows(self, layer: LayerSpec) -> GeoDataFrame:
        """Indexed by the `fid` that QGIS shows. A row that has lost its shape still counts."""
        if layer not in self._frames:
            self._frames[layer] = self.file.read(layer, keep_shapeless=True).set_axis(self._keys(layer))
        return self._frames[layer]

    @cached_property
    def findings(self) -> Findings | None:
        return read_findings(self.file) if any(map(self.has, SCANNED)) else None

    @cached_property
    def car_count(self) -> int | None:
        return car_count(self.findings) if self.findings else None

    @property
    def is_measured(self) -> bool:
        return any(layer.derives_from for layer in self.layers)

    @property
    def has_places(self) -> bool:
        """`measure` writes the cars' places together with its layers, so they go stale together."""
        is_current = not self.stale or any(CARS in layer.derives_from for layer in self.layers)
        return bool(self.car_count) and self.file.has_field(CARS, "place") and is_current

    def names(self, layer: LayerSpec) -> pandas.Series:
        """Of each row. Where the layer has no names, its rows go by their numbers."""
        if layer not in self._names:
            self._names[layer] = self._kerb_names() if layer == KERBS else self._names_or_numbers(layer)
        return self._names[layer]

    def has_names(self, layer: LayerSpec) -> bool:
        return self._name_field(layer) is not None

    def check_name_fields(self) -> None:
        """Each that was asked for must exist, unless it may be in a layer that is left out as stale."""
        if not self._name_fields or any(layer in self.stale for layer in _NAMED):
            return
        layers = filter(self.has, (*_NAMED, KERBS))
        fields = list(dict.fromkeys(field for layer in layers for field in self._own_fields(layer)))
        for wanted in self._name_fields:
            if not field_named(fields, wanted):
                remedy = f"choose from {', '.join(fields)}" if fields else "measure it with --streets first"
                raise DataError(
                    f"{self.file.path} has no field {wanted} of yours in its streets, lots or zones: {remedy}"
                )

    def _names_or_numbers(self, layer: LayerSpec) -> pandas.Series:
        rows = self.rows(layer)
        numbers = pandas.Series([f"{_NAMED[layer]} {key}" for key in rows.index], rows.index, object)
        if not (field := self._name_field(layer)):
            return numbers
        if not field_named(self._name_fields, field):
            log.log(NOTICE, "Names in %s are from the field %s: --name-field picks another", layer, field)
        given = names.texts(rows[field]).map(names.shortened)
        return _one_spelling(given) if layer == STREETS else given.where(given != "", numbers)

    def _kerb_names(self) -> pandas.Series:
        """Those of their streets, which an analyst may have named or renamed since."""
        kerbs = self.rows(KERBS)
        if field := self._name_field(KERBS):
            own = names.texts(kerbs[field]).map(names.shortened)
        else:
            own = names.texts(kerbs["street_fid"]).map(lambda key: f"{_NAMED[STREETS]} {key}" if key else "")
        if self.has(STREETS) and (self.has_names(STREETS) or not field):
            of_street = kerbs["street_fid"].map(self.names(STREETS)).astype(object)
            own = of_street.where(of_street.notna() & (of_street != ""), own if field else "")
        return _one_spelling(own)

    def _find_name_field(self, layer: LayerSpec) -> str | None:
        accept_codes = layer in (PARKING, ZONES)
        return names.name_field(self._own_fields(layer), self._name_fields, accept_codes)

    def _own_fields(self, layer: LayerSpec) -> pandas.DataFrame:
        rows = self.rows(layer)
        return pandas.DataFrame(rows.drop(columns=[*layer.field_names, rows.geometry.name]))

    def _keys(self, layer: LayerSpec) -> list[int]:
        """In the order in which GDAL reads the rows."""
        with reading(self.file.path) as db:
            table = feature_table(db, layer.name)
            assert table
            query = f"SELECT {quoted(table.key_column)} FROM {quoted(table.name)} ORDER BY 1"
            return [key for (key,) in db.execute(query)]

    def _is_ours(self, layer: LayerSpec) -> bool:
        if layer.verb not in (STREETS.verb, USAGE.verb) or self.file.settings(layer) is not None:
            return True
        return all(self.file.has_field(layer, name) for name in layer.field_names)


def _one_spelling(given: pandas.Series) -> pandas.Series:
    """Names that differ only in letter case are one street's."""
    return given.groupby(given.map(str.casefold)).transform("first") if len(given) else given
