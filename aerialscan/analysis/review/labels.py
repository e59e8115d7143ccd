"""A review as a labelled folder for `train`: the ground that was looked at, and what was seen on it."""

import shutil
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.transform import from_bounds

from aerialscan.analysis.areas import polygon_parts
from aerialscan.analysis.review.answers import Answers, Verdict
from aerialscan.analysis.review.figures import verdicts
from aerialscan.analysis.review.sampling import plot_squares
from aerialscan.analysis.review.subject import Subject
from aerialscan.analysis.review.views import Views
from aerialscan.errors import OutputError
from aerialscan.imagery.settings import gdal_settings
from aerialscan.results.columns import Columns
from aerialscan.results.contract import CARS
from aerialscan.results.files import unique_word, unwritable
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.layer import Layer

_CONTEXT_M = 20
_CAR_RADIUS_M = 1.5
_SAME_CAR_M = 0.1
_FINEST_PIXEL_M = 0.075
_BARE_METRES = 'LOCAL_CS["metres",UNIT["metre",1]]'
_UNDECIDED = (Verdict.UNSURE, Verdict.DOUBTFUL, Verdict.TWICE)


def check_label_folder(folder: Path) -> None:
    """Labels are an analyst's work once they exist, so not even --overwrite replaces them."""
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise OutputError(f"--labels {folder} exists: name a new or empty folder")


def write_labels(folder: Path, answers: Answers, subject: Subject, views: Views) -> None:
    """Images and labels lie on the plane. The folder appears whole or not at all."""
    shapes, crs = _labels(answers, subject), subject.plane.local_crs or _BARE_METRES
    pixel_m = max(views.pixel_m, _FINEST_PIXEL_M)
    target = folder.resolve()
    unfinished = target.with_name(f".aerialscan-{unique_word()}")
    try:
        unfinished.mkdir(parents=True)
        for number, box in enumerate(_boxes_around(shapes["checked"]), 1):
            _save(unfinished / f"place-{number:04}.tif", views, box, pixel_m, crs)
        layers = [
            Layer(name, "Point" if name in (CARS.name, "lures") else "Polygon", Columns(geometry, {}, crs))
            for name, geometry in shapes.items()
        ]
        GeoPackage(unfinished / "labels.gpkg").write(layers, overwrite=False)
        if target.exists():
            target.rmdir()
        unfinished.rename(target)
    except OSError as error:
        raise unwritable(folder, error.strerror or error) from None
    finally:
        shutil.rmtree(unfinished, ignore_errors=True)


def _labels(answers: Answers, subject: Subject) -> dict[str, np.ndarray]:
    """By the name of the layer. In a plot, a found car stands unless the reviewer crossed it out."""
    judged = list(verdicts(answers, subject))

    def points(*wanted: Verdict) -> np.ndarray:
        return shapely.points(np.reshape([xy for xy, verdict in judged if verdict in wanted], (-1, 2)))

    squares = plot_squares(subject.to_metres(answers.questions.plots.xy))
    plots = [
        subject.scanned_part(s) for s, p in zip(squares, answers.plots, strict=True) if p and not p.unsure
    ]
    around_verdicts = shapely.buffer(points(Verdict.CAR, Verdict.FALSE, Verdict.MISSED), _CAR_RADIUS_M)
    checked = shapely.union_all([*plots, *around_verdicts])

    # A car just beside the checked ground is listed too, as training then knows not to count it.
    found = shapely.points(subject.cars_in(checked.buffer(_CAR_RADIUS_M)))
    false, undecided = points(Verdict.FALSE), points(*_UNDECIDED)
    disputed = _near(false, points(Verdict.CAR))
    cars = np.concatenate([found[~_near(found, np.concatenate([false, undecided]))], points(Verdict.MISSED)])
    return {
        CARS.name: cars,
        "lures": found[_near(found, false[~disputed]) & ~_near(found, undecided)],
        "checked": polygon_parts(np.array([checked])),
        "ignore": shapely.buffer(np.concatenate([undecided, false[disputed]]), _CAR_RADIUS_M),
    }


def _near(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.isin(np.arange(len(points)), shapely.STRtree(others).query(points, "dwithin", _SAME_CAR_M)[0])


def _boxes_around(checked: np.ndarray) -> np.ndarray:
    """They do not overlap, so that no car is in two images."""
    boxes = shapely.envelope(shapely.buffer(checked, _CONTEXT_M))
    while len(joined := shapely.envelope(shapely.get_parts(shapely.union_all(boxes)))) < len(boxes):
        boxes = joined
    return boxes


def _save(path: Path, views: Views, box: shapely.Polygon, pixel_m: float, crs: str) -> None:
    picture = views.picture(box, pixel_m)
    place = {"crs": crs, "transform": from_bounds(*box.bounds, *picture.size)}
    layout = {"driver": "GTiff", "count": 4, "dtype": "uint8", "alpha": "YES", "compress": "deflate"}
    with gdal_settings(), rasterio.MemoryFile() as memory:
        with memory.open(width=picture.width, height=picture.height, **place, **layout) as file:
            file.write(np.asarray(picture).transpose(2, 0, 1))
        path.write_bytes(memory.read())
