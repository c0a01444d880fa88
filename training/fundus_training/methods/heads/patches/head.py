"""The whole head: pre-train, scan, fine-tune, grade."""

import statistics
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fundus_runtime.errors import DataError
from fundus_training.methods.heads.patches.curve import learning_curve
from fundus_training.methods.heads.patches.grading import grade, pooled
from fundus_training.methods.heads.patches.learning import fine_tune, planned_steps, pretrain, scan
from fundus_training.methods.heads.patches.lesion_map import lesion_map, map_auc, save_sheet
from fundus_training.methods.heads.patches.network import Dense, PatchNetwork, lesion_logits
from fundus_training.methods.heads.patches.photographs import Photograph, filtered_photographs
from fundus_training.methods.member import Member
from fundus_training.methods.study import MASK_CELLS, Answers, Study

_TIMED = 15


def train_patches(member: Member, study: Study) -> Answers:
    """Probabilities and a map of lesions for each of the study's cases."""
    if not (study.task.targets(study.train) >= 0).any():
        raise DataError('The "patches" head needs training photographs with a class or grade.')
    member, work = replace(member, epochs=member.epochs * study.budget), study.work / member.name
    photographs = filtered_photographs(member, study)
    train, validation, held = (study.rows(part) for part in ("train", "validation", "held"))

    network = pretrain(member, photographs[train], photographs[validation], work, study.seed)
    features = scan(network, photographs, work / "features.bin")
    scanned = list(zip(photographs, features, strict=True))
    dense = fine_tune(network, member, scanned[train], scanned[validation], work / "dense.npz", study.seed)

    rows = np.array([pooled(dense, cells, one.inside) for one, cells in scanned])
    taught, checked = (
        {row: one.target for row, one in list(enumerate(photographs))[part] if one.target is not None}
        for part in (train, validation)
    )
    scored = [(one, lesion_logits(dense, cells)) for one, cells in scanned]
    facts: dict[str, Any] = {"parameters": network.whole.count_params(), "steps": planned_steps(member)}
    if area := map_auc([*scored[validation], *scored[held]]):
        facts["patch_auc"] = area
    if study.exhibits:
        facts["latency_ms"] = _latency(network, dense, photographs[:_TIMED])
        save_sheet(scored[validation], study.cache, study.exhibits / f"{member.name}.png")
        if member.curve:
            facts["learning_curve"] = learning_curve(
                member, study.task, photographs[train], photographs[held], work / "curve", study.seed
            )
    return Answers(
        grade(rows, taught, checked, len(study.task.outputs)),
        masks={"lesions": np.array([lesion_map(one, logits, MASK_CELLS) for one, logits in scored])},
        facts=facts,
    )


def _latency(network: PatchNetwork, dense: Dense, photographs: Sequence[Photograph]) -> float:
    """The median milliseconds from filtered pixels to what the regression reads."""
    times = []
    for one in photographs:
        pixels, start = one.pixels(), time.perf_counter()
        pooled(dense, network.features(pixels), one.inside)
        times.append(time.perf_counter() - start)
    return round(1000 * statistics.median(times), 2)
