"""`scan` as a Python function: both models, and then `measure`."""

from __future__ import annotations

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import date
from importlib import import_module
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

from aerialscan.api import scans
from aerialscan.batch.jobs import STANDARD_OUTPUT
from aerialscan.batch.outcome import Outcome
from aerialscan.errors import UsageError
from aerialscan.imagery.gather import Scenes
from aerialscan.inference.task import Task
from aerialscan.options import AnyArea, AnyCrs, AnyPath, ScanOptions, check_type
from aerialscan.results.classes import MIN_AREA_M2
from aerialscan.results.contract import LAYERS, ZONES
from aerialscan.results.reader import ResultFile

if TYPE_CHECKING:
    from aerialscan.analysis.inputs.supplied import VectorInputs

_TIERS = ("default", "fast", "large")
_MEASURE_MODULE = "aerialscan.api.measure"
_GEOMETRY_OF_INPUT: dict[str, Any] = {
    "streets": "LineString",
    "lots": "Polygon",
    "no_parking": None,
    "zones": "Polygon",
}


def scan(
    scenes: Scenes,
    output: AnyPath | None = None,
    *,
    update: bool = False,
    overwrite: bool = False,
    skip_existing: bool = False,
    preview: bool = False,
    flown: str | date | None = None,
    model: str = "default",
    cars_model: AnyPath | None = None,
    segment_model: AnyPath | None = None,
    threshold: float | None = None,
    min_area: float = MIN_AREA_M2,
    measure: bool = True,
    streets: VectorInputs | None = None,
    lots: VectorInputs | None = None,
    no_parking: VectorInputs | None = None,
    zones: VectorInputs | None = None,
    grid_m: float | None = None,
    population: float | str | None = None,
    people_per_m2: float | None = None,
    aoi: AnyArea | None = None,
    layer: str | int | None = None,
    crs: AnyCrs | None = None,
    gsd: float | None = None,
    bands: Sequence[int] | None = None,
    allow_coarse: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    scheduler: str | None = None,
    on_progress: Callable[[float], object] | None = None,
    on_outcome: Callable[[Outcome], object] | None = None,
) -> list[Outcome]:
    """Find cars and surfaces, write them and measure them, as `aerialscan scan` does.

    Args:
        output: `FILE.gpkg` for one mosaic, or a folder for one file a scene. By default `scene.gpkg` is
            written beside `scene.tif`.
        update: Bring `FILE.gpkg` up to date with these scenes, or finish it. Only changed ground is scanned,
            and corrections on other ground stay.
        model: The tier of both models: `fast` or `large`.
        cars_model: A name or a path, in place of the tier's model for cars.
        segment_model: Likewise for surfaces.
        threshold: Another score limit for cars than the model's.
        measure: False leaves out the measuring.

    `streets` to `people_per_m2` are the arguments of `measure`, and the others those of `write_surfaces`.

    Returns:
        An outcome for each output. Its `measured` has the totals that `measure` returns.

    Raises:
        BatchError: If scenes failed, once the others are done. It has the `outcomes` of all.
        AerialscanError: For other bad input, before anything is scanned.
    """
    options = ScanOptions.among(locals())
    check_type("update", update, bool, "True or False")
    destination = scans.checked_destination(output, overwrite, skip_existing, preview, flown)
    destination = replace(destination, update=update, updatable=True)
    if destination.output == STANDARD_OUTPUT:
        raise UsageError("`scan` writes several layers, so it cannot go with -o -: use `cars` or `segment`")
    if model not in _TIERS:
        raise UsageError(
            f"--model {model} is no tier: give fast or large, "
            "and a model of your own with --cars-model or --segment-model"
        )
    vectors = {"streets": streets, "lots": lots, "no_parking": no_parking, "zones": zones}
    numbers = {"grid_m": grid_m, "population": population, "people_per_m2": people_per_m2}
    given = {name: value for name, value in (vectors | numbers).items() if _is_given(value)}
    check_type("measure", measure, bool, "True or False")
    if given and not measure:
        raise UsageError("--no-measure cannot go with the options of `measure`: leave out one or the other")

    measuring = _Measuring(given) if measure else None
    tasks: list[Task] = [
        scans.car_task(replace(options, model=model if cars_model is None else cars_model)),
        scans.surface_task(
            replace(options, model=model if segment_model is None else segment_model, threshold=None),
            min_area,
        ),
    ]
    if measure and aoi is None:  # An area is read with the same libraries, which two threads must not import.
        # They take as long to import as a small scene takes to scan.
        threading.Thread(target=import_module, args=(_MEASURE_MODULE,)).start()
    return scans.write_layers(tasks, scenes, options, destination, on_progress, on_outcome, measuring)


def _is_given(value: object) -> bool:
    return value is not None and not (isinstance(value, tuple | list) and not value)


class _Measuring:
    """`measure` with one run's arguments. What is wrong with them shows now, and not after the scan."""

    def __init__(self, arguments: dict[str, Any]) -> None:
        inputs = _checked_files(arguments) if arguments else []
        self.files = [file for _, file in inputs]
        self._files_without_a_layer = [file for given, file in inputs if file == Path(given)]
        self._arguments = arguments
        self._wants_zones = "zones" in arguments or "grid_m" in arguments
        self._one_at_a_time = threading.Lock()
        self.layers = [
            layer.name
            for layer in LAYERS
            if layer.verb == ZONES.verb and (layer != ZONES or self._wants_zones)
        ]

    def check(self, results: Sequence[Path]) -> None:
        if len(results) > 1 and isinstance(self._arguments.get("population"), Real):
            raise UsageError(
                "--population N would be spread over each file anew: write one, with -o FILE.gpkg"
            )
        for file in self._files_without_a_layer:
            if any(path.exists() and path.samefile(file) for path in results):
                raise UsageError(
                    f"{file} is both an input and the output, so it will have several layers: "
                    f"choose yours, as in {file}:LAYER, or another -o"
                )

    def is_due(self, result: Path) -> bool:
        file = ResultFile(result)
        if not any(map(file.has, self.layers)) or (self._wants_zones and not file.has(ZONES)):
            return True
        return any(layer.name in self.layers for layer in file.stale())

    def run(self, result: Path) -> dict:
        with self._one_at_a_time:  # It holds a whole result in memory, and the other threads go on scanning.
            return import_module(_MEASURE_MODULE).measure(result, **self._arguments, overwrite=True)


def _checked_files(arguments: dict[str, Any]) -> list[tuple[AnyPath, Path]]:
    """Raises what `measure` would raise of these arguments. Gives each that names a file, with that file."""
    from aerialscan.analysis.inputs.options import ZoneOptions
    from aerialscan.analysis.inputs.supplied import file_of, listed
    from aerialscan.geo.vectors import read_vectors

    numbers = (arguments.get(name) for name in ("grid_m", "population", "people_per_m2"))
    ZoneOptions(listed(arguments.get("zones")), *numbers)
    files: list = []
    for name, geometry_type in _GEOMETRY_OF_INPUT.items():
        for vectors in listed(arguments.get(name)):
            read_vectors(vectors, geometry_type)
            if file := file_of(vectors):
                files.append((vectors, file))
    return files
