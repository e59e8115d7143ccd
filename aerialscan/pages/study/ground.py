"""The chapters on what covers the ground, in all and by zone."""

from collections.abc import Callable
from dataclasses import replace

import pandas
import shapely

from aerialscan.pages.study import wording
from aerialscan.pages.study.contents import Contents
from aerialscan.pages.study.maps import Atlas
from aerialscan.pages.study.markup import Chapter, KeyFigure, note, table
from aerialscan.pages.study.wording import area, count, percent
from aerialscan.pictures.layers import draw_surfaces, draw_zones
from aerialscan.pictures.legend import Section
from aerialscan.pictures.pen import Pen
from aerialscan.results.classes import Role
from aerialscan.results.contract import SURFACES, ZONES

_MOST_ZONE_COLUMNS = 8
_MOST_ZONES_DRAWN = 2500
"""More boundaries than these would hide the imagery."""


def ground_chapter(contents: Contents, atlas: Atlas) -> Chapter:
    chapter, findings = Chapter("What covers the ground"), contents.findings
    if not findings or findings.surfaces is None:
        return chapter
    scanned = findings.scanned.get(SURFACES)
    if scanned is not None and not len(scanned):
        return chapter
    scanned_m2 = float("nan") if scanned is None else shapely.area(scanned.shapes).sum()
    areas_m2 = {name: float(shapely.area(each.shapes).sum()) for name, each in findings.surfaces.items()}
    ranked = sorted(areas_m2, key=lambda name: -areas_m2[name])
    rows = [[_title(name), area(areas_m2[name]), percent(areas_m2[name] / scanned_m2)] for name in ranked]
    total: list[str] = []
    if scanned is not None:
        rest_m2 = max(scanned_m2 - sum(areas_m2.values()), 0)
        rows.append(["Everything else", area(rest_m2), percent(rest_m2 / scanned_m2)])
        total = ["All the ground", area(scanned_m2), percent(1)]

    def paint(pen: Pen) -> list[Section]:
        (section,) = draw_surfaces(pen, [atlas.features(SURFACES)], findings.classes)
        entries = [replace(entry, label=_title(entry.label).lower()) for entry in section.entries]
        return [replace(section, entries=entries)]

    chapter.body += [
        atlas.maps("Surfaces", [paint]),
        table("surfaces", "Surfaces, as seen from above", ("Surface", "Area", "Share"), rows, total),
    ]
    # A model that knows no paving takes yards for soil.
    if findings.classes.names_with(Role.PAVING) and scanned is not None:
        sealed = percent(
            sum(areas_m2[name] for name in findings.classes.names_with(Role.SEALED)) / scanned_m2
        )
        chapter.key_figures.append(KeyFigure(sealed, "of the ground built on or paved"))
        chapter.findings.append(
            f"Buildings and paved surfaces, where rain cannot soak in, cover {sealed} of the ground."
        )
    elif found := [name for name in ranked if areas_m2[name]]:
        amounts = wording.listed(f"{area(areas_m2[name])} of {_title(name).lower()}" for name in found[:3])
        chapter.key_figures.append(KeyFigure(area(areas_m2[found[0]]), f"of {_title(found[0]).lower()}"))
        chapter.findings.append(f"The photographs show {amounts}.")
    else:
        chapter.findings.append("None of the surfaces that were looked for was found.")
    return chapter


def zones_chapter(contents: Contents, atlas: Atlas) -> Chapter:
    """It has no totals, since zones may overlap."""
    chapter = Chapter("Zones")
    if not contents.has(ZONES) or not len(zones := contents.rows(ZONES)):
        return chapter
    columns = {field: column for field, column in _zone_columns(contents).items() if field in zones}
    numbers = zones[list(columns)].apply(_as_numbers)
    # A column of which nothing is known was not asked for, or not looked for.
    shown = [field for field in columns if numbers[field].notna().any()][:_MOST_ZONE_COLUMNS]
    names = contents.names(ZONES)
    order = numbers.sort_values(shown[1:] or shown, ascending=False, kind="stable").index
    rows = (
        [name, *(columns[field][1](value) for field, value in zip(shown, values, strict=True))]
        for name, values in zip(names[order], numbers.loc[order, shown].to_numpy(), strict=True)
    )

    def paint(pen: Pen) -> list[Section]:
        pen.mm_px *= 2  # here the boundaries are the subject
        return draw_zones(pen, [atlas.features(ZONES)])

    if len(zones) <= _MOST_ZONES_DRAWN:
        chapter.body.append(atlas.maps("The zones", [paint], (ZONES, names)))
    chapter.body += [
        table("zones", "Figures by zone", ["Zone", *(columns[field][0] for field in shown)], rows),
        note(
            "The figures are of the part of each zone that the photographs cover.",
            "People are not counted from the air: they come from the analyst's figures."
            if "population" in shown
            else "",
        ),
    ]
    return chapter


def _zone_columns(contents: Contents) -> dict[str, tuple[str, Callable[[float], str]]]:
    """The heading of each field and how it is written, the most important first."""
    classes = contents.file.classes
    is_own = {each.name: not each.roles for each in classes.outlined}
    first = sorted(is_own, key=lambda name: (not is_own[name], name not in classes.names_with(Role.BUILDING)))
    return {
        "scanned": ("Part covered", percent),
        "cars": ("Cars", count),
        "parked": ("Parked", count),
        "population": ("People", count),
        "sealed_share": ("Built on or paved", percent),
        **{f"{name}_m2": (_title(name), area) for name in first},
    }


def _as_numbers(values: pandas.Series) -> pandas.Series:
    return pandas.to_numeric(values, errors="coerce").astype(float)


def _title(class_name: str) -> str:
    return class_name.replace("_", " ").capitalize()
