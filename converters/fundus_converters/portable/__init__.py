"""Compile a bundle into two graphs that hold the whole screen. docs/mobile.md describes the files."""

import json
from collections.abc import Mapping, Sequence
from typing import get_args

import numpy as np

from fundus_converters.errors import ConversionError
from fundus_converters.portable.check import check_files
from fundus_converters.portable.graphs import describe, locate_graph, screen_graph
from fundus_converters.portable.host import WORDS, open_graph
from fundus_converters.portable.reading import Shapes
from fundus_converters.portable.tensors import Tensor
from fundus_converters.portable.tflite_writer import write_tflite
from fundus_runtime.bundle import Bundle, Format

FILE_NAMES = (WORDS, *(f"{graph}.{kind}" for kind in get_args(Format) for graph in ("locate", "screen")))


def compile_portable(bundle: Bundle, formats: Sequence[Format] | None = None) -> dict[str, bytes]:
    """The portable files by name, once they have been checked against the SDK.

    Args:
        bundle: Any bundle.
        formats: "tflite", "onnx" or both. By default, all that the bundle holds.

    Raises:
        ConversionError: The bundle lacks a format, has a part that no graph can hold, or its graphs differ
            from the SDK.

    Example:
        >>> sorted(compile_portable(load_bundle(), ["tflite"]))
        ['locate.tflite', 'portable.json', 'screen.tflite']
    """
    formats, manifest = formats or bundle.formats, bundle.manifest
    if missing := set(formats) - set(bundle.formats):
        raise ConversionError(
            f"The model {manifest.name} holds no {min(missing)} networks, only {bundle.formats[0]}. "
            "Convert it from a Keras model or a SavedModel to get both."
        )
    graphs = {"locate": locate_graph(manifest), "screen": screen_graph(manifest, _shapes(bundle, formats[0]))}
    files = {WORDS: json.dumps(describe(bundle), indent=1).encode()}
    for kind in formats:
        files |= {f"{name}.{kind}": _write(outputs, bundle, kind) for name, outputs in graphs.items()}
        check_files(files, bundle, kind)
    return files


def _write(outputs: Mapping[str, Tensor], bundle: Bundle, kind: Format) -> bytes:
    if kind == "tflite":
        return write_tflite(outputs, bundle)
    from fundus_converters.portable.onnx_writer import write_onnx  # the phone app is built without ONNX

    return write_onnx(outputs, bundle)


def _shapes(bundle: Bundle, kind: Format) -> Shapes:
    shapes = {}
    for network in bundle.manifest.networks:
        blank = np.zeros((network.size, network.size, 3), np.uint8)
        outputs = open_graph(bundle.network(network.name, kind), kind).run(blank, network.outputs)
        shapes[network.name] = {name: (1, *values.shape) for name, values in outputs.items()}
    return shapes
