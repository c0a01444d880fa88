"""Keras to a float32 TFLite network, from which every other file is made."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from fundus_converters.errors import ConversionError
from fundus_converters.flat import FlatModel
from fundus_converters.folding import simplify
from fundus_converters.framework import tf
from fundus_runtime.backends.litert import LiteRTSession
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.desktop import without_chatter
from fundus_runtime.view import frame_field, load_view

_TOLERANCE = 0.01  # of an output's largest value


def to_tflite(model: Any, size: int | None = None) -> bytes:
    """Convert a Keras model to a float32 .tflite with a signature, and check it on the sample photograph.

    Nested models are flattened, and batch norm and the scaling of the pixels are folded into the kernels.

    Args:
        model: A Keras 2 or Keras 3 model from RGB values, 0 to 255, to a dict of logits: "scores", "masks"
            or both, and optionally "maps" and "features". For any other model, see `open_model`.
        size: The side of its input in pixels. Default: the model's own.

    Raises:
        ConversionError: TFLite lacks one of its operators, or the file gives other answers.

    Example:
        >>> network = quantize(to_tflite(model), draw).content  # doctest: +SKIP
    """
    size = size or model.input_shape[1]
    graph = trace(lambda pixels: model(pixels, training=False), (1, size, size, 3))
    flat = convert_graph(graph)
    simplify(flat)
    content = flat.to_bytes()
    pixels = frame_field(load_view(SAMPLE_PHOTOGRAPH, size), size).pixels
    found = LiteRTSession(content, 1).run(pixels, list(flat.outputs))
    for name, wanted in graph(tf.constant(pixels[None], tf.float32)).items():
        require_same(name, wanted.numpy()[0], found[name])
    return content


def require_same(name: str, wanted: np.ndarray, found: np.ndarray, tolerance: float = _TOLERANCE) -> None:
    """The float32 file stands for the model in the parity gate, so it must be that model."""
    if not np.isfinite(wanted).all():
        raise ConversionError(f"The model's {name} are not all numbers. Its training may have diverged.")
    if not (distance := np.abs(wanted - found).max()) <= tolerance * max(1, np.abs(wanted).max()):
        raise ConversionError(f"Converted, the model gives other {name}: they differ by {distance:.3g}.")


def trace(function: Callable[[Any], Mapping[str, Any]], shape: tuple[int, ...]) -> Any:
    """The graph of a function of one float32 tensor, which is named "pixels"."""
    traced = tf.function(lambda pixels: dict(function(pixels)), autograph=False)
    return traced.get_concrete_function(tf.TensorSpec(shape, tf.float32, "pixels"))


def convert_graph(graph: Any) -> FlatModel:
    """What TensorFlow's converter makes of a traced function, with the outputs under their own names."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    try:
        with without_chatter():
            # The converter cannot read the variables of a Keras 3 model for itself.
            frozen = convert_variables_to_constants_v2(graph, lower_control_flow=False)
            flat = FlatModel(tf.lite.TFLiteConverter.from_concrete_functions([frozen]).convert())
    except Exception as error:  # the converter's errors share no narrower class
        raise ConversionError(f"TensorFlow cannot convert the model to TFLite: {_gist(error)}") from error
    flat.outputs = dict(zip(sorted(graph.structured_outputs), flat.outputs.values(), strict=True))
    return flat


def _gist(error: Exception) -> str:
    """The converter's message runs to pages."""
    lines = str(error).splitlines() or [type(error).__name__]
    missing = next((line.partition(":")[2] for line in lines if line.startswith("TF Select ops:")), None)
    return f"it lacks the operators{missing}." if missing else lines[0][:300]
