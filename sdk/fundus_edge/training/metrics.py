"""A run's figures. Each comes from a table of predictions, as those of `evaluate` do."""

from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from fundus_edge.comparison import compare_with_builtin
from fundus_runtime.evaluation import metrics, summary
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.evaluation.summary import compute_metrics
from fundus_training.fitting import read_history
from fundus_training.predicting import predict_float
from fundus_training.recipes import recipe_named
from fundus_training.recipes.teachers.recipe_file import RecipeFile
from fundus_training.recipes.teachers.task import Task, likeliest, task_of
from fundus_training.recipes.teachers.teacher import fused, trials_of
from fundus_training.run import Run
from fundus_training.training import cross_validate

_AVERAGED = ("accuracy", "kappa", "sensitivity", "specificity", "f1")


def measure(run: Run) -> dict[str, Any]:
    """What metrics.json holds. Any cross-validation of the run's own networks is trained here."""
    weights, tested = {spec.name: run.weights(spec) for spec in run.plan.specs}, run.parts["test"]
    both = predict_float(run, weights, [*run.parts["validation"], *tested])
    paths = {case.path for case in tested}
    validation = both.where(lambda row: row.case.path not in paths)
    manifest = recipe_named(run.settings.recipe).calibrate(run, validation)
    test = both.where(lambda row: row.case.path in paths).under(manifest)
    found = {
        "photographs": {part: len(cases) for part, cases in run.parts.items()},
        "validation": compute_metrics(validation.under(manifest)),
        "test": compute_metrics(test) if test else None,
        "comparison": compare_with_builtin(test, learned(run), run.fold.cases, referral=False).to_dict(),
        "history": {spec.name: read_history(spec, run.fold.work) for spec in run.plan.specs},
    }
    if run.plan.method:
        task = task_of(run)
        members = _members(run, task) | {"student": {"validation": paper_metrics(task, validation)}}
        members["student"]["test"] = paper_metrics(task, test)
        return found | {"task": {"kind": task.kind, "outputs": task.outputs}, "members": members}
    for kind, tables in cross_validate(run).items():
        each = {name: compute_metrics(table) for name, table in tables.items() if table}
        found[kind] = {"pooled": compute_metrics(reduce(add, tables.values())), "each": each}
    return found


def learned(run: Run) -> set[str]:
    """The names of the findings and masks that the run's data taught."""
    findings = {signal.name for signal in run.plan.signals if signal.role == "finding"}
    return findings | {mask.name for mask in run.plan.masks}


def _members(run: Run, task: Task) -> dict[str, Any]:
    method, members = RecipeFile.checked(run.plan.method or {}), defaultdict[str, Any](dict)
    for (split, kind), trials in trials_of(run).items():
        tables = defaultdict(list)
        for trial in trials:
            for name, outputs in fused(method, trial).items():
                tables[name].append(trial.predictions(outputs, "test"))
                if (split, kind) == ("grouped", "test"):
                    validation = paper_metrics(task, trial.predictions(outputs, "validation"))
                    members[name] = {**outputs.facts, "validation": validation}
        for name, some in tables.items():
            place = members[name] if split == "grouped" else members[name].setdefault("paper_split", {})
            place[kind] = paper_metrics(task, reduce(add, some))
    return dict(members)


def paper_metrics(task: Task, predictions: Predictions) -> dict[str, Any]:
    """The papers' measures: means over the outputs, deciding by the likeliest class or at 0.5."""
    masks = [figures for name, figures in summary.masks(predictions).items() if name not in ("disc", "cup")]
    found = {key: masks[0][key] for key in ("dice", "iou")} if masks else {}
    names = {signal.answers: signal.name for signal in predictions.manifest.signals}
    if not predictions or not names.keys() >= set(task.labels):
        return found
    chances = np.column_stack([predictions.probabilities(names[label]) for label in task.labels])
    targets, outputs = task.targets([row.case for row in predictions]), task.from_labels(chances)
    known = (targets >= 0) & np.isfinite(outputs)
    if not (rows := known.any(axis=1)).any():
        return found
    targets, known, outputs = np.maximum(targets[rows], 0), known[rows], np.nan_to_num(outputs[rows])
    predicted = np.eye(len(task.outputs))[likeliest(outputs)] if task.exclusive else outputs >= 0.5
    pairs = zip(task.to_labels(targets).T, np.nan_to_num(chances[rows]).T, strict=True)
    areas = [metrics.weighted_auc(*pair) for pair in pairs]

    def statistics(weights: np.ndarray) -> dict[str, float | None]:
        each = [
            metrics.confusion_measures(
                metrics.confusion(targets[:, i], predicted[:, i], weights * known[:, i])
            )
            for i in range(task.kind == "binary", len(task.outputs))
        ]
        means = {name: _mean([measures[name] for measures in each]) for name in _AVERAGED}
        if task.exclusive:
            means |= task.agreement(targets.argmax(axis=1), predicted.argmax(axis=1), weights)
        aucs = {f"auc {label}": areas[i](weights * known[:, i]) for i, label in enumerate(task.labels)}
        return means | {"auc": _mean(list(aucs.values()))} | (aucs if len(aucs) > 1 else {})

    estimates = metrics.estimates(statistics, predictions.groups[rows])
    return {name: estimate.to_dict() for name, estimate in estimates.items() if estimate} | found


def _mean(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return sum(defined) / len(defined) if defined else None
