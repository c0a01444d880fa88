"""Opens a model of any kind. A file runs no code of its own unless the user allows it."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from fundus_converters.errors import ConversionError
from fundus_converters.foreign.contract import ForeignModel
from fundus_converters.foreign.inspection import keras_description, saved_model_risks
from fundus_runtime.errors import BackendError, FundusError
from fundus_runtime.model_files import KIND_NAMES, model_kind

_KINDS = "Give a .keras, .h5, .tflite or .onnx file, or the folder of a SavedModel."


def open_model(
    source: Any, *, size: int | None = None, output: str | None = None, allow_code: bool = False
) -> ForeignModel:
    """Open a classifier or a segmenter of one picture.

    Args:
        source: A Keras model, or the path of a .keras, .h5, .tflite or .onnx file or of a SavedModel.
        size: The side of its input in pixels, if it takes any size.
        output: The name of the output to use, if it has several.
        allow_code: Load a file that holds Python code, such as a Lambda layer. The code then runs.

    Raises:
        ConversionError: The file is no such model, is damaged, or holds code that was not allowed.

    Example:
        >>> open_model("mine.keras").input.size
        224
    """
    if not isinstance(source, str | os.PathLike):
        if not hasattr(source, "layers"):
            raise ConversionError(f"A {type(source).__name__} is no Keras model. {_KINDS}")
        from fundus_converters.foreign.tensorflow_model import from_keras

        with _explained("the Keras model"):
            return from_keras(source, size, output)
    path = Path(source)
    if not path.exists():
        raise ConversionError(f"There is no model at {path}.")
    if (kind := model_kind(path)) is None:
        raise ConversionError(f"{path} is not a model that can be converted, or is cut short. {_KINDS}")
    if kind == "pickle":
        raise ConversionError(
            f"{path} is {KIND_NAMES[kind]}, which can run any code and so is never opened. Export the "
            "model to ONNX, as with `torch.onnx.export`, and convert that."
        )
    with _explained(f"{path} as {KIND_NAMES[kind]}"):
        if kind == "onnx":
            from fundus_converters.foreign.onnx_model import OnnxModel

            return OnnxModel(path, size, output)
        from fundus_converters.foreign import tensorflow_model

        if kind == "tflite":
            return tensorflow_model.from_tflite(path.read_bytes(), size, output)
        if kind == "saved_model":
            folder = path if path.is_dir() else path.parent
            _refuse_code(path, saved_model_risks(folder), allow_code)
            return tensorflow_model.from_saved_model(folder, size, output)
        version, risks = keras_description(path, kind)
        _refuse_code(path, risks, allow_code)
        return tensorflow_model.from_keras(
            tensorflow_model.load_keras(path, kind, version, allow_code), size, output
        )


def _refuse_code(path: Path, risks: Iterable[str], allowed: bool) -> None:
    if (listed := "; ".join(risks)) and not allowed:
        raise ConversionError(
            f"Loading {path} could run code on this computer: it holds {listed}. If you trust whoever made "
            "the file, pass --allow-code. If it has layers of your own, load it in Python and pass the model "
            "to `fundus_edge.convert`."
        )


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # each library has its own errors for a damaged file
        if isinstance(error, ImportError) or (
            isinstance(error, FundusError) and not isinstance(error, BackendError)
        ):
            raise
        cause = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
        raise ConversionError(f"Cannot load {what}: {cause}.") from error
