"""`export` as a Python function."""

import os
from collections.abc import Sequence

from aerialscan.api.arguments import as_path
from aerialscan.errors import UsageError
from aerialscan.options import check_type
from aerialscan.results.formats.export import export_file


def export(
    result: str | os.PathLike,
    output: str | os.PathLike,
    *,
    layer: str | Sequence[str] = (),
    overwrite: bool = False,
) -> dict[str, int]:
    """Write layers of a result as a spreadsheet, or in another GIS format.

    Args:
        result: A GeoPackage that aerialscan wrote. Layers that were added to it since count too.
        output: Its suffix names the format: .xlsx, .csv, .geojson, .fgb, .shp or .parquet.
        layer: The layer to write or, for a workbook, several. Without it a workbook gets them all, and
            the other formats the only layer besides `coverage`.
        overwrite: Replace an existing file.

    Returns:
        The number of rows written, by layer.

    Raises:
        AerialscanError: An argument or a file cannot be used. An existing output is then unchanged.
    """
    layers = [layer] if isinstance(layer, str) else layer
    if not isinstance(layers, Sequence) or not all(isinstance(name, str) for name in layers):
        raise UsageError("layer takes a name, or a list of names")
    check_type("overwrite", overwrite, bool, "True or False")
    return export_file(as_path(result, "result"), as_path(output, "output"), layers, overwrite)
