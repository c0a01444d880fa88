"""Pictures made from the sample photograph, and graphs small enough to test alone."""

from functools import cache

import cv2
import numpy as np

from fundus_converters.portable import _write, compile_portable
from fundus_converters.portable.host import open_graph
from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import load_bundle
from fundus_runtime.photograph import open_photograph

FORMATS = ("tflite", "onnx")


@cache
def eye(side=600):
    return cv2.resize(
        open_photograph(SAMPLE_PHOTOGRAPH).decode(1), (side, side), interpolation=cv2.INTER_AREA
    )


@cache
def builtin_files():
    return compile_portable(load_bundle())


def runner(outputs, kind):
    """A function from a picture to these tensors' values."""
    rows = {name: tensor.reshape(1, *tensor.shape) for name, tensor in outputs.items()}
    session = open_graph(_write(rows, None, kind), kind)
    return lambda picture: session.run(np.ascontiguousarray(picture), list(rows))
