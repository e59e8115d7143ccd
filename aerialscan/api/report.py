"""`report` as a Python function."""

import os
from collections.abc import Sequence
from pathlib import Path

from aerialscan.api.arguments import as_path
from aerialscan.imagery.gather import Scenes, gather_sources
from aerialscan.options import check_type
from aerialscan.pages.study.page import write_study
from aerialscan.pages.study.request import MIN_SIDEWALK_M, StudyRequest


def report(
    result: str | os.PathLike,
    output: str | os.PathLike,
    *,
    title: str | None = None,
    credit: str | None = None,
    name_field: str | Sequence[str] = (),
    min_sidewalk_m: float = MIN_SIDEWALK_M,
    image: Scenes | None = None,
    no_imagery: bool = False,
    overwrite: bool = False,
) -> Path:
    """Write a result as a study to hand on: one HTML file with findings, maps, tables and the method.

    Args:
        result: A GeoPackage from `scan`, `cars`, `segment` or `compare`. It is only read.
        output: The HTML file to write.
        title: In place of the result's name.
        credit: A line under each map, such as the owners of the imagery and the street names.
        name_field: Your field that names the streets, lots or zones, or several fields. By default it is
            the one that looks most like names.
        min_sidewalk_m: The width that sidewalks are held to.
        image: The imagery, if it is no longer where it was scanned.
        no_imagery: Draw the maps without it.
        overwrite: Replace an existing file.

    Returns:
        The path of the study.

    Raises:
        AerialscanError: An argument or a file cannot be used. Nothing is then written.
    """
    check_type("name_field", name_field, Sequence, "the name of a field, or a list of them")
    check_type("overwrite", overwrite, bool, "True or False")
    request = StudyRequest(
        title=title,
        credit=credit,
        name_field=(name_field,) if isinstance(name_field, str) else tuple(name_field),
        min_sidewalk_m=min_sidewalk_m,
        image=() if image is None else tuple(gather_sources(image)),
        no_imagery=no_imagery,
    )
    page = as_path(output, "output")
    write_study(as_path(result, "result"), page, request, overwrite)
    return page
