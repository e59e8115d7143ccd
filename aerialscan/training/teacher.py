"""Distillation: running a finished model over training images, so that another can learn its answers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from aerialscan.cars.decode import decode_cars
from aerialscan.cars.votes import sigmoid
from aerialscan.geo.grid import Box, ceil_div
from aerialscan.imagery.mosaic import Pixels
from aerialscan.inference.model import Model
from aerialscan.inference.windows import Window

_CORE_PX = 1792


@dataclass(frozen=True)
class Teacher:
    model: Model
    on_unlabelled_ground: bool = True
    """Otherwise it only settles what a label leaves open. So a fine-tuned model keeps what it knew, without
    learning again the mistakes that the labels correct."""

    def cars(self, rgba: np.ndarray, threshold: float) -> np.ndarray:
        """As `decode.CAR`, in the image's pixels."""
        return np.concatenate(
            [
                decode_cars(output, Pixels(pixels), window, self.model, threshold)
                for window, pixels, output in self._windows(rgba)
            ]
        )

    def probabilities(self, rgba: np.ndarray) -> np.ndarray:
        """(row, column, output) in 255ths, for each cell: the classes, then the overlays."""
        metadata = self.model.metadata
        classes, cell_px = len(metadata.classes), metadata.cell_px
        whole = self._whole_strides(rgba)
        logits = np.empty(
            (classes + len(metadata.overlays), whole.height // cell_px, whole.width // cell_px), "f4"
        )
        for window, _, output in self._windows(rgba):
            core, box, image = (_divided(part, cell_px) for part in (window.core, window.box, whole))
            logits[:, *core.within(image)] = output[:, *core.within(box)]
        odds = np.exp(logits[:classes] - logits[:classes].max(0))
        probabilities = np.concatenate([odds / odds.sum(0), sigmoid(logits[classes:])])
        return np.round(255 * probabilities).astype(np.uint8).transpose(1, 2, 0).copy()

    def _whole_strides(self, rgba: np.ndarray) -> Box:
        stride = self.model.metadata.stride_px
        height, width = (ceil_div(px, stride) * stride for px in rgba.shape[:2])
        return Box(0, 0, width, height)

    def _windows(self, rgba: np.ndarray) -> Iterator[tuple[Window, np.ndarray, np.ndarray]]:
        """Each window with its pixels and the model's output."""
        metadata, whole = self.model.metadata, self._whole_strides(rgba)
        stride = metadata.stride_px
        context, step = (ceil_div(px, stride) * stride for px in (metadata.context_px, _CORE_PX))
        framed = whole.grown(context)
        padded = np.zeros((framed.height, framed.width, 4), np.uint8)
        padded[Box(0, 0, rgba.shape[1], rgba.shape[0]).within(framed)] = rgba
        for top in range(0, whole.height, step):
            for left in range(0, whole.width, step):
                core = Box(left, top, left + step, top + step) & whole
                pixels = np.ascontiguousarray(padded[core.grown(context).within(framed)])
                yield Window(core, core.grown(context)), pixels, self.model.run(pixels)


def _divided(box: Box, px: int) -> Box:
    return Box(box.left // px, box.top // px, box.right // px, box.bottom // px)
