"""A recipe file's way to a device: its teacher is distilled into the default recipe's network."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_runtime.data.splits import Part, split_cases
from fundus_runtime.errors import DataError
from fundus_training.augment.camera import other_camera, reframe, reframe_crop
from fundus_training.cache import NO_DISC
from fundus_training.design import Design, Head
from fundus_training.example import Draw, Example, Random
from fundus_training.methods.distillation import teacher_rows
from fundus_training.methods.experiment import method_of, teacher_file
from fundus_training.methods.method import Method
from fundus_training.methods.selection import capped, limit_for
from fundus_training.methods.study import Answers
from fundus_training.methods.task import Task, task_for
from fundus_training.recipes import default
from fundus_training.recipes.builtin.recipe import DISC, FUNDUS
from fundus_training.recipes.default import plan, settle
from fundus_training.run import Run, Settings
from fundus_training.sampling import balanced
from fundus_training.signals import drawn_masks
from fundus_training.weights import Weights

__all__ = ["draw", "new_run", "plan", "settle", "train"]

_TEACHER_SHARE = 0.5  # of a target, where the photograph also has a label
log = logging.getLogger(__name__)


def new_run(folder: Path, settings: Settings, method: Method, cases: Sequence[Case]) -> Run:
    """A run over the photographs that the method can use, labelled for its task."""
    view = "disc" if method.view == "disc" or all(case.view == "disc" for case in cases) else "field"
    cases = [case for case in cases if view == "disc" or case.view == "field"]
    task = task_for(method.task, method.labels, split_cases(cases)["train"])
    heads = {member.head for member in method.members}
    outlines = bool(heads & {"unet", "patches"})
    labelled = [replace(task.relabel(case), masks=case.masks if outlines else {}) for case in cases]
    limit = limit_for(method.photographs, settings.budget)
    parts = {part: capped(some, task, limit) for part, some in split_cases(labelled).items()}
    masks = drawn_masks(parts["train"]) if "unet" in heads else []
    if "unet" in heads and not masks:
        log.warning("The training part has no masks, so the recipe's U-Nets are left out.")
    deployed = {member.head for member in method.members if member.deploy}
    masks = masks * ("unet" in deployed) + ["lesions"] * ("patches" in deployed)

    base = DISC if view == "disc" else replace(FUNDUS, size=settings.size or FUNDUS.size)
    student = (*map(Head, task.labels), *(Head(name, "mask", 2.0) for name in dict.fromkeys(masks)))
    summary = f"{method.summary or f'The recipe {Path(settings.recipe).stem}.'} Distilled into MobileNetV2"
    planned = default.plan_for([replace(base, name=f"own_{view}", heads=student)], settings, summary)
    size = max(planned.cache_size, *(round(member.size / member.crop) for member in method.members))
    planned = replace(planned, cache_size=size, disc_crops=view == "disc", method=asdict(method))
    run = Run(folder, settings, parts, planned)
    return _checked(replace(run, parts=_with_a_disc(run)) if view == "disc" else run, task, len(cases))


def _with_a_disc(run: Run) -> dict[Part, Sequence[Case]]:
    unusable = run.cache.fill([case for cases in run.parts.values() for case in cases])
    if lost := {path for path, cause in unusable.items() if cause == NO_DISC}:
        log.warning("No disc was found in %d photographs, so they are left out.", len(lost))
    return {part: [case for case in cases if case.path not in lost] for part, cases in run.parts.items()}


def _checked(run: Run, task: Task, given: int) -> Run:
    shown = task.targets(run.parts["train"]).max(axis=0, initial=0)
    if (task.exclusive and shown.sum() < 2) or not run.parts["validation"]:
        raise DataError(
            f"Too few photographs fit this recipe, which needs examples of two of: {', '.join(task.outputs)}."
        )
    used = sum(map(len, run.parts.values()))
    log.info("The recipe learns %s, from %d of the %d photographs.", ", ".join(task.outputs), used, given)
    return run


def draw(run: Run, design: Design, cases: Sequence[Case], work: Path) -> Draw:
    """Targets are half the teacher's and half the label's. Its masks stand in where none is drawn."""
    task, teacher = method_of(run)[1], Answers.load(teacher_file(run))
    taught, row_of = task.to_labels(teacher.said), teacher_rows(run)
    urn, move = balanced(cases), reframe if design.view == "field" else reframe_crop

    def one(random: Random, size: int) -> Example:
        case = urn(random)
        example, row = run.cache.load(case), row_of[case.path]
        labels = dict(example.labels)
        for name, said in zip(task.labels, taught[row].tolist(), strict=True):
            if np.isfinite(said):
                labels[name] = _TEACHER_SHARE * said + (1 - _TEACHER_SHARE) * labels.get(name, said)
        masks = {
            name: None if case.normal else cv2.resize(cells[row], (example.size,) * 2)
            for name, cells in teacher.masks.items()
        }
        masks |= {name: mask for name, mask in example.masks.items() if name in design.masks}
        return other_camera(random, move(random, replace(example, labels=labels, masks=masks), size))

    return one


def train(run: Run, design: Design, cases: Sequence[Case], validation: Sequence[Case], work: Path) -> Weights:
    steps = method_of(run)[0].student_steps
    return default.fine_tune(run, design, draw(run, design, cases, work), steps, validation, work)
