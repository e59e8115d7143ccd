"""What a new user sees, and what ten minutes teach: python -m benchmarks.new_city cars|segment

It trains a model that never saw Tartu, unless `work` has one, and fine-tunes it on a few views of Tartu.
"""

import re
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

from aerialscan.inference.model import locate
from aerialscan.labels.folders import Folder
from aerialscan.options import ScanOptions
from aerialscan.training.tuning import errors
from benchmarks.scenes import DATA, WORK

_STEPS = {"cars": 5000, "segment": 3150}


def linked(name: str, files: Iterable[Path]) -> Path:
    folder = WORK / "new-city" / name
    folder.mkdir(parents=True, exist_ok=True)
    for file in files:
        (folder / file.name).unlink(missing_ok=True)
        (folder / file.name).symlink_to(file.resolve())
    return folder


def folders(task: str) -> tuple[list[Path], Path, Path]:
    """Everywhere else, a few views of Tartu, and its validation ground."""
    if task == "segment":
        others = [p for p in DATA.glob("surfaces/*/train") if not re.match("dota|tartu", p.parent.name)]
        train, val = (DATA / "surfaces/tartu-buildings" / split for split in ("train", "val"))
        views = [train / "tartu-e.tif", train / "tartu-e.model.tif"]
        checks = [val / "tartu-f.tif", val / "tartu-f.model.tif"]
    else:
        train, val = (DATA / "cars/orthophotos" / split for split in ("train", "val"))
        others = [linked("orthophotos", (p for p in train.iterdir() if not p.name.startswith("tartu")))]
        others += [DATA / "cars" / name / "train" for name in ("kit-ais", "minsk-drone")]
        views = [train / "labels.gpkg", *train.glob("tartu__0[1-8].tif")]
        checks = [val / "labels.gpkg", *val.glob("tartu__*.tif")]
    return sorted(others), linked(f"{task}-views", views), linked(f"{task}-val", checks)


def train(*arguments: object) -> None:
    subprocess.run([sys.executable, "-m", "aerialscan", "train", *map(str, arguments)], check=True)


def main(task: str) -> None:
    others, views, val = folders(task)
    stranger, tuned = (views.with_name(f"{task}-{name}.onnx") for name in ("stranger", "tuned"))
    if not stranger.exists():
        recipe = locate("default", task, ".toml").read_text()
        stranger.with_suffix(".toml").write_text(re.sub(r"steps = \d+", f"steps = {_STEPS[task]}", recipe))
        train(task, *others, "--recipe", stranger.with_suffix(".toml"), "-o", stranger)
    train(task, views, "--from", stranger, "--minutes", 10, "-o", tuned, "--overwrite")
    for model in (stranger, tuned, locate("default", task)):
        print(f"{model.stem} on Tartu: {errors(task, model, [Folder(val)], ScanOptions())[1]}")


if __name__ == "__main__":
    main(*sys.argv[1:])
