"""How often the interval of `aerialscan review` holds the true count, and how wide it is.

    python benchmarks/review_coverage.py DATA... [--model NAME] [--cache FILE]

Each labelled folder is scanned once, and its images are laid side by side as one result. Many samples are
then drawn as `review` draws them, and answered from the labels.
"""

import argparse
import pickle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from aerialscan.analysis.areas import Places, polygon_parts
from aerialscan.analysis.review.estimate import Errors, corrected
from aerialscan.analysis.review.sampling import PLOT_M, Population
from aerialscan.batch.scanner import Scanner
from aerialscan.cars.task import CarScan
from aerialscan.evaluation.cars import REFERENCE_PIXEL_M, compare
from aerialscan.evaluation.scanning import with_scans
from aerialscan.inference.model import Model
from aerialscan.labels.cars import labelled_cars
from aerialscan.labels.folders import Folder
from aerialscan.options import ScanOptions


class Place(NamedTuple):
    """A scanned image and what its labels say of the scan, in metres from its corner."""

    ground: shapely.Geometry
    found_xy: np.ndarray
    scores: np.ndarray
    is_false: np.ndarray
    missed_xy: np.ndarray


def scanned_places(folder: Path, model: str) -> list[Place]:
    places = []
    with Scanner(CarScan(Model.load(model, "cars", "cpu"), None), ScanOptions(model=model)) as scanner:
        for labels, layers in with_scans(scanner, labelled_cars(Folder(folder), REFERENCE_PIXEL_M), 0):
            cars, grid = layers["cars"], labels.grid
            compared = compare(cars, labels)
            counted = np.concatenate([compared.found, compared.false])
            xy = shapely.get_coordinates(grid.to_pixels(cars.geometry.to_numpy(), grid.ground.crs))
            ground = shapely.transform(grid.box.polygon - labels.ignore, grid.pixel_m.__mul__)
            scores, is_false = cars["score"].to_numpy()[counted], np.isin(counted, compared.false)
            found_xy, missed_xy = xy[counted] * grid.pixel_m, labels.xy[compared.missed] * grid.pixel_m
            places.append(Place(ground, found_xy, scores, is_false, missed_xy))
    return places


def side_by_side(places: list[Place], random: np.random.Generator) -> Place:
    """Each at a random offset from the plots, and too far from the others to share one."""
    step_m = max(np.max(place.ground.bounds) for place in places) + 3 * PLOT_M
    corners = np.column_stack(np.divmod(np.arange(len(places)), 50)) * step_m
    corners += random.random(corners.shape) * PLOT_M
    moved = list(zip(places, corners, strict=True))
    return Place(
        shapely.GeometryCollection([shapely.transform(p.ground, corner.__add__) for p, corner in moved]),
        np.concatenate([place.found_xy + corner for place, corner in moved]),
        np.concatenate([place.scores for place in places]),
        np.concatenate([place.is_false for place in places]),
        np.concatenate([place.missed_xy + corner for place, corner in moved]),
    )


def with_rare_errors(place: Place, random: np.random.Generator) -> Place:
    """As a model would leave it that makes a tenth of the errors."""
    kept = ~place.is_false | (random.random(len(place.is_false)) < 0.1)
    missed_xy = place.missed_xy[random.random(len(place.missed_xy)) < 0.1]
    return Place(place.ground, place.found_xy[kept], place.scores[kept], place.is_false[kept], missed_xy)


def simulate(name: str, places: list[Place], sample: int, reviews: int) -> str:
    random = np.random.default_rng(0)
    result = side_by_side(places, random)
    population = Population.of(result.found_xy, result.scores, Places(polygon_parts([result.ground])))
    found, missed = KDTree(result.found_xy), KDTree(result.missed_xy)
    truth = (~result.is_false).sum() + len(result.missed_xy)
    intervals = []
    for _ in range(reviews):
        cars, plots = population.draw(sample, random)
        false = result.is_false[found.query(cars.xy)[1]].astype(float)
        marks = missed.query_ball_point(plots.xy, PLOT_M / 2, p=np.inf, return_length=True).astype(float)
        answers = (
            Errors(false, false, false, cars.stratum, cars.sizes),
            Errors(marks, marks, marks, plots.stratum, plots.sizes),
        )
        intervals.append(corrected(*answers).cars)
    low, estimate, high = np.transpose(intervals)
    low, high = np.floor(low), np.ceil(high)
    cells = (
        *(name, sample, f"{result.ground.area / 1e4:,.0f}", f"{len(result.found_xy):,}", f"{truth:,}"),
        f"{estimate.mean():,.0f}",
        f"{((low <= truth) & (truth <= high)).mean():.1%}",
        f"{np.median(low) / truth - 1:+.0%} to {np.median(high) / truth - 1:+.0%}",
    )
    return f"| {' | '.join(map(str, cells))} |"


def cases_from(by_name: dict[str, list[Place]]) -> list[tuple[str, list[Place], int]]:
    """Each as a name, the places of its result, and a sample size."""
    everything = [place for places in by_name.values() for place in places]
    random = np.random.default_rng(0)
    empty = Place(shapely.box(0, 0, 1000, 1000), *(values[:0] for values in everything[0][1:]))
    cases = [(name, places, 100) for name, places in by_name.items()]
    cases += [("all", everything, sample) for sample in (50, 100, 400)]
    cases += [
        ("all, 5 times over", everything * 5, 100),
        ("all, a tenth of the errors", [with_rare_errors(place, random) for place in everything], 100),
        ("all, amid 5 km² of empty land", [*everything, *[empty] * 5], 100),
    ]
    return cases


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path)
    parser.add_argument("--model", default="default")
    parser.add_argument("--reviews", type=int, default=1000)
    parser.add_argument("--cache", type=Path, help="Keeps the scans for another run.")
    given = parser.parse_args()
    if given.cache and given.cache.exists():
        stored = pickle.loads(given.cache.read_bytes())
        by_name = {name: [Place(*place) for place in places] for name, places in stored.items()}
    else:
        by_name = {Folder(path).name: scanned_places(path, given.model) for path in given.data}
        if given.cache:
            given.cache.write_bytes(pickle.dumps(by_name))
    print("| Data | `--sample` | Hectares | Found | True | Mean estimate | Covered | Median interval |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for case in cases_from(by_name):
        print(simulate(*case, given.reviews), flush=True)


if __name__ == "__main__":
    main()
