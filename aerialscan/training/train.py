"""Making a model: load the data, fit the network, export it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import torch

from aerialscan.errors import ModelError, UsageError
from aerialscan.evaluation.folders import Folder
from aerialscan.inference.cores import usable_cores
from aerialscan.inference.metadata import Metadata
from aerialscan.inference.model import locate
from aerialscan.output.files import check_new
from aerialscan.training import car_networks, surface_networks
from aerialscan.training.car_task import CarTask
from aerialscan.training.export import export, read_weights, save_weights
from aerialscan.training.layers import Network
from aerialscan.training.loop import Task, batch, fit
from aerialscan.training.recipe import Recipe
from aerialscan.training.surface_task import SurfaceTask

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


def train_model(task_name: str, data: Sequence[Path], path: Path, options: TrainOptions) -> None:
    if path.suffix != ".onnx":
        raise UsageError(f"-o {path} must end in .onnx")
    for output in (path, path.with_suffix(".safetensors")):
        check_new(output, options.overwrite)
    torch.set_num_threads(options.threads or usable_cores())
    recipe, weights = read_weights(locate(options.start, task_name)) if options.start else (None, None)
    if options.recipe or not recipe:
        recipe = Recipe.read(locate(options.recipe or "default", task_name, ".toml"))
    if recipe.task != task_name:
        raise ModelError(
            f"{options.recipe or options.start} is for `{recipe.task}`, not `{task_name}`: choose another"
        )
    network, checkpoint = build_network(recipe), path.with_suffix(".checkpoint")
    task = load_task([Folder(folder) for folder in data], recipe, network)
    if weights and weights.keys() != network.state_dict().keys():
        raise ModelError(f"{options.start} is not the network of the recipe: leave out --recipe or --from")
    if weights:
        network.load_state_dict(weights)
    elif not checkpoint.exists():
        network.load_pretrained()
    fit(network, task, recipe, checkpoint, options.minutes)
    write_model(network, task, recipe, path)
    checkpoint.unlink()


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
        classes=task.classes,
        anchors=network.anchors,
    )
    crops = (batch(task, recipe.batch, seed)[0].numpy() for seed in range(_CALIBRATION_BATCHES))
    save_weights(network, recipe, path)
    export(network, metadata, path, crops if recipe.int8 else None)
