"""Finding, checking and running an ONNX model."""

import hashlib
import os
import threading
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, partial
from importlib import resources
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnxruntime

from aerialscan.errors import ModelError, UsageError
from aerialscan.inference.metadata import Metadata
from aerialscan.inference.tiers import DEFAULT_TIERS
from aerialscan.inference.tiles import TileFeatures
from aerialscan.options import refuse_address

SHIPPED = Path(str(resources.files("aerialscan.models")))
_SMALLEST_WINDOW_PX = 32


class _Provider(NamedTuple):
    name: str
    package: str
    one_run_at_a_time: bool = False


# TensorRT and CoreML do not take 8-bit models of our kind, and onnxruntime would quietly use the CPU instead.
_PROVIDERS = {
    "cpu": _Provider("CPUExecutionProvider", "onnxruntime"),
    "cuda": _Provider("CUDAExecutionProvider", "onnxruntime-gpu"),
    "openvino": _Provider("OpenVINOExecutionProvider", "onnxruntime-openvino"),
    "directml": _Provider("DmlExecutionProvider", "onnxruntime-directml", one_run_at_a_time=True),
}


def locate(name: str | os.PathLike, task: str, suffix: str = ".onnx") -> Path:
    """The file of a shipped model or recipe, by its tier or its name, or else the user's own path."""
    shipped = {path.stem: path for path in SHIPPED.glob(f"*{suffix}")}
    short = DEFAULT_TIERS[task] if name in ("default", task) else str(name)
    path = shipped.get(f"{task}-{short}") or shipped.get(short) or Path(name)
    if not path.is_file():
        refuse_address(name)
        others = "segment" if task == "cars" else ("cars", "alien")
        names = sorted(stem.removeprefix(f"{task}-") for stem in shipped if not stem.startswith(others))
        raise ModelError(f"{name} is neither a file nor one of: default, {', '.join(names)}")
    return path


@dataclass(frozen=True)
class Model:
    """Takes (1, height, width, 4) uint8 pixels. It is plain data, so it can be sent to other machines."""

    metadata: Metadata
    content: bytes = field(repr=False)
    device: str = "cpu"

    @staticmethod
    def load(name: str | os.PathLike, task: str, device: str = "cpu") -> "Model":
        path = locate(name, task)
        try:
            content = path.read_bytes()
            session = _session(content, "cpu")
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ModelError(
                f"{path} is not a usable ONNX model ({error}): make one with `aerialscan train`"
            ) from None
        metadata = Metadata.from_properties(session.properties, str(path))
        if metadata.task != task:
            raise ModelError(f"{path} is a model for `{metadata.task}`, not `{task}`: choose another --model")
        if not _fits(session, metadata):
            raise ModelError(
                f"{path} does not fit its own metadata in shape: make it again with `aerialscan train`"
            )
        return Model(metadata, content, device)

    @cached_property
    def digest(self) -> str:
        """What tells this model from another of the same name."""
        return hashlib.sha256(self.content).hexdigest()[:16]

    def check_device(self) -> None:
        _session(self.content, self.device)

    def run(self, rgba: np.ndarray) -> np.ndarray:
        return _output(_session(self.content, self.device), self.metadata, rgba)

    def judge(self, chips: np.ndarray) -> np.ndarray:
        """The second look's verdict on each of (n, height, width, 4) chips."""
        side = 2 * self.metadata.stride_px
        inputs = {"pixels": np.zeros((1, side, side, 4), np.uint8), "chips": chips}
        return _session(self.content, self.device).run("verdicts", inputs)


def release_sessions() -> None:
    """Give back the working memory of the networks."""
    _session.cache_clear()


def _output(session: "_Session", metadata: Metadata, rgba: np.ndarray) -> np.ndarray:
    inputs = {"pixels": rgba[None]}
    # onnxruntime runs both parts of a model at once, so the idle one gets the least that it takes.
    if metadata.chip_px:
        inputs["chips"] = np.zeros((1, *metadata.chip_px, 4), np.uint8)
    if tile_px := metadata.tile_px:
        inputs["patches"] = session.tiles.of_window(rgba, tile_px, partial(_tile_features, session))[None]
        inputs["tile"] = np.zeros((1, tile_px, tile_px, 4), np.uint8)
    return session.run("output", inputs)[0]


def _tile_features(session: "_Session", tile: np.ndarray) -> np.ndarray:
    side, channels = len(tile) + _SMALLEST_WINDOW_PX, session.input_shapes["patches"][1]
    idle = {"pixels": np.zeros((1, side, side, 4), np.uint8), "patches": np.zeros((1, channels, 2, 2), "f2")}
    return session.run("features", {"tile": tile[None], **idle})[0]


def _fits(session: "_Session", metadata: Metadata) -> bool:
    """Whether a small window gives an output of the shape that the decoder takes."""
    side = 2 * metadata.stride_px
    cells = (side // metadata.cell_px,) * 2
    try:
        shape = _output(session, metadata, np.zeros((side, side, 4), np.uint8)).shape
    except Exception:  # onnxruntime's errors share no narrower base
        return False
    if metadata.task == "cars":
        return shape == (*cells, len(metadata.anchors), len(metadata.anchor_fields))
    return shape == (len(metadata.classes) + len(metadata.overlays), *cells)


class _Session:
    def __init__(self, content: bytes, provider: _Provider) -> None:
        options = onnxruntime.SessionOptions()
        # Windows run side by side, one a thread, which scales better than splitting each.
        options.intra_op_num_threads = 1
        # A pattern is kept for every window shape, and scenes' edges make many.
        options.enable_mem_pattern = False
        options.log_severity_level = 4  # errors are raised, so they need no printing too
        self._session = onnxruntime.InferenceSession(
            content, options, providers=[provider.name], enable_fallback=False
        )
        self._turn: AbstractContextManager = threading.Lock() if provider.one_run_at_a_time else nullcontext()
        self.started = provider.name in self._session.get_providers()
        self.properties: dict[str, str] = self._session.get_modelmeta().custom_metadata_map
        self.input_shapes: dict[str, list] = {each.name: each.shape for each in self._session.get_inputs()}
        self.tiles = TileFeatures()

    def run(self, output: str, inputs: dict[str, np.ndarray]) -> np.ndarray:
        with self._turn:
            return self._session.run([output], inputs)[0]


@lru_cache(maxsize=4)
def _session(content: bytes, device: str) -> _Session:
    if device == "cpu":
        return _Session(content, _PROVIDERS[device])
    if not (provider := _PROVIDERS.get(device)):
        raise UsageError(f"--device {device} cannot run our models: choose one of {', '.join(_PROVIDERS)}")
    if provider.name not in onnxruntime.get_available_providers():
        raise ModelError(
            f"--device {device} is not installed: pip uninstall onnxruntime, "
            f"then pip install {provider.package}"
        )
    remedy = f"install the drivers and libraries that {provider.package} needs"
    try:
        session = _Session(content, provider)
    except Exception as error:  # onnxruntime's errors share no narrower base
        raise ModelError(
            f"--device {device} did not start ({' '.join(str(error).split())}): {remedy}"
        ) from None
    if not session.started:
        raise ModelError(f"--device {device} did not start: {remedy}")
    return session
