"""A teacher and its student, measured alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fundus_runtime.data.case import Case
from fundus_runtime.data.splits import PARTS
from fundus_runtime.evaluation.observe import Observation
from fundus_runtime.manifest import Manifest
from fundus_training.methods.experiment import method_of, teacher_file
from fundus_training.methods.figures import class_figures, mask_figures, overlaps
from fundus_training.methods.method import TEACHER
from fundus_training.methods.study import Answers
from fundus_training.methods.task import Task
from fundus_training.run import Run
from fundus_training.thresholds import probabilities


def teacher_and_student(run: Run, manifest: Manifest, observations: Sequence[Observation]) -> dict[str, Any]:
    """On the photographs of the exported student's `observations`."""
    return {
        TEACHER: teacher_figures(run, [one.case for one in observations]),
        "student": bundle_figures(method_of(run)[1], manifest, observations, run.plan.designs[0].masks),
    }


def teacher_rows(run: Run) -> dict[object, int]:
    """Where each photograph, by its path, lies in the teacher's answers."""
    return {case.path: row for row, case in enumerate(case for part in PARTS for case in run.parts[part])}


def teacher_figures(run: Run, cases: Sequence[Case]) -> dict[str, Any]:
    teacher, row_of = Answers.load(teacher_file(run)), teacher_rows(run)
    rows = [row_of[case.path] for case in cases]
    drawn = overlaps(cases, {name: mask[rows] for name, mask in teacher.masks.items()}, run.cache)
    return class_figures(method_of(run)[1], cases, teacher.said[rows]) | mask_figures(drawn)


def bundle_figures(
    task: Task, manifest: Manifest, observations: Sequence[Observation], masks: Sequence[str]
) -> dict[str, Any]:
    """Any bundle's figures on a task. A photograph that its networks did not read counts as a no."""
    signals = {signal.answers: signal for signal in manifest.signals}
    said = np.nan_to_num([probabilities(signals[label], observations) for label in task.labels]).T
    dices = [(one.dice[name], one.case.group) for one in observations for name in masks if name in one.dice]
    return class_figures(task, [one.case for one in observations], task.from_labels(said)) | mask_figures(
        dices
    )
