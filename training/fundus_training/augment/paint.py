"""Brushes that the augmentations share."""

from functools import cache

import cv2
import numpy as np

from fundus_runtime.filters import blur as blur
from fundus_training.example import Random


def log_uniform(random: Random, low: float, high: float) -> float:
    return float(np.exp(random.uniform(np.log(low), np.log(high))))


def clouds(random: Random, size: int, cells: int) -> np.ndarray:
    """Smooth noise with a deviation of about one."""
    return cv2.resize(
        random.standard_normal((cells, cells), np.float32), (size, size), interpolation=cv2.INTER_CUBIC
    )


def distance(size: int, x: float = 0.0, y: float = 0.0) -> np.ndarray:
    """Each pixel's distance from a point, where the frame runs from -1 to 1."""
    axis = np.linspace(-1, 1, size, dtype=np.float32)
    return np.sqrt((axis - np.float32(x)) ** 2 + (axis[:, None] - np.float32(y)) ** 2)


@cache
def round_field(size: int) -> np.ndarray:
    return (distance(size) <= 0.975).astype(np.uint8) * np.uint8(255)


def mix(under: np.ndarray, over: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    """`over`, a picture or one colour, laid on `under`."""
    if over.ndim == 1:
        over = cv2.add(np.zeros_like(under), (*map(float, over), 0.0))
    alpha = np.clip(alpha, 0, 1).astype(np.float32)
    return cv2.blendLinear(over, under, alpha, 1 - alpha)


def grain(random: Random, pixels: np.ndarray, deviation: float) -> np.ndarray:
    size = len(pixels)
    y, x = random.integers(0, size, 2)
    return cv2.addWeighted(
        pixels, 1, _noise(size)[y : y + size, x : x + size], deviation / 32, -4 * deviation
    )


@cache
def _noise(size: int) -> np.ndarray:
    """Bytes around 128, with a deviation of 32, partly shared by the channels as a sensor's are."""
    random = np.random.default_rng(0)
    noise = 0.8 * random.standard_normal((2 * size, 2 * size, 1)) + 0.6 * random.standard_normal(
        (2 * size, 2 * size, 3)
    )
    return np.clip(128.5 + 32 * noise, 0, 255).astype(np.uint8)


def recompress(random: Random, pixels: np.ndarray) -> np.ndarray:
    encoded = cv2.imencode(".jpg", pixels, (cv2.IMWRITE_JPEG_QUALITY, int(random.integers(55, 96))))[1]
    return np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
