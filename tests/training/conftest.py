from importlib.util import find_spec

import geopandas
import pytest

from tests.support import picture

# Without the extra these modules cannot be imported. Asking for their marker then finds no test, and fails.
collect_ignore_glob = [] if find_spec("torch") else ["test_*.py"]


@pytest.fixture
def data(town, cars_of_town, surfaces_of_town):
    """The town's scan, as if it had been corrected."""
    checked = geopandas.GeoSeries([picture().outline.buffer(-3)], crs=picture().crs).to_crs(4326)
    for name, frame in (("cars", cars_of_town), ("surfaces", surfaces_of_town), ("checked", checked)):
        frame.to_file(town.with_name("labels.gpkg"), layer=name)
    return town.parent
