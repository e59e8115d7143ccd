"""`measure` and `compare` on real imagery: python -m benchmarks.analysis_accuracy [DATA] [--keep FOLDER]

With --keep, the scans stay in that folder and are reused, so empty it when a model changes.
"""

import argparse
import contextlib
import io
import logging
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyogrio
import rasterio
import shapely
from affine import Affine
from geopandas import GeoDataFrame
from rasterio import features
from scipy import ndimage
from scipy.spatial import cKDTree

from aerialscan.analysis.areas import dissolved
from aerialscan.analysis.dates.stays import turnover_between
from aerialscan.analysis.inputs.results import open_result, read_findings
from aerialscan.analysis.parking.capacity import lot_capacity
from aerialscan.analysis.streets.outlines import Stations
from aerialscan.api.compare import compare
from aerialscan.api.measure import measure
from aerialscan.cli import main as aerialscan
from aerialscan.geo.ground import Ground
from aerialscan.geo.matching import match
from aerialscan.results.classes import STANDARD, Role
from aerialscan.results.contract import CARS, COVERAGE, STREETS, SURFACES, LayerSpec

(PARKING,), (STREET,) = STANDARD.values_with(Role.PARKING), STANDARD.values_with(Role.STREET)
FULL_LOTS = (  # a vision model saw hardly a free bay in these: split, DOTA image, a pixel within the lot
    ("val", "P0067__1_1", (430, 461)),
    ("val", "P0141__1_4", (184, 106)),
    ("val", "P0141__1_4", (296, 110)),
    ("val", "P0317__0_1", (358, 82)),
    ("train", "P0030__0_0", (472, 476)),
    ("train", "P0030__0_0", (471, 580)),
    ("train", "P0098__1_0", (162, 485)),
    ("train", "P0098__1_0", (489, 445)),
)
SEQUENCES = (("val", "mos74"), ("train", "mos155"), ("train", "munich-street02"))
_MODELS = {"cars": "fast", "segment": "large"}
_UNLABELLED_RIM_M = 0.2
_PATCH_PX, _SEARCH_PX, _SAME_PIXELS = 14, 6, 0.7


def scanned(verb: str, image: Path, work: Path) -> Path:
    result = work / f"{image.stem}.{verb}.gpkg"
    if not result.exists():
        with contextlib.redirect_stdout(io.StringIO()):
            options = ["--model", _MODELS[verb], "--threads", "1", "-q"]
            aerialscan([verb, str(image), "-o", str(result), *options], standalone_mode=False)
    return result


def shapes_of(path: Path, layer: LayerSpec, **filters: object) -> np.ndarray:
    return pyogrio.read_dataframe(path, layer=layer.name, **filters).geometry.to_numpy()


def outlines(mask: Path, value: int) -> np.ndarray:
    with rasterio.open(mask) as file:
        inside = file.read(1) == value
        found = features.shapes(inside.view(np.uint8), inside, transform=file.transform)
        return np.array([shapely.geometry.shape(shape) for shape, _ in found])


def capacity(data: Path, work: Path) -> None:
    """In a full lot, the labelled cars are the capacity. Estimates here are never raised to the count."""
    rows = []
    for split, name, pixel in FULL_LOTS:
        image = data / "surfaces" / "dota" / split / f"{name}.tif"
        with rasterio.open(image) as file:
            point = shapely.Point(file.transform @ pixel)
        lots = outlines(image.with_suffix(".model.tif"), PARKING)
        lot = lots[shapely.distance(lots, point).argmin()].buffer(_UNLABELLED_RIM_M, join_style="mitre")
        cars = len(shapes_of(data / "cars" / "dota" / split / "labels.gpkg", CARS, mask=lot))
        found = shapes_of(scanned("segment", image, work), SURFACES, where="class = 'parking'")
        found = dissolved(shapely.intersection(found, lot.buffer(2)))
        rows.append((cars, lot_capacity(np.array([lot]))[0], lot_capacity(found).sum()))
        print(
            f"  {split} {name}: {cars} cars, capacity {rows[-1][1]:.0f} labelled, {rows[-1][2]:.0f} scanned"
        )
    cars, *estimates = np.transpose(rows)
    for outline, estimate in zip(("labelled", "scanned"), estimates, strict=True):
        print(
            f"capacity, {outline} outlines: median error {np.median(np.abs(estimate / cars - 1)):.0%}, "
            f"{estimate.sum():.0f} spaces for {cars.sum():.0f} cars in {len(cars)} lots"
        )


def surveyed_result(mask: Path, coverage: GeoDataFrame, path: Path) -> Path:
    parts = [
        (name, shape) for value, name in enumerate(STANDARD.names) if value for shape in outlines(mask, value)
    ]
    names, shapes = zip(*parts, strict=True)
    pyogrio.write_dataframe(
        GeoDataFrame({"class": names}, geometry=list(shapes), crs=coverage.crs), path, SURFACES.name
    )
    pyogrio.write_dataframe(coverage, path, COVERAGE.name)
    return path


def street_widths(data: Path, work: Path) -> None:
    """At every metre of the surveyed centrelines, that stretch's width against the scanned stretch's."""
    image = data / "surfaces" / "cambridge-harvard" / "val" / "harvard-b.tif"
    mask, ours = image.with_suffix(".mask.tif"), scanned("segment", image, work)
    survey = surveyed_result(mask, pyogrio.read_dataframe(ours, layer=COVERAGE.name), work / "survey.gpkg")
    for path in (ours, survey):
        measure(path, overwrite=True)
    found, true = (
        pyogrio.read_dataframe(path, layer=STREETS.name).dropna(subset="width_m") for path in (ours, survey)
    )
    with rasterio.open(mask) as file:
        unit_m = Ground.of(true.crs.srs).step_m(*file.xy(0, 0), 1, 0)[0]
        to_kerb_m = ndimage.distance_transform_edt(file.read(1) == STREET) * file.res[0] * unit_m
        stations = Stations.along(true.geometry.to_numpy(), 1 / unit_m)
        row, column = rasterio.transform.rowcol(file.transform, *stations.xy.T)
    true_m = true["width_m"].to_numpy()[stations.line]
    tree = shapely.STRtree(found.geometry.to_numpy())
    (_, nearest), away = tree.query_nearest(
        shapely.points(stations.xy), all_matches=False, return_distance=True
    )
    hit = away * unit_m < true_m / 2
    error_m = np.abs(found["width_m"].to_numpy()[nearest] - true_m)[hit]
    print(
        f"street width: median error {np.median(error_m):.2f} m, "
        f"nine in ten within {np.quantile(error_m, 0.9):.2f} m, "
        f"on the {hit.mean():.0%} that was found of {len(hit)} m in {len(true)} stretches"
    )
    by_pixels_m = ndimage.median(2 * to_kerb_m[row, column], stations.line, stations.line)
    print(
        f"  the reference is within {np.median(np.abs(by_pixels_m - true_m)):.2f} m (median) "
        "of a distance transform"
    )


class Frame:
    """A KIT AIS frame, its labelled cars in pixels, and its scan laid on the same ground as the others."""

    def __init__(self, image: Path, work: Path) -> None:
        with rasterio.open(image) as file:
            self.grey, self.pixel_m = file.read().mean(0), file.res[0]
            cars = shapes_of(image.with_name("labels.gpkg"), CARS, bbox=tuple(file.bounds))
            self.cars_px = np.transpose(~file.transform @ tuple(shapely.get_coordinates(cars).T))
            self.transform = Affine(self.pixel_m, 0, 500_000, 0, -self.pixel_m, 5_330_000)
            placed = work / image.name
            with rasterio.open(
                placed, "w", "GTiff", *file.shape[::-1], 3, file.crs, self.transform, "uint8"
            ) as copy:
                copy.write(file.read())
        self.result = scanned("cars", placed, work)

    def patch(self, xy: np.ndarray) -> np.ndarray:
        column, row = np.round(xy).astype(int)
        rows, columns = (np.arange(at - _PATCH_PX, at + _PATCH_PX + 1) for at in (row, column))
        patch = self.grey.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
        return (patch - patch.mean()) / max(patch.std(), 1e-6)


def image_shift_px(before: Frame, after: Frame) -> np.ndarray:
    """By phase correlation, which knows nothing of cars."""
    window = np.outer(*map(np.hanning, before.grey.shape))
    one, other = (np.fft.fft2((frame.grey - frame.grey.mean()) * window) for frame in (before, after))
    cross = other * one.conj()
    peak = ndimage.gaussian_filter(np.fft.ifft2(cross / np.abs(cross)).real, 1, mode="wrap")
    size = np.array(peak.shape)
    return ((np.unravel_index(peak.argmax(), peak.shape) + size // 2) % size - size // 2)[::-1]


def true_stays_px(before: Frame, after: Frame, shift_px: np.ndarray) -> np.ndarray:
    """Labelled cars whose pixels are found again, within 0.9 m, on the earlier frame."""
    steps = [(x, y) for x in range(-_SEARCH_PX, _SEARCH_PX + 1) for y in range(-_SEARCH_PX, _SEARCH_PX + 1)]
    steps = [step for step in steps if np.hypot(*step) <= _SEARCH_PX]
    was_car = cKDTree(before.cars_px).query(after.cars_px - shift_px)[0] < 1.5 / after.pixel_m
    likeness = [
        max((after.patch(xy) * before.patch(xy - shift_px + step)).mean() for step in steps)
        for xy in after.cars_px
    ]
    return after.cars_px[was_car & (np.array(likeness) > _SAME_PIXELS)]


def stay_counts(before: Frame, after: Frame) -> tuple[int, int, int, int, float]:
    """Of the labelled cars: right stays, all reported, all true, and true ones detected on both frames."""
    earlier = read_findings(open_result(before.result))
    turnover = turnover_between(earlier, read_findings(open_result(after.result), earlier.plane))
    found_px, found_before_px = (
        np.transpose(~frame.transform @ tuple(shapely.get_coordinates(shapes_of(frame.result, CARS)).T))
        for frame in (after, before)
    )
    shift_px, radius_px = image_shift_px(before, after), 1.5 / after.pixel_m
    true_px, reported_px = true_stays_px(before, after, shift_px), found_px[turnover.earlier >= 0]
    seen = [match(xy, true_px, radius_px)[1] for xy in (found_px, found_before_px + shift_px)]
    return (
        len(match(reported_px, true_px, radius_px)[0]),
        len(match(reported_px, after.cars_px, radius_px)[0]),
        len(true_px),
        len(np.intersect1d(*seen)),
        np.nan
        if turnover.shift_m is None
        else float(np.hypot(*(turnover.shift_m - shift_px * (1, -1) * after.pixel_m))),
    )


def stays(data: Path, work: Path) -> None:
    for split, sequence in SEQUENCES:
        images = sorted((data / "cars" / "kit-ais" / split).glob(f"{sequence}__*.tif"))
        frames = [Frame(image, work) for image in images]
        counts = np.array([stay_counts(*pair) for pair in pairwise(frames)])
        right, reported, true, detected = counts[:, :4].sum(0)
        results = [frame.result for frame in frames]
        summary = compare(results, work / f"{sequence}.stays.gpkg", overwrite=True)
        print(
            f"stays, {split} {sequence}: precision {right / reported:.2f}, "
            f"recall {right / true:.2f} of {true:.0f} "
            f"({detected:.0f} detected on both frames), shift within {counts[:, 4].max():.2f} m, "
            f"{summary['stays_on_all_dates']} cars on all {len(frames)} frames"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    given = parser.parse_args()
    logging.getLogger("aerialscan").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as scratch:
        work = given.keep or Path(scratch)
        work.mkdir(parents=True, exist_ok=True)
        for check in (capacity, street_widths, stays):
            check(given.data, work)


if __name__ == "__main__":
    main()
