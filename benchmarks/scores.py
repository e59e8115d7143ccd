"""Whether a car's `score` is a probability: python -m benchmarks.scores [MODEL]

Each validation set weighs the same, since the largest is the one whose labels miss the most cars.
"""

import sys

import numpy as np
import pandas
from scipy.optimize import minimize
from scipy.special import expit, logit

from aerialscan import find_cars
from aerialscan.evaluation.cars import REFERENCE_PIXEL_M, compare
from aerialscan.inference.model import Model
from aerialscan.labels.cars import labelled_cars
from aerialscan.labels.folders import Folder
from benchmarks.scenes import DATA

_LOWEST = 0.1
_BINS = (_LOWEST, 0.3, 0.5, 0.7, 0.9, 1.01)


def detections(folder: Folder, model: str) -> pandas.DataFrame:
    rows = []
    for labels in labelled_cars(folder, REFERENCE_PIXEL_M):
        cars = find_cars(labels.patch.image, model=model, threshold=_LOWEST)
        compared, scores = compare(cars, labels), cars["score"].to_numpy()
        rows += [(score, True) for score in scores[compared.found]]
        rows += [(score, False) for score in scores[compared.false]]
    return pandas.DataFrame(rows, columns=["score", "right"]).assign(data=folder.name, weight=1 / len(rows))


def reliability(found: pandas.DataFrame) -> pandas.DataFrame:
    bins = pandas.cut(found["score"], _BINS, right=False)
    sums = found[["score", "right"]].mul(found["weight"], axis=0).join(found["weight"]).groupby(bins).sum()
    means = sums[["score", "right"]].div(sums["weight"], axis=0)
    return means.assign(share=sums["weight"] / sums["weight"].sum(), count=bins.value_counts())


def calibration_error(found: pandas.DataFrame) -> float:
    table = reliability(found)
    return ((table["score"] - table["right"]).abs() * table["share"]).sum()


def best_calibration(found: pandas.DataFrame, present: tuple[float, float]) -> np.ndarray:
    """Platt's logistic fit, on the raw scores."""
    raw = (logit(found["score"].clip(upper=0.9995)) - present[1]) / present[0]
    sign = np.where(found["right"], 1, -1)
    return minimize(lambda p: -found["weight"] @ np.log(expit(sign * (p[0] * raw + p[1]))), present).x


def main(model: str = "default") -> None:
    found = pandas.concat(
        [detections(Folder(path), model) for path in sorted(DATA.glob("cars/*/val"))], ignore_index=True
    )
    print(reliability(found).round(3))
    for name, part in (("all", found), *found.groupby("data")):
        print(f"{name}: calibration error {calibration_error(part):.3f}")
    present = Model.load(model, "cars").metadata.calibration
    print(f"calibration = {best_calibration(found, present).round(2).tolist()} fits best; it has {present}")


if __name__ == "__main__":
    main(*sys.argv[1:])
