"""How a study was made, and how far it can be trusted."""

from collections.abc import Iterable
from pathlib import PureWindowsPath
from typing import Literal

import shapely

from aerialscan import __version__
from aerialscan.analysis.review.figures import StoredReview
from aerialscan.pages.study import wording
from aerialscan.pages.study.contents import Contents
from aerialscan.pages.study.maps import Atlas
from aerialscan.pages.study.markup import Chapter, Markup, table, tag
from aerialscan.pages.study.wording import count, counted
from aerialscan.results.contract import CARS, KERBS, PARKING, SCANNED, STREETS, SURFACES, ZONES

_OWN_INPUTS = {
    "the street lines": (STREETS, "streets"),
    "the parking lots": (PARKING, "lots"),
    "the parking bans": (KERBS, "no_parking"),
    "the zones": (ZONES, "zones"),
}


def scope(contents: Contents) -> str:
    """What was looked at, in a sentence."""
    findings, extent = contents.findings, ""
    if not findings:
        return "From aerial photographs of several dates."
    if findings.has_coverage:
        extent = f" of {wording.area(shapely.area(findings.footprint.shapes).sum())}"
    flown = _dated(contents, "flown")
    return f"From aerial photographs{extent}" + (f", dated {flown}." if flown else ", of no recorded date.")


def _dated(contents: Contents, event: Literal["flown", "scanned"]) -> str | None:
    """The date of all the scenes, or the span of their dates."""
    recorded = {getattr(row.provenance, event) for row in contents.file.coverage()}
    written = list(dict.fromkeys(map(wording.date, sorted(filter(None, recorded)))))
    if not written:
        return None
    span = written[0] if len(written) == 1 else f"{written[0]} to {written[-1]}"
    return span if all(recorded) else f"{span} (some are undated)"


def trust(contents: Contents, review: StoredReview | None) -> str:
    """For the first screen."""
    if contents.car_count is None:
        return (
            "A computer program made these figures from the photographs. No check by a person is on record."
        )
    if not review:
        return (
            "A computer program counted the cars, and no check by a person is on record, so it is not known "
            "how far off the count is. The program misses some cars, and takes some other things for cars."
        )
    if not review.is_current:
        return (
            "A person checked a sample of the cars, but the cars have changed since. That check no longer "
            "applies, so it is not known how far off the count is."
        )
    figures = review.figures
    return (
        "A person checked a random sample of what the computer counted. Allowing for its mistakes, the "
        f"photographs show about {counted(figures.estimate, 'car')}, and very likely between "
        f"{count(figures.low)} and {count(figures.high)}. The other figures are not corrected."
    )


def method_chapter(
    contents: Contents, atlas: Atlas, review: StoredReview | None, more_models: Iterable[tuple]
) -> Chapter:
    paragraphs = [
        "Computer programs that have learnt from examples, called models, looked through aerial photographs. "
        "A photograph shows one moment, which may not be typical of the day, the week or the year. "
        "What is under trees, roofs or bridges is not seen.",
        _photographs(contents, atlas),
        _supplied(contents),
        _checked(review) if review and review.is_current else "",
        _of_earlier_release(contents),
        f"“{wording.UNKNOWN.capitalize()}” means that the photographs or the result do not say, and is never "
        f"counted as zero. This study was written by aerialscan {__version__}, from the result as it then "
        "stood, with any corrections that an analyst had made to it.",
    ]
    body = [tag("p", paragraph) for paragraph in paragraphs if paragraph]
    return Chapter("How this study was made", body=[*body, _models(contents, more_models)])


def _photographs(contents: Contents, atlas: Atlas) -> str:
    rows = contents.file.coverage()
    flown, scanned = _dated(contents, "flown"), _dated(contents, "scanned")
    sentences = []
    if contents.findings:
        sentences.append(
            f"The photographs are dated {flown}, by their files or by the analyst."
            if flown
            else "When the photographs were taken is not recorded."
        )
    if sizes_cm := sorted({round(100 * row.pixel_m) for row in rows if row.pixel_m}):
        size = f"{sizes_cm[0]} to {sizes_cm[-1]}" if len(sizes_cm) > 1 else sizes_cm[0]
        images = counted(len({row.source for row in rows}), "image")
        sentences.append(f"They came as {images}, in which a pixel is {size} cm of ground.")
    if scanned:
        sentences.append(f"The scan is dated {scanned}.")
    if atlas.is_on_last_date:
        sentences.append("The maps show the photographs of the last date.")
    if not atlas.imagery.is_whole:
        sentences.append(
            "Some or all of them were no longer at hand for the maps, which does not affect the figures."
        )
    return " ".join(sentences)


def _models(contents: Contents, more: Iterable[tuple]) -> Markup:
    used = [
        (layer.name, row.provenance.model, row.provenance.terms)
        for layer in filter(contents.has, SCANNED)
        for row in contents.file.coverage(layer)
    ]
    jobs = {CARS.name: "Finding cars", SURFACES.name: "Outlining surfaces"}
    rows = [
        # A model may go by its path, whose folders are no business of the reader.
        (
            jobs.get(layer, layer),
            PureWindowsPath(model).name if model else wording.UNKNOWN,
            terms or wording.UNKNOWN,
        )
        for layer, model, terms in (*used, *more)
    ]
    return table("models", "The models", ("Task", "Model", "Terms of use"), list(dict.fromkeys(rows)))


def _supplied(contents: Contents) -> str:
    supplied = [
        name
        for name, (layer, setting) in _OWN_INPUTS.items()
        if contents.has(layer) and (contents.file.settings(layer) or {}).get(setting)
    ]
    return f"The analyst supplied {wording.listed(supplied)}." if supplied else ""


def _checked(review: StoredReview) -> str:
    figures = review.figures
    return (
        f"A person looked at {count(figures.cars_checked)} of the {counted(figures.found, 'car')} found, "
        f"picked at random, and searched {counted(figures.plots_checked, 'random plot')} for cars that were "
        f"missed. That suggests {counted(figures.false, 'false find')} and "
        f"{counted(figures.missed, 'missed car')} in all. The range of {count(figures.low)} to "
        f"{count(figures.high)} cars is a 95% confidence interval: ranges that are made this way hold the "
        "true number about 95 times in 100. It covers the count alone, and only cars that can be seen."
    )


def _of_earlier_release(contents: Contents) -> str:
    if all(contents.file.settings(layer) is not None for layer in contents.layers if layer.derives_from):
        return ""
    return (
        "An earlier release worked out the figures for streets, lots or zones, and did not record whether "
        "the cars and surfaces were corrected afterwards."
    )
