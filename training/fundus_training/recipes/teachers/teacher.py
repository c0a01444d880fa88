"""Training every member on every split and fold, and fusing them into the teacher."""

import hashlib
from collections import defaultdict
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np

from fundus_training.cross_validation import folds_of
from fundus_training.framework import keras
from fundus_training.recipes.teachers.fusions import FUSIONS, best
from fundus_training.recipes.teachers.member import Member
from fundus_training.recipes.teachers.network import network_for, train_classifier, train_segmenter
from fundus_training.recipes.teachers.patches import train_patches
from fundus_training.recipes.teachers.recipe_file import TEACHER, RecipeFile
from fundus_training.recipes.teachers.svm import train_svm
from fundus_training.recipes.teachers.task import Task, capped, dealt_by_photograph, task_of
from fundus_training.recipes.teachers.trial import Outputs, Trial
from fundus_training.run import Run

_TRAINERS = {"unet": train_segmenter, "svm": train_svm, "patches": train_patches}


def teacher_file(run: Run) -> Path:
    """The teacher's `Outputs` on the cases of the run's main trial."""
    return run.folder / "weights" / f"{TEACHER}.npz"


def train_teacher(run: Run) -> None:
    """What is finished is not done again."""
    method, trials = RecipeFile.checked(run.plan.method or {}), trials_of(run)
    # Members are the outer loop, so that each network is built once.
    for member, ((_, kind), some) in product(method.members, trials.items()):
        for trial in some if kind == "test" or member.cross_validate else ():
            for detector in _detectors(method, trial).values():
                if not (file := _file(member, detector)).exists() and (member.head != "unet" or trial.masks):
                    keras.utils.set_random_seed(trial.seed)
                    train = _TRAINERS.get(member.head, train_classifier)
                    train(member, detector.flipped(member.flipped)).save(file)
    network_for.cache_clear()
    fused(method, trials["grouped", "test"][0])[TEACHER].save(teacher_file(run))


def trials_of(run: Run) -> dict[tuple[str, str], list[Trial]]:
    """By split, "grouped" or "random", and by what is held out: "test", "folds" or "cameras"."""
    settings, trials = run.settings, {}
    for split in ("grouped", "random") if settings.paper_split else ("grouped",):
        parts = dealt_by_photograph(run.parts, settings.seed) if split == "random" else run.parts
        fold = parts["train"], parts["validation"], parts["test"], run.fold.work / split
        whole = Trial(*fold, task_of(run), run.cache, settings.seed, settings.budget, callback=run.callback)
        pictures, count = run.folder / "pictures", settings.folds or (run.plan.method or {})["folds"]
        trials[split, "test"] = [replace(whole, pictures=pictures) if split == "grouped" else whole]
        for kind, folds in folds_of(whole, count, settings.by_camera).items():
            trials[split, kind] = list(folds.values())
    return trials


def fused(method: RecipeFile, trial: Trial) -> dict[str, Outputs]:
    """The outputs of the members that were trained on a trial, and under TEACHER their fusion."""
    if not trial.task.exclusive:
        return _joined(method, trial)
    rivals: dict[str, dict[str, Outputs]] = defaultdict(dict)
    for member in (member for member in method.members if _file(member, trial).exists()):
        rivals[member.contest or member.name][member.name] = Outputs.load(_file(member, trial))
    found = {name: some[name] if name in some else _winner(some, trial) for name, some in rivals.items()}
    names = [member.contest or member.name for member in method.members if member.deploy]
    deployed = {name: found[name] for name in names if name in found}
    teacher = FUSIONS[method.fusion]({n: one for n, one in deployed.items() if one.probabilities.size}, trial)
    tables = {name: trial.predictions(one, "validation") for name, one in deployed.items() if one.masks}
    if dices := {name: sum(sum(row.overlaps.values()) for row in table) for name, table in tables.items()}:
        name = max(dices, key=dices.__getitem__)
        teacher = replace(teacher, masks=found[name].masks, facts={**teacher.facts, "masks_from": name})
    return found | {TEACHER: teacher}


def _winner(rivals: dict[str, Outputs], trial: Trial) -> Outputs:
    name = best(rivals, trial).facts["chosen"]
    return replace(rivals[name], facts={**rivals[name].facts, "chosen": name})


def _file(member: Member, trial: Trial) -> Path:
    return trial.work / f"{member.name}.npz"


def _detectors(method: RecipeFile, trial: Trial) -> dict[int, Trial]:
    """Where labels do not exclude each other, each has a trial of its own that no other label touches."""
    if trial.task.exclusive:
        return {0: trial}
    detectors = {}
    for column, label in enumerate(trial.task.labels):
        task, work = Task("binary", (label,)), trial.work / hashlib.sha256(label.encode()).hexdigest()[:12]
        parts = ([*map(task.relabel, cases)] for cases in (trial.train, trial.validation))
        train, validation = (capped(cases, task, method.photographs, trial.budget) for cases in parts)
        if len(set(task.targets(train)[:, 1])) > 1:  # a fold can hold every positive
            own = replace(trial, train=train, validation=validation, work=work, task=task)
            detectors[column] = replace(own, pictures=None) if column else own
    return detectors


def _joined(method: RecipeFile, trial: Trial) -> dict[str, Outputs]:
    """The detectors' probabilities side by side, with NaN where one gave no answer."""
    row_of, joined = {case.path: row for row, case in enumerate(trial.cases)}, dict[str, Outputs]()
    for column, detector in _detectors(method, trial).items():
        rows = [row_of[case.path] for case in detector.cases]
        for name, outputs in fused(method, detector).items():
            blank = Outputs(np.full((len(row_of), len(trial.task.labels)), np.nan), facts=outputs.facts)
            joined.setdefault(name, blank).probabilities[rows, column] = outputs.probabilities[:, 1]
    return joined
