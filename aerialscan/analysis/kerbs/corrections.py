"""The fields `place` and `parked` of `cars`: an analyst's corrections to them, and their new values."""

import logging
from dataclasses import dataclass

import numpy as np
import pandas

from aerialscan.analysis.inputs.results import Findings
from aerialscan.results.contract import CARS, Place
from aerialscan.results.geopackage.added import AddedField, record_of

log = logging.getLogger(__name__)

_PLACE, _PARKED = (field.name for field in CARS.added)
_MEANINGS: dict[str, dict[str, object]] = {
    _PLACE: {place.value: place.value for place in Place},
    _PARKED: dict.fromkeys(("1", "1.0", "true", "yes"), 1.0)
    | dict.fromkeys(("0", "0.0", "false", "no"), 0.0),
}


@dataclass(frozen=True)
class CarPlaces:
    """For each car."""

    place: np.ndarray
    """A value of `Place`, or an empty text where it is unknown."""
    parked: np.ndarray
    """1, 0 or NaN."""
    is_corrected: np.ndarray

    def are_at(self, *places: Place) -> np.ndarray:
        return np.isin(self.place, places)

    @property
    def parked_at_kerb(self) -> np.ndarray:
        return self.are_at(Place.KERB) & (self.parked == 1)


class Corrections:
    """`place` and `parked` hold an analyst's values, and are null elsewhere."""

    def __init__(self, findings: Findings) -> None:
        assert findings.cars is not None
        self._findings, self._cars = findings, findings.cars
        self._own_fields: set[str] = set()
        self.place, self.parked = self._read(_PLACE), self._read(_PARKED)

    def applied(self, place: np.ndarray, parked: np.ndarray) -> CarPlaces:
        """A corrected `place` decides `parked`, unless that is corrected too."""
        has_place, has_parked = self.place.notna().to_numpy(), self.parked.notna().to_numpy()
        place = np.where(has_place, self.place.to_numpy(object), place).astype(str)
        parked = np.where(has_place, place != Place.LANE, parked)
        return CarPlaces(
            place, np.where(has_parked, self.parked.astype(float), parked), has_place | has_parked
        )

    def fields(self, places: CarPlaces) -> list[AddedField]:
        """A row with several points gets the values of its first."""
        row, first = np.unique(self._cars["row"].to_numpy(int), return_index=True)
        values = np.full((2, self._findings.car_rows), None)
        values[0, row] = [place or None for place in places.place[first].tolist()]
        values[1, row] = [
            None if np.isnan(parked) else bool(parked) for parked in places.parked[first].tolist()
        ]
        fields = (
            AddedField(_PLACE, "TEXT", values[0].tolist()),
            AddedField(_PARKED, "BOOLEAN", values[1].tolist()),
        )
        return [field for field in fields if field.name not in self._own_fields]

    def _read(self, field: str) -> pandas.Series:
        given, recorded = (_words(self._cars[name]) for name in (field, record_of(field)))
        value = given.map(_MEANINGS[field])
        unread = given[(given != "") & value.isna()]
        examples = ", ".join(unread.unique()[:3])
        if len(unread) > value.notna().sum():
            self._own_fields.add(field)
            log.warning(
                "%s: the field %s of %s holds values of your own (%s), so it is left alone: "
                "rename it to get ours",
                *(self._findings.path, field, CARS, examples),
            )
            return value.where(np.zeros(len(value), bool))
        if len(unread):
            log.warning(
                "%s: %d cars have a %s that is none of %s (%s). They keep it, and count as measured",
                *(self._findings.path, len(unread), field, _choices(field), examples),
            )
        return value.where(value != recorded.map(_MEANINGS[field]))


def _words(values: pandas.Series) -> pandas.Series:
    return values.astype("string").fillna("").str.strip().str.lower().astype(object)


def _choices(field: str) -> str:
    return ", ".join(Place) if field == _PLACE else "true, false"
