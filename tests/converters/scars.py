"""Copies of the CC0 retina with a painted scar or blot, and tiny models with weights set to see them."""

from functools import cache

import cv2
import numpy as np

from fundus_runtime.builtin import SAMPLE_PHOTOGRAPH
from fundus_runtime.data import Case

WIDTH, HEIGHT = 512, 400
# In RGB. No part of the retina has as much blue as the scar, or as much green over its red as the blot.
COLOURS = {"scar": (240, 230, 230), "blot": (30, 170, 40)}
# A kernel of RGB bytes by (scar, blot), and its bias, that is positive only on each mark.
MARKS = np.float32([[0, -1], [0, 1], [1, 0]]) / 16, np.float32([-160, -50]) / 16


@cache
def _retina():
    small = cv2.resize(cv2.imread(str(SAMPLE_PHOTOGRAPH)), (HEIGHT, HEIGHT), interpolation=cv2.INTER_AREA)
    return np.pad(small[..., ::-1], ((0, 0), ((WIDTH - HEIGHT) // 2,) * 2, (0, 0)))


def photograph(seed, mark=None):
    """RGB pixels, and where the mark is."""
    random = np.random.default_rng(seed)
    pixels = (_retina()[:, :: random.choice((-1, 1))] * random.uniform(0.85, 1, 3)).astype(np.uint8)
    drawn = np.zeros((HEIGHT, WIDTH), np.uint8)
    if mark in COLOURS:
        centre = random.integers((230, 150), (280, 250)).tolist()
        cv2.circle(drawn, centre, int(random.integers(36, 48)), 255, cv2.FILLED)
        pixels[drawn > 0] = COLOURS[mark]
    return pixels, drawn > 0


def write_cases(folder, count, classes=("healthy", "scar")):
    """Class folders, and their cases."""
    cases = []
    for seed in range(count):
        name = classes[seed % len(classes)]
        path = folder / name / f"{seed}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(str(path), photograph(seed, name)[0][..., ::-1])
        labels = {other: other == name for other in classes[1:]}
        cases.append(Case(path, path.name, "scars", f"p{seed}", labels, normal=name == classes[0]))
    return cases


def draw(random, size=32):
    pixels = photograph(int(random.integers(16)), random.choice([None, *COLOURS]))[0]
    small = cv2.resize(pixels, (size, size), interpolation=cv2.INTER_AREA)
    return (small * random.uniform(0.4, 1, 3)).astype(np.uint8)


def scar_network(keras, gain=1.0):
    """A model to the bundle's own contract, with a score and a mask for the scar."""
    pixels = keras.Input((32, 32, 3))
    marks, head = keras.layers.Conv2D(2, 1, activation="relu"), keras.layers.Conv2D(1, 1)
    maps = head(marks(pixels))
    marks.set_weights([MARKS[0][None, None], MARKS[1]])
    head.set_weights([np.float32([2 * gain, 0]).reshape(1, 1, 2, 1), np.float32([-3])])
    return keras.Model(pixels, {"scores": keras.layers.GlobalMaxPooling2D()(maps), "masks": maps})
