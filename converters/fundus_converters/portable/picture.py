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
_BAND = 8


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


def hartley(planes: Tensor) -> Tensor:
    """The Hartley transform, which is its own inverse. It turns a symmetric convolution into a product."""
    size = planes.shape[0]
    angles = 2 * np.pi * np.outer(np.arange(size), np.arange(size)) / size
    cosine, sine = np.cos(angles), np.sin(angles)
    halves = concatenate([planes @ (cosine + sine), planes @ (cosine - sine)], 0)
    return np.hstack([cosine, sine]) / size @ halves


def toned_colours(colours: Tensor, axis: int) -> Tensor:
    """Lightness and warmth, in place of red, green and blue along this axis.

    A square root lifts a dark rim against a dark lens barrel to the strength of edges in the light.
    """
    toned = (colours + 4).apply("sqrt")
    red, blue = (toned[(*[slice(None)] * axis, channel)] for channel in (0, 2))
    return concatenate([toned.mean(axis), red - blue], axis)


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
        upper, lower = (self._bytes.reshape(self.size, -1).take(rows).astype(np.float32) for rows in places)
        left, right = map((upper + lower).transpose(1, 0).reshape(self.size, -1).take, places)
        return (left + right).reshape(THUMBNAIL, 3, THUMBNAIL) / 4

    def resample(self, box: Box, size: int, widest: float, blur: "Value | None") -> Tensor:
        """The box as planes of this size. It does not alias while the box is at most `widest` across.

        With a `blur` of 1 it is as soft as `view.frame_field` gives it, and with 0 as sharp as a bilinear
        sample. None averages areas, as `view.frame_picture` does.
        """
        starts, lengths = concatenate([box.top, box.left]), concatenate([box.height, box.width])
        places, weights = _bands(starts.reshape(2, 1, 1, 1), lengths.reshape(2, 1, 1, 1), size, widest, blur)
        places, lines = places.clip(0, self.size - 1), self._bytes
        for axis in range(2):
            taken = lines.reshape(self.size, -1).take(places[axis].reshape(places.shape[1], -1))
            lines = weights[axis].reshape(*weights.shape[1:]) @ taken.astype(np.float32)
            lines = lines.reshape(-1, lines.shape[-1])[:size]
            lines = lines if axis else lines.transpose(1, 0)
        return lines.reshape(size, 3, size)


def _bands(
    start: Tensor, length: Tensor, size: int, widest: float, blur: "Value | None"
) -> tuple[Tensor, Tensor]:
    """For each band of new lines, the old lines that it reads, and a small matrix that blends them.

    This is several times faster than weighing each new line's neighbours for itself.
    """
    longest = 1.04 * widest / size
    reach = max(2, longest)
    step = length / size
    stride = (step / longest).apply("floor") + 1  # a box wider than `widest` skips lines
    lines = np.arange(-(-size // _BAND) * _BAND).reshape(-1, _BAND, 1)
    centres = start + step * (lines + 0.5) - 0.5
    first = (centres[:, :, 0] - reach * stride).apply("floor") + 1
    places = first + stride * np.arange(math.ceil((_BAND - 1) * longest + 2 * reach))
    away, step = abs(places - centres) / stride, step / stride
    if blur is None:
        weights = ((maximum(step, 1) + 1) / 2 - away).clip(0, 1)
    else:  # a bilinear sample of a blur that tops its own up to half a step
        spread = maximum(step / 2, 1)
        away, step = away / spread, step / spread
        side = minimum(step * step - 1, 3) / 8 * (step > 1.05) * blur
        weights = (1 - 2 * side) * maximum(1 - away, 0) + side * maximum(1 - abs(away - 1), 0)
    return places, weights / weights.sum()
