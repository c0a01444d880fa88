"""The augmentations that a recipe can name. Each keeps the size, and moves the masks with the pixels."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from fundus_training.augment.artefacts import with_artefacts
from fundus_training.augment.camera import other_camera
from fundus_training.augment.paint import blur, grain, log_uniform
from fundus_training.example import Example, Random

_CROP_COVER = 0.85  # a round field covers at most 79% of its frame, so anything above this is a crop


def augmented(random: Random, example: Example, names: Sequence[str]) -> Example:
    for name in names:
        example = AUGMENTATIONS[name](random, example)
        example = example.painted(cv2.copyTo(example.pixels, example.inside))
    return example


def _mapped(example: Example, linear: np.ndarray, offset: np.ndarray | float = 0.0) -> Example:
    """Apply `linear` about the centre, then an offset in frame widths. A crop is reflected past its edge."""
    centre = np.full(2, (example.size - 1) / 2)
    matrix = np.column_stack([linear, centre - linear @ centre + offset * example.size])
    border = cv2.BORDER_REFLECT if example.inside.mean() > 255 * _CROP_COVER else cv2.BORDER_CONSTANT
    moved = example.moved(lambda plane: cv2.warpAffine(plane, matrix, plane.shape[:2], borderMode=border))
    # A pixel that was blended with the surround leaves the field, or filters would find a dark rim.
    return replace(moved, inside=(moved.inside == 255) * np.uint8(255))


def _turned(example: Example, degrees: float) -> Example:
    return _mapped(example, cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2])


def _shift(random: Random, example: Example) -> Example:
    """A random crop of 85% to 100% of the side, enlarged to the frame."""
    scale = 1 / random.uniform(0.85, 1)
    return _mapped(example, np.eye(2) * scale, random.uniform(-0.5, 0.5, 2) * (scale - 1))


def _shear(random: Random, example: Example) -> Example:
    linear = np.array([[1, np.tan(np.radians(random.uniform(-10, 10)))], [0, 1]])
    return _mapped(example, linear if random.random() < 0.5 else linear.T)


def _blur(random: Random, example: Example) -> Example:
    """Half of the time, since small lesions must also be seen sharp."""
    sigma = random.uniform(0.4, 0.4 + example.size / 300)
    weight = cv2.merge([blur(example.inside, sigma)] * 3)  # keeps the surround from dimming the rim
    pixels = cv2.divide(blur(cv2.copyTo(example.pixels, example.inside), sigma), weight, scale=255)
    return example.painted(pixels) if random.random() < 0.5 else example


AUGMENTATIONS: dict[str, Callable[[Random, Example], Example]] = {
    "quarter_turns": lambda random, example: _turned(example, 90 * int(random.integers(4))),
    "flips": lambda random, example: _mapped(example, np.diag(random.choice((-1.0, 1.0), 2))),
    "mirror": lambda random, example: example.mirrored() if random.random() < 0.5 else example,
    "zoom": lambda random, example: _mapped(example, np.eye(2) * log_uniform(random, 1 / 1.15, 1.15)),
    "tilt": lambda random, example: _turned(example, random.uniform(-15, 15)),
    "rotation": lambda random, example: _turned(example, random.uniform(0, 360)),
    "shift": _shift,
    "shear": _shear,
    "noise": lambda random, example: example.painted(grain(random, example.pixels, random.uniform(0, 6))),
    "blur": _blur,
    "brightness": lambda random, example: example.painted(example.pixels * log_uniform(random, 0.8, 1.25)),
    "artefacts": with_artefacts,
    "other_camera": other_camera,
}
