"""From answers to the corrected count, and keeping it in the result."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np
import shapely

from aerialscan.analysis.review.answers import Answers, Verdict
from aerialscan.analysis.review.estimate import Errors, corrected
from aerialscan.analysis.review.sampling import Sample
from aerialscan.analysis.review.subject import Digests, Subject, digest
from aerialscan.errors import DataError
from aerialscan.results.columns import Columns
from aerialscan.results.contract import CARS, REVIEW
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.layer import Layer
from aerialscan.results.reader import ResultFile

_FALSE_CARS = {
    Verdict.CAR: (0, 0, 0),
    Verdict.FALSE: (1, 1, 1),
    Verdict.TWICE: (0.5, 0.5, 0.5),
    Verdict.UNSURE: (0, 0.5, 1),
}
"""At least, likely and at most."""
_STEPS_ACROSS_INTERVAL = 20


@dataclass(frozen=True)
class Figures:
    """`estimate` is the corrected count, and `low` to `high` its 95% interval."""

    found: int
    estimate: int
    low: int
    high: int
    false: int
    missed: int
    """Both are estimated for the whole result."""
    cars_checked: int
    plots_checked: int
    unsure: int
    """Cars, plots and marks of which the reviewer could not tell."""
    unanswered: int


@dataclass(frozen=True)
class StoredReview:
    figures: Figures
    is_current: bool
    """False once cars were added, moved or removed, or other ground was scanned."""


def figures_of(answers: Answers) -> Figures:
    false, missed = _false_cars(answers), _missed_cars(answers)
    found, (count, false_total, missed_total) = sum(false.sizes), corrected(false, missed)
    # No finer than it is known, with the limits rounded outwards.
    step = 10 ** int(math.log10(max((count.high - count.low) / _STEPS_ACROSS_INTERVAL, 1)))
    plots = [plot for plot in answers.plots if plot]
    return Figures(
        found=found,
        estimate=step * round(count.estimate / step),
        low=step * math.floor(count.low / step),
        high=step * math.ceil(count.high / step),
        false=_two_digits(false_total),
        missed=_two_digits(missed_total),
        cars_checked=len(false.stratum),
        plots_checked=len(plots),
        unsure=answers.cars.count(Verdict.UNSURE) + sum(p.unsure + p.marked(Verdict.DOUBTFUL) for p in plots),
        unanswered=answers.cars.count(None) + answers.plots.count(None),
    )


def verdicts(answers: Answers, subject: Subject) -> Iterator[tuple[np.ndarray, Verdict]]:
    """Each car that was judged and then each mark, with its position on the plane."""
    questions = answers.questions
    for xy, verdict in zip(subject.to_metres(questions.cars.xy), answers.cars, strict=True):
        if verdict:
            yield xy, verdict
    for centre, plot in zip(subject.to_metres(questions.plots.xy), answers.plots, strict=True):
        for mark in plot.marks if plot else ():
            yield centre + mark[:2], mark.verdict


def store(figures: Figures, answers: Answers, subject: Subject, overwrite: bool) -> None:
    """As the layer `review`. The same answers can be given again, which changes nothing."""
    judged = list(verdicts(answers, subject))
    settings = {
        "figures": asdict(figures),
        "digests": list(subject.digests),
        "answers": digest(repr((answers.cars, answers.plots))),
    }
    if subject.file.settings(REVIEW) == settings:
        return
    points = shapely.points(subject.to_map(np.reshape([xy for xy, _ in judged], (-1, 2))))
    fields = {"verdict": np.array([verdict.value for _, verdict in judged], object)}
    layer = Layer(REVIEW.name, "Point", Columns(points, fields, subject.file.crs(CARS)), settings=settings)
    package = GeoPackage(subject.file.path)
    package.check([REVIEW.name], overwrite)
    package.write([layer], overwrite)


def stored_review(file: ResultFile) -> StoredReview | None:
    """What `review --answers` left in a result, for a report to state."""
    settings = file.settings(REVIEW) or {}
    try:
        figures, digests = Figures(**settings["figures"]), Digests(*settings["digests"])
    except (KeyError, TypeError):
        return None
    return StoredReview(figures, file.has(CARS) and digests == Digests.of(file))


def _two_digits(cars: float) -> int:
    return round(float(f"{cars:.2g}"))


def _false_cars(answers: Answers) -> Errors:
    sample = answers.questions.cars
    least, likely, most = np.reshape([_FALSE_CARS[one] for one in answers.cars if one], (-1, 3)).T
    return Errors(least, likely, most, _answered_strata(answers, answers.cars, sample, "cars"), sample.sizes)


def _missed_cars(answers: Answers) -> Errors:
    """A plot that could not be judged may hide as many as the worst of its stratum, and at least one."""
    sample, plots = answers.questions.plots, [plot for plot in answers.plots if plot]
    strata = _answered_strata(answers, answers.plots, sample, "plots")
    least = np.array([plot.marked(Verdict.MISSED) for plot in plots], float)
    most = least + [plot.marked(Verdict.DOUBTFUL) for plot in plots]
    likely, unsure = (least + most) / 2, np.array([plot.unsure for plot in plots])
    for stratum in np.unique(strata[unsure]):
        judged, others = (strata == stratum) & ~unsure, (strata == stratum) & unsure
        likely[others] = np.maximum(likely[others], likely[judged].mean() if judged.any() else 0.5)
        most[others] += most[judged].max(initial=1)
    return Errors(least, likely, most, strata, sample.sizes)


def _answered_strata(answers: Answers, given: list, sample: Sample, what: str) -> np.ndarray:
    """The order of the questions is random, so those answered are a smaller random sample."""
    strata = sample.stratum[[index for index, answer in enumerate(given) if answer]]
    if not np.isin(sample.stratum, strata).all():
        raise DataError(
            f"{answers.path} answers only {len(strata)} of the {len(given)} {what}, too few to stand for "
            "the whole result: go on in the review page, and save again"
        )
    return strata
