"""Ungradable photographs, made from gradable ones. Each is clearly worse than `camera` ever makes one."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from fundus_training.augment.paint import blur, clouds, distance, grain, log_uniform, mix, recompress
from fundus_training.example import Example, Random


def out_of_focus(random: Random, example: Example) -> Example:
    sigma = log_uniform(random, 0.0042, 0.03) * example.size
    kind = random.random()
    if kind < 0.2:  # a shaking hand
        length = int(min(5 * sigma, example.size / 6)) | 1
        x, y = np.cos(angle := random.uniform(0, np.pi)) * length / 2, np.sin(angle) * length / 2
        ends = [(round(length // 2 + side * x), round(length // 2 + side * y)) for side in (-1, 1)]
        kernel = cv2.line(np.zeros((length, length), np.float32), ends[0], ends[1], (1,))
        pixels = cv2.filter2D(example.pixels, -1, kernel / kernel.sum())
    elif kind < 0.35:  # a thumbnail, enlarged
        side = max(8, int(example.size / sigma / 2.2))
        small = cv2.resize(example.pixels, (side, side), interpolation=cv2.INTER_AREA)
        pixels = cv2.resize(small, (example.size,) * 2, interpolation=int(random.integers(3)))
    else:
        pixels = blur(example.pixels, sigma)
    return example.painted(grain(random, pixels, random.uniform(0, 3)) if random.random() < 0.4 else pixels)


def too_dark(random: Random, example: Example) -> Example:
    gain = min(0.4, random.uniform(4, 27) / max(1, example.colour().max()))
    pixels = cv2.convertScaleAbs(example.pixels, alpha=gain)
    pixels = grain(random, pixels, random.uniform(0.5, 4)) if random.random() < 0.5 else pixels
    return example.painted(recompress(random, pixels) if random.random() < 0.5 else pixels)


def glare(random: Random, example: Example) -> Example:
    kind, green = random.random(), max(1.0, float(example.colour()[1]))
    if kind < 0.25:  # overexposed
        lift = random.uniform(0, 140) * (random.random() < 0.5)
        gain = max(1.0, (random.uniform(215, 400) - lift) / green)
        return example.painted(cv2.convertScaleAbs(example.pixels, alpha=gain, beta=lift))
    white = 255 - random.uniform(0, 25, 3) * (random.random() < 0.6)
    if kind < 0.35:  # washed out
        return example.painted(
            mix(example.pixels, white, np.full(example.inside.shape, random.uniform(0.72, 0.95)))
        )
    reach = random.uniform(0.42, 1.0)
    away = distance(example.size, *random.uniform(-0.6, 0.6, 2) * reach) / reach
    away *= 1 + random.uniform(0, 0.12) * clouds(random, example.size, 4)
    if kind < 0.65:  # stray light adds up
        light = np.exp(-(away**2)) * random.uniform(0.9, 2)
        return example.painted(example.pixels + light[..., None] * white.astype(np.float32))
    return example.painted(mix(example.pixels, white, 0.5 + (1 - away) / log_uniform(random, 0.02, 0.9)))


def covered(random: Random, example: Example) -> Example:
    """An eyelid, a finger or the pupil's shadow over 30% to 80% of the field."""
    size = example.size
    angle = random.integers(4) * np.pi / 2 + random.normal(0, 0.5) * (random.random() < 0.6)
    far = 30.0 if random.random() < 0.4 else random.uniform(0.3, 2.5)
    depth = distance(size, far * np.cos(angle), far * np.sin(angle)) * random.choice((-1, 1))
    depth = depth + random.uniform(0, 0.06) * (random.random() < 0.5) * clouds(random, size, 6)
    within = depth[::4, ::4][example.inside[::4, ::4] > 0]
    edge = np.quantile(within, random.uniform(0.3, 0.8)) if within.size else 0
    alpha = 0.5 + (edge - depth) / log_uniform(random, 0.005, 0.3)
    kind = random.random()
    if kind < 0.15:  # the field finder took the shadow for the edge of the field
        return replace(example, inside=cv2.copyTo(example.inside, (alpha < 0.5).view(np.uint8)))
    skin = np.array([225, 160, 130]) * random.uniform(0.15, 1) * random.uniform(0.85, 1.1, 3)
    colour = random.uniform(0, 14) * random.uniform(0.5, 1, 3) if kind < 0.65 else skin
    colour = np.full(3, random.uniform(20, 200)) if kind > 0.93 else colour
    return example.painted(grain(random, mix(example.pixels, colour, alpha), random.uniform(0, 1.5)))


DEFECTS: dict[str, Callable[[Random, Example], Example]] = {
    "out_of_focus": out_of_focus,
    "too_dark": too_dark,
    "glare": glare,
    "covered": covered,
}


def shadow_at(random: Random, example: Example, x: float, y: float) -> Example:
    """A small pupil's shadow. Only the lens's own stray light is left in it, so it is black or blue-grey."""
    stray = (
        np.array([0.55, 0.8, 0.85])
        * random.uniform(0.8, 1.2, 3)
        * random.uniform(0, 0.6)
        * example.colour().max()
    )
    alpha = _patch(random, example.size, x, y) * random.uniform(0.9, 1)
    return example.painted(grain(random, mix(example.pixels, stray, alpha), random.uniform(0, 1)))


def flare_at(random: Random, example: Example, x: float, y: float) -> Example:
    light = np.array([random.uniform(0.65, 1), 1, random.uniform(0.6, 1)]) * random.uniform(190, 255)
    return example.painted(
        mix(example.pixels, light, _patch(random, example.size, x, y) * random.uniform(0.85, 1))
    )


def _patch(random: Random, size: int, x: float, y: float) -> np.ndarray:
    """1 over at least the macula, fading to 0 round it."""
    away = distance(size, x, y) * (1 + random.uniform(0, 0.15) * clouds(random, size, 4))
    fade = np.clip((away - random.uniform(0.17, 0.45)) / random.uniform(0.15, 0.55), 0, 1)
    return 1 - fade**2 * (3 - 2 * fade)


def haze(random: Random, example: Example) -> Example:
    """A cloudy lens: unlike defocus, it scatters light, so it also takes away contrast and colour."""
    colour = example.colour()
    tint = (
        np.array([1, random.uniform(0.7, 0.97), random.uniform(0.35, 0.9)])
        * colour.max()
        * random.uniform(0.8, 1.2)
    )
    scattered = mix(
        blur(example.pixels, 0.08 * example.size),
        tint,
        np.full(example.inside.shape, random.uniform(0.3, 0.8)),
    )
    direct = blur(example.pixels, random.uniform(0.001, 0.006) * example.size)
    veil = random.uniform(0.58, 0.9) + 0.06 * clouds(random, example.size, 4)
    return example.painted(grain(random, mix(direct, scattered, veil), random.uniform(0.3, 1.5)))
