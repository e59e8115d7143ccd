"""GeoDeep, the nearest CPU tool. It is under the AGPL, so it runs as a process, in its own environment."""

import subprocess
import venv
from pathlib import Path

from benchmarks.scenes import WORK

CAVEAT = "GeoDeep runs an untrained YOLO11n, under half the size of its car model: this compares speed only."
_EXPORT = """
import json, onnx, ultralytics
model = onnx.load(ultralytics.YOLO("yolo11n.yaml").export(format="onnx", imgsz=640, simplify=False))
settings = {"model_type": "Detector", "det_type": "YOLO_v8", "resolution": 15}
onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in settings.items()})
onnx.save(model, "detector.onnx")
"""


def command(scene: Path) -> list:
    home = WORK / "peer"
    programs, model = home / "bin", home / "detector.onnx"
    if not model.exists():
        venv.create(home, with_pip=True)
        subprocess.run(
            [programs / "pip", "install", "-q", "geodeep", "ultralytics-opencv-headless", "onnx"], check=True
        )
        subprocess.run([programs / "python", "-c", _EXPORT], cwd=home, check=True)
    return [programs / "geodeep", scene, model, "--output", WORK / "peer.geojson"]
