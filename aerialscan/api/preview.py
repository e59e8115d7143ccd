"""`preview` as a Python function."""

import os
from collections.abc import Sequence

from PIL.Image import Image

from aerialscan.api.arguments import as_path
from aerialscan.errors import UsageError
from aerialscan.imagery.gather import Scenes, gather_sources
from aerialscan.options import check_type
from aerialscan.pictures.picture import draw_preview
from aerialscan.pictures.request import SIZE_PX, Request


def preview(
    result: str | os.PathLike,
    output: str | os.PathLike | None = None,
    *,
    image: Scenes | None = None,
    no_imagery: bool = False,
    bbox: Sequence[float] | None = None,
    layers: str | Sequence[str] | None = None,
    size: int = SIZE_PX,
    title: str | None = None,
    bands: Sequence[int] | None = None,
    crs: str | None = None,
    gsd: float | None = None,
    overwrite: bool = False,
) -> Image:
    """Draw a result over its imagery, with legend, scale bar and totals.

    Args:
        result: A GeoPackage that aerialscan wrote.
        output: A PNG file to write. Without it nothing is written.
        image: Other imagery than was scanned: paths, URLs, folders or open rasterio datasets.
        no_imagery: Draw the results alone.
        bbox: Only this part, as (xmin, ymin, xmax, ymax) in the result's CRS, such as a `total_bounds`.
        layers: Only these layers.
        size: The map's longer side in pixels. The legend is added on its right.
        title: In place of the result's name.
        bands: Which three bands to show, in place of those that were scanned.
        crs: For imagery without a CRS, in place of the result's.
        gsd: The pixel size in metres of a result with neither a CRS nor `coverage`.
        overwrite: Replace an existing picture.

    Returns:
        The picture, which a notebook shows.

    Raises:
        AerialscanError: An argument or a file cannot be used. Nothing is then written.
    """
    check_type("overwrite", overwrite, bool, "True or False")
    request = Request(
        image=() if image is None else tuple(gather_sources(image)),
        no_imagery=no_imagery,
        bbox=_as_tuple(bbox, "bbox"),
        layers=(layers,) if isinstance(layers, str) else _as_tuple(layers, "layers") or (),
        size=size,
        title=title,
        crs=crs,
        gsd=gsd,
        bands=_as_tuple(bands, "bands"),
    )
    path = as_path(result, "result")
    return draw_preview(path, None if output is None else as_path(output, "output"), request, overwrite)


def _as_tuple(given: Sequence | None, name: str) -> tuple | None:
    try:
        return None if given is None else tuple(given)
    except TypeError:
        raise UsageError(f"{name} is a list of values, not a {type(given).__name__}") from None
