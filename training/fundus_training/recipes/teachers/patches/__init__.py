"""The "patches" head: a small CNN finds lesions in patches, and their scores give the photograph's class."""

import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fundus_runtime.evaluation.metrics import estimates
from fundus_runtime.parallel import map_in_order
from fundus_runtime.screener import usable_cores
from fundus_training.recipes.teachers.member import Member
from fundus_training.recipes.teachers.patches.learning import ROUNDS, fine_tune, pretrain, round_steps
from fundus_training.recipes.teachers.patches.network import PICKERS, Dense, PatchNetwork, lesion_logits
from fundus_training.recipes.teachers.patches.photographs import Photograph, filtered
from fundus_training.recipes.teachers.trial import MASK_CELLS, Outputs, Trial

_RANKS, _STRONGEST = np.array([0, 1, 3, 7, 15, 31, 63, 127]), 8
_PRIOR = -2.0  # log odds: half of the patches in training are lesions, but an eye has far fewer

Scanned = list[tuple[Photograph, np.ndarray]]  # with each cell's features


def train_patches(member: Member, trial: Trial) -> Outputs:
    """Probabilities and a map of lesions for each of the trial's cases."""
    member, work, known = member.shortened(trial.budget), trial.work / member.name, trial.labelled("train")[0]
    photographs = list(map_in_order(lambda case: filtered(case, member, trial), trial.cases, usable_cores()))
    train, validation = trial.rows("train"), trial.rows("validation")
    network = pretrain(member, photographs[train], photographs[validation], work, trial.seed)
    scanned = _scan(network, photographs)
    dense = fine_tune(network, member, scanned[train], work / "dense.state", trial.seed)
    maps = (255 * expit(lesion_logits(dense, cells) + _PRIOR) * one.inside for one, cells in scanned)
    lesions = np.array([cv2.resize(m.reshape(round(m.size**0.5), -1), (MASK_CELLS,) * 2) for m in maps], "u1")
    facts: dict[str, Any] = {"parameters": network.whole.count_params()}
    facts["steps"] = (ROUNDS + 1) * round_steps(member)
    trial.draw_maps(member.name, lambda rows, examples: lesions[rows] / 255)
    if trial.pictures and member.curve and len(trial.labelled("test")[0]):
        facts["learning_curve"] = learning_curve(member, trial, photographs, work / "curve")
    return Outputs(_grade(trial, dense, scanned, known.tolist()), masks={"lesions": lesions}, facts=facts)


def learning_curve(member: Member, trial: Trial, photographs: list[Photograph], work: Path) -> list[Any]:
    """Each picker goes on from the same random photographs, and a network pre-trained on those alone.

    Photographs that have a mask but no class cannot be asked about, so they are known from the start.
    """
    random, (tested, truth) = np.random.default_rng(trial.seed), trial.labelled("test")
    pool = random.permutation(trial.labelled("train")[0]).tolist()
    given = [row for row in range(len(trial.train)) if photographs[row].target < 0]
    first = max(1, min(max(20, len(pool) // 20), len(pool) // 4))
    sizes = sorted({round(n) for n in np.geomspace(first, max(first, len(pool) // 2), member.curve).tolist()})
    known = [photographs[row] for row in (*pool[:first], *given)]
    network = pretrain(member.shortened(0.5), known, [], work, trial.seed)
    scanned, points = _scan(network, photographs), []
    groups = np.array([case.group for case in trial.cases])[tested]
    for name, picker in PICKERS.items():
        chosen, dense = pool[:first], network.dense.get_weights()
        for size in sizes:
            rest = {row: scanned[row] for row in pool if row not in chosen and size > first}
            worth = {row: picker(random, dense, f[one.inside]).sum() for row, (one, f) in rest.items()}
            chosen = chosen + sorted(worth, key=worth.__getitem__, reverse=True)[: size - len(chosen)]
            taught, file = [scanned[row] for row in (*chosen, *given)], work / f"{name}-{size}.state"
            dense = fine_tune(network, member.shortened(0.15), taught, file, trial.seed)
            classes = _grade(trial, dense, scanned, chosen)[tested].argmax(axis=1)
            found = estimates(partial(trial.task.agreement, truth, classes), groups)
            figures = {key: estimate and estimate.to_dict() for key, estimate in found.items()}
            points.append({"photographs": size, "picker": name} | figures)
    return points


def _scan(network: PatchNetwork, photographs: Sequence[Photograph]) -> Scanned:
    """The features lie in a file, which is read as it is needed."""
    with tempfile.TemporaryFile(dir=photographs[0].file.parent) as file:
        file.writelines(network.features(one.pixels()).tobytes() for one in photographs)
        file.flush()
        features = np.memmap(file, np.float32, "r").reshape(len(photographs), len(photographs[0].inside), -1)
    return list(zip(photographs, np.asarray(features), strict=True))


def _grade(trial: Trial, dense: Dense, scanned: Scanned, known: list[int]) -> np.ndarray:
    """Every photograph's probabilities, by a logistic regression on the rows that are `known`."""
    rows = np.array([_pooled(dense, cells[one.inside]) for one, cells in scanned])
    classes = [scanned[row][0].target for row in known]
    probabilities, present = np.zeros((len(rows), len(trial.task.outputs)), np.float32), sorted(set(classes))
    model = make_pipeline(StandardScaler(), LogisticRegression(C=0.03, class_weight="balanced", max_iter=500))
    probabilities[:, present] = model.fit(rows[known], classes).predict_proba(rows) if present[1:] else 1
    return probabilities


def _pooled(dense: Dense, patches: np.ndarray) -> np.ndarray:
    """How strong and how many the lesions are, what the strongest look like, and what all patches do."""
    logits = lesion_logits(dense, patches)
    order = np.argsort(-logits, kind="stable")
    ranked = np.tanh(logits[order[np.minimum(_RANKS, len(order) - 1)]] / 6)
    counts = np.log1p([expit(logits - least).sum() for least in (0, 2, 4)])
    return np.concatenate([ranked, counts, patches[order[:_STRONGEST]].mean(axis=0), patches.mean(axis=0)])
