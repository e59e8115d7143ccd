"""Our side of the conversation with `driver.py`."""

import json
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

PYTHON = os.environ.get("QGIS_PYTHON", "/usr/bin/python3")


@dataclass(frozen=True)
class Render:
    pixels: np.ndarray
    labels: list[str]


class Qgis:
    def __init__(self, folder: Path, driver: str = "driver.py") -> None:
        self._folder, self._renders = folder, 0
        self._log = folder / "stderr.txt"
        # A home of its own keeps the developer's QGIS profile out of the tests, and the tests out of it.
        environment = {
            "PATH": os.defpath,
            "HOME": str(folder),
            "XDG_RUNTIME_DIR": str(folder),
            "QT_QPA_PLATFORM": "offscreen",
            "LANG": "C.UTF-8",
        }
        with self._log.open("w") as log:
            self._process = subprocess.Popen(
                [PYTHON, Path(__file__).with_name(driver)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env=environment,
                text=True,
            )
        self._answer()

    def call(self, function: str, /, **arguments):
        print(json.dumps([function, arguments], default=str), file=self._process.stdin, flush=True)
        return self._answer()

    def render(self, path, layers, extent, size_px=(400, 400), crs=None) -> Render:
        self._renders += 1
        png = self._folder / f"{self._renders:03}-{'-'.join(layers)}.png"
        labels = self.call(
            "render", path=path, layers=layers, png=png, extent=extent, size_px=size_px, crs=crs
        )
        with Image.open(png) as picture:
            return Render(np.asarray(picture.convert("RGB")).astype(int), labels)

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def _answer(self):
        line = self._process.stdout.readline()
        assert line, f"QGIS does not run in {PYTHON}: apt install python3-qgis\n{self._log.read_text()}"
        answer = json.loads(line)
        assert "error" not in answer, answer["error"]
        return answer["value"]
