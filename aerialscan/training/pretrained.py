"""Published backbones."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file

from aerialscan.errors import ModelError


def pretrained_weights(name: str) -> dict[str, torch.Tensor]:
    try:
        return load_file(hf_hub_download(name, "model.safetensors"))
    except OSError as error:
        raise ModelError(
            f"{name} cannot be fetched from huggingface.co ({error}): go online, or use --from"
        ) from None
