"""What kind of model a file holds, by its content. Nothing in it is loaded."""

import zipfile
from pathlib import Path
from typing import Literal

ModelKind = Literal["keras", "hdf5", "saved_model", "tflite", "onnx", "pickle"]

KIND_NAMES: dict[ModelKind, str] = {
    "keras": "a Keras model",
    "hdf5": "a Keras HDF5 file",
    "saved_model": "a TensorFlow SavedModel",
    "tflite": "a TFLite model",
    "onnx": "an ONNX model",
    "pickle": "a pickle or a PyTorch checkpoint",
}


def model_kind(path: Path) -> ModelKind | None:
    """None for a bundle, and for anything that is no model.

    Raises:
        OSError: The file cannot be read.
    """
    if path.is_dir() or path.name == "saved_model.pb":
        return "saved_model" if (path / "saved_model.pb").is_file() or path.is_file() else None
    with path.open("rb") as file:
        head = file.read(8)
    if head[4:] == b"TFL3":
        return "tflite"
    if head == b"\x89HDF\r\n\x1a\n":
        return "hdf5"
    if head[:1] == b"\x80" and head[1:2] in (b"\x02", b"\x03", b"\x04", b"\x05"):  # the protocol's number
        return "pickle"
    # ONNX has no signature, but its first field is a small version number.
    if len(head) == 8 and head[0] == 0x08 and 2 < head[1] < 32:
        return "onnx"
    try:
        with zipfile.ZipFile(path) as archive:
            names = {name.rpartition("/")[2] for name in archive.namelist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError):
        return None
    return "pickle" if "data.pkl" in names else "keras" if {"config.json", "metadata.json"} <= names else None
