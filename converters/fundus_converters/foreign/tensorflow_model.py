"""Keras models, SavedModels and .tflite files, each as a TFLite graph with fixed shapes."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fundus_converters.errors import ConversionError
from fundus_converters.flat import FlatModel
from fundus_converters.foreign.contract import InputShape, chosen_output, only_input
from fundus_converters.foreign.tflite_model import TfliteModel
from fundus_converters.framework import tf
from fundus_converters.tflite import convert_graph, trace
from fundus_runtime.desktop import without_chatter


def load_keras(path: Path, kind: str, version: int, allow_code: bool) -> Any:
    """With the Keras that wrote it, and in float32 if it was trained in mixed precision."""
    if version < 3:
        import tf_keras as keras
    else:
        import keras
    suffix = ".keras" if kind == "keras" else ".h5"
    with tempfile.TemporaryDirectory() as folder, without_chatter():
        if path.suffix != suffix:  # Keras goes by the name
            (named := Path(folder, f"model{suffix}")).write_bytes(path.read_bytes())
            path = named
        try:
            model = keras.models.load_model(str(path), compile=False, safe_mode=not allow_code)
        except (TypeError, ValueError, NameError) as error:
            if not any(
                sign in str(error) for sign in ("Could not locate", "Unknown layer", "not be deserialized")
            ):
                raise
            raise ConversionError(
                f"{path.name} needs a class or function of your own. Load it in Python and pass the model to "
                "`fundus_edge.convert`, or save it as a SavedModel."
            ) from error
    for layer in model._flatten_layers():
        if layer.compute_dtype in ("float16", "bfloat16"):
            if version < 3:
                layer._set_dtype_policy("float32")
            else:
                layer.dtype_policy = "float32"
    return model


def from_keras(model: Any, size: int | None, output: str | None) -> TfliteModel:
    if not isinstance(model, tf.__internal__.tracking.Trackable):
        raise ConversionError(
            "Keras is not running on TensorFlow here. Save the model as a .keras file, and convert that with "
            "KERAS_BACKEND=tensorflow. A PyTorch module must first be exported to ONNX."
        )
    inputs = getattr(model, "inputs", None)
    if inputs:
        only_input([tensor.name for tensor in inputs])
    picture = InputShape.of(tuple(inputs[0].shape) if inputs else (None, None, None, 3), size)

    def call(pixels: Any) -> Mapping[str, Any]:
        given = getattr(model, "input", None) if inputs else None
        results = model(tf.nest.map_structure(lambda _: pixels, given), training=False)
        if isinstance(results, Mapping):
            return results
        results = tf.nest.flatten(results)
        names = getattr(model, "output_names", None) or map(str, range(len(results)))
        return dict(zip(names, results, strict=True))

    return _from_function(call, picture, output)


def from_saved_model(folder: Path, size: int | None, output: str | None) -> TfliteModel:
    with without_chatter():
        loaded = tf.saved_model.load(str(folder))
    if (key := "serving_default") not in loaded.signatures:
        if len(loaded.signatures) != 1:
            raise ConversionError(
                f"{folder} has no signature named {key}. Save it with one, as `model.export` does."
            )
        [key] = loaded.signatures
    specs = loaded.signatures[key].structured_input_signature[1]
    spec = specs[name := only_input(list(specs))]
    picture = InputShape.of(spec.shape.as_list() if spec.shape.rank else (), size)
    return _from_function(
        lambda pixels: loaded.signatures[key](**{name: tf.cast(pixels, spec.dtype)}), picture, output
    )


def from_tflite(content: bytes, size: int | None, output: str | None) -> TfliteModel:
    flat = FlatModel(content)
    source = flat.inputs[only_input(list(flat.inputs))]
    flat.outputs = {"output": (target := flat.outputs[chosen_output(list(flat.outputs), output)])}
    flat.inputs = {"input": source}
    session = flat.tap([target])
    picture = InputShape.of(session.inputs[0].shape, size)
    taken, given, dtype = flat.quantization(source), flat.quantization(target), flat.dtype(source)

    def run(values: np.ndarray) -> np.ndarray:
        if taken:
            values = np.clip(np.rint(values / taken[0]) + taken[1], np.iinfo(dtype).min, np.iinfo(dtype).max)
        [result] = session.infer([values.astype(dtype)])
        return (result.astype(np.float32) - given[1]) * np.float32(given[0]) if given else result

    return TfliteModel(flat, picture, run)


def _from_function(
    call: Callable[[Any], Mapping[str, Any]], picture: InputShape, output: str | None
) -> TfliteModel:
    def chosen(pixels: Any) -> dict[str, Any]:
        results = call(pixels)
        return {"output": results[chosen_output(list(results), output)]}

    graph = trace(chosen, picture.tensor)

    def run(values: np.ndarray, owner: object = call) -> np.ndarray:
        """`owner` keeps the model's variables alive, which a graph does not."""
        return graph(tf.constant(values))["output"].numpy()

    return TfliteModel(convert_graph(graph), picture, run)
