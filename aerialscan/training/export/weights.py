"""A model's float weights and recipe, which lie beside it so that it can be trained further.

A transformer's matrices are nine tenths of its model, so they are stored once only, in the ONNX file.
"""

import json
from dataclasses import asdict
from pathlib import Path

import onnx
import torch
from google.protobuf.message import DecodeError
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from aerialscan.errors import ModelError
from aerialscan.results.files import replacing
from aerialscan.training.export.transformer import block_matrices, stored_matrices
from aerialscan.training.layers import Network
from aerialscan.training.recipe import Recipe


def save_weights(network: Network, recipe: Recipe, model: Path) -> None:
    in_onnx = {f"{name}.weight" for name in block_matrices(network)}
    # Kernels and matrices lose nothing that matters in half precision.
    state = {
        name: (tensor.half() if tensor.ndim in (2, 4) else tensor).contiguous()
        for name, tensor in network.state_dict().items()
        if name not in in_onnx
    }
    with replacing(model.with_suffix(".safetensors")) as unfinished:
        unfinished.write_bytes(save(state, {"recipe": json.dumps(asdict(recipe))}))


def read_weights(model: Path) -> tuple[Recipe, dict[str, torch.Tensor]]:
    path = model.with_suffix(".safetensors")
    try:
        with safe_open(path, "pt") as file:
            recipe = Recipe(**json.loads(file.metadata()["recipe"]))
        return recipe, load_file(path) | stored_matrices(onnx.load(model))
    except (OSError, SafetensorError, DecodeError, KeyError, TypeError, ValueError):
        raise ModelError(
            f"{path} is missing or unreadable: keep the float weights beside {model.name}"
        ) from None
