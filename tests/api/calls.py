"""A right call of each public function but `train`, on the files that `prepare` writes."""

import shutil
from pathlib import Path

import aerialscan
from tests.support import picture

_SCAN = {"scenes": "scene.tif", "model": "fast"}
CALLS = {
    "find_cars": _SCAN,
    "find_surfaces": _SCAN,
    "find_surface_layers": _SCAN,
    "write_cars": _SCAN | {"output": "cars.gpkg"},
    "write_surfaces": _SCAN | {"output": "surfaces.gpkg", "mask": "mask.tif"},
    "scan": _SCAN | {"output": "scan.gpkg", "preview": True},
    "measure": {"result": "unmeasured.gpkg", "grid_m": 20},
    "compare": {"results": ["result.gpkg", "later.gpkg"], "output": "change.gpkg"},
    "preview": {"result": "result.gpkg", "output": "picture.png", "size": 200},
    "review": {"result": "result.gpkg", "output": "review.html", "sample": 30},
    "report": {"result": "result.gpkg", "output": "study.html"},
    "export": {"result": "result.gpkg", "output": "cars.fgb", "layer": "cars"},
    "evaluate": {"task": "cars", "data": "labelled", "model": "fast"},
}


def prepare():
    scene = picture().crop(400, 300, 800, 700)
    scene.save(Path("scene.tif"))
    aerialscan.scan("scene.tif", "unmeasured.gpkg", model="fast", measure=False)
    shutil.copy("unmeasured.gpkg", "result.gpkg")
    aerialscan.measure("result.gpkg")
    scene.crop(0, 0, 400, 380).save(Path("later.tif"))
    aerialscan.scan("later.tif", model="fast", measure=False)
    scene.save(Path("labelled", "scene.tif"))
    aerialscan.find_cars("scene.tif", model="fast")[["geometry"]].to_file("labelled/cars.geojson")
