"""Quantization-aware training: the int8 network learns to answer as the float one does.

Batch norm is folded in first, and every activation range is measured on the float network. The toolkit's
own defaults, ranges that start at ±6 and one scale for a whole depthwise kernel, wreck a MobileNetV2.
"""

from pathlib import Path
from typing import Any

import numpy as np

from fundus_training.design import Design
from fundus_training.example import Draw, Random, to_batch
from fundus_training.framework import keras, tf
from fundus_training.loop import Schedule, optimise
from fundus_training.network import EVERYTHING, Graph
from fundus_training.weights import Weights

import tensorflow_model_optimization as tfmot  # isort: skip  (after `framework`, which selects Keras 2)

Range = tuple[float, float]
_RANGE_EXAMPLES = 96
_SAMPLED = 40_000  # values kept of each activation of each batch
_CLIPPED = 2e-5  # share of each activation's values that may lie beyond its range
_FIXED_RANGES = {"input": (0.0, 255.0), "mask": (-8.0, 8.0)}  # a mask's logits matter only near zero


class _PerChannel(tfmot.quantization.keras.quantizers.Quantizer):
    """Symmetric int8 with a scale for each output channel, as LiteRT stores kernels."""

    def build(self, tensor_shape: Any, name: str, layer: Any) -> dict[str, Any]:
        return {}

    def __call__(self, inputs: Any, training: Any, weights: Any, **kwargs: Any) -> Any:
        depthwise = inputs.shape[0] > 1 and inputs.shape[3] == 1
        step = tf.reduce_max(tf.abs(inputs), (0, 1) if depthwise else (0, 1, 2), keepdims=True) / 127 + 1e-12
        return inputs + tf.stop_gradient(tf.round(inputs / step) * step - inputs)

    def get_config(self) -> dict[str, Any]:
        return {}


class _Fixed(tfmot.quantization.keras.quantizers.Quantizer):
    def __init__(self, bounds: Range) -> None:
        self._bounds = bounds

    def build(self, tensor_shape: Any, name: str, layer: Any) -> dict[str, Any]:
        return {}

    def __call__(self, inputs: Any, training: Any, weights: Any, **kwargs: Any) -> Any:
        return tf.quantization.fake_quant_with_min_max_vars(inputs, *self._bounds)

    def get_config(self) -> dict[str, Any]:
        return {"bounds": self._bounds}


class _Int8(tfmot.quantization.keras.QuantizeConfig):
    """Quantizes a layer's output and, if `kernels`, its kernel."""

    def __init__(self, bounds: Range, kernels: bool) -> None:
        self._bounds, self._kernels = bounds, kernels

    def get_weights_and_quantizers(self, layer: Any) -> list[tuple[Any, Any]]:
        name = _kernel_name(layer)
        return [(getattr(layer, name), _PerChannel())] if name and self._kernels else []

    def set_quantize_weights(self, layer: Any, quantize_weights: list[Any]) -> None:
        for kernel in quantize_weights:
            setattr(layer, _kernel_name(layer), kernel)

    def get_activations_and_quantizers(self, layer: Any) -> list[tuple[Any, Any]]:
        return []

    def set_quantize_activations(self, layer: Any, quantize_activations: list[Any]) -> None:
        """The activation is part of the output, which `get_output_quantizers` covers."""

    def get_output_quantizers(self, layer: Any) -> list[Any]:
        return [_Fixed(self._bounds)]

    def get_config(self) -> dict[str, Any]:
        return {"bounds": self._bounds, "kernels": self._kernels}


def _kernel_name(layer: Any) -> str:
    names = {keras.layers.DepthwiseConv2D: "depthwise_kernel", keras.layers.Conv2D: "kernel"}
    return names.get(type(layer), "")


def sample_pixels(design: Design, draw: Draw, random: Random, count: int) -> np.ndarray:
    return to_batch([draw(random, design.size) for _ in range(count)], design)[0]


def measure_ranges(design: Design, weights: Weights, draw: Draw) -> dict[str, Range]:
    """Each layer's range on the float network."""
    found = []

    def note(layer: Any) -> Any:
        found.append(layer)
        return layer

    model = Graph(design, weights, frozen=EVERYTHING, wrap=note).model
    tap = tf.function(keras.Model(model.input, {layer.name: layer.output for layer in found}))
    random = np.random.default_rng(0)
    samples: dict[str, list[np.ndarray]] = {layer.name: [] for layer in found}
    for _ in range(_RANGE_EXAMPLES // 4):
        for name, values in tap(sample_pixels(design, draw, random, 4).astype(np.float32)).items():
            flat = values.numpy().ravel()
            samples[name].append(
                flat if flat.size < _SAMPLED else flat[random.integers(0, flat.size, _SAMPLED)]
            )
    ranges = {}
    for name, parts in samples.items():
        clipped = 0 if name in ("score", "mean", "scores") else _CLIPPED  # one cell can be the finding
        low, high = np.quantile(np.concatenate(parts), (clipped, 1 - clipped))
        ranges[name] = min(float(low), 0.0), max(float(high), 1e-3)
    # A finding that these examples happen to lack must still have room to be positive.
    for name in ("score", "mean", "scores"):
        ranges[name] = max(min(ranges[name][0], -4.0), -12.0), min(max(ranges[name][1], 6.0), 14.0)
    return ranges | _FIXED_RANGES


def quantization_aware(
    design: Design, weights: Weights, draw: Draw, schedule: Schedule, checkpoint: Path
) -> Any:
    """A Keras model of one photograph, with tuned weights and its activation ranges, ready to convert."""
    ranges = measure_ranges(design, weights, draw)

    def build(kernels: bool, batch: int | None) -> Any:
        def wrap(layer: Any) -> Any:
            return tfmot.quantization.keras.QuantizeWrapperV2(layer, _Int8(ranges[layer.name], kernels))

        return Graph(design, weights, frozen=EVERYTHING, batch=batch, wrap=wrap).model

    teacher = Graph(design, weights, frozen=EVERYTHING).model
    student = build(kernels=True, batch=None)

    def distance(pixels: Any) -> Any:
        pixels = tf.cast(pixels, tf.float32)
        wanted, got = teacher(pixels), student(pixels, training=True)
        return sum(
            weight * _apart(tf.stop_gradient(wanted[name]), got[name])
            for name, weight in (("scores", 1.0), ("maps", 0.3), ("masks", 3.0))
            if name in got
        )

    held = [sample_pixels(design, draw, np.random.default_rng((1, i)), 4) for i in range(12)]
    held_distance = tf.function(distance)
    optimise(
        student,
        distance,
        lambda random, count: (sample_pixels(design, draw, random, count),),
        schedule,
        title=f"Quantization-aware training of {design.name}",
        seed=0,
        checkpoint=checkpoint,
        validate=lambda: float(np.mean([held_distance(pixels) for pixels in held])),
    )
    # The converter rounds kernels just as `_PerChannel` does, so it is handed them unrounded.
    final = build(kernels=False, batch=1)
    tuned = {variable.name: variable for variable in student.trainable_variables}
    for variable in final.trainable_variables:
        variable.assign(tuned[variable.name])
    return final


def _apart(wanted: Any, got: Any) -> Any:
    """Squared distance of logits, which counts most where they are near enough to zero to decide anything."""
    weight = 1 / (1 + (wanted / 4) ** 4)
    squares = weight * (tf.clip_by_value(wanted, -8, 8) - tf.clip_by_value(got, -8, 8)) ** 2
    return tf.reduce_mean(squares, list(range(1, len(wanted.shape))))
