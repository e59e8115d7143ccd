"""Fine-tuning: keeping the best weights, and saying whether they beat the model that they came from."""

import copy
import logging
import math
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


class Best:
    """The weights with the lowest loss so far on the ground that is held back."""

    def __init__(self, network: Network, validation: Lesson, batch_size: int) -> None:
        self._network, self._validation = network, validation
        self._batches = [batch(validation, batch_size, seed) for seed in range(_BATCHES)]
        self._loss, self.weights = math.inf, network.state_dict()
        self.consider()

    @torch.no_grad()
    def consider(self) -> None:
        network = self._network.eval()
        losses = []
        for crops in self._batches:
            rgb, *targets = (part.to(network.device) for part in crops)
            losses.append(self._validation.loss(network(standardised(rgb)), *targets).item())
        network.train()
        log.info("loss on the ground held back: %.4f", loss := float(np.mean(losses)))
        if loss < self._loss:
            self._loss, self.weights = loss, copy.deepcopy(network.state_dict())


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
