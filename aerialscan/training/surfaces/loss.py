"""The loss of segmentation, for labels that give each pixel a set of allowed classes."""

from dataclasses import dataclass

import torch
from torch.nn import functional

from aerialscan.labels.class_sets import ClassSets
from aerialscan.labels.masks import CROSSING, UNKNOWN
from aerialscan.results.classes import Role

_PAVING_WEIGHT, _DICE_WEIGHT = 0.6, 0.3
_CROSSING_WEIGHT, _CROSSING_DICE_WEIGHT = 2.0, 0.1


@dataclass(frozen=True)
class SurfaceLoss:
    """The network's outputs are those of the classes, and perhaps one more for crossings."""

    sets: ClassSets
    teacher_classes: int = 0
    """A teacher knows this many of the classes, from the first."""

    def __call__(
        self,
        logits: torch.Tensor,
        allowed: torch.Tensor,
        stated: torch.Tensor,
        crossings: torch.Tensor,
        soft_labels: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """`soft_labels` is (n, output, row, column) probabilities, all zero where the teacher has no say."""
        count = len(self.sets.classes)
        logits = functional.interpolate(logits, allowed.shape[1:], mode="bilinear").contiguous()
        values = torch.arange(count, device=allowed.device, dtype=allowed.dtype)[:, None, None]
        member = ((allowed[:, None] >> values) & 1).float()
        logs = logits[:, :count].log_softmax(1)
        total = self._partial_labels(logs, member, allowed)

        # Thin classes hardly count in the entropy. Here a class counts where it is stated, or ruled out.
        truth = (stated[:, None] == values).float()
        overlap_loss = _dice_loss(logs.exp(), truth, torch.maximum(truth, 1 - member))
        total = total + _DICE_WEIGHT * overlap_loss[1:].mean()
        if logits.shape[1] > count:
            total = total + _crossing_loss(
                logits[:, count:], crossings[:, None], self._teacher_crossings(soft_labels)
            )
        if soft_labels is not None:
            known = slice(self.teacher_classes)
            total = total + _distillation(logits[:, known], soft_labels[:, known], member[:, known])
        return total

    def _partial_labels(
        self, logs: torch.Tensor, member: torch.Tensor, allowed: torch.Tensor
    ) -> torch.Tensor:
        """Minus the log of the probability of a pixel's allowed classes. `logs` are log probabilities."""
        entropy = -_among(logs, member).logsumexp(1)
        # What is merely labelled as paved is most often paving. Without this, nothing would teach that class.
        for paving in self.sets.classes.values_with(Role.PAVING):
            entropy = entropy - _PAVING_WEIGHT * logs[:, paving] * (allowed == self.sets.paved)
        return entropy.sum() / (allowed != self.sets.unknown).sum().clamp(min=1)

    def _teacher_crossings(
        self, soft_labels: torch.Tensor | None
    ) -> tuple[torch.Tensor, torch.Tensor] | None:
        """The teacher's probability, and where it has a say."""
        if soft_labels is None or soft_labels.shape[1] == self.teacher_classes:
            return None
        return soft_labels[:, self.teacher_classes :], soft_labels[:, : self.teacher_classes].sum(
            1, keepdim=True
        ) > 0.5


def _among(logits: torch.Tensor, member: torch.Tensor) -> torch.Tensor:
    """With the classes that are not allowed out of the running."""
    return logits - 1e4 * (1 - member)


def _dice_loss(probability: torch.Tensor, truth: torch.Tensor, counted: torch.Tensor) -> torch.Tensor:
    """For each channel, over the whole batch."""
    hit, both = (
        (probability * truth * counted).sum((0, 2, 3)),
        ((probability + truth) * counted).sum((0, 2, 3)),
    )
    return 1 - (2 * hit + 50) / (both + 50)


def _crossing_loss(
    logits: torch.Tensor, labels: torch.Tensor, soft_labels: tuple[torch.Tensor, torch.Tensor] | None
) -> torch.Tensor:
    truth, counted = (labels == CROSSING).float(), labels != UNKNOWN
    if soft_labels:
        truth, counted = torch.where(counted, truth, soft_labels[0]), counted | soft_labels[1]
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, counted.float(), reduction="sum")
    overlap_loss = _dice_loss(logits.sigmoid(), truth, counted).sum()
    return _CROSSING_WEIGHT * entropy / counted.sum().clamp(min=1) + _CROSSING_DICE_WEIGHT * overlap_loss


def _distillation(logits: torch.Tensor, soft_labels: torch.Tensor, member: torch.Tensor) -> torch.Tensor:
    """Cross-entropy against the teacher, among the classes that the label allows. So a label always wins."""
    counted = (soft_labels.sum(1) > 0.5) & (member.sum(1) > 1)
    target = functional.normalize((soft_labels + 1e-3) * member, p=1)
    log_probability = _among(logits, member).log_softmax(1)
    return -((target * log_probability).sum(1) * counted).mean()
