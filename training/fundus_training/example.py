"""A framed photograph with what is known about it, on its way to a batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from fundus_runtime.preprocess import prepare
from fundus_training.design import MASK_STRIDE, Design

Random = np.random.Generator
UNKNOWN = -1.0
RIGHT_EYE = "right_eye"
_LEVEL = 0.75  # the cosine of a tilt


@dataclass(frozen=True)
class Example:
    """A label or mask that is absent is unknown, and stays out of the loss."""

    pixels: np.ndarray  # RGB bytes
    inside: np.ndarray  # 255 inside the field
    labels: Mapping[str, float] = field(default_factory=dict)
    masks: Mapping[str, np.ndarray | None] = field(
        default_factory=dict
    )  # 0 to 255; None is known to be empty
    nasal: tuple[float, float] | None = None  # the direction from the fovea to the disc, where it is known

    @property
    def size(self) -> int:
        return len(self.pixels)

    def painted(self, pixels: np.ndarray) -> "Example":
        """With other pixels, rounded to bytes."""
        if pixels.dtype != np.uint8:
            pixels = cv2.convertScaleAbs(np.maximum(pixels, 0))
        return replace(self, pixels=pixels)

    def mirrored(self) -> "Example":
        masks = {name: mask if mask is None else cv2.flip(mask, 1) for name, mask in self.masks.items()}
        nasal = self.nasal and (-self.nasal[0], self.nasal[1])
        return Example(cv2.flip(self.pixels, 1), cv2.flip(self.inside, 1), self.labels, masks, nasal)

    def target(self, name: str) -> float:
        """A label's value. An eye has a side only while it lies roughly level."""
        if name == RIGHT_EYE and self.nasal and abs(self.nasal[0]) > _LEVEL:
            return float(self.nasal[0] > 0)
        return self.labels.get(name, UNKNOWN)

    def colour(self) -> np.ndarray:
        """The field's mean red, green and blue."""
        return np.array(cv2.mean(self.pixels[::4, ::4], self.inside[::4, ::4])[:3], np.float32)


# Draws one augmented example of a given size.
Draw = Callable[[Random, int], Example]


def to_batch(examples: Sequence[Example], design: Design) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pixels, score targets and mask targets, with UNKNOWN where there is no target."""
    pixels = np.stack(
        [prepare(cv2.copyTo(one.pixels, one.inside), one.inside, design.steps) for one in examples]
    )
    scores = [[one.target(name) for name in design.scores] for one in examples]
    cells = examples[0].size // MASK_STRIDE
    masks = np.full((len(examples), cells, cells, len(design.masks)), UNKNOWN, np.float32)
    for row, one in enumerate(examples):
        for channel, name in enumerate(design.masks):
            if (mask := one.masks.get(name)) is not None:
                shrunk = cv2.resize(
                    cv2.copyTo(mask, one.inside), (cells, cells), interpolation=cv2.INTER_AREA
                )
                masks[row, ..., channel] = shrunk / 255
            elif name in one.masks:
                masks[row, ..., channel] = 0
    return pixels, np.array(scores, np.float32), masks
