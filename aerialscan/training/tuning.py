"""Fine-tuning: keeping the best weights, forgetting little, and saying whether the model has gained."""

import copy
import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from aerialscan.evaluation import cars, surfaces
from aerialscan.labels.folders import Folder
from aerialscan.options import ScanOptions
from aerialscan.results.classes import STANDARD
from aerialscan.training.layers import Network, standardised
from aerialscan.training.loop import Lesson, batch

log = logging.getLogger(__name__)

MINUTES = 10
RATE_SHARE = 0.2
"""Of the recipe's learning rate. The whole of it would unlearn more than minutes can teach."""
_BATCHES = 6
_SHARES_OF_THE_WAY = (0.25, 0.5, 0.75)
_GAIN_KEPT = 0.7


class Best:
    """The weights with the lowest loss so far on the ground that is held back."""

    def __init__(self, network: Network, validation: Lesson, batch_size: int) -> None:
        self._network, self._validation = network, validation
        self._batches = [batch(validation, batch_size, seed) for seed in range(_BATCHES)]
        self._loss = self._first_loss = self._held_back_loss()
        self._weights = self._first_weights = copy.deepcopy(network.state_dict())

    def consider(self) -> None:
        if (loss := self._held_back_loss()) < self._loss:
            self._loss, self._weights = loss, copy.deepcopy(self._network.state_dict())

    def settle(self) -> None:
        """Move the network from its first weights towards the best, just far enough for most of the gain.

        What a town has to teach is learnt early on that line, and other towns are forgotten mostly late. The
        heads of added classes go all the way, since they have nothing to forget.
        """
        enough = self._first_loss - _GAIN_KEPT * (self._first_loss - self._loss)
        for share in _SHARES_OF_THE_WAY:
            between = {
                name: first.lerp(self._weights[name].to(first), share)
                for name, first in self._first_weights.items()
                if first.is_floating_point() and "heads." not in name
            }
            self._network.load_state_dict(self._weights | between)
            if self._held_back_loss() <= enough:
                return
        self._network.load_state_dict(self._weights)

    def state_dict(self) -> dict:
        return {"loss": self._loss, "weights": self._weights}

    def load_state_dict(self, state: dict) -> None:
        self._loss, self._weights = state["loss"], state["weights"]

    @torch.no_grad()
    def _held_back_loss(self) -> float:
        network = self._network.eval()
        losses = []
        for crops in self._batches:
            rgb, *targets = (part.to(network.device) for part in crops)
            losses.append(self._validation.loss(network(standardised(rgb)), *targets).item())
        network.train()
        log.info("loss on the ground held back: %.4f", loss := float(np.mean(losses)))
        return loss


class Errors(NamedTuple):
    wrong: int
    words: str


def errors(task: str, model: Path, held_back: Sequence[Folder], options: ScanOptions) -> Errors:
    """How many cars or pixels a real scan gets wrong."""
    options = replace(options, model=model)
    if task == "cars":
        totals = [row for row in cars.evaluate(held_back, options) if row["pixels"] == "all"]
        count = sum(row["cars"] for row in totals)
        missed, false = sum(row["missed"] for row in totals), sum(row["false"] for row in totals)
        f1 = 1 - (missed + false) / (2 * count - missed + false)
        return Errors(missed + false, f"{missed} of {count} cars missed, {false} false, F1 {f1:.3f}")
    # The last row of each kind of label is that of all the folders.
    rows = list({row["labels"]: row for row in surfaces.evaluate(held_back, options)}.values())
    wrong, counted = sum(row["wrong"] for row in rows), sum(row["counted"] for row in rows)
    own = {name: iou for row in rows for name, iou in row["iou"].items() if name not in STANDARD.names}
    overlaps = "".join(f", IoU of {name} {iou:.2f}" for name, iou in own.items() if iou is not None)
    return Errors(
        wrong, f"{wrong / max(1, counted):.1%} of the labelled ground has the wrong class{overlaps}"
    )
