"""The papers' augmentations. Each keeps the size, and moves the field and the masks with the pixels."""

from collections.abc import Callable

import cv2
import numpy as np

from fundus_training.augment import camera, paint
from fundus_training.example import Example, Random

# A round field covers at most 79% of its frame, so anything above this is a crop.
_CROP_COVER = 0.85


def _moved(example: Example, move: Callable[[np.ndarray], np.ndarray]) -> Example:
    # A pixel that was blended with the surround leaves the field, or filters would find a dark rim.
    inside = (move(example.inside) == 255).astype(np.uint8) * np.uint8(255)
    masks = {name: mask if mask is None else move(mask) for name, mask in example.masks.items()}
    return Example(cv2.copyTo(move(example.pixels), inside), inside, example.labels, masks)


def _warped(example: Example, linear: np.ndarray, offset: np.ndarray | float = 0.0) -> Example:
    """Apply `linear` about the centre, then an offset in frame widths. A crop is reflected past its edge."""
    centre = np.full(2, (example.size - 1) / 2)
    matrix = np.column_stack([linear, centre - linear @ centre + offset * example.size])
    border = cv2.BORDER_REFLECT if example.inside.mean() > 255 * _CROP_COVER else cv2.BORDER_CONSTANT
    return _moved(example, lambda plane: cv2.warpAffine(plane, matrix, plane.shape[:2], borderMode=border))


def _turned(example: Example, degrees: float) -> Example:
    return _warped(example, cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2])


def _repainted(example: Example, pixels: np.ndarray) -> Example:
    return example.painted(cv2.copyTo(pixels, example.inside))


def quarter_turns(random: Random, example: Example) -> Example:
    turns = int(random.integers(4))
    return _moved(example, lambda plane: np.ascontiguousarray(np.rot90(plane, turns)))


def mirror(random: Random, example: Example) -> Example:
    return _moved(example, lambda plane: cv2.flip(plane, 1)) if random.random() < 0.5 else example


def flips(random: Random, example: Example) -> Example:
    example = mirror(random, example)
    return _moved(example, lambda plane: cv2.flip(plane, 0)) if random.random() < 0.5 else example


def zoom(random: Random, example: Example) -> Example:
    return _warped(example, np.eye(2) * paint.log_uniform(random, 1 / 1.15, 1.15))


def tilt(random: Random, example: Example) -> Example:
    return _turned(example, random.uniform(-15, 15))


def rotation(random: Random, example: Example) -> Example:
    return _turned(example, random.uniform(0, 360))


def shift(random: Random, example: Example) -> Example:
    """A random crop of 85% to 100% of the side, enlarged to the frame."""
    scale = 1 / random.uniform(0.85, 1)
    return _warped(example, np.eye(2) * scale, random.uniform(-0.5, 0.5, 2) * (scale - 1))


def shear(random: Random, example: Example) -> Example:
    linear = np.array([[1, np.tan(np.radians(random.uniform(-10, 10)))], [0, 1]])
    return _warped(example, linear if random.random() < 0.5 else linear.T)


def noise(random: Random, example: Example) -> Example:
    return _repainted(example, paint.grain(random, example.pixels, random.uniform(0, 6)))


def blur(random: Random, example: Example) -> Example:
    """Half of the time, since small lesions must also be seen sharp."""
    if random.random() < 0.5:
        return example
    sigma = random.uniform(0.4, 0.4 + example.size / 300)
    pixels = paint.blur(cv2.copyTo(example.pixels, example.inside), sigma)
    weight = cv2.merge([paint.blur(example.inside, sigma)] * 3)  # keeps the surround from dimming the rim
    return _repainted(example, cv2.divide(pixels, weight, scale=255))


def brightness(random: Random, example: Example) -> Example:
    return _repainted(
        example, cv2.convertScaleAbs(example.pixels, alpha=paint.log_uniform(random, 0.8, 1.25))
    )


def other_camera(random: Random, example: Example) -> Example:
    return _repainted(example, camera.other_camera(random, example).pixels)


AUGMENTATIONS: dict[str, Callable[[Random, Example], Example]] = {
    change.__name__: change
    for change in (
        quarter_turns,
        flips,
        mirror,
        zoom,
        tilt,
        rotation,
        shift,
        shear,
        noise,
        blur,
        brightness,
        other_camera,
    )
}
