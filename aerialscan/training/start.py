"""Where a run starts: its recipe, its network with the first weights, and what that is to give."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch

from aerialscan.cars.anchors import FIELDS
from aerialscan.errors import ModelError, UsageError
from aerialscan.inference.metadata import CROSSINGS, Metadata
from aerialscan.inference.model import Model, locate
from aerialscan.results.classes import STANDARD, Classes
from aerialscan.training.cars import networks as car_networks
from aerialscan.training.export.weights import read_weights
from aerialscan.training.layers import Network
from aerialscan.training.recipe import Recipe
from aerialscan.training.surfaces import networks as surface_networks
from aerialscan.training.surfaces.classes import with_own_classes
from aerialscan.training.surfaces.heads import head_values

_CAR_NETWORKS = {
    "strided": car_networks.Strided,
    "cascade": car_networks.Cascade,
    "paper": car_networks.Paper,
}
_SURFACE_NETWORKS = {
    "slim": surface_networks.Slim,
    "informed": surface_networks.Informed,
    "paper": surface_networks.Paper,
}


@dataclass(frozen=True)
class Start:
    recipe: Recipe
    network: Network
    classes: Classes
    overlays: tuple[str, ...]
    parent: Model | None
    """The model that it has its weights from."""

    def metadata(self, name: str) -> Metadata:
        recipe, network = self.recipe, self.network
        inherited = self.parent.metadata.terms if self.parent else ""
        return Metadata(
            task=recipe.task,
            name=name,
            pixel_m=recipe.pixel_m,
            coarsest_pixel_m=recipe.coarsest_pixel_m,
            stride_px=network.stride_px,
            cell_px=network.cell_px,
            context_px=network.context_px,
            threshold=recipe.threshold,
            classes=self.classes,
            overlays=self.overlays,
            anchors=network.anchors,
            anchor_fields=FIELDS if network.anchors else (),
            chip_px=network.chip_px,
            tile_px=network.tile_px,
            core_px=network.core_px,
            calibration=(recipe.calibration[0], recipe.calibration[1]),
            class_offsets=tuple(recipe.class_offsets.get(name, 0) for name in self.classes.names),
            terms=recipe.terms if inherited in recipe.terms else f"{inherited} {recipe.terms}".strip(),
        )


def starting_point(
    task: str, parent_name: str | Path | None, recipe_name: str | Path | None, own_classes: Sequence[str] = ()
) -> Start:
    """The recipe is the one named, or else the parent's, or else that of the fast tier."""
    if own_classes and task == "cars":
        raise UsageError("--classes is for `train segment`: leave it out")
    parent = Model.load(parent_name, task) if parent_name else None
    recipe, weights = read_weights(locate(parent_name, task)) if parent_name else (None, {})
    if recipe_name or not recipe:
        recipe = Recipe.read(locate(recipe_name or "fast", task, ".toml"))
    if recipe.task != task:
        raise ModelError(f"{recipe_name or parent_name} is for `{recipe.task}`, not `{task}`: choose another")

    classes, overlays = (Classes(), ()) if task == "cars" else (STANDARD, (CROSSINGS,))
    if parent:
        classes, overlays = parent.metadata.classes, parent.metadata.overlays  # type: ignore[assignment]
    all_classes = with_own_classes(classes, own_classes)
    added = head_values(weights, len(classes))
    if parent and all_classes != classes:
        added.append(range(len(classes), len(all_classes)))
    network = build_network(recipe, len(all_classes) - sum(map(len, added)) + len(overlays), added)
    if problem := network.crop_problem(recipe.crop_px):
        raise ModelError(f"{recipe_name} has a crop_px that {problem}")
    try:
        if parent:
            network.take_over(weights)
    except RuntimeError:
        raise ModelError(
            f"{parent_name} is not the network of the recipe: leave out --recipe or --from"
        ) from None
    return Start(recipe, network, all_classes, overlays, parent)


def build_network(recipe: Recipe, outputs: int, added: Sequence[range] = ()) -> Network:
    """`outputs` counts a surface network's classes and overlays, without those that were `added` by heads."""
    known = _CAR_NETWORKS if recipe.task == "cars" else _SURFACE_NETWORKS
    if recipe.network not in known:
        raise ModelError(
            f"the recipe's network {recipe.network!r} is unknown: choose one of {', '.join(known)}"
        )
    torch.manual_seed(0)
    if recipe.task == "cars":
        return _CAR_NETWORKS[recipe.network]()
    return _SURFACE_NETWORKS[recipe.network](outputs, added)
