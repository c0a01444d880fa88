"""The papers' measures, of any model that answers a task."""

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_runtime.evaluation import metrics
from fundus_training.cache import Cache
from fundus_training.methods.task import Task

_AVERAGED = ("sensitivity", "specificity", "f1")


def chosen(probabilities: np.ndarray) -> np.ndarray:
    """The likeliest output. A tie goes away from normal."""
    return probabilities.shape[1] - 1 - probabilities[:, ::-1].argmax(axis=1)


def merit(task: Task, cases: Sequence[Case], probabilities: np.ndarray) -> float:
    """What choices on validation maximise: the mean AUC, with the Brier score to break ties."""
    targets = task.targets(cases)
    if not (known := targets[:, 0] >= 0).any():
        return 0.0
    truth, said = task.to_labels(targets[known]), task.to_labels(probabilities[known])
    aucs = [metrics.auc(*pair) for pair in zip(truth.T, said.T, strict=True)]
    return (_mean(aucs) or 0.0) - 0.01 * metrics.brier(truth, said)


def class_figures(task: Task, cases: Sequence[Case], probabilities: np.ndarray) -> dict[str, Any]:
    """Means over the outputs, and each label's AUC. NaN stands where a detector gave no answer."""
    targets = task.targets(cases)
    known = (targets >= 0) & np.isfinite(probabilities)
    rows = known.any(axis=1)
    if not rows.any():
        return {}
    targets, known, probabilities = (
        np.maximum(targets[rows], 0),
        known[rows],
        np.nan_to_num(probabilities[rows]),
    )
    count = len(task.outputs)
    said = np.eye(count)[chosen(probabilities)] if task.exclusive else probabilities >= 0.5
    pairs = zip(task.to_labels(targets).T, task.to_labels(probabilities).T, strict=True)
    areas = [metrics.weighted_auc(*pair) for pair in pairs]

    def statistics(weights: np.ndarray) -> Mapping[str, float | None]:
        each = [
            metrics.confusion_measures(metrics.confusion(targets[:, i], said[:, i], weights * known[:, i]))
            for i in range(task.kind == "binary", count)
        ]
        aucs = {
            f"auc {label}": area(weights * known[:, i])
            for i, (label, area) in enumerate(zip(task.labels, areas, strict=True))
        }
        found = {name: _mean([one[name] for one in each]) for name in ("accuracy", "kappa", *_AVERAGED)}
        if task.exclusive:
            matrix = metrics.confusion(targets.argmax(axis=1), said.argmax(axis=1), weights)
            kappa = metrics.quadratic_kappa if task.kind == "grades" else metrics.cohen_kappa
            found |= {"accuracy": float(np.trace(matrix) / matrix.sum()), "kappa": kappa(matrix)}
        return found | {"auc": _mean(list(aucs.values()))} | (aucs if len(aucs) > 1 else {})

    groups = np.array([case.group for case in cases])[rows]
    return {name: one.to_dict() for name, one in metrics.estimates(statistics, groups).items() if one}


def overlaps(cases: Sequence[Case], masks: Mapping[str, np.ndarray], cache: Cache) -> list[tuple[float, str]]:
    """The Dice of each drawn mask, with its patient."""
    found = []
    for row, case in enumerate(cases):
        for name in masks.keys() & {name for name, parts in case.masks.items() if parts}:
            drawn = np.asarray(cache.load(case).masks[name]) > 0
            found.append((metrics.dice(cv2.resize(masks[name][row], drawn.shape) > 127, drawn), case.group))
    return found


def mask_figures(dices: Sequence[tuple[float, str]]) -> dict[str, Any]:
    values, groups = np.array([dice for dice, _ in dices]), [group for _, group in dices]
    found = {"dice": values, "iou": values / (2 - values)}
    return {name: one.to_dict() for name, of in found.items() if (one := metrics.estimate_mean(of, groups))}


def _mean(values: Sequence[float | None]) -> float | None:
    defined = [value for value in values if value is not None]
    return sum(defined) / len(defined) if defined else None
