"""Narrowing a trained MobileNetV2 by the channels that the others can stand in for."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from fundus_training.framework import keras, tf
from fundus_training.models.builder import NORM_EPSILON
from fundus_training.models.model import build_model
from fundus_training.spec import ModelSpec
from fundus_training.weights import NORM_PARTS, Weights

_FIRST_BLOCK, _LAST_LAYER = "blocks.0.0", "conv_head"
_DEPTHWISE = re.compile(r"(blocks\.\d+\.\d+)\.conv_dw")
_CELLS = 4000  # sampled from each layer's output of each batch


def narrow(spec: ModelSpec, weights: Weights, share: float, batches: Iterable[np.ndarray]) -> Weights:
    """With this share of the channels inside every block, in multiples of 16 for onnxruntime's kernels."""
    weights = build_model(spec, weights).named_weights()
    widest = {_LAST_LAYER: _LAST_LAYER} | {m[1]: m[0] for key in weights if (m := _DEPTHWISE.match(key))}
    counts = {block: len(weights[f"{unit}/gamma"]) * share for block, unit in widest.items()}
    return prune(spec, weights, {block: 16 * max(1, round(n / 16)) for block, n in counts.items()}, batches)


def prune(
    spec: ModelSpec, weights: Weights, widths: Mapping[str, int], batches: Iterable[np.ndarray]
) -> Weights:
    """Weights whose blocks, and "conv_head", are only `widths` wide inside.

    A channel goes if a linear mix of those that stay predicts it well on `batches` of pixels. The layer that
    read it then reads that mix (He et al. 2017, Channel Pruning for Accelerating Very Deep Neural Networks).
    """
    weights = dict(weights)
    for block, (mean, covariance) in _statistics(spec, weights, widths, batches).items():
        if block == _LAST_LAYER:
            _narrow_last_layer(weights, mean, covariance, widths[block])
        else:
            _narrow_block(weights, block, mean, covariance, widths[block])
    return weights


def _statistics(
    spec: ModelSpec, weights: Weights, blocks: Iterable[str], batches: Iterable[np.ndarray]
) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The mean and covariance of each block's widest output."""
    model = build_model(spec, weights, folded=True)
    outputs = {b: model.get_layer(b if b == _LAST_LAYER else f"{b}.conv_dw").output for b in blocks}
    tap = tf.function(keras.Model(model.input, outputs))
    random = np.random.default_rng(0)
    moments: dict[str, Any] = dict.fromkeys(outputs, 0.0)
    for pixels in batches:
        for block, values in tap(pixels.astype(np.float32)).items():
            cells = values.numpy().reshape(-1, values.shape[-1])
            cells = cells[random.permutation(len(cells))[:_CELLS]]
            cells = np.column_stack([cells, np.ones(len(cells), np.float32)])
            moments[block] = moments[block] + (cells.T @ cells).astype(float)
    means = {block: sums[-1, :-1] / sums[-1, -1] for block, sums in moments.items()}
    return {b: (m, moments[b][:-1, :-1] / moments[b][-1, -1] - np.outer(m, m)) for b, m in means.items()}


def _eliminate(covariance: np.ndarray, reader: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    """The channels to keep, and the mix of them that best predicts each of the old ones.

    One at a time, the channel goes whose loss changes the reader's output least.
    """
    covariance = covariance + 1e-4 * covariance.diagonal().mean() * np.eye(len(covariance))
    precision, reader, kept = np.linalg.inv(covariance), reader.astype(float), np.ones(len(reader), bool)
    while kept.sum() > width:
        costs = np.where(kept, (reader**2).sum(axis=1) / np.where(kept, precision.diagonal(), 1), np.inf)
        gone = int(costs.argmin())
        shares = precision[:, gone] / precision[gone, gone]
        reader -= np.outer(shares, reader[gone])
        precision -= np.outer(shares, precision[gone])
        kept[gone] = False
    return kept, np.linalg.solve(covariance[np.ix_(kept, kept)], covariance[kept])


def _keep(weights: Weights, unit: str, kept: np.ndarray, axis: int) -> None:
    weights[f"{unit}/kernel"] = np.compress(kept, weights[f"{unit}/kernel"], axis)
    weights |= {f"{unit}/{part}": weights[f"{unit}/{part}"][kept] for part in NORM_PARTS}


def _narrow_block(weights: Weights, block: str, mean: np.ndarray, covariance: np.ndarray, width: int) -> None:
    first = block == _FIRST_BLOCK
    expansion, projection = (
        ("conv_stem", f"{block}.conv_pw") if first else (f"{block}.conv_pw", f"{block}.conv_pwl")
    )
    old = weights[f"{projection}/kernel"][0, 0]
    scale = weights[f"{projection}/gamma"] / np.sqrt(weights[f"{projection}/variance"] + NORM_EPSILON)
    kept, mix = _eliminate(covariance, old * scale, width)
    new = mix @ old
    _keep(weights, expansion, kept, axis=3)
    _keep(weights, f"{block}.conv_dw", kept, axis=2)
    weights[f"{projection}/kernel"] = new[None, None].astype(np.float32)
    weights[f"{projection}/mean"] = _single(weights[f"{projection}/mean"] + mean[kept] @ new - mean @ old)


def _narrow_last_layer(weights: Weights, mean: np.ndarray, covariance: np.ndarray, width: int) -> None:
    """New heads will read it too, so each channel counts for its own sake, not only for today's heads."""
    heads = [
        name.removesuffix("/kernel") for name in weights if name.startswith("score/") and "/kernel" in name
    ]
    old = np.column_stack([weights[f"{head}/kernel"] for head in heads])
    kept, mix = _eliminate(covariance, np.hstack([old, old.std() * np.eye(len(old))]), width)
    _keep(weights, _LAST_LAYER, kept, axis=3)
    for head, before, after in zip(heads, old.T, (mix @ old).T, strict=True):
        weights[f"{head}/kernel"] = after.astype(np.float32)
        weights[f"{head}/bias"] = _single(weights[f"{head}/bias"] + mean @ before - mean[kept] @ after)


def _single(values: np.ndarray) -> np.ndarray:
    return np.asarray(values, np.float32)
