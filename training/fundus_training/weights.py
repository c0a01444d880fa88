"""Weights as plain arrays by name, so that they outlive any one Keras graph.

A convolution has "NAME/kernel", and either "NAME/bias" or a batch norm's "/gamma", "/beta", "/mean" and
"/variance". A head has "score/LABEL/kernel" and "/bias", or the same under "mask".
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fundus_runtime.files import replacing

Weights = dict[str, np.ndarray]

NORM_PARTS = ("gamma", "beta", "mean", "variance")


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
