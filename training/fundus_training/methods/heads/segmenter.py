"""A U-Net on any backbone, trained on the photographs that have something drawn on them."""

from collections.abc import Sequence
from functools import cache, partial
from typing import Any

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_training.example import Random
from fundus_training.framework import keras
from fundus_training.methods.figures import overlaps
from fundus_training.methods.heads.network import Network
from fundus_training.methods.inputs import Arrays, mask_targets, view_of
from fundus_training.methods.member import Member
from fundus_training.methods.sheets import write_sheet
from fundus_training.methods.study import MASK_CELLS, Answers, Study
from fundus_training.signals import drawn_masks

layers = keras.layers
_WIDTHS = (256, 128, 64, 32, 16)


def unet_top(member: Member, masks: int, shapes: list[tuple[int, ...]]) -> Any:
    """Each width climbs one level. Wherever they end, the answer is resized to the input."""
    levels = [keras.Input(shape) for shape in shapes]
    x, skips = levels[-1], levels[:-1]
    for width in (member.hidden or _WIDTHS)[: len(levels)]:
        skip = skips.pop() if skips else None
        x = layers.Resizing(*((member.size,) * 2 if skip is None else skip.shape[1:3]))(x)
        x = x if skip is None else layers.Concatenate()([x, skip])
        for _ in range(2):
            x = layers.Conv2D(width, 3, padding="same", use_bias=False)(x)
            x = layers.ReLU()(layers.BatchNormalization(momentum=0.8)(x))
    # The gain lets a short run reach confident answers.
    logits = layers.Rescaling(4.0, -2.0)(layers.Conv2D(masks, 1, kernel_initializer="zeros")(x))
    return keras.Model(
        levels, {"said": layers.Activation("sigmoid")(layers.Resizing(*[member.size] * 2)(logits))}
    )


def train_segmenter(member: Member, study: Study) -> Answers:
    names = drawn_masks(study.train)
    network = Network(member, partial(unet_top, member, len(names)))

    def outlined(cases: Sequence[Case]) -> list[Case]:
        return [case for case in cases if any(case.masks.get(name) for name in names)]

    cases, checked = outlined(study.train), outlined(study.validation)
    encoded = network.encoded(study)
    encoded.fill(cases, member.views)

    @cache
    def target(index: int, view: int) -> np.ndarray:
        return mask_targets(encoded.example(cases[index], view), names).astype(np.float16)

    def example(random: Random) -> Arrays:
        index = int(random.integers(len(cases)))
        if member.views:
            view = int(random.integers(member.views))
            return [target(index, view), *encoded.load(cases[index], view)]
        seen = view_of(study.cache.load(cases[index]), member, random)
        return [mask_targets(seen, names), seen.pixels]

    def outlines(asked: Sequence[Case]) -> dict[str, np.ndarray]:
        """As in the paper, a healthy eye is not outlined."""
        masks = {name: np.zeros((len(asked), MASK_CELLS, MASK_CELLS), np.uint8) for name in names}
        rows = [row for row, case in enumerate(asked) if not case.normal or any(case.masks.values())]
        encoded.fill([asked[row] for row in rows], 1)
        for row in rows:
            said = network.answers(encoded, [asked[row]])["said"][0]
            for name, plane in zip(names, cv2.split(said), strict=True):
                masks[name][row] = cv2.resize(plane * 255, (MASK_CELLS,) * 2, interpolation=cv2.INTER_AREA)
        return masks

    def validate() -> float:
        return -float(np.mean([dice for dice, _ in overlaps(checked, outlines(checked), study.cache)]))

    facts: dict[str, Any] = {"steps": network.fit(study, len(cases), example, validate if checked else None)}
    if study.exhibits:
        facts |= network.cost()
        shown = np.max(list(outlines(checked[:8]).values()), axis=0, initial=0) / 255
        write_sheet(
            study.exhibits / f"{member.name}.png", [encoded.example(c) for c in checked[:8]], list(shown)
        )
    return Answers(masks=outlines(study.cases), facts=facts)
