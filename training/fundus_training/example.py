"""A framed photograph with what is known about it, on its way to a batch."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from fundus_runtime.preprocess import prepare
from fundus_training.spec import MASK_STRIDE, ModelSpec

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
    masks: Mapping[str, np.ndarray | None] = field(default_factory=dict)  # to 255; None is known to be empty
    nasal: tuple[float, float] | None = None  # the direction from the fovea to the disc, where it is known

    @property
    def size(self) -> int:
        return len(self.pixels)

    def painted(self, pixels: np.ndarray) -> "Example":
        """With other pixels, rounded to bytes."""
        if pixels.dtype != np.uint8:
            pixels = cv2.convertScaleAbs(np.maximum(pixels, 0))
        return replace(self, pixels=pixels)

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "Example":
        """With the pixels, the field and the masks all moved alike. The eye's side is then unknown."""
        masks = {name: mask if mask is None else move(mask) for name, mask in self.masks.items()}
        return Example(move(self.pixels), move(self.inside), self.labels, masks)

    def mirrored(self) -> "Example":
        nasal = self.nasal and (-self.nasal[0], self.nasal[1])
        return replace(self.moved(lambda plane: cv2.flip(plane, 1)), nasal=nasal)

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


def to_batch(examples: Sequence[Example], spec: ModelSpec) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Pixels, score targets and mask targets, with UNKNOWN where there is no target."""
    pixels = np.stack([prepare(cv2.copyTo(e.pixels, e.inside), e.inside, spec.preprocess) for e in examples])
    scores = [[example.target(name) for name in spec.scores] for example in examples]
    return pixels, np.array(scores, np.float32), np.stack([mask_targets(e, spec.masks) for e in examples])


def mask_targets(example: Example, names: Sequence[str]) -> np.ndarray:
    cells = (example.size // MASK_STRIDE,) * 2
    planes = np.full((*cells, len(names)), UNKNOWN, np.float32)
    for channel, name in enumerate(names):
        if (mask := example.masks.get(name)) is not None:
            shrunk = cv2.resize(cv2.copyTo(mask, example.inside), cells, interpolation=cv2.INTER_AREA)
            planes[..., channel] = shrunk / 255
        elif name in example.masks:
            planes[..., channel] = 0
    return planes


def sample_pixels(spec: ModelSpec, draw: Draw, random: Random, count: int) -> np.ndarray:
    return to_batch([draw(random, spec.size) for _ in range(count)], spec)[0]
