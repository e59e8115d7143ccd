"""From a result file to the finished study."""

import logging
from pathlib import Path

from aerialscan.analysis.review.figures import stored_review
from aerialscan.errors import UsageError
from aerialscan.pages.document import check_page, document, save_page
from aerialscan.pages.embedding import asset
from aerialscan.pages.study import method, wording
from aerialscan.pages.study.contents import Contents
from aerialscan.pages.study.dates import Dates, dates_chapter
from aerialscan.pages.study.ground import ground_chapter, zones_chapter
from aerialscan.pages.study.maps import Atlas
from aerialscan.pages.study.markup import Chapter, Markup, joined, tag
from aerialscan.pages.study.parking import cars_chapter
from aerialscan.pages.study.request import StudyRequest
from aerialscan.pages.study.sidewalks import sidewalks_chapter
from aerialscan.pictures import scenes
from aerialscan.pictures.request import LAYERS, Request
from aerialscan.pictures.result import DrawnResult
from aerialscan.results.contract import FOOTWAYS, KERBS, PARKING, STREETS, SURFACES, ZONES

log = logging.getLogger(__name__)

_MOST_KEY_FIGURES = 4
_SUBJECTS = {
    KERBS: "kerbs",
    PARKING: "parking lots",
    STREETS: "streets",
    FOOTWAYS: "footways",
    ZONES: "zones",
}


def write_study(path: Path, output: Path, request: StudyRequest, overwrite: bool) -> None:
    contents = Contents(path, request.name_field)
    dates = Dates.of(contents)
    basis = (not contents.findings and dates.latest_scan(contents, request.name_field)) or contents
    basis.check_name_fields()
    drawn = DrawnResult(
        basis.file.path, Request(layers=tuple(str(each) for each in LAYERS if basis.has(each)))
    )
    _refuse_input(output, path, drawn, request)
    check_page(output, overwrite)

    atlas = Atlas(contents, basis, drawn, request)
    review = stored_review(contents.file)
    if review and not review.is_current:
        log.warning(
            "The cars of %s changed after their review, so the study has no interval: review again", path
        )
    chapters = [
        cars_chapter(contents, atlas),
        dates_chapter(contents, atlas, dates),
        sidewalks_chapter(contents, atlas, float(request.min_sidewalk_m)),
        ground_chapter(contents, atlas),
        zones_chapter(contents, atlas),
        method.method_chapter(contents, atlas, review, dates.models),
    ]
    title = request.title or path.stem
    first_screen = _first_screen(title, contents, chapters, method.trust(contents, review))
    sections = (tag("section", tag("h2", each.title), *each.body) for each in chapters if any(each.body))
    save_page(document(title, tag("main", first_screen, *sections), asset("study.css")), output)


def _refuse_input(output: Path, result: Path, drawn: DrawnResult, request: StudyRequest) -> None:
    if output.is_file():
        imagery = (source.file for source in scenes.inputs(drawn, Request(image=request.image)))
        if any(file and file.exists() and output.samefile(file) for file in (result, drawn.path, *imagery)):
            raise UsageError(f"-o {output} is one of the inputs, which are never changed: name another file")


def _first_screen(title: str, contents: Contents, chapters: list[Chapter], trust: str) -> Markup:
    figures = [figure for chapter in chapters for figure in chapter.key_figures][:_MOST_KEY_FIGURES]
    findings = [finding for chapter in chapters for finding in chapter.findings]
    return tag(
        "header",
        tag("h1", title),
        tag("p", method.scope(contents), class_="scope"),
        _what_is_missing(contents),
        tag(
            "div", *(tag("p", tag("b", each.value), " ", each.meaning) for each in figures), id="key-figures"
        ),
        tag("ul", *(tag("li", finding) for finding in findings or ["No ground was scanned."]), id="findings"),
        tag("p", tag("b", "How sure is this?"), " ", trust, id="trust"),
    )


def _what_is_missing(contents: Contents) -> Markup:
    """The reader is told in the page, and the analyst also in a warning."""
    path, lines = contents.file.path, []
    if contents.stale:
        log.warning(
            "The study leaves out %s, as the cars or surfaces of %s changed since: run `aerialscan measure` "
            "again, with --overwrite and your own files",
            *(", ".join(map(str, contents.stale)), path),
        )
        subjects = wording.listed(_SUBJECTS.get(layer, layer.name) for layer in contents.stale)
        text = (
            f"The figures for {subjects} are left out, because the cars or surfaces changed after they were "
            "worked out. To renew them, run "
        )
        lines.append((text, "aerialscan measure --overwrite"))
    elif contents.findings and not contents.is_measured:
        command = "aerialscan measure" if contents.has(SURFACES) else "aerialscan scan --update"
        log.warning(
            "%s is not measured, so the study has no streets or lots: run `%s` for them", path, command
        )
        lines.append(("This study has no figures by street or lot yet. To get them, run ", command))
    return joined(tag("p", text, tag("code", command), ".", class_="missing") for text, command in lines)
