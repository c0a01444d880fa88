"""Marks that cameras and their software leave on a good photograph. None of them is a sign of anything."""

import cv2
import numpy as np

from fundus_training.augment.paint import blur, log_uniform
from fundus_training.example import Example, Random

_FRAME = 448  # sizes below are pixels of a frame this wide
_SUBPIXEL = 4  # bits, for OpenCV's drawing


def dust(random: Random, example: Example) -> Example:
    """Specks near the sensor. They dim every colour alike, where blood takes mostly the green."""
    pixels, scale = example.pixels.copy(), example.size / _FRAME
    for _ in range(int(log_uniform(random, 1, 9))):
        radius = log_uniform(random, 0.7, 4.5) * scale
        patch, shape = _blot(random, pixels, _place(random, example.size), radius, random.uniform(1, 4))
        depth = random.uniform(0.1, 0.6) * min(1, 2.5 * scale / radius) * random.uniform(0.93, 1.07, 3)
        patch[:] = patch * (1 - shape[..., None] * depth)
    return example.painted(pixels)


def smudges(random: Random, example: Example) -> Example:
    """Dirt on the front lens, lit by the flash: pale spots, from pinpoints to soft discs."""
    pixels, scale, tint = example.pixels.copy(), example.size / _FRAME, _stray_light(random)
    for _ in range(int(log_uniform(random, 1, 12))):
        radius = log_uniform(random, 0.8, 30) * scale
        centre = _place(random, example.size, spread=0.25 if random.random() < 0.25 else 0.95)
        patch, shape = _blot(random, pixels, centre, radius, random.uniform(1, 5))
        light = log_uniform(random, 12, 160) * min(1, 3 * scale / radius) ** 0.6
        patch[:] = np.minimum(patch + shape[..., None] * tint * light, 255)
    return example.painted(pixels)


def reflections(random: Random, example: Example) -> Example:
    """A lamp, a window or the flash's own ring, mirrored in both faces of a lens."""
    size, scale = example.size, example.size / _FRAME
    light = np.zeros_like(example.pixels)
    for _ in range(int(random.integers(1, 5))):
        colour = (_stray_light(random) * log_uniform(random, 25, 255)).tolist()
        centre, extent = (
            _place(random, size, spread=random.uniform(0.1, 0.9)),
            log_uniform(random, 4, 28) * scale,
        )
        strokes, width = _reflected_shape(random), max(1, round(log_uniform(random, 0.08, 0.4) * extent))
        turn = np.exp(1j * random.uniform(0, 2 * np.pi))
        twin = size - centre + random.normal(0, size / 20, 2)
        for (x, y), side in [(centre, 1), (twin, -1)][: int(random.integers(1, 3))]:
            lines = [(stroke * side * turn * extent + complex(x, y)) * 2**_SUBPIXEL for stroke in strokes]
            points = [np.column_stack([line.real, line.imag]).astype(np.int32) for line in lines]
            cv2.polylines(light, points, False, colour, width, cv2.LINE_AA, _SUBPIXEL)
    return example.painted(cv2.add(example.pixels, blur(light, log_uniform(random, 0.5, 3) * scale)))


def lint(random: Random, example: Example) -> Example:
    """Dust and fibres on a hand-held lens, which glitter in the lamp, often thickest at one side."""
    size, light = example.size, np.zeros_like(example.pixels)
    heart, spread = _place(random, size), log_uniform(random, 0.08, 0.5) * size
    for _ in range(int(log_uniform(random, 15, 220))):
        start = heart + random.normal(0, spread, 2) if random.random() < 0.6 else _place(random, size)
        reach = (3 if random.random() < 0.08 else 0.3) * size / _FRAME
        thread = (start + random.normal(0, reach, (4, 2)).cumsum(axis=0)) * 2**_SUBPIXEL
        colour = (_stray_light(random) * log_uniform(random, 30, 255)).tolist()
        cv2.polylines(light, [thread.astype(np.int32)], False, colour, 1, cv2.LINE_AA, _SUBPIXEL)
    return example.painted(cv2.add(example.pixels, blur(light, random.uniform(0.4, 0.9) * size / _FRAME)))


def behind_lens(random: Random, example: Example) -> Example:
    """As a phone sees it through a lens: dim and veiled, with lint, reflections and colour noise."""
    size = example.size
    tone = random.uniform(0.5, 0.9) * np.array([random.uniform(0.65, 1), 1, random.uniform(0.5, 1)])
    veil = random.random((4, 4, 1)) ** 2 * _stray_light(random) * random.uniform(10, 70)
    noise = random.normal(0, random.uniform(1, 5), (int(size / random.uniform(1.5, 4)),) * 2 + (3,))
    stray = sum(cv2.resize(one.astype(np.float32), (size, size)) for one in (veil, noise))
    example = example.painted(
        np.clip(example.pixels * tone.astype(np.float32) + stray, 0, 255).astype(np.uint8)
    )
    for mark in (lint, reflections, reflections):
        example = mark(random, example) if random.random() < 0.8 else example
    return example


def equalise(random: Random, example: Example) -> Example:
    """CLAHE on lightness, as many viewers and exports apply it."""
    lab = cv2.cvtColor(cv2.copyTo(example.pixels, example.inside), cv2.COLOR_RGB2YCrCb)
    tiles = int(random.integers(4, 13))
    lab[..., 0] = cv2.createCLAHE(random.uniform(1, 3.5), (tiles, tiles)).apply(lab[..., 0])
    return example.painted(cv2.cvtColor(lab, cv2.COLOR_YCrCb2RGB))


def shrink(random: Random, example: Example, least: float = 0.62, most: float = 0.95) -> Example:
    """A small copy, enlarged again."""
    side = round(example.size * random.uniform(least, most))
    kind = cv2.INTER_AREA if random.random() < 0.6 else cv2.INTER_LINEAR
    small = cv2.resize(example.pixels, (side, side), interpolation=kind)
    return example.painted(cv2.resize(small, (example.size,) * 2))


def soften(random: Random, example: Example) -> Example:
    """A blur that still leaves a haemorrhage visible."""
    return example.painted(blur(example.pixels, random.uniform(0.6, 1.3) * example.size / _FRAME))


def with_artefacts(random: Random, example: Example) -> Example:
    for chance, mark in ((0.4, dust), (0.22, smudges), (0.12, reflections), (0.07, equalise), (0.12, shrink)):
        example = mark(random, example) if random.random() < chance else example
    return example


def _place(random: Random, size: int, spread: float = 0.95) -> np.ndarray:
    angle, reach = random.uniform(0, 2 * np.pi), spread * np.sqrt(random.random())
    return (1 + reach * np.array([np.cos(angle), np.sin(angle)])) * size / 2


def _stray_light(random: Random) -> np.ndarray:
    """White, bluish or greenish. Exudates are yellow."""
    return np.array([random.uniform(0.45, 1), random.uniform(0.75, 1), random.uniform(0.75, 1)])


def _blot(
    random: Random, pixels: np.ndarray, centre: np.ndarray, radius: float, hardness: float
) -> tuple[np.ndarray, np.ndarray]:
    """A view of the pixels round `centre`, and an oval on it that is 1 in its middle."""
    low, high = (np.clip(centre + side * (3 * radius + 1), 0, len(pixels)).astype(int) for side in (-1, 1))
    rows, columns = np.ogrid[low[1] : high[1], low[0] : high[0]]
    offsets = (columns - centre[0] + 1j * (rows - centre[1])) * np.exp(1j * random.uniform(0, np.pi)) / radius
    stretch = log_uniform(random, 1, 1.6)
    shape = np.exp(-(((offsets.real / stretch) ** 2 + (offsets.imag * stretch) ** 2) ** hardness))
    return pixels[low[1] : high[1], low[0] : high[0]], shape


def _reflected_shape(random: Random) -> list[np.ndarray]:
    """Strokes of points x + iy, about a unit from the origin: a point, a tube, an arc or ring, or panes."""
    kind = random.random()
    if kind < 0.25:
        return [np.array([0, 0.05])]
    if kind < 0.5:
        return [np.array([-1, 1]) + 0.5j * row for row in range(int(random.integers(1, 3)))]
    if kind < 0.78:
        return [
            np.exp(1j * np.linspace(0, min(2 * np.pi, random.uniform(1, 9)), 16)) * random.uniform(0.4, 1.5)
        ]
    return [
        np.array([0, 0.45j]) + 0.55 * x + 0.9j * y
        for x in (-1, 0)
        for y in range(-1, int(random.integers(1, 3)))
    ]
