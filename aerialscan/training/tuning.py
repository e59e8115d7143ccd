"""Fine-tuning: keeping the best weights, and saying whether they beat the model that they came from."""

import copy
import logging
import math
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from aerialscan.evaluation import cars, surfaces
from aerialscan.labels.folders import Folder
from aerialscan.options import ScanOptions
from aerialscan.training.layers import Network, standardised
from aerialscan.training.loop import Task, batch

log = logging.getLogger(__name__)

MINUTES = 10
RATE_SHARE = 0.2
"""Of the recipe's learning rate. The whole of it would unlearn more than minutes can teach."""
_CROPS = 96


class Best:
    """The weights with the lowest loss so far on the ground that is held back."""

    def __init__(self, network: Network, held: Task) -> None:
        self._network, self._held = network, held
        self._batches = [batch(held, 8, seed) for seed in range(_CROPS // 8)]
        self._loss, self.weights = math.inf, network.state_dict()
        self.consider()

    @torch.no_grad()
    def consider(self) -> None:
        network = self._network.eval()
        losses = [self._held.loss(network(standardised(rgb)), *targets) for rgb, *targets in self._batches]
        network.train()
        log.info("loss on the ground held back: %.4f", loss := float(np.mean(losses)))
        if loss < self._loss:
            self._loss, self.weights = loss, copy.deepcopy(network.state_dict())


def errors(task: str, model: Path, held: Sequence[Folder], options: ScanOptions) -> tuple[int, str]:
    """How many cars or pixels a real scan gets wrong, and that in words."""
    options = replace(options, model=model)
    if task == "cars":
        rows = [row for row in cars.evaluate(held, options) if row["pixels"] == "all"]
        count, missed, false = (sum(row[key] for row in rows) for key in ("cars", "missed", "false"))
        f1 = 1 - (missed + false) / (2 * count - missed + false)
        return missed + false, f"{missed} of {count} cars missed, {false} false, F1 {f1:.3f}"
    by_kind = {row["labels"]: row["confusion"] for row in surfaces.evaluate(held, options)}
    confusion = np.sum(list(by_kind.values()), 0)
    wrong = int(confusion.sum() - confusion.trace())
    return wrong, f"{wrong / max(1, confusion.sum()):.1%} of the labelled ground has the wrong class"
