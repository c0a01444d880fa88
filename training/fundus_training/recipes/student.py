"""A recipe file's way to a device: its teacher is distilled into the default recipe's network."""

import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from fundus_runtime.data.case import Case, Part
from fundus_runtime.errors import DataError
from fundus_runtime.signals import drawn_masks
from fundus_training.cross_validation import Fold
from fundus_training.example import Draw, Example
from fundus_training.recipes import default
from fundus_training.recipes.default import calibrate, read_cases
from fundus_training.recipes.teachers.recipe_file import RecipeFile
from fundus_training.recipes.teachers.task import capped, task_for, task_of
from fundus_training.recipes.teachers.teacher import teacher_file
from fundus_training.recipes.teachers.trial import Outputs
from fundus_training.run import Run, Settings
from fundus_training.spec import ModelSpec
from fundus_training.weights import Weights

__all__ = ["calibrate", "draw", "fit", "plan", "read_cases"]

log = logging.getLogger(__name__)


def plan(folder: Path, settings: Settings, parts: dict[Part, list[Case]], method: RecipeFile) -> Run:
    """A run over the photographs that the recipe can use, labelled for its task."""
    view = "disc" if method.view == "disc" or all(case.view == "disc" for case in parts["train"]) else "field"
    heads, given = {member.head for member in method.members}, sum(map(len, parts.values()))
    usable = {part: [c for c in default.gradable(parts[part]) if view in ("disc", c.view)] for part in parts}
    task, parts = task_for(method.task, method.labels, usable["train"]), {}
    for part, cases in usable.items():
        cases = cases if heads & {"unet", "patches"} else [replace(case, masks={}) for case in cases]
        parts[part] = capped([*map(task.relabel, cases)], task, method.photographs, settings.budget)
    if task.exclusive and task.targets(parts["train"]).max(axis=0, initial=0).sum() < 2:
        raise DataError(f"This recipe needs training photographs of two of: {', '.join(task.outputs)}.")
    if "unet" in heads and not drawn_masks(parts["train"]):
        log.warning("The training part has no masks, so the recipe's U-Nets are left out.")
    used = sum(map(len, parts.values()))
    log.info("The recipe learns %s, from %d of the %d photographs.", ", ".join(task.outputs), used, given)

    taught = {"unet": drawn_masks(parts["train"]), "patches": ["lesions"]}
    masks = {name: None for m in method.members if m.deploy for name in taught.get(m.head, ())}
    planned = default.plan_for([default.spec_for(view, task.labels, list(masks), settings)], settings)
    size = max(planned.cache_size, *(round(member.size / member.crop) for member in method.members))
    planned = replace(planned, cache_size=size, disc_crops=view == "disc", method=method.model_dump())
    return Run(folder, settings, parts, planned)


def draw(run: Run, spec: ModelSpec, fold: Fold) -> Draw:
    """Targets mix the teacher's probability with the label. Its masks stand in where none is drawn."""
    task, teacher, share = task_of(run), Outputs.load(teacher_file(run)), setting(run, "teacher_share")
    taught, row_of = task.to_labels(teacher.probabilities), {c.path: n for n, c in enumerate(run.fold.cases)}

    def teach(case: Case, example: Example) -> Example:
        labels, row = dict(example.labels), row_of[case.path]
        for name, probability in zip(task.labels, taught[row].tolist(), strict=True):
            if np.isfinite(probability):
                labels[name] = share * probability + (1 - share) * labels.get(name, probability)
        masks = {name: cv2.resize(cells[row], (example.size,) * 2) for name, cells in teacher.masks.items()}
        known = dict.fromkeys(masks) if case.normal else masks
        return replace(example, labels=labels, masks={**known, **example.masks})

    return default.draw(run, spec, fold, teach)


def fit(run: Run, spec: ModelSpec, fold: Fold) -> Weights:
    return default.fit(run, spec, fold, draw(run, spec, fold), setting(run, "student_steps"))


def setting(run: Run, key: str) -> Any:
    """Without validating the members, which an earlier version may have had more choices for."""
    return (run.plan.method or {}).get(key, RecipeFile.model_fields[key].default)
