"""Weights as plain arrays by name, so that they outlive any one Keras graph.

A convolution `unit` has "unit/kernel", and its batch norm "unit/gamma", "/beta", "/mean" and "/variance".
A head has "score/NAME/kernel" and "/bias", or the same under "mask".
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fundus_runtime.errors import RunError
from fundus_runtime.files import replacing

Weights = dict[str, np.ndarray]

NORM_PARTS = ("gamma", "beta", "mean", "variance")
NORM_EPSILON = 1e-5
IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255


@dataclass(frozen=True)
class TimmWeights:
    """ImageNet weights that timm publishes on huggingface.co."""

    name: str
    revision: str | None = None
    sibling: str | None = None  # the backbone to suggest if these weights cannot be had

    def open(self) -> Any:
        """The safetensors file, from which each tensor is read only when it is asked for."""
        from huggingface_hub import hf_hub_download
        from safetensors import safe_open

        repository = f"timm/{self.name}"
        try:
            path = hf_hub_download(repository, "model.safetensors", revision=self.revision)
        except OSError as error:
            other = f", or choose the backbone {self.sibling}, its nearest sibling" if self.sibling else ""
            raise RunError(
                f"Cannot download {repository} from huggingface.co. Check your access to it{other}. ({error})"
            ) from error
        return safe_open(path, "numpy")


MOBILENETV2 = TimmWeights("mobilenetv2_100.ra_in1k", "5afa12513b048c79b9147a5d210e9bdc50035481")


def save_weights(weights: Mapping[str, np.ndarray], path: Path, *, half: bool = False) -> None:
    """`half` stores kernels as float16. Batch-norm variances would not survive it."""
    stored = {name: a.astype(np.float16) if half and a.ndim > 1 else a for name, a in weights.items()}
    with replacing(path) as file:
        np.savez(file, allow_pickle=False, **stored)


def load_weights(path: Path) -> Weights:
    with np.load(path) as stored:
        return {name: a.astype(np.float32) if a.dtype == np.float16 else a for name, a in stored.items()}


def builtin_weights_file(view: str) -> Path:
    """The built-in model's network for "field" or "disc", from which fine-tuning starts."""
    return Path(__file__).with_name("pretrained") / f"{view}.npz"


def read_kernel(stored: Any, unit: str, *, depthwise: bool) -> np.ndarray:
    """A kernel from a timm file, in Keras's order of axes."""
    return np.transpose(stored.get_tensor(f"{unit}.weight"), (2, 3, 0, 1) if depthwise else (2, 3, 1, 0))


def read_norm(stored: Any, norm: str) -> list[np.ndarray]:
    """A batch norm from a timm file, in the order of NORM_PARTS."""
    return [stored.get_tensor(f"{norm}.{part}") for part in ("weight", "bias", "running_mean", "running_var")]


def norm_after(unit: str) -> str:
    """timm's name for the batch norm after a convolution of MobileNetV2 or EfficientNet."""
    block, _, convolution = unit.rpartition(".")
    order = ["conv_dw", "conv_pw"] if block.startswith("blocks.0.") else ["conv_pw", "conv_dw", "conv_pwl"]
    order = order if block else ["conv_stem", "conv_head"]
    return f"{block}.bn{order.index(convolution) + 1}".lstrip(".")


def imagenet_weights() -> Weights:
    """timm's MobileNetV2 (Apache 2.0), with its classifier under "classifier/"."""
    stored = MOBILENETV2.open()
    weights = {
        "classifier/kernel": stored.get_tensor("classifier.weight").T,
        "classifier/bias": stored.get_tensor("classifier.bias"),
    }
    keys = stored.keys()
    for unit in (key.removesuffix(".weight") for key in keys if "conv_" in key):
        weights[f"{unit}/kernel"] = read_kernel(stored, unit, depthwise=unit.endswith("conv_dw"))
        for part, values in zip(NORM_PARTS, read_norm(stored, norm_after(unit)), strict=True):
            weights[f"{unit}/{part}"] = values
    return weights


def fold_norm(
    kernel: np.ndarray, norm: Iterable[np.ndarray], *, depthwise: bool, epsilon: float = NORM_EPSILON
) -> list[np.ndarray]:
    """The kernel and bias that do the work of a convolution and its batch norm."""
    gamma, beta, mean, variance = norm
    scale = gamma / np.sqrt(variance + epsilon)
    return [kernel * (scale[:, None] if depthwise else scale), beta - mean * scale]


def fold(weights: Weights, unit: str, *, depthwise: bool, reads_pixels: bool) -> list[np.ndarray]:
    """The kernel and bias that do the work of a convolution, its batch norm and any input scaling."""
    norm = (weights[f"{unit}/{part}"] for part in NORM_PARTS)
    kernel, bias = fold_norm(weights[f"{unit}/kernel"], norm, depthwise=depthwise)
    if reads_pixels:
        kernel = kernel / IMAGENET_DEVIATION[:, None]
        bias = bias - (kernel * IMAGENET_MEAN[:, None]).sum(axis=(0, 1, 2))
    return [kernel, bias]
