"""A learning curve: photographs chosen by expected gradient length, against chosen at random."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fundus_runtime.evaluation.metrics import cohen_kappa, confusion, estimates, quadratic_kappa
from fundus_training.methods.heads.patches.choice import PICKERS, best_photographs
from fundus_training.methods.heads.patches.grading import grade, pooled
from fundus_training.methods.heads.patches.learning import fine_tune, pretrain, scan
from fundus_training.methods.heads.patches.photographs import Photograph
from fundus_training.methods.member import Member
from fundus_training.methods.task import Task

_FIRST = 20  # photographs, at the least
_REPEATS = 2
_PRETRAINING, _TUNING = 0.5, 0.15  # of the member's epochs


def learning_curve(
    member: Member, task: Task, train: Sequence[Photograph], held: Sequence[Photograph], work: Path, seed: int
) -> list[dict[str, Any]]:
    """Both pickers start from the same random photographs, and a network pre-trained on those alone.

    Photographs that have a mask but no target cannot be asked about, so they are known from the start.
    """
    pool = [one for one in train if one.target is not None]
    pool = [pool[index] for index in np.random.default_rng(seed).permutation(len(pool))]
    given = [one for one in train if one.target is None]
    held = [one for one in held if one.target is not None]
    if not held:
        return []
    sizes = _sizes(len(pool), member.curve)
    everyone = [*pool, *held, *given]
    network = pretrain(
        replace(member, epochs=member.epochs * _PRETRAINING), [*pool[: sizes[0]], *given], [], work, seed
    )
    features = scan(network, everyone, work / "features.bin")
    tuning = replace(member, epochs=member.epochs * _TUNING)

    def follow(picker: str, repeat: int) -> list[np.ndarray]:
        """The answers for `held` at each size."""
        random = np.random.default_rng((seed, repeat))
        said: list[np.ndarray] = []
        chosen, dense = list(range(sizes[0])), network.dense.get_weights()
        for size in sizes:
            rest = sorted(set(range(len(pool))) - set(chosen))
            if size > len(chosen):
                unlabelled = ((features[index], pool[index].inside) for index in rest)
                order = best_photographs(random, unlabelled, dense, PICKERS[picker])
                chosen += [rest[place] for place in order[: size - len(chosen)]]
            known = [*chosen, *range(len(pool) + len(held), len(everyone))]
            # The first point is the same for both pickers, and so is its checkpoint.
            checkpoint = work / f"{picker if said else 'first'}-{repeat + 1}-{size}.npz"
            scanned = ((everyone[index], features[index]) for index in known)
            dense = fine_tune(network, tuning, scanned, [], checkpoint, seed + repeat)
            read = [*chosen, *range(len(pool), len(pool) + len(held))]
            rows = np.array([pooled(dense, features[index], everyone[index].inside) for index in read])
            targets = {
                row: target for row, at in enumerate(chosen) if (target := pool[at].target) is not None
            }
            said.append(grade(rows, targets, {}, len(task.outputs))[size:].argmax(axis=1))
        return said

    runs = {picker: np.array([follow(picker, repeat) for repeat in range(_REPEATS)]) for picker in PICKERS}
    return [
        {"photographs": size, "picker": picker, **_agreement(task, held, said[:, point])}
        for picker, said in runs.items()
        for point, size in enumerate(sizes)
    ]


def _sizes(pool: int, points: int) -> list[int]:
    """Evenly spread in ratio, up to half of the pool: with all of it, the pickers would hold the same."""
    first = max(1, min(max(_FIRST, pool // 20), pool // 4))
    return sorted({round(size) for size in np.geomspace(first, max(first, pool // 2), points).tolist()})


def _agreement(task: Task, held: Sequence[Photograph], runs: np.ndarray) -> dict[str, Any]:
    """Over all repeats' answers. The intervals are over patients, not over repeats."""
    truth = np.tile(np.array([one.target for one in held]), len(runs))

    def measures(weights: np.ndarray) -> dict[str, float | None]:
        matrix = confusion(truth, runs.ravel(), np.tile(weights, len(runs)))
        kappa = quadratic_kappa if task.kind == "grades" else cohen_kappa
        return {"kappa": kappa(matrix), "accuracy": float(matrix.trace() / matrix.sum())}

    found = estimates(measures, [one.case.group for one in held])
    return {name: estimate and estimate.to_dict() for name, estimate in found.items()}
