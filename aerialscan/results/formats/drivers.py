"""Writing through GDAL's drivers, in a temporary folder and under a plain name.

pyogrio misreads a path with `!` or `;` in it, and some drivers say nothing of a full disk. So a file is
written aside, counted, and only then copied to its place.
"""

import shutil
import tempfile
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyogrio
import shapely
from pyogrio import raw
from pyogrio.errors import DataLayerError, DataSourceError

from aerialscan.results.files import replacing, unwritable
from aerialscan.results.formats.tables import Table

_ARRAY_TYPES = {"INTEGER": "int64", "REAL": "float64", "BOOLEAN": "bool", "DATE": "datetime64[D]"}
_KINDS = {0: "Point", 1: "LineString", 3: "Polygon", 4: "MultiPoint", 5: "MultiLineString", 6: "MultiPolygon"}
"""By shapely's type id."""


@contextmanager
def drafting(output: Path) -> Iterator[Path]:
    """Gives the path for a draft of the output. Nothing is left of it after the block."""
    try:
        with tempfile.TemporaryDirectory(prefix="aerialscan-", ignore_cleanup_errors=True) as folder:
            yield Path(folder, f"draft{output.suffix.lower()}")
    except (DataSourceError, DataLayerError, OSError, RuntimeWarning) as error:
        raise unwritable(output, error) from None


def publish(draft: Path, output: Path) -> None:
    with replacing(output) as unfinished:
        shutil.copyfile(draft, unfinished)


def write_draft(table: Table, draft: Path, **options: Any) -> None:
    """The suffix chooses the driver. GDAL warns where it changes a value, which is raised."""
    columns = table.columns
    nulls = [np.array([value is None for value in values], bool) for values in columns.fields.values()]
    arrays = [
        np.where(null, 0, values).astype(_ARRAY_TYPES[kind]) if kind in _ARRAY_TYPES else values
        for values, null, kind in zip(columns.fields.values(), nulls, columns.types.values(), strict=True)
    ]
    if table.has_shapes:
        options = {"crs": columns.crs, "geometry_type": geometry_kind(table) or "Unknown"} | options
        options["promote_to_multi"] = options["geometry_type"].startswith("Multi")
    # An error raised within GDAL's call to Python would be printed and dropped, so it is raised afterwards.
    with warnings.catch_warnings(record=True) as remarks:
        warnings.simplefilter("ignore", UserWarning)  # of a layer in pixels, which has no CRS
        warnings.simplefilter("always", RuntimeWarning)
        shapes = shapely.to_wkb(columns.geometry) if table.has_shapes else None
        raw.write(str(draft), shapes, arrays, list(columns.fields), nulls, layer=table.name, **options)
    for remark in remarks:
        if isinstance(remark.message, RuntimeWarning):
            raise remark.message


def check_count(table: Table, draft: Path) -> None:
    written = pyogrio.read_info(draft, force_feature_count=True)["features"]
    if written != len(table.columns):
        raise OSError(f"only {written} of {len(table.columns)} rows reached {draft.parent.parent}")


def geometry_kind(table: Table) -> str | None:
    """The one type that holds all the shapes, if there is one."""
    kinds = {
        _KINDS.get(kind, "") for kind in np.unique(shapely.get_type_id(table.columns.geometry)) if kind >= 0
    }
    if len({kind.removeprefix("Multi") for kind in kinds}) != 1:
        return None
    return max(kinds, key=len) or None
