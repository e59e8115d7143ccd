"""The chapter on a comparison of dates: use of parking, turnover, and buildings that came or went."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas
import shapely

from aerialscan.analysis.areas import polygons_only
from aerialscan.analysis.dates.changes import BUILT, DEMOLISHED
from aerialscan.analysis.dates.usage import LOT_KIND
from aerialscan.analysis.parking.lots import occupancy
from aerialscan.errors import DataError
from aerialscan.geo.ground import reproject
from aerialscan.pages.study import wording
from aerialscan.pages.study.contents import COMPARED, Contents
from aerialscan.pages.study.maps import Atlas, Painter
from aerialscan.pages.study.markup import Chapter, KeyFigure, Markup, note, table, tag
from aerialscan.pages.study.names import shortened
from aerialscan.pages.study.wording import area, count, counted, percent
from aerialscan.pictures.changes import draw_changes
from aerialscan.pictures.layers import draw_stays, draw_usage
from aerialscan.pictures.legend import Section
from aerialscan.pictures.pen import Pen
from aerialscan.pictures.request import Request
from aerialscan.pictures.result import DrawnResult
from aerialscan.results.contract import CHANGES, STAYS, USAGE

_MOST_DATE_COLUMNS = 6


@dataclass(frozen=True)
class Dates:
    """What `compare` recorded of each date, the earliest first. An earlier release left only their names."""

    records: dict[str, dict]

    @staticmethod
    def of(contents: Contents) -> "Dates":
        layers = list(filter(contents.has, COMPARED))
        for layer in layers:
            with suppress(KeyError, TypeError):
                return Dates(
                    {str(one["date"]): one for one in (contents.file.settings(layer) or {})["dates"]}
                )
        fields = {USAGE: ["date"], STAYS: ["first_date", "last_date"], CHANGES: ["date"]}
        names = (
            name
            for layer in layers
            for field in fields[layer]
            for name in contents.rows(layer)[field].dropna()
        )
        return Dates({name: {} for name in names})

    @property
    def names(self) -> list[str]:
        return list(self.records)

    @property
    def models(self) -> list[tuple]:
        return [tuple(model) for record in self.records.values() for model in record.get("models", ())]

    def latest_scan(self, comparison: Contents, name_fields: Sequence[str]) -> Contents | None:
        """The last date's result, which knows its imagery and streets, if it still shows the same ground."""
        recorded = self.records[self.names[-1]].get("result") if self.records else None
        if not recorded:
            return None
        folder = comparison.file.path.resolve().parent
        for path in (folder / recorded, folder / Path(recorded).name):
            with suppress(DataError):
                scan = Contents(path, name_fields)
                if _share_ground(scan, comparison):
                    return scan
        return None


def _share_ground(scan: Contents, comparison: Contents) -> bool:
    """A comparison without a feature has no ground to tell by."""
    drawn = DrawnResult(scan.file.path, Request())
    extent, compared = drawn.extent(), list(filter(comparison.has, COMPARED))
    crs = comparison.file.crs(compared[0])
    if not extent or bool(crs) != bool(drawn.ground.crs):
        return False
    boxes = shapely.box(*np.concatenate([comparison.file.bounds(layer) for layer in compared]).T)
    return not len(boxes) or reproject(shapely.box(*extent), drawn.ground.crs, crs).intersects(boxes).any()


def dates_chapter(contents: Contents, atlas: Atlas, dates: Dates) -> Chapter:
    chapter = Chapter("From date to date")
    if not any(map(contents.has, COMPARED)):
        return chapter
    if names := list(map(wording.date, dates.names)):
        span = wording.listed(names) if len(names) <= 4 else f"from {names[0]} to {names[-1]}"
        chapter.findings.append(f"This study compares {counted(len(names), 'date')}: {span}.")
    has_cars = any(record.get("cars") is not None for record in dates.records.values())
    if any(contents.has(layer) and (has_cars or len(contents.rows(layer))) for layer in (USAGE, STAYS)):
        _add_cars(chapter, contents, atlas, dates)
    if contents.has(CHANGES):
        _add_changes(chapter, contents, atlas, dates)
    return chapter


def _add_cars(chapter: Chapter, contents: Contents, atlas: Atlas, dates: Dates) -> None:
    by_date = _by_date(contents, dates)
    rows = [
        [date, count(one.cars), percent(one.taken), count(one.stayed), percent(one.turnover)]
        for date, one in by_date.iterrows()
    ]
    if not rows:
        return
    rows[0][3:] = ["", ""]  # there is no date before the first
    headings = ("Date", "Cars", "Spaces taken in lots", "Cars still there", "New cars")
    layers: list[Painter] = []
    if contents.has(USAGE):
        layers.append(lambda pen: _draw_usage(pen, atlas))
    if contents.has(STAYS):
        layers.append(lambda pen: _draw_stays(pen, atlas))
    named = (USAGE, _place_names(contents)) if contents.has(USAGE) else None
    chapter.body += [
        atlas.maps("How full each place was on average, and the cars that stayed", layers, named),
        table("dates", "Cars by date", headings, rows),
        note(
            "A car is “still there” if one that looks the same stood in the same spot on the date before. "
            "It may have left and come back. “New cars” is the turnover: the share of cars that were not "
            "there before, among those that were clearly seen, on ground that both dates show."
        ),
        _usage_table(contents, dates.names) if contents.has(USAGE) else Markup(),
    ]
    _add_trends(chapter, by_date)


def _add_trends(chapter: Chapter, by_date: pandas.DataFrame) -> None:
    """From the first date on which a figure is known to the last."""
    cars, taken, turnover = (by_date[name].dropna() for name in ("cars", "taken", "turnover"))
    if len(cars) > 1:
        meaning = f"cars {_on(cars.index[-1])}, against {count(cars.iloc[0])} {_on(cars.index[0])}"
        chapter.key_figures.append(KeyFigure(count(cars.iloc[-1]), meaning))
    if len(taken) > 1:
        chapter.findings.append(
            f"The parking lots were {percent(taken.iloc[0])} full {_on(taken.index[0])}, "
            f"and {percent(taken.iloc[-1])} full {_on(taken.index[-1])}."
        )
    if len(turnover):
        date, share = turnover.index[-1], percent(turnover.iloc[-1])
        chapter.key_figures.append(KeyFigure(share, "of the cars new since the date before"))
        chapter.findings.append(
            f"Of the cars that were clearly seen {_on(date)}, {share} were new. "
            f"In all, {count(by_date['stayed'][date])} stood where they had stood on the date before."
        )


def _on(date: str) -> str:
    """As "in May 2024" or "on 7 May 2024". Dates that were given no names are numbered."""
    if date.isdigit() and len(date) < 4:
        return f"on date {date}"
    written = wording.date(date)
    is_day = written[0:1].isdigit() and not written.isdigit()
    return f"on {written}" if is_day else f"in {written}"


def _by_date(contents: Contents, dates: Dates) -> pandas.DataFrame:
    figures = pandas.DataFrame(list(dates.records.values()), dates.names)
    figures = figures.reindex(columns=["cars", "stayed", "turnover", "taken"]).astype(float)
    if contents.has(USAGE):
        usage = contents.rows(USAGE)
        lots = usage[(usage["kind"].fillna("") == LOT_KIND) & usage["capacity"].notna()]
        for date, rows in lots[lots["date"].isin(dates.names)].groupby("date"):
            figures.loc[date, "taken"] = occupancy(rows["cars"].to_numpy(), rows["capacity"].to_numpy())
    if contents.has(STAYS):
        stays, position = contents.rows(STAYS), {name: index for index, name in enumerate(dates.names)}
        first, last = (stays[field].map(position).astype(float) for field in ("first_date", "last_date"))
        stayed = np.array([((first < index) & (index <= last)).sum() for index in position.values()], float)
        # Once an analyst has corrected the stays, the recorded turnover no longer holds.
        figures["turnover"] = figures["turnover"].where(figures["stayed"] == stayed)
        was_recorded = np.array([bool(record) for record in dates.records.values()], bool)
        figures["stayed"] = np.where(figures["stayed"].isna() & was_recorded, np.nan, stayed)
    return figures


def _place_names(contents: Contents) -> pandas.Series:
    return contents.rows(USAGE)["place"].fillna("").astype(object).map(shortened)


def _usage_table(contents: Contents, dates: list[str]) -> Markup:
    """Of many dates it has the first and the latest."""
    usage = contents.rows(USAGE).assign(place=lambda rows: rows["place"].fillna(""))
    shown = dates if len(dates) <= _MOST_DATE_COLUMNS else [dates[0], *dates[1 - _MOST_DATE_COLUMNS :]]
    cars = usage.groupby(["place", "date"])["cars"].sum(min_count=1).unstack().reindex(columns=dates)
    spaces, mean = usage.groupby("place")["capacity"].max(), cars.mean(axis=1)
    rows = (
        [
            shortened(place),
            count(spaces[place]),
            *map(count, cars.loc[place, shown]),
            "no spaces" if spaces[place] == 0 else percent(mean[place] / spaces[place]),
        ]
        for place in mean.sort_values(ascending=False, kind="stable").index
    )
    caption = "Cars by place and date. Those on a street may be parked or moving"
    return table("usage", caption, ("Place", "Spaces", *shown, "Taken on average"), rows)


def _draw_stays(pen: Pen, atlas: Atlas) -> list[Section]:
    pen.mm_px *= float(np.clip(0.6 / pen.view.pixel_m.max(), 0.4, 2))
    return draw_stays(pen, [atlas.features(STAYS)])


def _draw_usage(pen: Pen, atlas: Atlas) -> list[Section]:
    mean_cars = atlas.features(USAGE).fields.groupby("place", dropna=False)["cars"].transform("mean")
    (section,) = draw_usage(pen, [atlas.features(USAGE, mean_cars=mean_cars)])
    return [replace(section, heading="Spaces taken on average")]


def _add_changes(chapter: Chapter, contents: Contents, atlas: Atlas, dates: Dates) -> None:
    features = atlas.features(CHANGES)
    changes = pandas.DataFrame(
        {
            "date": features.texts("date"),
            "change": features.texts("change"),
            "area_m2": atlas.ground.area_m2(polygons_only(features.geometry)),
        }
    )

    def cells(rows: pandas.DataFrame) -> list[str]:
        kinds = (rows["area_m2"][rows["change"] == kind] for kind in (BUILT, DEMOLISHED))
        return [cell for areas_m2 in kinds for cell in (count(len(areas_m2)), area(areas_m2.sum()))]

    compared = [name for name in dates.names[1:] if dates.records[name].get("changes_known")]
    if not compared and changes.empty:
        chapter.findings.append("Whether buildings came or went is not known.")
        return
    rows = []
    for date in dict.fromkeys([*dates.names[1:], *changes["date"]]):
        found = changes[changes["date"] == date]
        is_known = date in compared or len(found)
        rows.append([date or wording.UNKNOWN, *(cells(found) if is_known else [wording.UNKNOWN] * 4)])
    headings = ("First seen", "Built", "Area built", "Demolished", "Area demolished")
    total = ["All dates", *cells(changes)] if len(rows) > 1 else []
    chapter.body += [
        tag("h3", "Buildings"),
        atlas.maps(
            "Buildings that came or went", [lambda pen: draw_changes(pen, [features])], close_up=CHANGES
        ),
        table("changes", "Buildings, or parts of them, since the date before", headings, rows, total),
        note(
            "Areas are of roofs. Small changes are not found, "
            "and a tent, or a roof that was hidden before, can pass for a new building."
        ),
    ]
    built, built_area, demolished, demolished_area = cells(changes)
    if changes["change"].isin((BUILT, DEMOLISHED)).any():
        chapter.key_figures += [
            KeyFigure(built_area, "of roof built"),
            KeyFigure(demolished_area, "of roof demolished"),
        ]
        chapter.findings.append(
            f"Of buildings or parts of them, {built} appeared ({built_area}) "
            f"and {demolished} disappeared ({demolished_area})."
        )
    else:
        chapter.findings.append("No building was seen to have come or gone.")
