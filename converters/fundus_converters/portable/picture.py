"""The graph's input, and the ways to read it: at points, as a thumbnail, and as a network's frame.

Places are in the picture's pixels, and its first pixel's centre is (0.5, 0.5). Planes are laid out as
width × channels × height, which needs only flat transposes and keeps the innermost axis long.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fundus_converters.portable.tensors import (
    Tensor,
    Value,
    concatenate,
    maximum,
    minimum,
    picture_input,
)

THUMBNAIL = 128


@dataclass(frozen=True)
class Box:
    left: Tensor
    top: Tensor
    right: Tensor
    bottom: Tensor

    @classmethod
    def square(cls, x: Tensor, y: Tensor, side: Tensor) -> "Box":
        half = side / 2
        return cls(x - half, y - half, x + half, y + half)

    @cached_property
    def width(self) -> Tensor:
        return self.right - self.left

    @cached_property
    def height(self) -> Tensor:
        return self.bottom - self.top

    @cached_property
    def centre(self) -> tuple[Tensor, Tensor]:
        return (self.left + self.right) / 2, (self.top + self.bottom) / 2

    @cached_property
    def edges(self) -> Tensor:
        return concatenate([self.left, self.top, self.right, self.bottom])

    def holds(self, x: Tensor, y: Tensor, margin: Value = 0) -> Tensor:
        return (
            minimum(minimum(x - self.left, self.right - x), minimum(y - self.top, self.bottom - y)) > margin
        )


def span(truths: Tensor) -> tuple[Tensor, Tensor]:
    """Where the first that holds along the last axis starts, and the last ends. With none, they cross."""
    count = truths.shape[-1]
    return count - (truths * np.arange(count, 0, -1)).max(), (truths * np.arange(1, count + 1)).max()


def matrix_of(operation: Callable[[np.ndarray], np.ndarray], length: int) -> np.ndarray:
    """What a separable OpenCV filter or resize does along one axis, found by running it."""
    lines = (np.repeat(line[:, None], length, 1) for line in np.eye(length, dtype=np.float32))
    return np.stack([operation(plane)[:, 0] for plane in lines], 1)


def separably(planes: Tensor, matrix: np.ndarray) -> Tensor:
    """Apply a matrix along the first axis and the last."""
    if len(matrix) > matrix.shape[1]:
        return matrix @ (planes @ matrix.T)
    read = np.flatnonzero(matrix.any(0))  # shrinking without averaging skips most rows
    return (matrix[:, read] @ (planes.take(read) if len(read) < matrix.shape[1] else planes)) @ matrix.T


def to_pixels(planes: Tensor) -> Tensor:
    """As a network takes them: 1 × height × width × channels."""
    width, channels, height = planes.shape
    return planes.reshape(-1, height).transpose(1, 0).reshape(1, height, width, channels)


class Picture:
    def __init__(self, size: int) -> None:
        self.size = size
        self._bytes = picture_input(size)

    def at(self, x: Tensor, y: Tensor) -> Tensor:
        """The nearest pixels' colours, with red, green and blue along a new first axis."""
        column, row = (place.clip(0, self.size - 1).apply("floor") for place in (x, y))
        index = row * self.size + column
        found = self._bytes.reshape(-1, 3).take(index.reshape(-1))
        return found.astype(np.float32).transpose(1, 0).reshape(3, *index.shape)

    @cached_property
    def thumbnail(self) -> Tensor:
        """Each pixel is the mean of four samples."""
        places = ((np.arange(THUMBNAIL) + np.array([[0.25], [0.75]])) * self.size / THUMBNAIL).astype(int)
        rows = self._bytes.reshape(self.size, -1).take(places).astype(np.float32).sum(0)
        columns = rows.reshape(THUMBNAIL, -1).transpose(1, 0).reshape(self.size, -1).take(places)
        return columns.sum(0).reshape(THUMBNAIL, 3, THUMBNAIL) / 4

    def resample(self, box: Box, size: int, widest: float, *, area: bool = False) -> Tensor:
        """The box as planes of this size. It does not alias while the box is at most `widest` across.

        It is as sharp as `view.frame_field` gives it or, with `area`, as `view.frame_picture` does.
        """
        lines, taps = self._bytes.reshape(self.size, -1), 2 * math.ceil(widest / size)
        rows = self._blend(lines, box.top, box.height, size, taps, area)
        columns = rows.transpose(1, 0).reshape(self.size, -1)
        return self._blend(columns, box.left, box.width, size, taps, area).reshape(size, 3, size)

    def _blend(
        self, lines: Tensor, start: Tensor, length: Tensor, size: int, taps: int, area: bool
    ) -> Tensor:
        step = length / size
        centres = start + step * (np.arange(size)[:, None] + 0.5) - 0.5
        places = centres.apply("floor") + (np.arange(taps) + 1 - taps // 2)
        away = abs(places - centres)
        if area:
            weights = ((maximum(step, 1) + 1) / 2 - away).clip(0, 1)
        else:  # a bilinear sample of a blur that tops its own up to half a step
            spread = maximum(step / 2, 1)
            away, rest = away / spread, step / spread
            side = minimum(rest * rest - 1, 3) / 8 * (rest > 1.05)
            weights = (1 - 2 * side) * maximum(1 - away, 0) + side * maximum(1 - abs(away - 1), 0)
        taken = lines.take(places.clip(0, self.size - 1)).astype(np.float32)
        return ((weights / weights.sum()).reshape(size, 1, taps) @ taken).reshape(size, -1)
