"""A network's maps and their measures, as `fundus_runtime.regions` and `fundus_runtime.disc` give them."""

from dataclasses import dataclass
from functools import cached_property, partial

import cv2
import numpy as np

from fundus_converters.portable.picture import Box, matrix_of, span
from fundus_converters.portable.tensors import Tensor, best, concatenate, maximum, minimum, sqrt
from fundus_runtime.disc import _FINE

EMPTY = -20.0  # the logit of a cell that holds nothing


@dataclass(frozen=True)
class Region:
    """Logits, height × width, over a box of the picture. The region is where they are above zero."""

    logits: Tensor
    box: Box

    @cached_property
    def _cells(self) -> Tensor:
        return self.logits > 0

    @cached_property
    def exists(self) -> Tensor:
        return self.logits.reshape(-1).max() > 0

    @cached_property
    def strongest(self) -> "Region":
        """Only the part with the most evidence: an eye has one disc.

        A graph cannot label connected parts. It grows a box from the densest evidence until empty rows and
        columns bound it.
        """
        height, width = self.logits.shape
        rows, columns = (_band(length, max(1, length // 20)) for length in (height, width))
        density = (rows @ maximum(self.logits, 0) @ columns) * self._cells
        row = best(density.max(1).reshape(1, -1))
        column = best(row @ density)
        down = row
        for _ in range(2):
            across = _run(down @ self._cells, column)
            down = _run((self._cells * across).sum().reshape(1, -1), row)
        kept = down.reshape(-1, 1) * _run(down @ self._cells, column)
        return Region(self.logits * (1 - 2 * self._cells * (1 - kept)), self.box)

    @cached_property
    def circle(self) -> tuple[Tensor, Tensor, Tensor]:
        """The centre and the diameter of a circle of the same area. An empty region's diameter is zero."""
        (height, width), box = self.logits.shape, self.box
        columns, rows = self._cells.sum(0).reshape(-1), self._cells.sum(1).reshape(-1)
        x, y = (
            (counts * ((np.arange(length) + 0.5) / length)).sum() / maximum(counts.sum(), 1)
            for counts, length in ((columns, width), (rows, height))
        )
        area = rows.sum() * box.width * box.height / (width * height)
        return box.left + x * box.width, box.top + y * box.height, 2 * sqrt(area / np.pi)

    def resized(self, height: int, width: int) -> Tensor:
        logits = self.logits
        if logits.shape[1] != width:
            logits = logits @ _resizing(logits.shape[1], width).T
        return logits if logits.shape[0] == height else _resizing(logits.shape[0], height) @ logits


def cup_within(disc: Region, cup: Region) -> Region:
    return Region(minimum(cup.logits, disc.strongest.logits), cup.box).strongest


def measure_disc(disc: Region, cup: Region) -> Tensor:
    """The vertical cup-to-disc ratio, and the rim's width below, above, to the left and to the right."""
    outer, inner = _bounds(disc), _bounds(cup)
    heights = [inner.height, outer.bottom - inner.bottom, inner.top - outer.top]
    widths = [inner.left - outer.left, outer.right - inner.right]
    return concatenate(
        [concatenate(heights) / maximum(outer.height, 1), concatenate(widths) / maximum(outer.width, 1)]
    )


def _bounds(region: Region) -> Box:
    fine = region.resized(*(_FINE * length for length in region.logits.shape))
    (left, right), (top, bottom) = (span(fine.max(axis).reshape(-1) > 0) for axis in (0, 1))
    return Box(left, top, right, bottom)


def _resizing(old: int, new: int) -> np.ndarray:
    return matrix_of(partial(cv2.resize, dsize=(new, new)), old)


def _band(length: int, reach: int) -> np.ndarray:
    return abs(np.arange(length) - np.arange(length)[:, None]) <= reach


def _run(counts: Tensor, seed: Tensor) -> Tensor:
    """The unbroken run of counts above zero that holds the seed."""
    gaps = (counts < 0.5) @ np.triu(np.ones((counts.shape[-1],) * 2))
    return abs(gaps - (gaps * seed).sum()) < 0.5
