"""The ways to quantize, and what each gives."""

from dataclasses import dataclass

from fundus_converters.errors import ConversionError

# Each method's precision.
METHODS = {"qat": "int8", "post-training": "int8", "float16": "float16", "float32": "float32"}


@dataclass(frozen=True)
class Quantized:
    """A network's file, and how it was made.

    Attributes:
        content: The file's bytes.
        method: A key of METHODS.
        note: Why it is not the method that is usual, or else empty.
    """

    content: bytes
    method: str
    note: str = ""

    @property
    def precision(self) -> str:
        return METHODS[self.method]


def check_method(method: str) -> None:
    if method not in ("auto", *METHODS):
        raise ConversionError(
            f"There is no method named {method!r}. Choose from: auto, {', '.join(METHODS)}."
        )
