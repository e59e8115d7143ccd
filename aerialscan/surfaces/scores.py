"""The network's scores, kept on disk so that no scene's mask is ever whole in memory.

A score is a log probability in 8 bits, with 255 for certain.
"""

import tempfile
from contextlib import suppress

import numpy as np

from aerialscan.errors import OutputError
from aerialscan.geo.grid import Box

STEPS_A_NAT = 16
PROBABILITY = np.exp((np.arange(256, dtype=np.float32) - 255) / STEPS_A_NAT)
"""From a stored score to its probability."""


def class_scores(logits: np.ndarray) -> np.ndarray:
    """From (class, row, column) logits, through a softmax."""
    logits = logits - logits.max(0)
    logits -= np.log(np.exp(logits).sum(0))
    return (logits * STEPS_A_NAT + 255.5).clip(0, 255).astype(np.uint8)


def overlay_scores(logit: np.ndarray) -> np.ndarray:
    """From one (row, column) logit to the scores of two classes: no, and yes."""
    return class_scores(np.stack([np.zeros_like(logit), logit]))


class ScoreStore:
    """Scores by cell of the network's output. Cells that were never written are zero in every plane."""

    def __init__(self, box: Box, planes: int) -> None:
        self.box, self._planes = box, planes
        self.written: list[Box] = []
        self._offsets: list[int] = []
        # It has no name, so not even a kill leaves it behind.
        self._file = tempfile.SpooledTemporaryFile(4 << 20)  # noqa: SIM115

    def write(self, box: Box, scores: np.ndarray) -> None:
        try:
            self._offsets.append(self._file.seek(0, 2))
            self._file.write(scores.tobytes())
            self._file.flush()
        except OSError as error:
            raise OutputError(
                f"{tempfile.gettempdir()} cannot hold the class scores ({error.strerror}): "
                "free space, or set TMPDIR"
            ) from None
        self.written.append(box)

    def read(self, box: Box) -> np.ndarray:
        """Any box. Beyond the store's own, the edge repeats."""
        rows = np.arange(box.top, box.bottom).clip(0, self.box.bottom - 1)
        cols = np.arange(box.left, box.right).clip(0, self.box.right - 1)
        inner = Box(int(cols[0]), int(rows[0]), int(cols[-1]) + 1, int(rows[-1]) + 1)
        scores = np.zeros((self._planes, inner.height, inner.width), np.uint8)
        for piece, offset in zip(self.written, self._offsets, strict=True):
            if not (shared := piece & inner).empty:
                self._file.seek(offset)
                stored = np.frombuffer(self._file.read(self._planes * piece.height * piece.width), np.uint8)
                stored = stored.reshape(-1, piece.height, piece.width)
                scores[:, *shared.within(inner)] = stored[:, *shared.within(piece)]
        return scores if inner == box else scores.take(rows - inner.top, 1).take(cols - inner.left, 2)

    def blocks(self, size: int, margin: int = 0) -> list[Box]:
        """The squares of a fixed lattice that come within `margin` cells of written ones."""
        corners = {
            (top, left)
            for box in (written.grown(margin) for written in self.written)
            for top in range((box.top + margin) // size * size - margin, box.bottom, size)
            for left in range((box.left + margin) // size * size - margin, box.right, size)
        }
        whole = self.box.grown(margin)
        blocks = (Box(left, top, left + size, top + size) & whole for top, left in sorted(corners))
        return [block for block in blocks if not block.empty]

    def close(self) -> None:
        with suppress(OSError):  # a failed write has been reported, and closing would try it again
            self._file.close()
