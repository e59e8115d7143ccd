"""What tuning on corrections costs in other places: python -m benchmarks.forgetting [TIER] [MINUTES]

It tunes each model on a few Google Earth scenes, a camera that neither has seen, and scores other towns
before and after.
"""

import shutil
import sys
from pathlib import Path

import aerialscan
from benchmarks.scenes import DATA, WORK

_CORRECTED = {
    "cars": ("cars/dota/train", ("P0022__*", "labels.gpkg")),
    "segment": ("surfaces/dota/train", ("P00[0-2]*",)),
}


def corrected(task: str) -> Path:
    (source, patterns), path = _CORRECTED[task], WORK / "forgetting" / task
    path.mkdir(parents=True, exist_ok=True)
    for file in (file for pattern in patterns for file in (DATA / source).glob(pattern)):
        shutil.copyfile(file, path / file.name)
    return path


def elsewhere(task: str, model: str | Path) -> str:
    if task == "cars":
        names = ("towns", "orthophotos", "brasilia")
        rows = (aerialscan.evaluate("cars", DATA / "cars" / name / "val", model=model)[0] for name in names)
        return ", ".join(f"{name} F1 {row['f1']:.3f}" for name, row in zip(names, rows, strict=True))
    (row,) = aerialscan.evaluate("segment", DATA / "surfaces/sweden/val", model=model)
    return f"sweden accuracy {row['accuracy']}, IoU {row['iou']}"


def main(tier: str = "large", minutes: str = "10") -> None:
    for task in ("cars", "segment"):
        tuned = WORK / "forgetting" / f"{task}-{tier}.onnx"
        aerialscan.train(
            task, corrected(task), tuned, start=tier, minutes=float(minutes), overwrite=True, report=print
        )
        print(f"Before, elsewhere: {elsewhere(task, tier)}")
        print(f"After, elsewhere: {elsewhere(task, tuned)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
