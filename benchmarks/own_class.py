"""What minutes of fine-tuning teach and cost: python -m benchmarks.own_class [TIER] [MINUTES]

It adds the class `solar` from model-labelled panels in South Tyrol, scores it on other villages, and scores
the standard classes in Sweden before and after.
"""

import shutil
import sys
from pathlib import Path

import geopandas

import aerialscan
from benchmarks.scenes import DATA, ROOT, WORK


def folder(split: str) -> Path:
    """The labelled images, with no labels but ours."""
    labels, path = ROOT / "benchmarks" / "labels" / f"own_class_{split}.geojson", WORK / "solar" / split
    path.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(labels, path / "labels.geojson")
    for image in set(geopandas.read_file(labels)["image"]):
        shutil.copyfile(DATA / image, path / Path(image).name)
    return path


def main(tier: str = "large", minutes: str = "10") -> None:
    model = WORK / "solar" / f"{tier}.onnx"
    aerialscan.train(
        "segment",
        folder("train"),
        model,
        start=tier,
        classes=["solar"],
        minutes=float(minutes),
        overwrite=True,
        report=print,
    )
    (row,) = aerialscan.evaluate("segment", folder("check"), model=model)
    print(f"solar on other villages: IoU {row['iou']['solar']}")
    for name in (tier, model):
        (row,) = aerialscan.evaluate("segment", DATA / "surfaces/sweden/val", model=name)
        print(f"{Path(name).name} in Sweden: accuracy {row['accuracy']}, IoU {row['iou']}")


if __name__ == "__main__":
    main(*sys.argv[1:])
