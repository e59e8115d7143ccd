"""Making a model: load the data, fit the network, export it."""

import logging
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import torch

from aerialscan.cars.anchors import FIELDS
from aerialscan.errors import DataError, ModelError, UsageError
from aerialscan.inference.cores import usable_cores
from aerialscan.inference.metadata import Metadata
from aerialscan.inference.model import locate
from aerialscan.labels.folders import Folder
from aerialscan.options import ScanOptions
from aerialscan.results.classes import FORMAT_1, Classes
from aerialscan.results.files import check_new
from aerialscan.training import tuning
from aerialscan.training.cars import networks as car_networks
from aerialscan.training.cars.task import CarTask
from aerialscan.training.export import export, read_weights, save_weights
from aerialscan.training.layers import Network
from aerialscan.training.loop import Checkpoint, Task, batch, fit
from aerialscan.training.recipe import Recipe
from aerialscan.training.surfaces import networks as surface_networks
from aerialscan.training.surfaces.task import SurfaceTask

log = logging.getLogger(__name__)

_NETWORKS: dict[tuple[str, str], type[Network]] = {
    ("cars", "strided"): car_networks.Strided,
    ("cars", "paper"): car_networks.Paper,
    ("segment", "slim"): surface_networks.Slim,
    ("segment", "paper"): surface_networks.Paper,
}
_CALIBRATION_BATCHES = 4


@dataclass(frozen=True)
class TrainOptions:
    recipe: str | None = None
    start: str | None = None
    minutes: float | None = None
    threads: int | None = None
    overwrite: bool = False


def train_model(task: str, folders: Sequence[Folder], path: Path, options: TrainOptions) -> Iterator[str]:
    """Gives the lines of its report. After Ctrl-C it saves what it has, and then raises KeyboardInterrupt."""
    if path.suffix != ".onnx":
        raise UsageError(f"-o {path} must end in .onnx")
    for output in (path, path.with_suffix(".safetensors")):
        check_new(output, options.overwrite)
    torch.set_num_threads(options.threads or usable_cores())
    recipe, network = _starting_point(task, options)
    start = options.start and str(locate(options.start, task).resolve())
    run = repr((recipe, start, [str(folder.path.resolve()) for folder in folders]))
    checkpoint = Checkpoint(path.with_suffix(".checkpoint"), run)
    if options.start and not options.recipe:
        finished = yield from _tune(network, recipe, folders, checkpoint, options)
    else:
        crops = load_task(folders, recipe, network)
        if not options.start and not checkpoint.path.exists():
            network.load_pretrained()
        if finished := fit(network, crops, recipe, checkpoint, options.minutes):
            write_model(network, crops, recipe, path)
    if not finished:
        yield f"To go on from {checkpoint.path}, repeat the command" + " with --overwrite" * path.exists()
        raise KeyboardInterrupt
    checkpoint.path.unlink()


def _starting_point(task: str, options: TrainOptions) -> tuple[Recipe, Network]:
    recipe, weights = read_weights(locate(options.start, task)) if options.start else (None, None)
    if options.recipe or not recipe:
        recipe = Recipe.read(locate(options.recipe or "default", task, ".toml"))
    if recipe.task != task:
        raise ModelError(
            f"{options.recipe or options.start} is for `{recipe.task}`, not `{task}`: choose another"
        )
    network = build_network(recipe)
    if recipe.crop_px % network.stride_px:
        raise ModelError(
            f"{options.recipe} has a crop_px that is no multiple of {network.stride_px}: round it"
        )
    try:
        network.load_state_dict(weights or network.state_dict())
    except RuntimeError:
        raise ModelError(
            f"{options.start} is not the network of the recipe: leave out --recipe or --from"
        ) from None
    return recipe, network


def _tune(
    network: Network, recipe: Recipe, folders: Sequence[Folder], checkpoint: Checkpoint, options: TrainOptions
) -> Generator[str, None, bool]:
    path = checkpoint.path.with_suffix(".onnx")
    taught = load_task([replace(folder, part="taught") for folder in folders], recipe, network)
    held = [replace(folder, part="held") for folder in folders]
    try:
        best = tuning.Best(network, load_task(held, recipe, network))
    except DataError:
        raise DataError(
            f"{folders[0].path} has too few labels to hold some back: check a hectare or more, 100 m across"
        ) from None
    if checkpoint.path.exists() and path.exists() and (written := read_weights(path))[0] == recipe:
        network.load_state_dict(written[1])  # the best before Ctrl-C
        best.consider()
    scanning = ScanOptions(threads=options.threads, allow_coarse=True)
    before, words = tuning.errors(recipe.task, locate(str(options.start), recipe.task), held, scanning)
    yield f"Before, on the ground held back: {words}"
    gentle = replace(recipe, learning_rate=recipe.learning_rate * tuning.RATE_SHARE)
    minutes = options.minutes or tuning.MINUTES
    finished = fit(network, taught, gentle, checkpoint, minutes, best.consider)
    network.load_state_dict(best.weights)
    write_model(network, taught, recipe, path)
    after, words = tuning.errors(recipe.task, path, held, scanning)
    yield f"After, on the ground held back: {words}"
    if after >= before:
        log.warning("%s is no better than %s: keep to that one, or check more ground", path, options.start)
    return finished


def build_network(recipe: Recipe) -> Network:
    if (recipe.task, recipe.network) not in _NETWORKS:
        known = ", ".join(network for task, network in _NETWORKS if task == recipe.task)
        raise ModelError(f"the recipe's network {recipe.network!r} is unknown: choose one of {known}")
    torch.manual_seed(0)
    return _NETWORKS[recipe.task, recipe.network]()


def load_task(folders: Sequence[Folder], recipe: Recipe, network: Network) -> Task:
    cv2.setNumThreads(0)  # crops are too small to share out
    return (CarTask if recipe.task == "cars" else SurfaceTask)(folders, recipe, network)


def write_model(network: Network, task: Task, recipe: Recipe, path: Path) -> None:
    metadata = Metadata(
        task=recipe.task,
        name=path.stem,
        pixel_m=recipe.pixel_m,
        coarsest_pixel_m=recipe.coarsest_pixel_m,
        stride_px=network.stride_px,
        cell_px=network.cell_px,
        context_px=network.context_px,
        threshold=recipe.threshold,
        classes=FORMAT_1 if recipe.task == "segment" else Classes(),
        anchor_fields=FIELDS if network.anchors else (),
        anchors=network.anchors,
        calibration=(recipe.calibration[0], recipe.calibration[1]),
    )
    crops = [batch(task, recipe.batch, seed)[0] for seed in range(_CALIBRATION_BATCHES)]
    save_weights(network, recipe, path)
    export(network, metadata, path, crops if recipe.int8 else None)
