"""The ImageNet weights that timm publishes on huggingface.co."""

import re
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from huggingface_hub import hf_hub_download
from safetensors import SafetensorError, safe_open

from fundus_runtime.errors import RunError
from fundus_training.weights import NORM_PARTS, Weights

_NORM_PARTS = dict(zip(("weight", "bias", "running_mean", "running_var"), NORM_PARTS, strict=True))
_UNUSED = re.compile(r"(classifier|fc|head|pre_logits|AuxLogits)\.|.*num_batches_tracked")


@dataclass(frozen=True)
class TimmWeights:
    name: str
    revision: str

    def open(self) -> Any:
        """The safetensors file: the cached one if it is sound, which needs no network, or else a new one."""
        download = partial(
            hf_hub_download, f"timm/{self.name}", "model.safetensors", revision=self.revision, token=False
        )
        with suppress(OSError, SafetensorError):
            return safe_open(download(local_files_only=True), "numpy")
        try:
            return safe_open(download(force_download=True), "numpy")
        except Exception as error:  # each version of the hub's client raises another HTTP library's errors
            raise RunError(
                f"Cannot get the ImageNet weights timm/{self.name} from huggingface.co. Check the connection "
                "and repeat the command, or copy ~/.cache/huggingface from a machine that has them. "
                f"The cause: {error.__cause__ or error}"
            ) from error

    def load(self) -> Weights:
        """Without the classifier, and with kernels in Keras's order of axes."""
        stored, weights = self.open(), {}
        keys = stored.keys()
        for key in (key for key in keys if not _UNUSED.match(key)):
            (layer, _, part), values = key.rpartition("."), stored.get_tensor(key)
            if f"{layer}.running_mean" in keys:
                name = _convolution_before(layer) if "conv_stem.weight" in keys else layer
                weights[f"{name}/{_NORM_PARTS[part]}"] = values
            elif part == "bias":
                weights[f"{layer}/bias"] = values
            else:
                depthwise = values.shape[1] == 1
                weights[f"{layer}/kernel"] = values.transpose((2, 3, 0, 1) if depthwise else (2, 3, 1, 0))
        return weights


def _convolution_before(norm: str) -> str:
    """timm numbers the batch norms of MobileNetV2 and EfficientNet. Here each has its convolution's name."""
    block, _, number = norm.rpartition("bn")
    order = ["conv_dw", "conv_pw"] if block.startswith("blocks.0.") else ["conv_pw", "conv_dw", "conv_pwl"]
    return block + (order if block else ["conv_stem", "conv_head"])[int(number) - 1]
