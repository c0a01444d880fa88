"""A float32 TFLite network to int8 or float16."""

from collections.abc import Mapping

import numpy as np

from fundus_converters import qat
from fundus_converters.errors import ConversionError
from fundus_converters.flat import FlatModel
from fundus_converters.folding import has_weights
from fundus_converters.framework import schema, tf
from fundus_converters.methods import METHODS, RANGE_PICTURES, Draw, Quantized, check_method
from fundus_converters.operators import untrainable
from fundus_converters.ranges import Range, measure_ranges
from fundus_runtime.backends.litert import LiteRTSession
from fundus_runtime.desktop import without_chatter

__all__ = ["METHODS", "Quantized", "quantize"]

_HELD_PICTURES = 48


def quantize(
    tflite: bytes,
    draw: Draw,
    *,
    method: str = "auto",
    steps: int = 80,
    title: str = "the network",
    seed: int = 0,
) -> Quantized:
    """Make a network smaller and faster.

    In int8, each activation's range is measured on the float network, and each kernel has a scale for each
    channel. Quantization-aware training then teaches the int8 network the float one's outputs, and keeps
    the weights whose real int8 file lies nearest to them on pictures that it did not train on.

    Args:
        tflite: A float32 network, as `to_tflite` makes it.
        draw: Takes a NumPy generator and gives one input: uint8 RGB, size × size × 3, with any filters
            applied. No labels are needed.
        method: "qat", "post-training", "float16" or "float32". "auto" is "qat" where the graph allows it,
            and otherwise "post-training".
        steps: Of quantization-aware training, with eight pictures each.
        title: The network's name in the progress bar.
        seed: Fixes the pictures that are drawn.

    Returns:
        The file, the method that made it, and a note if that needs explaining.

    Raises:
        ConversionError: The method is unknown, or is "qat" for a graph that does not allow it.

    Example:
        >>> made = quantize(to_tflite(model), lambda random: random.choice(pictures))  # doctest: +SKIP
        >>> made.method, made.precision  # doctest: +SKIP
        ('qat', 'int8')
    """
    check_method(method)
    if method == "float32":
        return Quantized(tflite, method)
    flat = FlatModel(tflite)
    if method == "float16":
        return Quantized(_to_float16(flat), method)
    obstacles = untrainable(flat) if method != "post-training" else []
    note = f"Quantization-aware training cannot pass through {', '.join(obstacles)}." if obstacles else ""
    if obstacles and method == "qat":
        raise ConversionError(f"{note} Use --method post-training.")
    random = np.random.default_rng((seed, 0))
    ranges = measure_ranges(flat, [draw(random) for _ in range(RANGE_PICTURES)])
    best = _to_int8(flat, ranges)
    if obstacles or method == "post-training":
        return Quantized(best, "post-training", note)

    random = np.random.default_rng((seed, 1))
    teacher, outputs = LiteRTSession(tflite, 1), [name for name in qat.LOSS_WEIGHTS if name in flat.outputs]
    held = [
        (pixels, teacher.run(pixels, outputs)) for pixels in (draw(random) for _ in range(_HELD_PICTURES))
    ]

    def distance(content: bytes) -> float:
        session = LiteRTSession(content, 1)
        return sum(float(qat.distance(wanted, session.run(pixels, outputs))) for pixels, wanted in held)

    stages = qat.train(flat, ranges, draw, steps, f"Quantization-aware training of {title}", seed)
    return Quantized(min([best, *(_to_int8(flat, ranges) for _ in stages)], key=distance), "qat")


def _to_int8(flat: FlatModel, ranges: Mapping[int, Range]) -> bytes:
    """By the pass that TensorFlow's converter runs after its own calibration, given our ranges instead."""
    from tensorflow.lite.python.convert import mlir_quantize

    for tensor, (low, high) in ranges.items():
        flat.tensors[tensor].quantization = parameters = schema.QuantizationParametersT()
        parameters.min, parameters.max = [low], [high]
    try:
        with without_chatter():
            made = FlatModel(
                mlir_quantize(flat.to_bytes(), input_data_type=tf.int8, output_data_type=tf.int8)
            )
    except Exception as error:  # the converter's errors share no narrower class
        raise ConversionError(
            f"TensorFlow cannot make the network int8 ({error}). Use --method float16."
        ) from error
    [pixels] = made.inputs.values()
    if (taken := made.quantization(pixels)) and not np.isclose(taken[0], 1):
        raise ConversionError(
            "The network joins its pixels to larger values, so int8 cannot hold them. Use --method float16."
        )
    return made.to_bytes()


def _to_float16(flat: FlatModel) -> bytes:
    for operator in [operator for operator in flat.operators if has_weights(flat, operator)]:
        for place, tensor in enumerate(operator.inputs[1:], 1):
            half, whole = (
                flat.add_constant(flat.values(tensor), np.float16),
                flat.add_tensor(flat.shape(tensor)),
            )
            operator.inputs[place] = flat.add("DEQUANTIZE", [half], whole, at=0)
    return flat.to_bytes()
