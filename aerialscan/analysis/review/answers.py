"""The questions of a review, and the file in which its page saves them with the answers.

The file holds the whole sample, so that reading it does not depend on drawing the same one again.
"""

import json
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aerialscan.analysis.review.sampling import PLOT_M, Population, Sample
from aerialscan.analysis.review.subject import Digests, Subject, digest
from aerialscan.errors import DataError, UsageError

_FORMAT = "aerialscan review 1"
_DIGITS = 12
"""Of a coordinate: finer than a millimetre, and few enough for any program that saves JSON."""


class Verdict(StrEnum):
    """On a car that was found, or on a mark in a plot."""

    CAR = "car"
    FALSE = "false"
    TWICE = "twice"
    """It shares one car with another that was found."""
    UNSURE = "unsure"
    MISSED = "missed"
    DOUBTFUL = "doubtful"
    """Perhaps a missed car."""


_ON_CARS = (Verdict.CAR, Verdict.FALSE, Verdict.TWICE, Verdict.UNSURE)
_IN_PLOTS = (Verdict.MISSED, Verdict.DOUBTFUL, Verdict.FALSE)


@dataclass(frozen=True)
class Questions:
    """Positions are in the result's CRS."""

    digests: Digests
    cars: Sample
    plots: Sample

    @staticmethod
    def drawn(subject: Subject, sample: int) -> "Questions":
        """The cars are the seed, so a page that is made again asks the same and finds its answers."""
        try:
            population = Population.of(subject.car_xy, subject.scores, subject.scanned)
        except UsageError:  # of too many cells
            raise DataError(
                f"{subject.file.path} covers too much ground for one review: scan and review it in parts"
            ) from None
        samples = population.draw(sample, np.random.default_rng([int(one, 16) for one in subject.digests]))
        return Questions(subject.digests, *(one._replace(xy=subject.to_map(one.xy)) for one in samples))

    def to_json(self) -> dict:
        """What an answers file starts with."""
        asked: dict[str, Any] = {"digests": list(self.digests)}
        for name, sample in (("cars", self.cars), ("plots", self.plots)):
            xy = [[float(f"{value:.{_DIGITS}g}") + 0.0 for value in point] for point in sample.xy]
            asked[name] = {"xy": xy, "stratum": sample.stratum.tolist(), "sizes": sample.sizes}
        return {"format": _FORMAT, "sample": asked, "checksum": digest(json.dumps(asked))}


class Mark(NamedTuple):
    """In metres from the middle of its plot."""

    east_m: float
    north_m: float
    verdict: Verdict


class PlotAnswer(NamedTuple):
    marks: list[Mark]
    unsure: bool
    """There may be more missed cars than are marked."""

    def marked(self, verdict: Verdict) -> int:
        return sum(mark.verdict is verdict for mark in self.marks)


@dataclass(frozen=True)
class Answers:
    """One for each question, or None where the reviewer has not got to it."""

    path: Path
    questions: Questions
    cars: list[Verdict | None]
    plots: list[PlotAnswer | None]


def read_answers(path: Path, subject: Subject) -> Answers:
    try:
        answers = _parsed(path, json.loads(path.read_bytes()))
    except OSError as error:
        raise DataError(f"{path} cannot be read ({error.strerror}): check the path") from None
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
        raise DataError(
            f"{path} is damaged, or is no answers file: open the review page, and save its answers again"
        ) from None
    result, digests = subject.file.path, answers.questions.digests
    if digests.ground != subject.digests.ground:
        raise DataError(
            f"{path} holds the answers for another result than {result}, or for a scan of other ground: "
            "give the result that its page was made from"
        )
    if digests.cars != subject.digests.cars:
        raise DataError(
            f"{path} holds the answers for other cars than {result} has now, as they were edited or "
            "scanned again: make a new page with -o"
        )
    return answers


def _parsed(path: Path, saved: dict) -> Answers:
    if saved["format"] != _FORMAT:
        raise DataError(f"{path} was not saved by a page of this release: make a new page with -o")
    asked = saved["sample"]
    questions = Questions(Digests(*asked["digests"]), _sample(asked["cars"]), _sample(asked["plots"]))
    if questions.to_json()["checksum"] != saved["checksum"]:
        raise ValueError("the sample was changed")
    cars = [None if given is None else _verdict(given, _ON_CARS) for given in saved["cars"]]
    plots = [None if given is None else _plot_answer(given) for given in saved["plots"]]
    if (len(cars), len(plots)) != (len(questions.cars.xy), len(questions.plots.xy)):
        raise ValueError("answers were added or removed")
    return Answers(path, questions, cars, plots)


def _sample(saved: dict) -> Sample:
    xy = np.array(saved["xy"], float).reshape(-1, 2)
    return Sample(xy, np.array(saved["stratum"], int), [int(size) for size in saved["sizes"]])


def _verdict(given: str, allowed: tuple[Verdict, ...]) -> Verdict:
    return allowed[allowed.index(Verdict(given))]


def _plot_answer(saved: dict) -> PlotAnswer:
    marks = [
        Mark(float(m["east"]), float(m["north"]), _verdict(m["verdict"], _IN_PLOTS)) for m in saved["marks"]
    ]
    if not all(abs(metres) <= PLOT_M / 2 for mark in marks for metres in mark[:2]):
        raise ValueError("a mark lies outside its plot")
    if not isinstance(saved["unsure"], bool):
        raise TypeError("unsure is true or false")
    return PlotAnswer(marks, saved["unsure"])
