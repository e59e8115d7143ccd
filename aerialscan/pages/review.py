"""The page on which a person checks a sample of a result. `review.js` does the asking."""

import numpy as np
import shapely

from aerialscan.analysis.areas import polygon_parts
from aerialscan.analysis.review.answers import Questions
from aerialscan.analysis.review.sampling import PLOT_M
from aerialscan.analysis.review.subject import Subject
from aerialscan.analysis.review.views import Views
from aerialscan.pages.document import document
from aerialscan.pages.embedding import asset, json_element, picture_url

_CHIP_M, _PLOT_VIEW_M = 20, PLOT_M + 8
_FINEST_PIXEL_M = 0.075
_TWICE_WITHIN_M = 2.3
"""Cars that are parked side by side stand further apart."""


def review_page(subject: Subject, questions: Questions, views: Views) -> str:
    """Its positions are metres east and north of the middle of each picture."""
    name = subject.file.path.name
    data = {
        "name": name,
        "questions": questions.to_json(),
        "chipMetres": _CHIP_M,
        "plotMetres": PLOT_M,
        "plotViewMetres": _PLOT_VIEW_M,
        "cars": [_chip(xy, subject, views) for xy in subject.to_metres(questions.cars.xy)],
        "plots": [_plot(xy, subject, views) for xy in subject.to_metres(questions.plots.xy)],
    }
    body = asset("review.html") + json_element("data", data)
    return document(f"Review of {name}", body, asset("review.css"), asset("review.js"))


def _chip(xy: np.ndarray, subject: Subject, views: Views) -> dict:
    offsets = subject.cars_in(shapely.Point(xy).buffer(_TWICE_WITHIN_M)) - xy
    others = offsets[np.argsort(np.hypot(*offsets.T))[1:]]
    return {"picture": _picture(_square(xy, _CHIP_M), views), "found": others.round(2).tolist()}


def _plot(xy: np.ndarray, subject: Subject, views: Views) -> dict:
    shown = _square(xy, _PLOT_VIEW_M)
    rings = shapely.get_rings(polygon_parts(np.array([subject.scanned_part(_square(xy, PLOT_M))])))
    return {
        "picture": _picture(shown, views),
        "found": (subject.cars_in(shown) - xy).round(2).tolist(),
        "rings": [(shapely.get_coordinates(ring) - xy).round(2).tolist() for ring in rings],
    }


def _picture(area: shapely.Polygon, views: Views) -> str:
    """Somewhat finer than the imagery, since browsers enlarge less sharply than GDAL."""
    return picture_url(views.picture(area, max(views.pixel_m / 1.5, _FINEST_PIXEL_M)))


def _square(centre: np.ndarray, side_m: float) -> shapely.Polygon:
    return shapely.box(*centre - side_m / 2, *centre + side_m / 2)
