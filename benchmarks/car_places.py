"""`place` and `parked` against labelled cars: python -m benchmarks.car_places [DATA] [--split tune]

With --keep, the scans stay in that folder and are reused, so empty it when a model changes.
"""

import argparse
import contextlib
import io
import logging
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pandas
import rasterio
import shapely
from geopandas import GeoDataFrame

from aerialscan.api.measure import measure
from aerialscan.cli import main as aerialscan
from aerialscan.geo.ground import Ground
from aerialscan.geo.matching import match
from aerialscan.results.contract import CARS
from aerialscan.results.reader import ResultFile

LABELS = Path(__file__).with_name("labels") / "car_places.csv"
_MARGIN_M = 35
"""Scanned around the labelled cars, so that their streets and junctions are whole."""
_SAME_CAR_M = 2.0


def scanned(image: Path, around: shapely.Geometry, crs: str, models: dict[str, str], work: Path) -> Path:
    result = work / f"{image.stem}.{'.'.join(models.values())}.gpkg"
    if not result.exists():
        aoi, partial = result.with_suffix(".aoi.gpkg"), result.with_suffix(".partial.gpkg")
        GeoDataFrame(geometry=[around], crs=crs).to_file(aoi)
        for verb, model in models.items():
            options = ["-o", partial, "--model", model, "--aoi", aoi, "--threads", 1, "--overwrite", "-q"]
            with contextlib.redirect_stdout(io.StringIO()):
                aerialscan([verb, *map(str, (image, *options))], standalone_mode=False)
        partial.rename(result)
    return result


def judged(image: Path, labels: pandas.DataFrame, models: dict[str, str], work: Path) -> pandas.DataFrame:
    """The labels of the cars that were detected, with `our_place` and `our_parked`."""
    true_xy = labels[["x", "y"]].to_numpy()
    with rasterio.open(image) as file:
        crs = file.crs.to_wkt()
    unit_m = float(np.hypot(*Ground.of(crs).step_m(true_xy[0, 0], true_xy[0, 1], 1, 0)))
    around = shapely.multipoints(true_xy).buffer(_MARGIN_M / unit_m, cap_style="square")
    result = shutil.copyfile(scanned(image, around, crs, models, work), work / f"{image.stem}.measured.gpkg")
    measure(result)
    cars = ResultFile(result).read(CARS)
    found, true = match(shapely.get_coordinates(cars.geometry.to_numpy()), true_xy, _SAME_CAR_M / unit_m)
    ours = cars.iloc[found]
    return labels.iloc[true].assign(
        our_place=ours["place"].to_numpy(), our_parked=ours["parked"].to_numpy() == 1
    )


def report(cars: pandas.DataFrame, labelled: int) -> None:
    right = pandas.DataFrame(
        {"parked": cars["parked"] == cars["our_parked"], "place": cars["place"] == cars["our_place"]}
    )
    by_image = right.groupby(cars["image"].map(lambda image: Path(image).stem))
    print(by_image.mean().round(2).assign(cars=by_image.size()), end="\n\n")
    print(pandas.crosstab(cars["place"], cars["our_place"].fillna("unknown")), end="\n\n")
    print(f"{len(cars)} of {labelled} labelled cars were detected")
    print(f"right place: {right['place'].mean():.1%}")
    print(f"parked or moving: {right['parked'].mean():.1%} (calling all parked: {cars['parked'].mean():.1%})")
    for name, group in (("parked", cars["parked"]), ("moving", ~cars["parked"])):
        print(f"  of the {name}: {right['parked'][group].sum()} of {group.sum()}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--split", choices=("check", "tune"), default="check")
    parser.add_argument("--cars", default="default", metavar="MODEL")
    parser.add_argument("--segment", default="default", metavar="MODEL")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    logging.getLogger("aerialscan").setLevel(logging.ERROR)
    labels = pandas.read_csv(LABELS).query("split == @given.split")
    models = {"cars": given.cars, "segment": given.segment}
    with tempfile.TemporaryDirectory() as scratch:
        work = given.keep or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        cars = [judged(given.data / image, rows, models, work) for image, rows in labels.groupby("image")]
    report(pandas.concat(cars), len(labels))


if __name__ == "__main__":
    main()
