"""One round of a method: train each member, then fuse them into the teacher."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from fundus_runtime.data.case import Case
from fundus_training.framework import keras
from fundus_training.methods.figures import overlaps
from fundus_training.methods.heads import HEADS
from fundus_training.methods.member import Member
from fundus_training.methods.method import TEACHER, Method
from fundus_training.methods.parts.fusions import FUSIONS, best
from fundus_training.methods.parts.samplers import with_flipped_labels
from fundus_training.methods.selection import capped, limit_for
from fundus_training.methods.study import Answers, Study
from fundus_training.methods.task import Task
from fundus_training.signals import drawn_masks


def run_round(method: Method, study: Study) -> dict[str, Answers]:
    """By member, and under TEACHER. What is finished is kept in the study's folder, and not done again."""
    if not study.task.exclusive:
        return _detectors(method, study)
    members = [one for one in method.members if one.head != "unet" or drawn_masks(study.train)]
    found: dict[str, Answers] = {}
    contests: dict[str, dict[str, Answers]] = defaultdict(dict)
    for member in members:
        (contests[member.contest] if member.contest else found)[member.name] = _trained(member, study)
    for name, rivals in contests.items():
        winner = best(rivals, study).facts["chosen"]
        found[name] = replace(rivals[winner], facts={**rivals[winner].facts, "chosen": winner})
    deployed = {name: found[name] for m in members if m.deploy for name in [m.contest or m.name]}
    classifiers = {name: one for name, one in deployed.items() if one.probabilities is not None}
    teacher = replace(FUSIONS[method.fusion](classifiers, study), features=None)
    if segmenters := {name: one.masks for name, one in deployed.items() if one.masks}:
        name = max(segmenters, key=lambda one: _validation_overlap(segmenters[one], study))
        teacher = replace(teacher, masks=segmenters[name], facts={**teacher.facts, "masks_from": name})
    return found | {TEACHER: teacher}


def _trained(member: Member, study: Study) -> Answers:
    stored = study.work / f"{member.name}.npz"
    if not stored.exists():
        keras.utils.set_random_seed(study.seed)
        told = with_flipped_labels(study, member.flipped) if member.flipped else study
        HEADS[member.head].train(member, told).save(stored)
    return Answers.load(stored)


def _validation_overlap(masks: Mapping[str, np.ndarray], study: Study) -> float:
    rows = study.rows("validation")
    found = overlaps(study.validation, {name: mask[rows] for name, mask in masks.items()}, study.cache)
    return sum(dice for dice, _ in found)


def _detectors(method: Method, study: Study) -> dict[str, Answers]:
    """A round of its own for each label, which no other label touches. NaN where it gave no answer."""
    place = {case.path: row for row, case in enumerate(study.cases)}
    shape = len(place), len(study.task.labels)
    joined: dict[str, Answers] = defaultdict(lambda: Answers(np.full(shape, np.nan, np.float32)))
    for column, label in enumerate(study.task.labels):
        task = Task("binary", (label,))

        def own(cases: Sequence[Case], task: Task = task) -> list[Case]:
            labelled = [replace(task.relabel(case), masks={}) for case in cases]
            return capped(labelled, task, limit_for(method.photographs, study.budget))

        folder = hashlib.sha256(label.encode()).hexdigest()[:12]
        exhibits = study.exhibits if column == 0 else None
        one = Study(
            task, study.cache, own(study.train), own(study.validation), study.held, study.work / folder,
            study.seed, study.budget, exhibits,
        )  # fmt: skip
        if len(set(task.targets(one.train)[:, 1])) < 2:
            continue  # a fold can hold every positive
        for name, answers in run_round(method, one).items():
            joined[name].said[[place[case.path] for case in one.cases], column] = answers.said[:, 1]
            joined[name] = replace(joined[name], facts=joined[name].facts or answers.facts)
    return dict(joined)
