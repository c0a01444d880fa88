"""The same eye as another camera would have taken it."""

from dataclasses import replace

import cv2
import numpy as np

from fundus_training.augment.paint import blur, distance, grain, log_uniform, recompress, round_field
from fundus_training.example import Example, Random

_LEVELS = np.arange(256, dtype=np.float32)[:, None] / 255
# Mean field colours from orange through red to the grey-brown of a dark fundus.
_CAMERA_COLOURS = np.array(
    [
        [175, 85, 30],
        [190, 110, 60],
        [150, 50, 50],
        [100, 35, 40],
        [95, 70, 65],
        [120, 80, 45],
        [170, 115, 100],
    ],
    np.float32,
)


def warp(
    example: Example,
    size: int,
    *,
    zoom: float = 1.0,
    centre: tuple[float, float] = (0.0, 0.0),
    angle: float = 0.0,
    mirror: bool = False,
    stretch: float = 1.0,
    reflect: bool = False,
) -> Example:
    """Resample to `size` about `centre`, where the frame runs from -1 to 1. `reflect` fills past the edge."""
    step = example.size / size / zoom
    cos, sin = step * np.cos(np.radians(angle)), step * np.sin(np.radians(angle))
    linear = np.array([[cos, -sin], [sin, cos]]) * (stretch * (-1 if mirror else 1), 1 / stretch)
    shift = (np.array(centre) + 1) * example.size / 2 - 0.5 - linear @ np.full(2, (size - 1) / 2)
    matrix = np.column_stack([linear, shift])

    def move(plane: np.ndarray, interpolation: int) -> np.ndarray:
        border = cv2.BORDER_REFLECT if reflect else cv2.BORDER_CONSTANT
        return cv2.warpAffine(
            plane, matrix, (size, size), flags=interpolation | cv2.WARP_INVERSE_MAP, borderMode=border
        )

    pixels = cv2.GaussianBlur(example.pixels, (3, 3), 0.45 * step) if step > 1.3 else example.pixels
    masks = {
        name: mask if mask is None else move(mask, cv2.INTER_LINEAR) for name, mask in example.masks.items()
    }
    x, y = np.linalg.solve(linear / step, example.nasal or (0, 0))
    inside, nasal = move(example.inside, cv2.INTER_NEAREST), example.nasal and (float(x), float(y))
    return Example(move(pixels, cv2.INTER_LINEAR), inside, example.labels, masks, nasal)


def reframe(random: Random, example: Example, size: int) -> Example:
    """Turn, mirror and zoom a whole photograph, and give it another camera's outline."""
    if example.inside[0].mean() > 240:
        return reframe_crop(random, example, size)  # it fills its frame, so there is no outline to change
    zoom = 1 + abs(random.normal(0, 0.08)) if random.random() < 0.7 else 1.0
    x, y = random.uniform(-0.7, 0.7, 2) * (1 - 1 / zoom)
    angle = random.uniform(0, 360) if random.random() < 0.5 else random.normal(180 * random.integers(2), 8)
    cut = replace(example, inside=example.inside & outline(random, example.size))
    moved = warp(cut, size, zoom=zoom, centre=(x, y), angle=angle, mirror=random.random() < 0.5)
    return replace(moved, inside=moved.inside & round_field(size))


def reframe_crop(
    random: Random, example: Example, size: int, zoom: float = 1.0, centre: tuple[float, float] = (0, 0)
) -> Example:
    """Move a crop of the disc a little. It stays upright, since glaucoma thins the upper and lower rim."""
    if example.inside.mean() > 250:  # a blank line at the edge would be reflected into the picture
        trim = (slice(example.size // 100, -1 - example.size // 100),) * 2
        masks = {name: mask if mask is None else mask[trim] for name, mask in example.masks.items()}
        example = replace(example, pixels=example.pixels[trim], inside=example.inside[trim], masks=masks)
    zoom *= log_uniform(random, 0.82, 1.2)
    x, y = centre + random.normal(0, 0.06, 2) / zoom
    angle, stretch = random.normal(180 * (random.random() < 0.3), 12), log_uniform(random, 0.95, 1.05)
    return warp(
        example,
        size,
        zoom=zoom,
        centre=(x, y),
        angle=angle,
        mirror=random.random() < 0.5,
        stretch=stretch,
        reflect=True,
    )


def outline(random: Random, size: int) -> np.ndarray:
    """A round field, often cut at top and bottom by the sensor."""
    inside = round_field(size).copy()
    if random.random() < 0.3:
        top, bottom = (
            size * np.clip(random.uniform(0.02, 0.12) + random.normal(0, 0.01, 2), 0.01, 1)
        ).astype(int) + 1
        inside[:top] = inside[-bottom:] = 0
    return inside


def recolour(random: Random, example: Example) -> Example:
    """Another exposure, white balance and tone curve; often another camera's colour altogether."""
    colour = np.maximum(example.colour(), 8)
    target = colour.copy()
    if random.random() < 0.4:
        share = random.uniform(0.3, 1)
        target = colour ** (1 - share) * _CAMERA_COLOURS[random.integers(len(_CAMERA_COLOURS))] ** share
    target *= np.exp(random.normal(0, 0.16) + random.normal(0, 0.06, 3))
    target *= np.clip(target.max(), min(45, colour.max()), 225) / target.max()
    contrast = np.exp(random.normal(0, 0.14) + random.normal(0, 0.04, 3))
    # A channel with little light in it is lifted rather than amplified, as its noise would be too.
    gain = np.minimum(target / colour, 2)
    table = gain * colour * (_LEVELS * 255 / colour) ** contrast + (target - gain * colour)
    return example.painted(cv2.LUT(example.pixels, np.clip(table + 0.5, 0, 255).astype(np.uint8)[None]))


def relight(random: Random, example: Example) -> Example:
    """Uneven light, and at times the coloured crescent of a pupil's edge."""
    coarse = 32
    light = cv2.resize(
        random.normal(1, 0.1, (3, 3)).astype(np.float32), (coarse, coarse), interpolation=cv2.INTER_CUBIC
    )
    light *= 1 + random.normal(-0.08, 0.15) * (distance(coarse) ** 2 - 0.5)
    gain = cv2.resize(
        np.dstack([cv2.convertScaleAbs(np.maximum(light, 0), alpha=128)] * 3), (example.size,) * 2
    )
    pixels = cv2.multiply(example.pixels, gain, scale=1 / 128)
    if random.random() < 0.15:
        crescent = np.clip(distance(coarse, *random.normal(0, 0.2, 2)) - 0.75, 0, 0.4) ** 2 / 0.16
        glow = crescent[..., None] * random.uniform(20, 130) * random.uniform(0.4, 1, 3)
        pixels = cv2.add(pixels, cv2.resize(glow.astype(np.uint8), (example.size,) * 2))
    return example.painted(pixels)


def resharpen(random: Random, example: Example) -> Example:
    """Another lens, sensor and encoder."""
    pixels, choice = example.pixels, random.random()
    if choice < 0.35:
        amount = random.uniform(0.2, 1.2)
        pixels = cv2.addWeighted(pixels, 1 + amount, blur(pixels, 1.0), -amount, 0)
    elif choice < 0.5:
        pixels = blur(pixels, random.uniform(0.4, 0.4 + example.size / 700))
    if random.random() < 0.3:
        pixels = grain(random, pixels, random.uniform(0.5, 3.5))
    return example.painted(recompress(random, pixels) if random.random() < 0.15 else pixels)


def other_camera(random: Random, example: Example) -> Example:
    example = recolour(random, example) if random.random() < 0.9 else example
    example = relight(random, example) if random.random() < 0.5 else example
    return resharpen(random, example)
