"""Every figure of a table of predictions, as plain values. docs/evaluation.md defines them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, get_args

import numpy as np

from fundus_runtime.decision import Decision
from fundus_runtime.evaluation import metrics
from fundus_runtime.evaluation.metrics import Estimate, estimate_mean, estimate_share
from fundus_runtime.evaluation.predictions import Column, Prediction, Predictions
from fundus_runtime.evaluation.truth import is_unfit, needs_referral
from fundus_runtime.manifest import Manifest


def compute_metrics(predictions: Predictions) -> dict[str, Any]:
    """All the figures, as JSON can hold them. A measure is {"value", "low", "high", "n"}, or None.

    Args:
        predictions: Photographs that chose neither the model nor its thresholds.
    """
    decisions = Counter(row.result.decision for row in predictions)
    cameras = predictions.group_by(lambda row: row.case.camera or row.case.source)

    def of_role(role: str) -> dict[str, Any]:
        columns = predictions.columns(role)
        return {column.signal.name: detection(column) | _agreement(column) for column in columns}

    return {
        "photographs": len(predictions),
        "patients": len(np.unique(predictions.groups)),
        "decisions": {name: decisions[name] for name in get_args(Decision)},
        "referral": referral(predictions),
        "findings": of_role("finding"),
        "details": of_role("detail"),
        "grades": grades(predictions),
        "masks": masks(predictions),
        "cameras": {name: _camera(rows) for name, rows in cameras.items() if len(cameras) > 1},
    }


def summarise(manifest: Manifest, observations: Sequence[Prediction]) -> dict[str, Any]:
    """For callers that have not moved to `compute_metrics`."""
    return compute_metrics(Predictions(manifest, observations))


def referral(predictions: Predictions) -> dict[str, Any]:
    """The decision against `Case.normal`, by photograph."""
    opened = [row for row in predictions if row.result.decision != "error"]
    diseased = [row for row in opened if needs_referral(row.case)]
    normal = [row for row in opened if needs_referral(row.case) is False]

    def share(among: Sequence[Prediction], *decisions: Decision) -> dict[str, float] | None:
        hits = [row.result.decision in decisions for row in among]
        return _plain(estimate_share(hits, [row.case.group for row in among]))

    return {
        "diseased_not_cleared": share(diseased, "refer", "retake"),
        "diseased_referred": share(diseased, "refer"),
        "normal_cleared": share(normal, "no_referral"),
        "with_verdict": share([row for row in predictions if not is_unfit(row.case)], "refer", "no_referral"),
    }


def detection(column: Column) -> dict[str, Any]:
    """One signal's sensitivity, specificity and AUC."""
    labels, predicted, groups = column.labels, column.predicted, column.groups
    return {
        "title": column.signal.words,
        "threshold": column.signal.threshold,
        "positives": int(labels.sum()),
        "negatives": int((~labels).sum()),
        "unread": column.unread,
        "sensitivity": _plain(estimate_share(predicted[labels], groups[labels])),
        "specificity": _plain(estimate_share(~predicted[~labels], groups[~labels])),
        "auc": _plain(metrics.estimate_auc(labels, column.probabilities, groups)),
    }


def _agreement(column: Column) -> dict[str, Any]:
    labels, predicted, groups = column.labels, column.predicted, column.groups

    def statistics(weights: np.ndarray) -> dict[str, float | None]:
        measures = metrics.confusion_measures(metrics.confusion(labels, predicted, weights))
        return {
            "f1": measures["f1"],
            "kappa": measures["kappa"],
            "brier": metrics.brier(labels, column.probabilities, weights),
            "ece": metrics.calibration_error(labels, column.probabilities, weights),
        }

    found: dict[str, Estimate | None] = dict.fromkeys(("precision", "f1", "kappa", "brier", "ece"))
    if column.has_both_classes:
        rarer = metrics.rarer_class(labels, groups)
        for name, one in metrics.estimates(statistics, groups).items():
            found[name] = one and metrics.widen_at_the_ends(one, rarer)
        found["precision"] = estimate_share(labels[predicted], groups[predicted])
    found["accuracy"] = estimate_share(labels == predicted, groups)
    confusion = metrics.confusion(labels, predicted).tolist()
    return {name: _plain(one) for name, one in found.items()} | {"confusion": confusion}


def grades(predictions: Predictions) -> dict[str, Any]:
    """By scale, the agreement of the model's grades with the labelled ones."""
    graded = defaultdict(list)
    for row in predictions:
        for scale, grade in row.result.grades.items():
            if (truth := row.case.grade(scale)) is not None and not is_unfit(row.case):
                graded[scale].append((truth, grade, row.case.group))
    return {scale: _scale(*map(np.array, zip(*rows, strict=True))) for scale, rows in graded.items()}


def _scale(truth: np.ndarray, predicted: np.ndarray, groups: np.ndarray) -> dict[str, Any]:
    def kappa(weights: np.ndarray) -> float | None:
        return metrics.quadratic_kappa(metrics.confusion(truth, predicted, weights))

    return {
        "n": len(truth),
        "kappa": _plain(metrics.estimate(kappa, groups)) if np.ptp(truth) else None,
        "accuracy": _plain(estimate_share(truth == predicted, groups)),
        "confusion": metrics.confusion(truth, predicted).tolist(),
    }


def masks(predictions: Predictions) -> dict[str, Any]:
    """By mask, the mean Dice and IoU of the photographs where it is drawn."""
    found = {}
    for name in sorted({name for row in predictions if row.is_read for name in row.overlaps}):
        dice = predictions.dice(name)
        dice, groups = dice[np.isfinite(dice)], predictions.groups[np.isfinite(dice)]
        found[name] = {
            "n": len(dice),
            "dice": _plain(estimate_mean(dice, groups)),
            "iou": _plain(estimate_mean(dice / (2 - dice), groups)),
        }
    return found


def _camera(predictions: Predictions) -> dict[str, Any]:
    return {
        "photographs": len(predictions),
        "referral": referral(predictions),
        "findings": {column.signal.name: detection(column) for column in predictions.columns("finding")},
        "masks": masks(predictions),
    }


def _plain(found: Estimate | None) -> dict[str, float] | None:
    return found.to_dict() if found else None
