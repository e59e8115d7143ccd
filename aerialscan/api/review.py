"""`review` as a Python function."""

import logging
import os
from collections.abc import Sequence
from dataclasses import asdict
from numbers import Integral
from pathlib import Path

from aerialscan.analysis.review.answers import Questions, read_answers
from aerialscan.analysis.review.figures import figures_of, store
from aerialscan.analysis.review.labels import check_label_folder, write_labels
from aerialscan.analysis.review.subject import Subject
from aerialscan.analysis.review.views import Views
from aerialscan.api.arguments import as_path
from aerialscan.errors import UsageError
from aerialscan.imagery.gather import Scenes, gather_sources
from aerialscan.imagery.sources import Source
from aerialscan.options import check_type
from aerialscan.pages.document import check_page, save_page
from aerialscan.pages.review import review_page
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)

_USUAL_SAMPLE, _LEAST_SAMPLE, _MOST_SAMPLE = 100, 30, 2000


def review(
    result: str | os.PathLike,
    output: str | os.PathLike | None = None,
    *,
    sample: int | None = None,
    answers: str | os.PathLike | None = None,
    labels: str | os.PathLike | None = None,
    image: Scenes | None = None,
    overwrite: bool = False,
) -> dict:
    """Write a page on which to check a sample of a result's cars, or correct the count from its answers.

    Args:
        result: A GeoPackage with the layer `cars`.
        output: The HTML page to write. Give either this or `answers`.
        sample: How many found cars the page shows, 100 by default. It shows two plots for every five.
        answers: The file that the page saved. The corrected count is stored in the result.
        labels: With `answers`, a new folder to fill with images and labels for `train`.
        image: The imagery, if it is no longer where it was scanned.
        overwrite: Replace an existing page, or a review with other answers.

    Returns:
        What `aerialscan review --json` prints. For a page: `page`, and how many `cars` and `plots` it has.
        For answers: `found`, the corrected `estimate`, its 95% interval from `low` to `high`, and more.

    Raises:
        AerialscanError: An argument or a file cannot be used.
    """
    check_type("overwrite", overwrite, bool, "True or False")
    check_type("sample", sample, Integral | None, "a whole number")
    if (output is None) == (answers is None):
        raise UsageError(
            "-o PAGE.html writes a review page, and --answers FILE reads what it saved: give one"
        )
    if output is None and sample is not None:
        raise UsageError("--sample goes with -o, as the answers hold their sample: leave it out")
    if answers is None and labels is not None:
        raise UsageError("--labels goes with --answers, once the page is worked through: leave it out")
    if sample is not None and not _LEAST_SAMPLE <= sample <= _MOST_SAMPLE:
        raise UsageError(f"--sample is a number of cars from {_LEAST_SAMPLE} to {_MOST_SAMPLE}")
    file, images = ResultFile(as_path(result, "result")), [] if image is None else gather_sources(image)
    if output is not None:
        return _write_page(file, as_path(output, "output"), int(sample or _USUAL_SAMPLE), images, overwrite)
    folder = None if labels is None else as_path(labels, "labels")
    return _take_answers(file, as_path(answers, "answers"), folder, images, overwrite)


def _write_page(file: ResultFile, page: Path, sample: int, images: Sequence[Source], overwrite: bool) -> dict:
    check_page(page, overwrite)
    subject = Subject.of(file)
    questions = Questions.drawn(subject, sample)
    save_page(review_page(subject, questions, Views(subject, images)), page)
    return {"page": str(page), "cars": len(questions.cars.xy), "plots": len(questions.plots.xy)}


def _take_answers(
    file: ResultFile, path: Path, labels: Path | None, images: Sequence[Source], overwrite: bool
) -> dict:
    if labels:
        check_label_folder(labels)
    subject = Subject.of(file)
    answers = read_answers(path, subject)
    figures = figures_of(answers)
    if figures.unanswered:
        log.warning("%s leaves %d questions open, which widens the interval", path, figures.unanswered)
    store(figures, answers, subject, overwrite)
    if labels:
        write_labels(labels, answers, subject, Views(subject, images))
    return asdict(figures)
