"""Pre-training the whole network on patches, and fine-tuning its dense layers on fixed features."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fundus_training.augment.basic import augmented
from fundus_training.augment.paint import log_uniform
from fundus_training.example import Random
from fundus_training.framework import tf
from fundus_training.loop import optimise
from fundus_training.losses import Loss, cross_entropy
from fundus_training.recipes.teachers.member import Member
from fundus_training.recipes.teachers.patches.network import (
    PATCH,
    PICKERS,
    Dense,
    PatchNetwork,
    lesion_logits,
)
from fundus_training.recipes.teachers.patches.photographs import Cells, Photograph

ROUNDS, _EPOCH = 3, 2000  # of pre-training; and patches
_SCANNED = 80  # photographs a round, and as many again with drawn lesions
_PICKED, _BY_CHANCE = 12, 24  # patches of each class and photograph. The latter keep ordinary ones in view.
_MARGIN, _JITTER = 10, 3  # pixels about a patch, so that turning it leaves no corner empty
_PAINTED = 0.25  # of lesions, where there are real ones too
# What a spot does to red, green and blue: blood absorbs green most, and an exudate is yellow.
_BLOOD, _EXUDATE = np.array([-0.5, -1, -0.8]), np.array([0.6, 1, 0.4])

Batch = Callable[[Random, int], tuple[np.ndarray, np.ndarray]]


def pretrain(
    member: Member, train: Sequence[Photograph], validation: Sequence[Photograph], work: Path, seed: int
) -> PatchNetwork:
    """The first round takes the patches whose labels are certain; later ones take the picker's choice."""
    network, chosen = PatchNetwork(member, seed), list[tuple[Photograph, Cells]]()
    train = [one for one in train if one.target >= 0 or one.drawn.any()]
    known = [(one, one.labelled_cells()) for one in validation if one.target >= 0 or one.drawn.any()]
    for number in range(ROUNDS):
        random, dense = np.random.default_rng((seed, number)), network.dense.get_weights()
        shuffled = [train[index] for index in random.permutation(len(train))] if number else []
        for drawn in (True, False):
            for one in [one for one in shuffled if one.drawn.any() == drawn][:_SCANNED]:
                chosen.append((one, chosen_cells(random, one, network.features(one.pixels()), dense, member)))
        batch = _crops(chosen or [(one, one.labelled_cells()) for one in train], member)
        check = _crops(known, member) if known else None
        _fit(network.whole, batch, check, member, work / f"round-{number + 1}.state", seed * ROUNDS + number)
    return network


def fine_tune(
    network: PatchNetwork,
    member: Member,
    scanned: Iterable[tuple[Photograph, np.ndarray]],
    file: Path,
    seed: int,
) -> Dense:
    """New dense layers. The network keeps its own, which choose the patches and are where these start."""
    start, random = network.dense.get_weights(), np.random.default_rng(seed)
    rows = [[f[cells] for cells in chosen_cells(random, one, f, start, member)] for one, f in scanned]
    classes = [np.concatenate(parts) for parts in zip(*rows, strict=True)]

    def batch(random: Random, count: int) -> tuple[np.ndarray, np.ndarray]:
        labels = random.integers(2, size=count, dtype=np.int32)
        return np.array([random.choice(classes[label]) for label in labels], np.float32), labels

    if all(map(len, classes)):
        _fit(network.dense, batch, batch, member, file, seed)
    tuned = network.dense.get_weights()
    network.dense.set_weights(start)
    return tuned


def chosen_cells(
    random: Random, one: Photograph, features: np.ndarray, dense: Dense, member: Member
) -> Cells:
    """Of each class, the picker's best patches and some others."""
    worth = PICKERS[member.picker](random, dense, features)
    background, lesions = (
        np.append(cells[np.argsort(-worth[cells])[:_PICKED]], random.permutation(cells)[:_BY_CHANCE])
        for cells in one.labelled_cells(lesion_logits(dense, features))
    )
    return background, lesions


def round_steps(member: Member) -> int:
    return max(2, math.ceil(member.epochs * _EPOCH / ROUNDS / member.batch_size))


def _crops(chosen: Sequence[tuple[Photograph, Cells]], member: Member) -> Batch:
    """Batches of patches, half of them lesions."""
    classes = [[(one, cells[kind]) for one, cells in chosen if len(cells[kind])] for kind in (0, 1)]
    classes[0] = classes[0] or [(one, np.flatnonzero(one.inside)) for one, _ in chosen]  # as most patches are

    def patch(random: Random, lesion: int) -> np.ndarray:
        painted = lesion and (not classes[1] or random.random() < _PAINTED)
        one, cells = (source := classes[0 if painted else lesion])[random.integers(len(source))]
        crop = one.crop(random.choice(cells), PATCH + 2 * _MARGIN, random.integers(-_JITTER, _JITTER + 1, 2))
        pixels = augmented(random, crop, member.augment).pixels[_MARGIN:-_MARGIN, _MARGIN:-_MARGIN]
        return _spotted(random, pixels) if painted else pixels

    def batch(random: Random, count: int) -> tuple[np.ndarray, np.ndarray]:
        labels = ((np.arange(count) + random.integers(2)) % 2).astype(np.int32)
        return np.array([patch(random, label) for label in labels], np.float32), labels

    return batch


def _spotted(random: Random, patch: np.ndarray) -> np.ndarray:
    """With a few dark or bright spots near its centre. They start the learning where no lesion is drawn."""
    spots: np.ndarray = np.zeros((PATCH, PATCH), np.float32)
    for _ in range(random.integers(1, 4)):
        centre, width = (PATCH / 2 + random.uniform(-7, 7, 2)).tolist(), log_uniform(random, 2.5, 16)
        axes = width, width * random.uniform(0.6, 1)
        cv2.ellipse(spots, (centre, axes, random.uniform(0, 180)), (1,), -1)
    spots = cv2.GaussianBlur(spots, (0, 0), random.uniform(0.6, 1.2))
    tint = (_BLOOD if random.random() < 0.75 else _EXUDATE) + random.normal(0, 0.1, 3)
    # As strong as the vessels about it, whatever the filters did to the contrast.
    contrast = np.abs(np.diff(patch[::3, ::3, 1].astype(np.float32))).mean()
    return np.clip(patch + spots[..., None] * tint * (6 + contrast) * random.uniform(2, 5), 0, 255)


def _fit(model: Any, batch: Batch, check: Batch | None, member: Member, file: Path, seed: int) -> None:
    def loss(done: Any, inputs: Any, labels: Any, training: bool = True) -> Any:
        return cross_entropy(tf.one_hot(labels, 2), model(inputs, training=training), Loss(), done)

    fixed = check(np.random.default_rng(seed), 512) if check else None
    validate = (lambda: float(np.mean(loss(0, *fixed, training=False)))) if fixed else None
    schedule = member.schedule(round_steps(member), max(1, round(member.epochs / 2)))
    title = f"Training {member.name}, {file.stem}"
    optimise(model, loss, batch, schedule, title=title, seed=seed, checkpoint=file, validate=validate)
