"""Finding, checking and running an ONNX model."""

import hashlib
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import resources
from pathlib import Path

import numpy as np
import onnxruntime

from aerialscan.errors import ModelError, UsageError
from aerialscan.inference.metadata import Metadata

SHIPPED = Path(str(resources.files("aerialscan.models")))
_PROVIDERS = {  # device: the provider, and the package that has it
    "cpu": ("CPUExecutionProvider", "onnxruntime"),
    "cuda": ("CUDAExecutionProvider", "onnxruntime-gpu"),
    "tensorrt": ("TensorrtExecutionProvider", "onnxruntime-gpu"),
    "openvino": ("OpenVINOExecutionProvider", "onnxruntime-openvino"),
    "directml": ("DmlExecutionProvider", "onnxruntime-directml"),
    "coreml": ("CoreMLExecutionProvider", "onnxruntime (on macOS)"),
}


def locate(name: str | Path, task: str, suffix: str = ".onnx") -> Path:
    """The file of a shipped model or recipe, by its name, or else the user's own path."""
    shipped = {path.stem: path for path in SHIPPED.glob(f"*{suffix}")}
    path = shipped.get(task if name == "default" else str(name), Path(name))
    if not path.is_file():
        raise ModelError(f"{name} is neither a file nor one of: default, {', '.join(sorted(shipped))}")
    return path


@dataclass(frozen=True)
class Model:
    """Takes (1, height, width, 4) uint8 pixels. It is plain data, so it can be sent to other machines."""

    metadata: Metadata
    content: bytes = field(repr=False)
    device: str = "cpu"

    @staticmethod
    def load(name: str | Path, task: str, device: str = "cpu") -> "Model":
        path = locate(name, task)
        try:
            content = path.read_bytes()
            session = _session(content, "cpu")
        except Exception as error:  # onnxruntime's errors share no narrower base
            raise ModelError(
                f"{path} is not a usable ONNX model ({error}): make one with `aerialscan train`"
            ) from None
        metadata = Metadata.from_properties(session.get_modelmeta().custom_metadata_map, str(path))
        if metadata.task != task:
            raise ModelError(f"{path} is a model for `{metadata.task}`, not `{task}`: choose another --model")
        if not _gives_cells(session, metadata):
            raise ModelError(
                f"{path} does not fit its own metadata in shape: make it again with `aerialscan train`"
            )
        return Model(metadata, content, device)

    @property
    def digest(self) -> str:
        """What tells this model from another of the same name."""
        return hashlib.sha256(self.content).hexdigest()[:16]

    def check_device(self) -> None:
        _session(self.content, self.device)

    def run(self, rgba: np.ndarray) -> np.ndarray:
        return _session(self.content, self.device).run(None, {"pixels": rgba[None]})[0][0]


def release_sessions() -> None:
    """Give back the working memory of the networks."""
    _session.cache_clear()


def _gives_cells(session: onnxruntime.InferenceSession, metadata: Metadata) -> bool:
    """Whether a small window gives an output of the shape that the decoder takes."""
    side = 2 * metadata.stride_px
    cells = (side // metadata.cell_px,) * 2
    try:
        shape = session.run(None, {"pixels": np.zeros((1, side, side, 4), np.uint8)})[0].shape
    except Exception:  # onnxruntime's errors share no narrower base
        return False
    if metadata.anchors:
        return shape[:4] == (1, *cells, len(metadata.anchors))
    return shape == (1, len(metadata.classes) + len(metadata.overlays), *cells)


@lru_cache(maxsize=4)
def _session(content: bytes, device: str) -> onnxruntime.InferenceSession:
    if device not in _PROVIDERS:
        raise UsageError(f"--device {device} is unknown: choose one of {', '.join(_PROVIDERS)}")
    provider, package = _PROVIDERS[device]
    if provider not in onnxruntime.get_available_providers():
        raise ModelError(
            f"--device {device} is not installed: pip uninstall onnxruntime, then pip install {package}"
        )
    options = onnxruntime.SessionOptions()
    # Windows run side by side, one a thread, which scales better than splitting each.
    options.intra_op_num_threads = 1
    # A pattern is kept for every window shape, and scenes' edges make many.
    options.enable_mem_pattern = False
    options.log_severity_level = 4  # errors are raised, so they need no printing too
    session = onnxruntime.InferenceSession(content, options, providers=[provider], enable_fallback=False)
    if provider not in session.get_providers():
        raise ModelError(
            f"--device {device} did not start: install the drivers and libraries that {package} needs"
        )
    return session
