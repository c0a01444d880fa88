"""The squares that networks see, as `fundus_runtime.view` cuts them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fundus_converters.portable.finder import Field
from fundus_converters.portable.picture import Box, Picture
from fundus_converters.portable.tensors import Tensor, hypot, maximum, minimum, where
from fundus_runtime.view import RIM


@dataclass(frozen=True)
class Frame:
    """A box of the picture, and the part of it that is not blanked: a circle, cut by the box `kept`."""

    box: Box
    size: int
    x: Tensor
    y: Tensor
    radius: Tensor
    kept: Box

    @classmethod
    def in_field(cls, box: Box, size: int, field: Field) -> "Frame":
        rim, cut = (1 - field.filled) * RIM * field.radius, field.box
        kept = Box(cut.left + rim, cut.top + rim, cut.right - rim, cut.bottom - rim)
        return cls(box, size, field.x, field.y, field.radius - rim, kept)

    @classmethod
    def whole(cls, box: Box, size: int) -> "Frame":
        return cls(box, size, *box.centre, box.width + box.height, box)

    @cached_property
    def _places(self) -> tuple[Tensor, Tensor]:
        shares = (np.arange(self.size) + 0.5) / self.size
        return self.box.left + self.box.width * shares[:, None, None], self.box.top + self.box.height * shares

    @cached_property
    def inside(self) -> Tensor:
        """1 inside the field, else 0, as a plane."""
        (xs, ys), kept = self._places, self.kept
        across = (xs - self.x) * (xs - self.x) + 1e9 * (minimum(xs - kept.left, kept.right - xs) < 0)
        room = self.radius * self.radius - (ys - self.y) * (ys - self.y)
        return where(minimum(ys - kept.top, kept.bottom - ys) < 0, -1, room) > across

    def mirrored(self, planes: Tensor) -> Tensor:
        """The field reflected about its rim into the surround, for operations that take no mask."""
        (xs, ys), kept, box = self._places, self.kept, self.box
        half = box.width / self.size / 2
        pull = minimum((self.radius - half) / maximum(hypot(xs - self.x, ys - self.y), 1), 1)
        rim_x = (self.x + (xs - self.x) * pull).clip(kept.left + half, kept.right - half)
        rim_y = (self.y + (ys - self.y) * pull).clip(kept.top + half, kept.bottom - half)
        column, row = (
            ((where(self.inside, place, 2 * rim - place) - start) / length * self.size)
            .clip(0, self.size - 1)
            .apply("floor")
            for place, rim, start, length in (
                (xs, rim_x, box.left, box.width),
                (ys, rim_y, box.top, box.height),
            )
        )
        return planes.reshape(-1).take((3 * column + np.arange(3)[:, None]) * self.size + row)


def is_grey(picture: Picture, field: Field) -> Tensor:
    grid = np.linspace(-0.65, 0.65, 24)
    xs, ys = field.x + field.radius * grid[:, None], field.y + field.radius * grid
    colours = picture.at(xs, ys).reshape(3, -1)
    coloured = abs(colours[1:] - colours[:-1]).sum(0) > 2
    return coloured.mean(weights=field.box.holds(xs, ys).reshape(1, -1)).reshape(1) <= 0.05
