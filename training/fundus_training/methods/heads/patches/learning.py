"""Pre-training the whole network on patches, and fine-tuning its dense layers on fixed features."""

import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fundus_runtime.files import replacing
from fundus_runtime.progress import progress_bar
from fundus_training.example import Random
from fundus_training.framework import tf
from fundus_training.loop import Schedule, optimise
from fundus_training.methods.heads.patches.choice import PICKERS, Cells, chosen_cells, labelled_cells
from fundus_training.methods.heads.patches.crops import Crops
from fundus_training.methods.heads.patches.network import Dense, PatchNetwork
from fundus_training.methods.heads.patches.photographs import Photograph
from fundus_training.methods.member import Member

_EPOCH = 2000  # patches
_ROUNDS = 3
_SCANNED = 80  # photographs a round, and as many again with drawn lesions
_VALIDATION_PATCHES = 512
_LAST_RATE = 1e-4

Batch = Callable[[Random, int], tuple[np.ndarray, np.ndarray]]
Scanned = Iterable[tuple[Photograph, np.ndarray]]  # with their patches' features


def pretrain(
    member: Member, train: Sequence[Photograph], validation: Sequence[Photograph], work: Path, seed: int
) -> PatchNetwork:
    """The first round takes the patches whose labels are certain; later ones take the picker's choice."""
    network = PatchNetwork(member, seed)

    def choose(
        random: Random, photographs: Sequence[Photograph], limit: int
    ) -> list[tuple[Photograph, Cells]]:
        dense, picker = network.dense.get_weights(), PICKERS[member.picker]
        shuffled = [photographs[index] for index in random.permutation(len(photographs))]
        sample = [one for one in shuffled if one.drawn.any()][:limit]
        sample += [one for one in shuffled if not one.drawn.any()][:limit]
        return [
            (one, chosen_cells(random, one, network.features(one.pixels()), dense, picker)) for one in sample
        ]

    train, validation = ([one for one in part if one.labelled] for part in (train, validation))
    learned, checked = ([(one, labelled_cells(one)) for one in part] for part in (train, validation))
    chosen: list[tuple[Photograph, Cells]] = []
    for number in range(_ROUNDS):
        if number:
            random = np.random.default_rng((seed, number))
            chosen += choose(random, train, _SCANNED)
            learned, checked = chosen, choose(random, validation, _SCANNED // 4)
        batch = Crops(learned, member.augment).batch
        check = Crops(checked, member.augment).batch if checked else None
        _fit(network.whole, batch, check, member, work / f"patches-{number + 1}.npz", seed * _ROUNDS + number)
    return network


def fine_tune(
    network: PatchNetwork, member: Member, train: Scanned, validation: Scanned, checkpoint: Path, seed: int
) -> Dense:
    """New dense layers. The network keeps its own, which choose the patches and are where these start."""
    start, random = network.dense.get_weights(), np.random.default_rng(seed)

    def balanced(scanned: Scanned) -> Batch | None:
        rows = [
            [features[cells] for cells in chosen_cells(random, one, features, start, PICKERS[member.picker])]
            for one, features in scanned
        ]
        classes = [np.concatenate(parts) for parts in zip(*rows, strict=True)]

        def batch(random: Random, count: int) -> tuple[np.ndarray, np.ndarray]:
            labels = random.integers(2, size=count, dtype=np.int32)
            background, lesions = (one[random.integers(len(one), size=count)] for one in classes)
            return np.where(labels[:, None], lesions, background).astype(np.float32), labels

        return batch if classes and all(map(len, classes)) else None

    if batch := balanced(train):
        _fit(network.dense, batch, balanced(validation), member, checkpoint, seed)
    tuned = network.dense.get_weights()
    network.dense.set_weights(start)
    return tuned


def scan(network: PatchNetwork, photographs: Sequence[Photograph], file: Path) -> np.ndarray:
    """Photographs × cells × features, in a file that is read as it is needed."""
    if not file.exists():
        with replacing(file) as opened, progress_bar("Scanning", len(photographs)) as advance:
            for one in photographs:
                opened.write(network.features(one.pixels()).astype(np.float32).tobytes())
                advance()
    return np.asarray(np.memmap(file, np.float32, "r")).reshape(
        len(photographs), len(photographs[0].inside), -1
    )


def planned_steps(member: Member) -> int:
    """Of pre-training and fine-tuning together."""
    return (_ROUNDS + 1) * _round_steps(member)


def _round_steps(member: Member) -> int:
    return max(2, math.ceil(member.epochs * _EPOCH / _ROUNDS / member.batch))


def _fit(model: Any, batch: Batch, check: Batch | None, member: Member, checkpoint: Path, seed: int) -> None:
    def loss(inputs: Any, labels: Any, training: bool = True) -> Any:
        return tf.nn.sparse_softmax_cross_entropy_with_logits(labels, model(inputs, training=training))

    fixed = check(np.random.default_rng(seed), _VALIDATION_PATCHES) if check else None
    schedule = Schedule(
        _round_steps(member),
        member.rate,
        min(_LAST_RATE, member.rate),
        member.batch,
        checks=max(1, round(member.epochs / 2)),
        optimiser=member.optimiser,
        decay=member.decay,
    )
    optimise(
        model,
        loss,
        batch,
        schedule,
        title=f"{member.name}: {checkpoint.stem}",
        seed=seed,
        checkpoint=checkpoint,
        validate=(lambda: float(np.mean(loss(*fixed, training=False)))) if fixed else None,
    )
