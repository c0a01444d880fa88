"""Photographs that are already pixels."""

import cv2
import numpy as np

from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph.reader import Reader


class ArrayReader(Reader):
    def __init__(self, array: np.ndarray) -> None:
        self._array = _checked(array)
        self.size = array.shape[1], array.shape[0]

    def decode(self, scale: float) -> np.ndarray:
        return np.ascontiguousarray(self._array)


def from_bgr(frame: np.ndarray) -> np.ndarray:
    """An OpenCV frame (`cv2.imread`, `VideoCapture.read`) as the RGB array that screening takes.

    Args:
        frame: `uint8` pixels of shape (height, width, 3), with blue first.

    Example:
        >>> screener.screen(from_bgr(cv2.imread("eye.jpg")))
    """
    return cv2.cvtColor(_checked(frame), cv2.COLOR_BGR2RGB)


def _checked(array: np.ndarray) -> np.ndarray:
    if not isinstance(array, np.ndarray):
        raise PhotographError(
            f"Expected an array of pixels, not {type(array).__name__}. Did reading it fail?"
        )
    if array.dtype != np.uint8:
        raise PhotographError(f"The array holds {array.dtype}. Pass uint8 values from 0 to 255.")
    if array.ndim != 3 or array.shape[2] != 3 or array.size == 0:
        raise PhotographError(f"The array has shape {array.shape}. Pass RGB as (height, width, 3).")
    return array
