"""Whether results were made alike, so that a difference between them is one on the ground."""

import logging
from collections.abc import Sequence
from itertools import combinations

from aerialscan.errors import DataError
from aerialscan.results.contract import SCANNED, LayerSpec
from aerialscan.results.reader import ResultFile

log = logging.getLogger(__name__)


def check_made_alike(files: Sequence[ResultFile], allow_mixed: bool) -> None:
    """Refuse different models, releases or thresholds. What a file does not record is not held against it."""
    for layer in SCANNED:
        for one, other in combinations([file for file in files if file.has(layer)], 2):
            if differences := _differences(one, other, layer):
                problem = (
                    f"{one.path} and {other.path} differ in what found their {layer} "
                    f"({'; '.join(differences)}), which would pass for change on the ground"
                )
                if not allow_mixed:
                    raise DataError(
                        f"{problem}: run `aerialscan {layer.verb} --overwrite` on every date with one "
                        "--model and --threshold, or insist with --allow-mixed"
                    )
                log.warning("%s", problem)
                break


def _differences(one: ResultFile, other: ResultFile, layer: LayerSpec) -> list[str]:
    def recorded(field: str) -> list[set]:
        """On each side, the values of all its scenes."""
        return [{getattr(row.provenance, field) for row in f.coverage(layer)} - {None} for f in (one, other)]

    def text(field: str) -> str:
        return " and ".join("/".join(sorted(map(str, side))) for side in recorded(field))

    def differ(field: str) -> bool:
        ours, theirs = recorded(field)
        return bool(ours and theirs and ours != theirs)

    differences = []
    # A model is its content where that is known, since a file can be renamed, or trained again.
    if differ("model_digest" if all(recorded("model_digest")) else "model"):
        differences.append(f"models {text('model')}" if differ("model") else "two models of one name")
    return differences + [f"{field}s {text(field)}" for field in ("release", "threshold") if differ(field)]
