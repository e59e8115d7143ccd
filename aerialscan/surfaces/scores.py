"""The network's scores, kept on disk so that no scene's mask is ever whole in memory.

A score is a log probability in 8 bits, with 255 for certain.
"""

import tempfile
from contextlib import suppress
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Scores:
    planes: np.ndarray
    """(plane, row, column)."""
    box: Box

    @property
    def origin(self) -> tuple[int, int]:
        return self.box.left, self.box.top

    def within(self, box: Box) -> "Scores":
        return Scores(self.planes[:, *box.within(self.box)], box)

    def framed(self) -> "Scores":
        """With background in the outermost cells, which closes every shape."""
        return Scores(np.pad(self.planes[:, 1:-1, 1:-1], ((0, 0), (1, 1), (1, 1))), self.box)


class Spool:
    """Bytes that wait in a file. It has no name, so not even a kill leaves it behind."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(4 << 20)  # noqa: SIM115

    def write(self, content: bytes) -> range:
        """Gives where it lies."""
        try:
            start = self._file.seek(0, 2)
            self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise OutputError(
                f"{tempfile.gettempdir()} cannot hold the class scores ({error.strerror}): "
                "free space, or set TMPDIR"
            ) from None
        return range(start, start + len(content))

    def read(self, place: range) -> np.ndarray:
        self._file.seek(place.start)
        return np.frombuffer(self._file.read(len(place)), np.uint8)

    def close(self) -> None:
        with suppress(OSError):  # a failed write has been reported, and closing would try it again
            self._file.close()


class ScoreStore:
    """Scores by cell of the network's output. Cells that were never written are zero in every plane."""

    def __init__(self, box: Box, planes: int, spool: Spool) -> None:
        self.box, self._planes, self._spool = box, planes, spool
        self._written: list[tuple[Box, range]] = []

    def write(self, box: Box, scores: np.ndarray) -> None:
        self._written.append((box, self._spool.write(scores.tobytes())))

    def read(self, box: Box) -> np.ndarray:
        """Any box. Beyond the store's own, the edge repeats."""
        rows = np.arange(box.top, box.bottom).clip(self.box.top, self.box.bottom - 1)
        cols = np.arange(box.left, box.right).clip(self.box.left, self.box.right - 1)
        inner = Box(int(cols[0]), int(rows[0]), int(cols[-1]) + 1, int(rows[-1]) + 1)
        scores = np.zeros((self._planes, inner.height, inner.width), np.uint8)
        for piece, place in self._written:
            if not (shared := piece & inner).empty:
                stored = self._spool.read(place).reshape(-1, piece.height, piece.width)
                scores[:, *shared.within(inner)] = stored[:, *shared.within(piece)]
        return scores if inner == box else scores.take(rows - inner.top, 1).take(cols - inner.left, 2)
