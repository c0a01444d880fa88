"""Batches of patches, half of them lesions, for pre-training the convolutions."""

from collections.abc import Sequence

import cv2
import numpy as np

from fundus_training.augment.paint import log_uniform
from fundus_training.example import Random
from fundus_training.methods.heads.patches.choice import Cells
from fundus_training.methods.heads.patches.network import PATCH
from fundus_training.methods.heads.patches.photographs import Photograph
from fundus_training.methods.parts.augmentations import AUGMENTATIONS

_MARGIN = 10  # about a patch, so that turning it leaves no corner empty
_JITTER = 3
_PAINTED = 0.25  # of lesions, where there are real ones too
# What a spot does to red, green and blue: blood absorbs green most, and an exudate is yellow.
_BLOOD, _EXUDATE = np.array([-0.5, -1, -0.8]), np.array([0.6, 1, 0.4])


class Crops:
    def __init__(self, chosen: Sequence[tuple[Photograph, Cells]], augment: Sequence[str]) -> None:
        self._augment = [AUGMENTATIONS[name] for name in augment]
        self._classes = [[(one, cells[k]) for one, cells in chosen if len(cells[k])] for k in (0, 1)]
        # Even in a diseased eye, most patches are background.
        self._classes[0] = self._classes[0] or [(one, np.flatnonzero(one.inside)) for one, _ in chosen]

    def batch(self, random: Random, count: int) -> tuple[np.ndarray, np.ndarray]:
        labels = ((np.arange(count) + random.integers(2)) % 2).astype(np.int32)
        return np.stack([self._patch(random, label) for label in labels]).astype(np.float32), labels

    def _patch(self, random: Random, lesion: int) -> np.ndarray:
        painted = lesion and (not self._classes[1] or random.random() < _PAINTED)
        source = self._classes[0 if painted else lesion]
        photograph, cells = source[random.integers(len(source))]
        shift = random.integers(-_JITTER, _JITTER + 1, 2)
        example = photograph.crop(int(cells[random.integers(len(cells))]), PATCH + 2 * _MARGIN, shift)
        for change in self._augment:
            example = change(random, example)
        patch = example.pixels[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        return _spotted(random, patch) if painted else patch


def _spotted(random: Random, patch: np.ndarray) -> np.ndarray:
    """With a few dark or bright spots near its centre. They start the learning where no lesion is drawn."""
    spots: np.ndarray = np.zeros((PATCH, PATCH), np.float32)
    for _ in range(random.integers(1, 4)):
        x, y = (PATCH / 2 + random.uniform(-7, 7, 2)).tolist()
        width = log_uniform(random, 2.5, 16)
        cv2.ellipse(
            spots, ((x, y), (width, width * random.uniform(0.6, 1)), random.uniform(0, 180)), (1,), -1
        )
    spots = cv2.GaussianBlur(spots, (0, 0), random.uniform(0.6, 1.2))
    tint = (_BLOOD if random.random() < 0.75 else _EXUDATE) + random.normal(0, 0.1, 3)
    # As strong as the vessels about it, whatever the filters did to the contrast.
    contrast = np.abs(np.diff(patch[::3, ::3, 1].astype(np.float32))).mean()
    return np.clip(patch + spots[..., None] * tint * (6 + contrast) * random.uniform(2, 5), 0, 255)
