"""The layers of a result, each declared once. No other module spells a layer's name.

A new layer is one `LayerSpec` here, added to `LAYERS`. The reader then normalises its fields, and the
writer protects an analyst's edits to it and says when it is stale.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, StrEnum


class Kind(Enum):
    """What a field holds, which decides how the reader normalises it."""

    REAL = "real"
    INTEGER = "integer"
    TEXT = "text"
    KEYWORD = "keyword"
    """Text from a fixed list, which is compared in lower case and without spaces around it."""


class Place(StrEnum):
    """Where a car stands: the values of its field `place`."""

    KERB = "kerb"
    LANE = "lane"
    LOT = "lot"
    PAVING = "paving"
    ROOF = "roof"
    OTHER = "other"


@dataclass(frozen=True)
class Field:
    name: str
    kind: Kind


@dataclass(frozen=True)
class LayerSpec:
    name: str
    geometry_type: str
    """Polygons and lines may be stored as their multi-part type."""
    verb: str
    """The command that writes it."""
    fields: tuple[Field, ...]
    """Those that it always has. A layer may add the user's own, or one for each class."""
    derives_from: tuple[LayerSpec, ...] = ()
    """The layers of the same file that it is computed from. It is stale once one of them changes."""
    scanned_with: LayerSpec | None = None
    """The layer whose scan also makes this one, and whose rows of `coverage` it shares."""
    added: tuple[Field, ...] = ()
    """Those that `measure` adds to it in place, and that an analyst may correct."""

    def __str__(self) -> str:
        return self.name

    @property
    def field_names(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.fields)


def _fields(**kinds: Kind) -> tuple[Field, ...]:
    """A final underscore lets a field be named after a word of Python."""
    return tuple(Field(name.removesuffix("_"), kind) for name, kind in kinds.items())


_REAL, _INTEGER, _TEXT, _KEYWORD = Kind

CARS = LayerSpec(
    "cars",
    "Point",
    "cars",
    _fields(
        score=_REAL,
        orientation=_REAL,
        front_score=_REAL,
        hue=_REAL,
        saturation=_REAL,
        value=_REAL,
        color=_KEYWORD,
        rgb=_TEXT,
        scene=_TEXT,
    ),
    added=_fields(place=_KEYWORD, parked=_INTEGER),
)
SURFACES = LayerSpec(
    "surfaces", "Polygon", "segment", _fields(class_=_KEYWORD, area_m2=_REAL, score=_REAL, scene=_TEXT)
)
CROSSINGS = LayerSpec(
    "crossings", "Polygon", "segment", _fields(area_m2=_REAL, score=_REAL, scene=_TEXT), scanned_with=SURFACES
)
COVERAGE = LayerSpec(
    "coverage",
    "Polygon",
    "cars",
    _fields(
        scene=_TEXT,
        source=_TEXT,
        layer=_KEYWORD,
        model=_TEXT,
        pixel_m=_REAL,
        version=_TEXT,
        model_digest=_TEXT,
        threshold=_REAL,
        min_area_m2=_REAL,
        bands=_TEXT,
        aoi_digest=_TEXT,
        imagery=_TEXT,
        classes=_TEXT,
        terms=_TEXT,
        flown=_TEXT,
        scanned=_TEXT,
    ),
)
PARKING = LayerSpec(
    "parking",
    "Polygon",
    "measure",
    _fields(area_m2=_REAL, cars=_INTEGER, capacity=_REAL, occupancy=_REAL),
    derives_from=(CARS, SURFACES),
)
STREETS = LayerSpec(
    "streets",
    "LineString",
    "measure",
    _fields(length_m=_REAL, width_m=_REAL, sidewalk_left_m=_REAL, sidewalk_right_m=_REAL, cars=_INTEGER),
    derives_from=(CARS, SURFACES),
)
KERBS = LayerSpec(
    "kerbs",
    "LineString",
    "measure",
    _fields(
        street_fid=_INTEGER,
        side=_KEYWORD,
        length_m=_REAL,
        spaces=_INTEGER,
        parked=_INTEGER,
        occupancy=_REAL,
        sidewalk_m=_REAL,
        sidewalk_share=_REAL,
    ),
    derives_from=(CARS, SURFACES, CROSSINGS),
)
FOOTWAYS = LayerSpec(
    "footways",
    "LineString",
    "measure",
    _fields(
        kind=_KEYWORD, from_node=_INTEGER, to_node=_INTEGER, length_m=_REAL, width_m=_REAL, narrowest_m=_REAL
    ),
    derives_from=(SURFACES, CROSSINGS),
)
ZONES = LayerSpec(
    "zones",
    "Polygon",
    "measure",
    _fields(cars=_INTEGER, scanned=_REAL, population=_REAL),
    derives_from=(CARS, SURFACES),
)
USAGE = LayerSpec(
    "usage",
    "Polygon",
    "compare",
    _fields(
        place=_TEXT,
        kind=_KEYWORD,
        date=_TEXT,
        cars=_INTEGER,
        capacity=_REAL,
        occupancy=_REAL,
        mean_cars=_REAL,
        peak_cars=_INTEGER,
    ),
)
STAYS = LayerSpec(
    "stays", "Point", "compare", _fields(first_date=_TEXT, last_date=_TEXT, dates=_INTEGER, color=_KEYWORD)
)
CHANGES = LayerSpec(
    "changes", "Polygon", "compare", _fields(change=_KEYWORD, date=_TEXT, area_m2=_REAL, score=_REAL)
)
REVIEW = LayerSpec("review", "Point", "review", _fields(verdict=_KEYWORD))

LAYERS = (
    CARS,
    SURFACES,
    CROSSINGS,
    COVERAGE,
    PARKING,
    STREETS,
    KERBS,
    FOOTWAYS,
    ZONES,
    USAGE,
    STAYS,
    CHANGES,
    REVIEW,
)
"""Each comes after those that it derives from."""
SCANNED = (CARS, SURFACES)
"""The layers that have rows in `coverage`."""
BY_NAME = {layer.name: layer for layer in LAYERS}


def spec_of(layer: LayerSpec | str) -> LayerSpec:
    return layer if isinstance(layer, LayerSpec) else BY_NAME[layer]
