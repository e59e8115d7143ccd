"""The chapters on cars: where they stood, and how full the kerbs and the lots were."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas
import shapely

from aerialscan.analysis.areas import WHOLLY_SCANNED, Places, polygons_only
from aerialscan.analysis.layers import ratio
from aerialscan.analysis.parking.lots import occupancy
from aerialscan.geo.ground import Ground
from aerialscan.geo.shapes import shapeless
from aerialscan.pages.study import wording
from aerialscan.pages.study.contents import Contents
from aerialscan.pages.study.maps import Atlas, Painter, draw_lines
from aerialscan.pages.study.markup import Chapter, KeyFigure, Markup, note, table, tag
from aerialscan.pages.study.wording import count, counted, estimate, percent, were
from aerialscan.pictures.layers import draw_parking
from aerialscan.pictures.legend import Entry, Section
from aerialscan.pictures.pen import POINTS, Pen
from aerialscan.pictures.result import Features
from aerialscan.pictures.sheet import rgba
from aerialscan.pictures.tally import Tally
from aerialscan.results.contract import CARS, KERBS, PARKING, STREETS, SURFACES, Place
from aerialscan.results.styles.kerbs import KERB_OCCUPANCY, NO_OCCUPANCY
from aerialscan.results.styles.palette import INK, PAPER

UNNAMED = "Streets without a name"
_PLACES = {
    Place.KERB: "At the kerb",
    Place.LOT: "In a parking lot or bay",
    Place.PAVING: "On a driveway, yard or square",
    Place.ROOF: "On a roof",
    Place.LANE: "In a traffic lane",
    Place.OTHER: "On other ground",
}
_PARKED, _NOT_PARKED, _CAR = (
    Entry("parked", "#1f5fe0", ""),
    Entry("in traffic", PAPER, ""),
    Entry("car", "#1f5fe0", ""),
)
_FULL = 0.85
"""The share of spaces from which drivers have to search, by a common rule of thumb."""
_TELLING_SPACES = 10
"""A street with fewer is full or empty by chance."""
_MOST_NAMED = 3
_NOT_SEEN = "A star (*) marks figures that leave out kerbs which the photographs do not show well enough."
_PARTLY_BEYOND = "A star (*) marks figures that leave out lots which lie partly beyond the photographs."


class Use(NamedTuple):
    """Of the places that count. NaN is unknown."""

    spaces: float
    cars: float
    is_partial: bool
    """Some places were left out."""

    @property
    def share(self) -> float | None:
        return occupancy(np.array([self.cars]), np.array([self.spaces]))

    @property
    def cells(self) -> list[str]:
        taken = "no spaces" if self.spaces == 0 else percent(self.share)
        return [count(self.spaces), count(self.cars), taken]


def cars_chapter(contents: Contents, atlas: Atlas) -> Chapter:
    chapter, total = Chapter("Cars and parking"), contents.car_count
    painters: list[Painter] = []
    if contents.has(PARKING):
        painters.append(partial(_draw_lots, atlas=atlas))
    if contents.has(KERBS) and total is not None:
        painters.append(partial(_draw_kerbs, kerbs=atlas.features(KERBS)))
    if total is not None:
        painters.append(partial(_draw_cars, cars=atlas.features(CARS), has_places=contents.has_places))
        chapter.key_figures.append(KeyFigure(count(total), "car counted" if total == 1 else "cars counted"))
        chapter.findings.append(f"The photographs show {counted(total, 'car')}.")
        named = (PARKING, _lot_names(contents, bays="")) if contents.has(PARKING) else None
        caption = "Where cars stood, and how full the parking was" if painters[1:] else "Where cars stood"
        chapter.body.append(atlas.maps(caption, painters, named, close_up=CARS))
    if contents.has_places:
        _add_places(chapter, contents)
    if contents.has(KERBS):
        _add_kerbs(chapter, contents)
    elif contents.has(STREETS):
        chapter.body.append(_streets_table(contents))
    if contents.has(PARKING):
        _add_lots(chapter, contents)
    if total is None and contents.has(PARKING) and len(contents.rows(PARKING)):
        named = (PARKING, _lot_names(contents, bays=""))
        chapter.body.insert(0, atlas.maps("Parking lots", painters, named, close_up=PARKING))
    return chapter


def _places(contents: Contents) -> tuple[np.ndarray, np.ndarray]:
    """`place` and `parked` of each car. An edited row may hold no point, or several."""
    rows = contents.rows(CARS)
    points = shapely.get_num_geometries(rows.geometry.to_numpy()) * ~shapeless(rows)
    cars = rows.reindex(rows.index.repeat(points), columns=["place", "parked"])
    return cars["place"].astype("string").fillna("").to_numpy(object), cars["parked"].to_numpy(float)


def _elsewhere(contents: Contents, where: Place, total: Use, words: str) -> str:
    """Why a table has fewer cars than that of the places."""
    if not contents.has_places:
        return ""
    place, parked = _places(contents)
    more = ((place == where) & (parked == 1)).sum() - total.cars
    return f"{counted(more, 'more car')} stood {words} that are not counted here." if more > 0 else ""


def _add_places(chapter: Chapter, contents: Contents) -> None:
    place, parked = _places(contents)
    if not np.isin(place, list(Place)).any():  # the field is the analyst's own
        return

    def row(label: str, chosen: np.ndarray) -> list[str]:
        is_known = not chosen.any() or not np.isnan(parked[chosen]).all()
        parked_here = (parked[chosen] == 1).sum() if is_known else None
        return [label, count(chosen.sum()), percent(chosen.mean()), count(parked_here)]

    groups = {label: place == value for value, label in _PLACES.items()}
    groups["Place not known"] = ~np.isin(place, list(Place))
    rows = [row(label, chosen) for label, chosen in groups.items() if chosen.any()]
    headings = ("Place", "Cars", "Share", "Of them parked")
    total = row("All cars", np.ones(len(place), bool))
    chapter.body.append(table("places", "Where the cars stood", headings, rows, total))

    parked_count, moving, unknown = (parked == 1).sum(), (parked == 0).sum(), np.isnan(parked).sum()
    if unknown < len(parked):
        rest = f" For the other {count(unknown)} this is not known." if unknown else ""
        chapter.findings[0] = (
            f"The photographs show {counted(len(place), 'car')}: {count(parked_count)} parked "
            f"and {count(moving)} in traffic.{rest}"
        )


def _add_kerbs(chapter: Chapter, contents: Contents) -> None:
    kerbs, names = contents.rows(KERBS), contents.names(KERBS)
    counts = _counted(kerbs["spaces"], kerbs["parked"], contents)
    length_m = kerbs["length_m"].where(counts["spaces"].notna())
    total, streets = _use(counts), _use_by_name(counts, names)
    if not wording.is_known(total.spaces):
        return
    by_street_m = length_m.groupby(names).sum(min_count=1)
    rows = [
        [(name or UNNAMED) + _footnote(use), wording.length(by_street_m[name]), *use.cells]
        for name, use in streets.items()
    ]
    chapter.body += [
        tag("h3", "At the kerb"),
        table(
            "kerbs",
            "Kerbside parking by street, both sides together",
            ("Street", "Length of kerb", "Spaces", "Parked cars", "Spaces taken"),
            rows,
            ["All streets" + _footnote(total), wording.length(length_m.sum()), *total.cells],
        ),
        note(
            _kerb_caveat(contents),
            _NOT_SEEN if total.is_partial else "",
            _elsewhere(contents, Place.KERB, total, "at kerbs"),
        ),
    ]
    if total.share is None:
        chapter.key_figures.append(KeyFigure(estimate(total.spaces), "spaces at the kerb, estimated"))
        chapter.findings.append(f"The kerbs have room for an estimated {estimate(total.spaces)} cars.")
        return
    chapter.key_figures.append(KeyFigure(percent(total.share), "of the room at the kerb taken"))
    bans = "" if _knows_bans(contents) else " (not allowing for parking bans)"
    apart = "Outside the marked bays, " if _has_bays(contents) else ""
    finding = (
        f"{apart}{counted(total.cars, 'car')} {were(total.cars)} parked along the kerbs, "
        f"which have room for an estimated {estimate(total.spaces)}{bans}."
    )
    chapter.findings.append(f"{finding} {_fullest(streets)}".strip() if len(streets) > 1 else finding)


def _has_bays(contents: Contents) -> bool:
    """A city's metered bays lie at the kerb, yet count as lots."""
    return contents.has(PARKING) and bool((contents.rows(PARKING)["capacity"] == 1).any())


def _knows_bans(contents: Contents) -> bool:
    return bool((contents.file.settings(KERBS) or {}).get("no_parking"))


def _kerb_caveat(contents: Contents) -> str:
    estimate = "Spaces are estimated from the length of kerb that is clear of junctions and crossings"
    if _knows_bans(contents):
        return f"{estimate}, and of the parking bans that the analyst supplied."
    return f"{estimate}. Signs cannot be seen from the air, so a street where parking is banned looks empty."


def _fullest(streets: dict[str, Use]) -> str:
    shares = {name: use.share for name, use in streets.items() if name and use.spaces >= _TELLING_SPACES}
    known = {name: share for name, share in shares.items() if share}
    if not known:
        return ""
    ranked = sorted(known, key=lambda name: -known[name])
    named = [name for name in ranked if known[name] >= _FULL][:_MOST_NAMED] or ranked[:1]
    listed = wording.listed(f"{name} ({percent(known[name])})" for name in named)
    return f"Of the streets with {_TELLING_SPACES} spaces or more, the fullest {were(len(named))} {listed}."


def _streets_table(contents: Contents) -> Markup:
    """For a result without `kerbs`. A street's cars are unknown if those of any of its stretches are."""
    streets = contents.rows(STREETS)
    by_name = streets.groupby(contents.names(STREETS))
    length_m = by_name["length_m"].sum(min_count=1).sort_values(ascending=False, kind="stable")
    cars = by_name["cars"].sum().where(by_name["cars"].count() == by_name.size())
    rows = [[name or UNNAMED, wording.length(length_m[name]), count(cars[name])] for name in length_m.index]
    return table("streets", "Cars by street, parked or moving", ("Street", "Length", "Cars"), rows)


def _add_lots(chapter: Chapter, contents: Contents) -> None:
    lots = contents.rows(PARKING)
    capacity = lots["capacity"]
    if contents.car_count is None and contents.findings:
        findings, crs = contents.findings, contents.file.crs(PARKING)
        shapes = findings.plane.to_metres(
            polygons_only(lots.geometry.to_numpy()), Ground.of(crs) if crs else None
        )
        capacity = capacity.where(findings.scanned_share(Places(shapes), SURFACES) >= WHOLLY_SCANNED)
    counts = _counted(capacity, lots["cars"], contents)
    total, names = _use(counts), _lot_names(contents, bays="Single bays")
    rows = [[name + _footnote(use), *use.cells] for name, use in _use_by_name(counts, names).items()]
    if not rows:
        return
    are_surveyed = bool((contents.file.settings(PARKING) or {}).get("lots"))
    source = (
        "The analyst supplied these lots. Where no number of spaces came with one, it is"
        if are_surveyed
        else "The lots were found in the photographs. The number of spaces is"
    )
    headings = ("Lot", "Spaces", "Cars", "Spaces taken")
    chapter.body += [
        tag("h3", "In lots and bays"),
        table("lots", "Parking by lot", headings, rows, ["All lots" + _footnote(total), *total.cells]),
        note(
            f"{source} estimated from its size and shape.",
            _PARTLY_BEYOND if total.is_partial else "",
            _elsewhere(contents, Place.LOT, total, "in lots"),
        ),
    ]
    places = "parking lots and bays" if _has_bays(contents) else "parking lots"
    if total.share is not None:
        where = "lots and bays" if _has_bays(contents) else "lots"
        chapter.key_figures.append(KeyFigure(percent(total.share), f"of the spaces in {where} taken"))
        in_view = " that are wholly in view" if total.is_partial else ""
        chapter.findings.append(
            f"The {places}{in_view} held {counted(total.cars, 'car')}, "
            f"and have room for an estimated {estimate(total.spaces)}."
        )
    elif wording.is_known(total.spaces):
        chapter.findings.append(f"The {places} have room for an estimated {estimate(total.spaces)} cars.")


def _lot_names(contents: Contents, bays: str) -> pandas.Series:
    """Bays for one car go under one name, since a city has thousands, unless they share a name."""
    names, is_bay = contents.names(PARKING), contents.rows(PARKING)["capacity"] == 1
    is_lone_bay = is_bay & ~names.duplicated(keep=False)
    return names.mask(is_lone_bay, bays) if is_lone_bay.sum() > 1 else names


def _counted(spaces: pandas.Series, cars: pandas.Series, contents: Contents) -> pandas.DataFrame:
    """Spaces and cars describe the same places: where cars were looked for, both are known or neither."""
    counts = pandas.DataFrame({"spaces": spaces, "cars": cars})
    return counts if contents.car_count is None else counts.where(counts.notna().all(axis=1), axis=0)


def _use(counts: pandas.DataFrame) -> Use:
    spaces, cars = counts.sum(min_count=1)
    return Use(spaces, cars, 0 < counts["spaces"].count() < len(counts))


def _use_by_name(counts: pandas.DataFrame, names: pandas.Series) -> dict[str, Use]:
    """The most cars first."""
    by_name = counts.groupby(names, sort=False)
    sums, known = by_name.sum(min_count=1), by_name["spaces"].count()
    sums["is_partial"] = (known > 0) & (known < by_name.size())
    sums = sums.sort_values(["cars", "spaces"], ascending=False, kind="stable")
    return {name: Use(*figures) for name, *figures in sums.itertuples()}


def _footnote(use: Use) -> str:
    return " *" if use.is_partial else ""


def _draw_lots(pen: Pen, atlas: Atlas) -> list[Section]:
    """Occupancy is worked out anew, since an analyst may have corrected the figures that it comes from."""
    lots = atlas.features(PARKING)
    taken = ratio(lots.numbers("cars"), lots.numbers("capacity"))
    (section,) = draw_parking(pen, [atlas.features(PARKING, occupancy=taken)])
    return [Section("Lots, spaces taken", "", "area", section.entries)] if len(taken) else []


def _draw_kerbs(pen: Pen, kerbs: Features) -> list[Section]:
    tally = Tally(KERB_OCCUPANCY, replace(NO_OCCUPANCY, label="no spaces, or not known"))
    taken = ratio(kerbs.numbers("parked"), kerbs.numbers("spaces"))
    draw_lines(pen, kerbs.geometry, [tally.add(share, 1) for share in taken])
    return [Section("Kerbs, spaces taken", "", "line", tally.entries(str))] if len(taken) else []


def _draw_cars(pen: Pen, cars: Features, has_places: bool) -> list[Section]:
    points = pen.parts(cars.geometry, POINTS)
    kinds: Iterable[Entry] = [_CAR] * len(points.feature)
    if has_places and "parked" in cars.fields:
        unknown = Entry(wording.UNKNOWN, NO_OCCUPANCY.color, "")
        by_value = {1.0: _PARKED, 0.0: _NOT_PARKED}
        kinds = [by_value.get(value, unknown) for value in cars.numbers("parked")[points.feature]]
    diameter_px = float(np.clip(2.4 / pen.view.pixel_m.max(), 1.5, 16))
    for centre, kind in zip(shapely.get_coordinates(points.in_pixels), kinds, strict=True):
        if diameter_px > 4:
            pen.sheet.dot(centre, rgba(INK if kind is _NOT_PARKED else PAPER), diameter_px + 3)
        pen.sheet.dot(centre, rgba(kind.color), diameter_px)
    return [Section("Cars", "", "dot", sorted(set(kinds), key=lambda kind: kind.label, reverse=True))]
