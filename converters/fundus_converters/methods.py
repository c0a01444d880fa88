"""The ways to quantize, and what each gives."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fundus_converters.errors import ConversionError

# Gives one input of a network, as RGB bytes.
Draw = Callable[[np.random.Generator], np.ndarray]

RANGE_PICTURES = 96  # on which activations' ranges are measured
# Each method's precision.
METHODS = {"qat": "int8", "post-training": "int8", "float16": "float16", "float32": "float32"}


@dataclass(frozen=True)
class Quantized:
    """A network's file, and how it was made.

    Attributes:
        content: The file's bytes.
        method: A key of METHODS, or "as given" for a network that came as int8.
        note: Why it is not the method that is usual, or else empty.
    """

    content: bytes
    method: str
    note: str = ""

    @property
    def precision(self) -> str:
        return METHODS.get(self.method, "int8")


def check_method(method: str) -> None:
    if method not in ("auto", *METHODS):
        raise ConversionError(
            f"There is no method named {method!r}. Choose from: auto, {', '.join(METHODS)}."
        )
