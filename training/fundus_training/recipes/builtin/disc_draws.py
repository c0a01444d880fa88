"""What the built-in disc network sees: given crops, and crops cut from whole photographs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_training.augment.camera import other_camera, reframe_crop, warp
from fundus_training.augment.not_retinas import not_a_retina
from fundus_training.augment.paint import log_uniform
from fundus_training.example import Draw, Example, Random
from fundus_training.recipes.builtin.cups import CUPS, cup_within
from fundus_training.recipes.builtin.labels import is_clear
from fundus_training.recipes.builtin.library import Library
from fundus_training.recipes.builtin.relabelling import disc_circle, spoil
from fundus_training.recipes.builtin.sets import key
from fundus_training.samplers import Sampler, mixture


def disc_draw(library: Library, pictures: Sequence[Path], disc_crop: float) -> Draw:
    return _Discs(library, pictures, disc_crop).draw()


class _Discs:
    def __init__(self, library: Library, pictures: Sequence[Path], disc_crop: float) -> None:
        self._library, self._pictures, self._crop = library, pictures, disc_crop
        crops = [case for case in library.cases if case.view == "disc"]
        self._outlined_crops = Sampler([case for case in crops if case.masks])
        self._crops = Sampler([case for case in crops if not case.masks])
        self._outlined = Sampler(library.where(lambda case: case.masks.get("disc")))
        found = library.where(lambda case: library.disc(case) and case.source != "aptos")
        self._found = Sampler(found, [7 if case.labels.get("glaucoma") else 1 for case in found])
        self._clear = Sampler([case for case in found if is_clear(case)])
        self._cupped = Sampler(
            library.where(lambda c: key(c) in CUPS and (library.disc(c) or c.masks.get("disc")))
        )

    def draw(self) -> Draw:
        shares: list[tuple[float, Draw, object]] = [
            (20, partial(self._given, self._outlined_crops), self._outlined_crops),
            (16, partial(self._given, self._crops), self._crops),
            (6, lambda random, size: self._cut(random, self._outlined, size), self._outlined),
            (9, lambda random, size: self._cut(random, self._cupped, size), self._cupped),
            (40, lambda random, size: self._cut(random, self._found, size), self._found),
            (6, self._spoiled, self._clear),
            (2, self._elsewhere, self._clear),
            (5, self._not_a_retina, True),
        ]
        return mixture([(share, draw) for share, draw, possible in shares if possible])

    def _given(self, sampler: Sampler[Case], random: Random, size: int) -> Example:
        example = reframe_crop(random, self._library.load(sampler(random)), size, zoom=0.95)
        example = self._without_echoes(example) if example.masks.get("disc") is not None else example
        if random.random() < 0.35:  # as coarse as a small photograph's: sharpness must not mean glaucoma
            side = int(log_uniform(random, 0.45, 1) * size)
            small = cv2.resize(example.pixels, (side, side), interpolation=cv2.INTER_AREA)
            example = example.painted(cv2.resize(small, (size, size)))
        return other_camera(random, example)

    @staticmethod
    def _without_echoes(example: Example) -> Example:
        """A reflected border can hold a sliver of a second disc; only the central one is the target."""
        parts = cv2.connectedComponents(np.asarray(example.masks["disc"]))[1]
        central = (parts == parts[example.size // 2, example.size // 2]).view(np.uint8)
        return replace(example, masks={n: m if m is None else m * central for n, m in example.masks.items()})

    def _cut(self, random: Random, sampler: Sampler[Case], size: int) -> Example:
        case = sampler(random)
        example = self._library.load(case)
        centre, diameter = disc_circle(example)
        zoom = 2 / (diameter * self._crop)
        # Model-labelled outlines are rough, so they are shown only often enough to anchor other cameras.
        masks = {"disc": example.masks["disc"]} if "disc" in case.masks or random.random() < 0.15 else {}
        if cup := CUPS.get(key(case)):
            disc = np.asarray(example.masks["disc"])
            masks = {"disc": disc, "cup": cup_within(disc, *cup)}
        crop = reframe_crop(random, replace(example, masks=masks), size, zoom, (centre[0], centre[1]))
        return other_camera(random, self._without_echoes(crop) if masks else crop)

    def _spoiled(self, random: Random, size: int) -> Example:
        example = self._cut(random, self._clear, size)
        spoiled = spoil(random, example)
        if spoiled.labels["out_of_focus"]:  # a crop is enlarged already, so only a wide blur spoils it
            return spoiled.painted(cv2.GaussianBlur(spoiled.pixels, (0, 0), size / 45))
        return spoiled

    def _elsewhere(self, random: Random, size: int) -> Example:
        """Retina with no disc in it."""
        example = self._library.load(self._clear(random))
        x, y = -0.4 * disc_circle(example)[0] + random.uniform(-0.25, 0.25, 2)
        crop = warp(
            replace(example, masks={"disc": example.masks["disc"]}),
            size,
            zoom=random.uniform(3, 5),
            centre=(x, y),
        )
        empty = {} if np.any(crop.masks["disc"]) else {"disc": None, "cup": None}
        return other_camera(random, replace(crop, labels={}, masks=empty))

    def _not_a_retina(self, random: Random, size: int) -> Example:
        picture = not_a_retina(random, self._pictures, size)
        inside = np.full_like(picture.inside, 255) if random.random() < 0.7 else picture.inside
        return replace(picture, inside=inside, masks={"disc": None, "cup": None})
