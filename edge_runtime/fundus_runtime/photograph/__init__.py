"""Read any camera's file as upright sRGB pixels, or say why it cannot be read."""

from fundus_runtime.photograph.arrays import from_bgr
from fundus_runtime.photograph.folders import find_photographs
from fundus_runtime.photograph.identity import Eye, parse_eye
from fundus_runtime.photograph.opening import (
    MAX_FILE_BYTES,
    MAX_PIXELS,
    Photograph,
    Source,
    open_photograph,
    source_name,
)

__all__ = [
    "MAX_FILE_BYTES",
    "MAX_PIXELS",
    "Eye",
    "Photograph",
    "Source",
    "find_photographs",
    "from_bgr",
    "open_photograph",
    "parse_eye",
    "source_name",
]
