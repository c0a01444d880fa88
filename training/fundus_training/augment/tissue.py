"""Drawn tissue that is no retina, as an endoscope, an otoscope or a dermatoscope would show it."""

import cv2
import numpy as np

from fundus_training.augment.paint import blur, clouds, distance, log_uniform, mix
from fundus_training.example import Random

_COLOURS = np.array(
    [[215, 120, 105], [200, 95, 60], [225, 170, 150], [170, 70, 55], [205, 150, 165], [190, 130, 85]]
)


def tissue(random: Random, size: int, ground: np.ndarray | None = None) -> np.ndarray:
    """`ground` is a picture to draw on, such as a retina whose disc and vessels were wiped away."""
    if ground is None:
        colour = (
            _COLOURS[random.integers(len(_COLOURS))] * random.uniform(0.6, 1.15) * random.normal(1, 0.06, 3)
        )
        ground = cv2.add(np.zeros((size, size, 3), np.uint8), (*colour.tolist(), 0.0))
    shade = 1 + log_uniform(random, 0.02, 0.2) * _mottle(random, size)
    if random.random() < 0.5:
        shade *= _folds(random, size)
    pixels = cv2.convertScaleAbs(ground * np.maximum(shade, 0)[..., None])
    for chance, paint in ((0.5, _capillaries), (0.5, _blotch), (0.25, _blotch), (0.2, _hairs), (0.5, _wet)):
        pixels = paint(random, pixels) if random.random() < chance else pixels
    return pixels


def _mottle(random: Random, size: int) -> np.ndarray:
    """Noise at several scales, with a deviation of about one."""
    roughness = random.uniform(0.25, 0.8)
    return np.add.reduce(
        [roughness**n * clouds(random, size, 4 * 3**n) for n in range(4)], axis=0, dtype=np.float32
    )


def _folds(random: Random, size: int) -> np.ndarray:
    """Ridges round an opening, which is dark if it is in view."""
    away = distance(size, *random.normal(0, 0.7, 2)) + random.uniform(0.02, 0.15) * clouds(random, size, 5)
    ridges = (away * random.uniform(1.5, 7)) % 1
    light = 1 - random.uniform(0.1, 0.6) * blur(ridges, log_uniform(random, 1, 12))
    return light * np.clip(away / random.uniform(0.05, 0.9), 0.1, 1)


def _capillaries(random: Random, pixels: np.ndarray) -> np.ndarray:
    """A net of loops. A retina's vessels are a tree from one root."""
    size = len(pixels)
    field = clouds(random, size, int(random.integers(6, 28))) + 0.25 * clouds(random, size, 48)
    lines = np.exp(-((field / random.uniform(0.04, 0.16)) ** 2)) * np.clip(
        0.5 + clouds(random, size, 7), 0, 1
    )
    return mix(pixels, np.array([150, 35, 35]) * random.uniform(0.6, 1.2), lines * random.uniform(0.2, 0.8))


def _blotch(random: Random, pixels: np.ndarray) -> np.ndarray:
    """A mole, an ulcer, a polyp or blood."""
    size = len(pixels)
    away = distance(size, *random.normal(0, 0.3, 2)) / log_uniform(random, 0.1, 0.7)
    edge = (1 - away + random.uniform(0.05, 0.35) * _mottle(random, size)) * log_uniform(random, 1.5, 15)
    colour = random.choice(
        np.array([[90, 50, 35], [45, 28, 25], [235, 215, 170], [150, 25, 25], [215, 185, 70]])
    )
    alpha = np.clip(edge, 0, 1) * (
        0.75 + random.uniform(0, 0.25) * clouds(random, size, int(random.integers(8, 70)))
    )
    return mix(pixels, colour * random.uniform(0.8, 1.2), alpha)


def _hairs(random: Random, pixels: np.ndarray) -> np.ndarray:
    size, pixels = len(pixels), pixels.copy()
    colour = (np.array([70, 45, 35]) * random.uniform(0.3, 1.8)).tolist()
    for _ in range(int(log_uniform(random, 2, 40))):
        x, y, across, down = (int(value * size) for value in random.uniform(0.05, 1, 4))
        start = random.uniform(0, 360)
        cv2.ellipse(
            pixels, (x, y), (across, down // 2), start, 0, random.uniform(20, 100), colour, 1, cv2.LINE_AA
        )
    return pixels


def _wet(random: Random, pixels: np.ndarray) -> np.ndarray:
    """Highlights, in clusters."""
    size = len(pixels)
    peaks = clouds(random, size, int(random.integers(25, 110))) + 0.7 * clouds(random, size, 6)
    return mix(pixels, np.array([250, 245, 245]), (peaks - random.uniform(2.2, 3.4)) * 4)
