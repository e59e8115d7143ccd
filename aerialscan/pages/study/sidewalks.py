"""The sidewalk audit: along each kerb, is there a sidewalk, and is it wide enough?"""

from functools import partial

import numpy as np
import pandas

from aerialscan.pages.study import wording
from aerialscan.pages.study.contents import Contents
from aerialscan.pages.study.maps import Atlas, draw_lines
from aerialscan.pages.study.markup import Chapter, KeyFigure, note, table, tag
from aerialscan.pages.study.parking import UNNAMED
from aerialscan.pages.study.wording import counted, length, percent
from aerialscan.pictures.legend import Entry, Section
from aerialscan.pictures.pen import Pen
from aerialscan.pictures.result import Features
from aerialscan.results.contract import FOOTWAYS, KERBS
from aerialscan.results.styles.footways import CROSSING_KIND, SIDEWALK_KIND
from aerialscan.results.styles.palette import UNKNOWN, Step

_MOSTLY, _THROUGHOUT = 0.5, 0.9


def sidewalks_chapter(contents: Contents, atlas: Atlas, least_m: float) -> Chapter:
    chapter = Chapter("Sidewalks")
    if contents.has(KERBS):
        _add_audit(chapter, contents, atlas, least_m)
    if contents.has(FOOTWAYS) and len(footways := contents.rows(FOOTWAYS)):
        kind = footways["kind"].fillna("")
        length_m = footways["length_m"][kind == SIDEWALK_KIND].sum(min_count=1)
        crossings = int((kind == CROSSING_KIND).sum())
        marked = f", joined by {counted(crossings, 'marked crossing')}" if crossings else ""
        if wording.is_known(length_m):
            network = f"With the paths away from streets, {length(length_m)} of footway were found{marked}."
            chapter.body.append(tag("p", network))
    return chapter


def _add_audit(chapter: Chapter, contents: Contents, atlas: Atlas, least_m: float) -> None:
    kerbs, names = contents.rows(KERBS), contents.names(KERBS)
    lengths_m = _lengths_m(kerbs, least_m)
    total = lengths_m.sum(min_count=1)
    if not total["seen"] > 0:
        return
    streets = lengths_m.groupby(names, sort=False).sum(min_count=1)
    shortfall_m = streets["narrow"].fillna(0) + streets["without"]
    streets = streets.loc[shortfall_m.sort_values(ascending=False, kind="stable").index]
    painter = partial(_draw_kerbs, kerbs=atlas.features(KERBS), least_m=least_m)
    narrow = f"Seems under {least_m:g}\N{NO-BREAK SPACE}m"
    chapter.body += [
        atlas.maps("The sidewalk beside each kerb", [painter], close_up=KERBS),
        table(
            "sidewalks",
            "Sidewalks by street, the most lacking first",
            ("Street", "Kerb checked", "With a sidewalk", "Average width", narrow, "None seen"),
            (_row(name or UNNAMED, street) for name, street in streets.iterrows()),
            _row("All streets", total),
        ),
        note(
            "Each side of a street is judged by its usual width from one junction to the next, so a short "
            "pinch does not show. Widths are typically half a metre to a metre off, so many narrow sidewalks "
            "pass and some others fail. Trees and shadows can hide a sidewalk. Check on the ground before "
            "deciding on any one street."
        ),
    ]
    share = percent(total["with"] / total["seen"])
    chapter.key_figures.append(KeyFigure(share, "of the kerb has a sidewalk"))
    finding = f"A sidewalk runs beside {share} of the {length(total['seen'])} of kerb that could be checked."
    if total["narrow"] > 0:
        finding += (
            f" Along {length(total['narrow'])} it seems narrower than {least_m:g} m, by a rough measure."
        )
    chapter.findings.append(finding)


def _lengths_m(kerbs: pandas.DataFrame, least_m: float) -> pandas.DataFrame:
    """Of each kerb. They can be summed, and so can `area`, from which a mean width comes."""
    share, width_m = kerbs["sidewalk_share"].clip(0, 1), kerbs["sidewalk_m"]
    seen_m = kerbs["length_m"].where(share.notna())
    with_m = seen_m * share
    measured_m = with_m.where(width_m.notna() | (share == 0))
    return pandas.DataFrame(
        {
            "seen": seen_m,
            "with": with_m,
            "without": seen_m - with_m,
            "measured": measured_m,
            "narrow": measured_m * (width_m < least_m),
            "area": measured_m * width_m,
        }
    )


def _row(name: str, lengths_m: pandas.Series) -> list[str]:
    share = lengths_m["with"] / lengths_m["seen"] if lengths_m["seen"] > 0 else np.nan
    width_m = lengths_m["area"] / lengths_m["measured"] if lengths_m["measured"] > 0 else np.nan
    return [
        name,
        length(lengths_m["seen"]),
        percent(share),
        "no sidewalk" if share == 0 else wording.width(width_m),
        length(lengths_m["narrow"]),
        length(lengths_m["without"]),
    ]


def _draw_kerbs(pen: Pen, kerbs: Features, least_m: float) -> list[Section]:
    share, width_m = kerbs.numbers("sidewalk_share"), kerbs.numbers("sidewalk_m")
    verdicts = {
        Step(0, "mostly none", "#d7191c", 1.3): share < _MOSTLY,
        Step(0, f"seems under {least_m:g} m wide", "#ff9a1f", 1.2): (share >= _MOSTLY) & (width_m < least_m),
        Step(0, "with gaps", "#ffee88", 1.0): share < _THROUGHOUT,
        Step(0, "throughout", "#2c8fe0", 0.8): share >= _THROUGHOUT,
        Step(0, wording.UNKNOWN, UNKNOWN, 0.4): np.ones(len(share), bool),
    }
    steps = list(verdicts)
    draw_lines(pen, kerbs.geometry, [steps[first] for first in np.argmax(list(verdicts.values()), axis=0)])
    return [Section("Sidewalk", "", "line", [Entry(step.label, step.color, "") for step in steps])]
