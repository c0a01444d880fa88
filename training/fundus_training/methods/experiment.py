"""All the rounds of a run, and their figures."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import logit

from fundus_runtime.data.case import Case
from fundus_runtime.data.splits import Part, split_cases
from fundus_training.cross_validation import rounds_of, without
from fundus_training.measuring import Tally
from fundus_training.methods.figures import class_figures, mask_figures, overlaps
from fundus_training.methods.method import TEACHER, Method
from fundus_training.methods.rounds import run_round
from fundus_training.methods.selection import dealt_by_photograph
from fundus_training.methods.study import Answers, Study
from fundus_training.methods.task import Task
from fundus_training.run import Run

Round = tuple[Study, dict[str, Answers]]


def method_of(run: Run) -> tuple[Method, Task]:
    assert run.plan.method is not None
    method = Method.from_dict(run.plan.method)
    return method, Task(method.task, run.plan.designs[0].scores)


def teacher_file(run: Run) -> Path:
    """The teacher's `Answers` on the training, validation and test parts, in that order."""
    return run.folder / "weights" / f"{TEACHER}.npz"


def experiment(run: Run) -> dict[str, Any]:
    """Train the run's method, keep the teacher's answers, and return the figures for metrics.json."""
    (study, found), members = _split(run, run.parts, "grouped")
    found[TEACHER].save(teacher_file(run))
    if run.settings.paper_split:
        for name, figures in _split(run, dealt_by_photograph(run.parts, study.seed), "random")[1].items():
            members[name]["paper_split"] = figures
    members = {name: dict(found[name].facts) | figures for name, figures in members.items()}
    task = study.task
    return {
        "validation": _tally(task, study.validation, found[TEACHER].said[study.rows("validation")]),
        "test": _tally(task, study.held, found[TEACHER].said[study.rows("held")]),
        "task": {"kind": task.kind, "outputs": task.outputs},
        "members": members,
    }


def _split(run: Run, parts: Mapping[Part, Sequence[Case]], title: str) -> tuple[Round, dict[str, Any]]:
    """The round that holds out the test part, and each member's figures there and in any cross-validation."""
    method, task = method_of(run)
    settings, work = run.settings, run.folder / "work" / title
    study = Study(
        task,
        run.cache,
        parts["train"],
        parts["validation"],
        parts["test"],
        work,
        settings.seed,
        settings.budget,
    )
    study = replace(study, exhibits=run.folder / "pictures" if title == "grouped" else None)
    main = study, run_round(method, study)
    figures: dict[str, Any] = defaultdict(dict)
    for key, part in (("validation", "validation"), ("test", "held")):
        for name, measured in _pooled([main], part).items():
            figures[name][key] = measured
    crossed = replace(method, members=tuple(member for member in method.members if member.cross_validate))
    cases = [*study.train, *study.validation]
    for kind, held_out in rounds_of(cases, settings.folds or method.folds, settings.by_camera).items():
        rounds = []
        for number, held in enumerate(filter(None, held_out.values()), 1):
            rest = split_cases(without(cases, held))
            # The test part is out already, so whatever falls there is free to train.
            train, folder = [*rest["train"], *rest["test"]], work / f"{kind}-{number}"
            fold = replace(
                study, train=train, validation=rest["validation"], held=held, work=folder, exhibits=None
            )
            rounds.append((fold, run_round(crossed, fold)))
        for name, measured in _pooled(rounds, "held").items():
            figures[name][kind] = measured
    return main, figures


def _pooled(rounds: Sequence[Round], part: str) -> dict[str, dict[str, Any]]:
    figures = {}
    for name in rounds[0][1]:
        cases, said, dices = [], [], []
        for study, found in rounds:
            rows, answers = study.rows(part), found[name]
            cases += study.cases[rows]
            said += [] if answers.probabilities is None else [answers.probabilities[rows]]
            dices += overlaps(study.cases[rows], {n: m[rows] for n, m in answers.masks.items()}, study.cache)
        classes = class_figures(rounds[0][0].task, cases, np.concatenate(said)) if said else {}
        figures[name] = classes | mask_figures(dices)
    return figures


def _tally(task: Task, cases: Sequence[Case], probabilities: np.ndarray) -> dict[str, Any]:
    """The teacher's figures, label by label, in the form that every run has."""
    tally = Tally({case.path for case in cases})
    for case, row in zip(cases, logit(np.clip(task.to_labels(probabilities), 1e-6, 1 - 1e-6)), strict=True):
        for label, value in zip(task.labels, row, strict=True):
            if label in case.labels and np.isfinite(value):
                tally.scores[f"{TEACHER}/{label}"].append((case.labels[label], float(value), case.group))
    return tally.to_dict()
