"""Time `scan` on two cores: python -m benchmarks.city [PART]... [--side PX] [--model TIER]

The parts are verbs, update, cluster, memory and measuring.
The first three are the default. A scene has `--side` pixels each way, and the city is twice as wide and high.
"""

import argparse
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import rasterio
import shapely
from rasterio.windows import Window
from shapely.affinity import translate

from aerialscan.imagery.datasets import Datasets
from aerialscan.imagery.scene import open_scene
from aerialscan.imagery.sources import Source
from aerialscan.inference.model import Model
from aerialscan.inference.plans import Plan
from aerialscan.inference.scheduler import Scheduler
from aerialscan.inference.windows import scan_window
from aerialscan.inference.workers import Workers
from aerialscan.results.columns import Columns
from aerialscan.results.contract import CARS, CROSSINGS, SURFACES
from aerialscan.results.geopackage.writer import GeoPackage
from aerialscan.results.layer import Layer
from aerialscan.results.reader import ResultFile
from aerialscan.surfaces.task import SurfaceScan
from benchmarks import scenes
from benchmarks.speed import Cost, cost

AERIALSCAN = [sys.executable, "-m", "aerialscan"]
TILES_A_SIDE = 10
PATTERNS = {"real": scenes.real_towns, "drawn": scenes.drawn_town}


def one_scene(given: argparse.Namespace, side_px: int) -> Path:
    pattern = PATTERNS[given.imagery]
    return scenes.scene(f"{pattern.__name__}-{side_px}px.tif", pattern, Window(0, 0, side_px, side_px))


def command(given: argparse.Namespace, verb: str, *arguments: object) -> Cost:
    model = () if verb == "measure" else ("--model", given.model)
    return cost([*AERIALSCAN, verb, *map(str, arguments), *model])


def verbs(given: argparse.Namespace, folder: Path) -> None:
    """`scan` against the three commands, on the scene and on a ninth of it."""
    for side_px in (given.side // 3, given.side):
        scene, result = one_scene(given, side_px), folder / f"apart-{side_px}.gpkg"
        parts = [command(given, verb, scene, "-o", result) for verb in ("cars", "segment")]
        parts.append(command(given, "measure", result))
        apart = Cost(sum(part.seconds for part in parts), max(part.megabytes for part in parts))
        together = command(given, "scan", scene, "-o", folder / f"together-{side_px}.gpkg")
        seconds = " + ".join(f"{part.seconds:.1f}" for part in parts)
        print(f"{f'apart, {side_px**2 / 1e6:.0f} MP':22} {apart}  cars, segment and measure: {seconds} s")
        print(f"{'scan':22} {together.against(apart)}")


def update(given: argparse.Namespace, folder: Path) -> None:
    """With one tile of a hundred replaced. `measure` always does the whole city, so it is timed apart."""
    pattern, side = PATTERNS[given.imagery], 2 * given.side // TILES_A_SIDE
    tiles, result = folder / "tiles", folder / "city.gpkg"
    tiles.mkdir()
    for row, col in np.ndindex(TILES_A_SIDE, TILES_A_SIDE):
        window = Window(col * side, row * side, side, side)
        shutil.copy(scenes.scene(f"city-{given.imagery}-{side}/{row}{col}.tif", pattern, window), tiles)
    arguments = (tiles, "-o", result, "--update", "--no-measure")
    fresh = command(given, "scan", *arguments)
    cache_mb = sum(entry.stat().st_size for entry in (folder / "city.gpkg.cache").iterdir()) / 1e6
    with rasterio.open(tiles / "44.tif") as replaced:
        place = replaced.transform
    with rasterio.open(shutil.copy(tiles / "17.tif", tiles / "44.tif"), "r+") as other:
        other.transform = place
    again, measured = command(given, "scan", *arguments), command(given, "measure", result)
    print(f"{'fresh':22} {fresh}  {(TILES_A_SIDE * side) ** 2 / 1e6:,.0f} MP, a cache of {cache_mb:.1f} MB")
    print(f"{'--update':22} {again.against(fresh)}")
    share = (again.seconds + measured.seconds) / (fresh.seconds + measured.seconds)
    print(f"{'measure':22} {measured}  with it, the update takes {share:.2f}× the time")


def cluster(given: argparse.Namespace, folder: Path) -> None:
    """One worker against two, each with one thread, on this machine."""
    costs = []
    for count in (1, 2):
        with _dask(count, folder) as address:
            output = folder / f"{count}.gpkg"
            costs.append(
                command(
                    given,
                    "scan",
                    one_scene(given, given.side),
                    "-o",
                    output,
                    "--no-measure",
                    "--scheduler",
                    address,
                )
            )
    print(f"{'one worker':22} {costs[0]}\n{'two workers':22} {costs[1].against(costs[0])}")


@contextmanager
def _dask(worker_count: int, folder: Path) -> Iterator[str]:
    from distributed import LocalCluster

    where = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "local_directory": str(folder)}
    with (
        LocalCluster(n_workers=worker_count, threads_per_worker=1, **where) as local,
        local.get_client() as client,
    ):
        client.run(exec, "import aerialscan.api.scan, aerialscan.surfaces.task")  # as on a cluster in use
        yield local.scheduler_address


def memory(given: argparse.Namespace, folder: Path) -> None:
    """Of tracing and writing alone, from the drawn town's scores repeated. Its streets are one polygon."""
    for side in (4 * given.side, 8 * given.side):
        program = f"from benchmarks.city import trace_repeated; trace_repeated({side})"
        print(f"{f'{side**2 / 1e6:,.0f} MP':22} {cost([sys.executable, '-c', program])}")


def trace_repeated(side_px: int) -> None:
    task, datasets = SurfaceScan(Model.load("fast", "segment")), Datasets()
    scene = open_scene(Source(str(scenes.ROOT / "examples" / "town.tif")))
    town, cell_px = Plan.of(task, [scene], datasets, None, None), task.model.metadata.cell_px
    scores = scan_window(task, town.mosaic, town.cores[0]).decoded[
        :, *town.mosaic.grid.box.shrunk(cell_px).slices
    ]
    mirrored = np.pad(scores, ((0, 0), (0, scores.shape[1]), (0, scores.shape[2])), "symmetric")
    huge = replace(scene, grid=replace(scene.grid, width=side_px, height=side_px))
    plan, layer = Plan.of(task, [huge], datasets, None, None), None
    with closing(task.collector(plan.mosaic, None)) as collector, closing(Scheduler()) as scheduler:
        for core in plan.cores:
            rows, cols = (np.arange(*span) for span in core.shrunk(cell_px).ranges)
            collector.add(core, mirrored.take(rows, 1, mode="wrap").take(cols, 2, mode="wrap"))
        grid = plan.mosaic.grid
        for found in collector.finish(shapely.union_all(plan.mosaic.footprints), Workers(scheduler)).features:
            if found.layer == "surfaces":
                shapely.point_on_surface(found.geometry)  # as a scan does, to name each polygon's scene
                batch = Columns(
                    grid.to_map(found.geometry, grid.ground.crs), dict(found.fields), grid.ground.crs
                )
                if layer:
                    layer.append(batch)
                else:
                    layer = Layer(found.layer, "Polygon", batch, keeps_baseline=True)
    GeoPackage(Path("traced.gpkg")).write([layer], overwrite=True)


def measuring(given: argparse.Namespace, folder: Path) -> None:
    """The memory of `measure` on a scene's result, laid ten times across and ten times down."""
    scanned, city = folder / "scene.gpkg", folder / "city.gpkg"
    command(given, "scan", one_scene(given, given.side), "-o", scanned, "--no-measure")
    result = ResultFile(scanned)
    left, bottom, right, top = result.coverage(SURFACES)[0].geometry.bounds
    steps = np.array(list(np.ndindex(TILES_A_SIDE, TILES_A_SIDE))) * (right - left, top - bottom)
    layers = []
    for spec in (CARS, SURFACES, CROSSINGS):
        frame, rows = result.read(spec), [] if spec.scanned_with else result.coverage(spec)
        coverage = [replace(row, geometry=translate(row.geometry, *step)) for row in rows for step in steps]
        layers.append(Layer(spec.name, spec.geometry_type, frame, coverage))
        for step in steps[1:]:
            layers[-1].append(frame.set_geometry(frame.translate(*step)))
    GeoPackage(city).write(layers, overwrite=True)
    one, all_of_them = (command(given, "measure", path, "--grid", 250) for path in (scanned, city))
    print(f"{f'{given.side**2 / 1e6:,.0f} MP':22} {one}\n{'100 times that':22} {all_of_them.against(one)}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (verbs, update, cluster, memory, measuring)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["verbs", "update", "cluster"])
    parser.add_argument("--side", type=int, default=7500)
    parser.add_argument("--model", default="fast")
    parser.add_argument("--imagery", choices=PATTERNS, default="real")
    given = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    os.environ["PYTHONPATH"] = str(scenes.ROOT)
    scenes.WORK.mkdir(exist_ok=True)
    for name in given.parts:
        with tempfile.TemporaryDirectory(dir=scenes.WORK) as folder:
            parts[name](given, Path(folder))
