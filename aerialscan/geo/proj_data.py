"""Finding the PROJ database that belongs to our own libraries.

PostGIS, QGIS and OSGeo4W set PROJ_LIB or PROJ_DATA for the whole system. Their database is of another
release, which our PROJ either cannot read, so that every CRS turns into a local one in metres, or reads
with other datum shifts.
"""

import os
import sys
from pathlib import Path


def own_proj_data(in_wheel: Path) -> str | None:
    """The folder to use in place of the one that the environment names, if it names one.

    A wheel brings its own, and conda keeps one in the environment's prefix.
    """
    if not (os.environ.keys() & {"PROJ_DATA", "PROJ_LIB"}):
        return None
    folders = (in_wheel, Path(sys.prefix, "share", "proj"), Path(sys.prefix, "Library", "share", "proj"))
    return next((str(folder) for folder in folders if (folder / "proj.db").is_file()), None)
