"""Pictures that are no retina, made to look as much like one as a careless photograph might."""

from collections.abc import Sequence
from functools import cache
from importlib.resources import files
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.photograph import find_photographs, open_photograph
from fundus_training.augment.camera import outline
from fundus_training.augment.paint import blur, clouds, distance, grain, log_uniform, mix, recompress
from fundus_training.augment.tissue import tissue
from fundus_training.example import Example, Random

_PACKAGED = {
    ("skimage", "data"): "astronaut.png brick.png camera.png cell.png chelsea.png coffee.png coins.png "
    "color.png grass.png gravel.png hubble_deep_field.jpg ihc.png moon.png motorcycle_left.png page.png "
    "rocket.jpg phantom.png logo.png",
    ("sklearn", "datasets/images"): "china.jpg flower.jpg",
}


def find_pictures(folders: Sequence[Path] = ()) -> list[Path]:
    """The everyday pictures that scikit-image and scikit-learn ship, and those in `folders`."""
    packaged = [
        Path(str(files(package) / folder / name))
        for (package, folder), names in _PACKAGED.items()
        for name in names.split()
    ]
    return packaged + [Path(path) for path in find_photographs(folders)]


def not_a_retina(random: Random, pictures: Sequence[Path], size: int) -> Example:
    kind = random.random()
    if kind < 0.45:
        pixels = _crop(random, _picture(pictures[int(random.integers(len(pictures)))]), size)
    else:
        draw = _pattern if kind < 0.49 else _outer_eye if kind < 0.59 else _glow if kind < 0.68 else tissue
        pixels = draw(random, size)
    if kind < 0.59 and random.random() < 0.55:
        pixels = _tint(random, pixels)
    if random.random() < 0.4:
        pixels = mix(pixels, np.zeros(3), distance(size) ** 2 * random.uniform(0.2, 0.8))
    pixels = blur(pixels, log_uniform(random, 0.5, size / 90)) if random.random() < 0.3 else pixels
    pixels = grain(random, pixels, random.uniform(0.5, 6)) if random.random() < 0.4 else pixels
    pixels = recompress(random, pixels) if random.random() < 0.4 else pixels
    inside = outline(random, size)
    if random.random() < 0.3:  # no lens: a rectangle
        margin = int(size * random.choice((0, 0.125, 0.167, 0.22)))
        inside = np.zeros_like(inside)
        inside[margin : size - margin] = 255
        inside = inside if random.random() < 0.7 else inside.T.copy()
    return Example(pixels, inside, {"retina": 0.0, "vessels": 0.0}, {"disc": None})


@cache
def _picture(path: Path) -> np.ndarray:
    photograph = open_photograph(path)
    pixels = photograph.decode(min(1, 720 / min(photograph.size)))
    scale = min(1, 720 / min(pixels.shape[:2]))
    return cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)


def _crop(random: Random, picture: np.ndarray, size: int) -> np.ndarray:
    height, width = picture.shape[:2]
    side = int(min(height, width) * min(1, log_uniform(random, 0.2, 1.4)))
    y, x = random.integers(height - side + 1), random.integers(width - side + 1)
    pixels = cv2.resize(
        picture[y : y + side, x : x + side],
        (size, size),
        interpolation=cv2.INTER_AREA if side > 2 * size else cv2.INTER_LINEAR,
    )
    return np.ascontiguousarray(np.rot90(pixels, int(random.integers(4)))[:, :: random.choice((-1, 1))])


def _retinal_colour(random: Random) -> np.ndarray:
    green = random.uniform(0.2, 0.65)
    return np.array([1, green, green * random.uniform(0.1, 0.8)])


def _tint(random: Random, pixels: np.ndarray) -> np.ndarray:
    grey = random.choice((0, 1, random.random()))
    channels = (1 - grey) * np.eye(3) + grey / 3
    contrast = random.uniform(0.3, 1.3)
    colour = _retinal_colour(random)[:, None]
    lift = max(0, 1 - contrast) * random.uniform(60, 230)
    return cv2.transform(pixels, np.column_stack([colour * channels * contrast, colour * lift]))


def _glow(random: Random, size: int) -> np.ndarray:
    """A finger over the flash, or a red reflex from afar."""
    light = 1 - random.uniform(0, 0.8) * distance(size, *random.normal(0, 0.2, 2)) ** random.uniform(1, 3)
    light += (
        random.uniform(0, 0.06) * (random.random() < 0.5) * clouds(random, size, int(random.integers(3, 24)))
    )
    if random.random() < 0.3:
        spot = distance(size, *random.uniform(-0.6, 0.6, 2)) / random.uniform(0.08, 0.4)
        light += random.uniform(0.2, 0.8) * np.exp(-(spot**2))
    colour = (
        _retinal_colour(random)
        * (1, random.uniform(0.3, 0.9), random.uniform(0.3, 1))
        * random.uniform(110, 255)
    )
    return np.clip(light[..., None] * colour, 0, 255).astype(np.uint8)


def _outer_eye(random: Random, size: int) -> np.ndarray:
    skin = np.array([235, 175, 145]) * random.uniform(0.35, 1.05)
    pixels = np.clip((1 + 0.05 * clouds(random, size, 12))[..., None] * skin, 0, 255).astype(np.uint8)
    x, y = random.normal(0, 0.12, 2)
    iris = random.uniform(0.25, 0.8)
    eye = mix(pixels, np.array([235, 225, 220]) * random.uniform(0.7, 1.05), np.ones((size, size)))
    colour = random.choice(
        np.array([[95, 55, 25], [50, 30, 20], [80, 110, 140], [100, 110, 70], [150, 90, 35]])
    )
    away = distance(size, x, y)
    eye = mix(eye, colour * random.uniform(0.7, 1.3), (iris - away) * 40)
    middle = (np.array([x, y]) + 1) * size / 2
    for angle in random.uniform(0, 2 * np.pi, int(random.integers(0, 120))):
        end = middle + np.array([np.cos(angle), np.sin(angle)]) * iris * size / 2 * random.uniform(0.7, 1)
        cv2.line(
            eye, _point(middle), _point(end), (colour * random.uniform(0.5, 1.6)).tolist(), 1, cv2.LINE_AA
        )
    pupil = _retinal_colour(random) * 220 if random.random() < 0.3 else np.full(3, 8)
    eye = mix(eye, pupil, (iris * random.uniform(0.25, 0.7) - away) * 60)
    cv2.circle(
        eye, _point(middle + random.normal(0, iris * size / 10, 2)), int(size * iris / 18) + 1, (255,) * 3, -1
    )
    opening = iris * random.uniform(0.7, 1.3)
    lids = np.maximum(distance(size, x, y + 3 * iris - opening), distance(size, x, y - 3 * iris + opening))
    pixels = mix(pixels, eye, (3 * iris - lids) * 40)
    rows, columns = np.nonzero(np.abs(lids - 3 * iris) < 0.01)
    for index in random.integers(0, len(rows), int(random.integers(0, 90))) if len(rows) else ():
        root = np.array([columns[index], rows[index]])
        tip = root + (root - middle) * random.uniform(0.1, 0.3) + random.normal(0, size / 80, 2)
        cv2.line(pixels, _point(root), _point(tip), (25, 18, 15), 1 + size // 400, cv2.LINE_AA)
    return pixels


def _pattern(random: Random, size: int) -> np.ndarray:
    """Noise, stripes or blots."""
    cells = int(log_uniform(random, 3, size))
    planes = np.dstack([clouds(random, size, cells) for _ in range(3)])
    if random.random() < 0.3:
        planes = (
            planes * 0.2 + np.sin(distance(size, *random.normal(0, 3, 2)) * random.uniform(8, 80))[..., None]
        )
    return np.clip(random.uniform(60, 200, 3) + planes * random.uniform(5, 80), 0, 255).astype(np.uint8)


def _point(xy: np.ndarray) -> tuple[int, int]:
    return int(xy[0]), int(xy[1])
