"""Keras to TFLite, with the tensor names of docs/mobile.md."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from fundus_runtime.errors import RunError
from fundus_training.framework import tf


def to_tflite(model: Any, precision: str, examples: Iterable[np.ndarray] = ()) -> bytes:
    """For "int8", a quantization-aware model brings its own ranges; any other needs `examples`."""
    from tensorflow.lite.python.schema_py_generated import TensorType
    from tensorflow.lite.tools import flatbuffer_utils

    serve = tf.function(lambda pixels: model(pixels, training=False))
    graph = serve.get_concrete_function(tf.TensorSpec(model.input_shape, tf.float32, "pixels"))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([graph])
    if precision != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if precision == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if precision == "int8":
        converter.inference_input_type = converter.inference_output_type = tf.int8
        if examples := [pixels.astype(np.float32) for pixels in examples]:
            examples[0][0, 0, :2] = (0, 0, 0), (255, 255, 255)  # fixes the input's scale at one level a step
            converter.representative_dataset = lambda: ([pixels] for pixels in examples)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Statistics for quantized inputs")  # they are in the graph
        flat = flatbuffer_utils.convert_bytearray_to_object(converter.convert())
    main = flat.subgraphs[0]
    if precision == "int8" and any(tensor.type == TensorType.FLOAT32 for tensor in main.tensors):
        raise RunError("The converter left part of the network in floating point.")
    for number, tensor in enumerate(main.tensors):
        tensor.name = f"t{number}"  # the converter's names are a tenth of the file
    for name, index in zip(
        ["pixels", *sorted(graph.structured_outputs)], [*main.inputs, *main.outputs], strict=True
    ):
        main.tensors[index].name = name
    return bytes(flatbuffer_utils.convert_object_to_bytearray(flat))
