"""`compare` as a Python function."""

import datetime
import os
from collections.abc import Iterable

from aerialscan.analysis.dates.compare import compare_files
from aerialscan.analysis.dates.order import by_date
from aerialscan.analysis.inputs.options import geopackage_path
from aerialscan.analysis.inputs.supplied import VectorInputs, listed
from aerialscan.api.arguments import as_path
from aerialscan.errors import UsageError
from aerialscan.options import check_type


def compare(
    results: Iterable[str | os.PathLike],
    output: str | os.PathLike,
    *,
    dates: Iterable[str | int | datetime.date] | None = None,
    lots: VectorInputs | None = None,
    allow_mixed: bool = False,
    overwrite: bool = False,
) -> dict:
    """Write the layers `usage`, `stays` and `changes` from the results of one place on several dates.

    Args:
        results: Two or more GeoPackages. Cars on two dates give `usage` and `stays`, and surfaces `changes`.
        output: The GeoPackage to write or add to, which is none of the inputs.
        dates: One for each result. Dates are sorted, and other names keep their order. Default: 1, 2, ...
        lots: Surveyed lots, as `measure` takes them.
        allow_mixed: Compare results of different models, releases or thresholds.
        overwrite: Replace the layers of an earlier run.

    Returns:
        The totals, as `aerialscan compare --json` prints them. None means unknown.

    Raises:
        AerialscanError: An argument or a file cannot be used. Nothing is then written.
    """
    check_type("allow_mixed", allow_mixed, bool, "True or False")
    check_type("overwrite", overwrite, bool, "True or False")
    paths = _items(results, "results")
    if not all(isinstance(path, str | os.PathLike) for path in paths):
        raise UsageError("results are the paths of GeoPackages: scan each date into a file")
    in_order = by_date(
        [as_path(path, "a result") for path in paths], None if dates is None else _items(dates, "dates")
    )
    return compare_files(
        in_order, geopackage_path(output, "the output"), listed(lots), allow_mixed, overwrite
    )


def _items(given: object, what: str) -> list:
    if isinstance(given, str | bytes | set) or not isinstance(given, Iterable):
        raise UsageError(f"{what} is a list with an item for each date, not a {type(given).__name__}")
    return list(given)
