"""Every figure of a table of predictions, as plain values. docs/evaluation.md defines them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import Any, get_args

import numpy as np

from fundus_runtime.decision import Decision
from fundus_runtime.evaluation import metrics
from fundus_runtime.evaluation.metrics import Estimate, estimate_mean, estimate_share
from fundus_runtime.evaluation.predictions import STAND_INS, Column, Prediction, Predictions
from fundus_runtime.evaluation.screening import screening
from fundus_runtime.evaluation.truth import is_unfit, is_urgent, needs_referral
from fundus_runtime.result import Result


def compute_metrics(predictions: Predictions, prevalence: float | None = None) -> dict[str, Any]:
    """All the figures, as JSON can hold them. A measure is {"value", "low", "high", "n"}, or None.

    Args:
        predictions: Photographs that chose neither the model nor its thresholds.
        prevalence: The share of patients who need a referral, for predictive values. Default: the data's.

    Example:
        >>> figures = compute_metrics(predict(Screener(), labelled_cases("clinic")))
        >>> figures["findings"]["glaucoma"]["auc"]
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
        "screening": screening(predictions, prevalence),
        "referral": referral(predictions),
        "findings": of_role("finding"),
        "not_measured": {
            finding.name: finding.words
            for finding in predictions.manifest.findings
            if finding not in STAND_INS and not predictions.column(finding.name).labels.any()
        },
        "details": of_role("detail"),
        "urgency": urgency(predictions),
        "gate": gate(predictions),
        "eye_seen": _eye_seen(predictions),
        "causes": _causes(predictions),
        "grades": grades(predictions),
        "masks": masks(predictions),
        "cameras": {name: _camera(rows) for name, rows in cameras.items() if len(cameras) > 1},
    }


def referral(predictions: Predictions) -> dict[str, Any]:
    """The decision against `Case.normal`, by photograph."""
    diseased = [row for row in _opened(predictions) if needs_referral(row.case)]
    normal = [row for row in _opened(predictions) if needs_referral(row.case) is False]
    fit = [row for row in predictions if not is_unfit(row.case)]
    return {
        "diseased_not_cleared": _share(diseased, lambda result: result.decision != "no_referral"),
        "diseased_referred": _share(diseased, lambda result: result.decision == "refer"),
        "normal_cleared": _share(normal, lambda result: result.decision == "no_referral"),
        "with_verdict": _share(fit, lambda result: result.decision in ("refer", "no_referral")),
    }


def urgency(predictions: Predictions) -> dict[str, Any]:
    """Among the diseased photographs, whether those with an urgent label, and only those, were urgent."""
    rows = defaultdict(list)
    if any(signal.urgent for signal in predictions.manifest.signals):
        for row in _opened(predictions):
            if needs_referral(row.case):
                rows[is_urgent(predictions.manifest, row.case)].append(row)
    return {
        "sensitivity": _share(rows[True], lambda result: result.urgency == "urgent"),
        "specificity": _share(rows[False], lambda result: result.urgency != "urgent"),
    }


def gate(predictions: Predictions) -> dict[str, Any]:
    """The retina and quality checks against `Case.gradable`."""
    unfit = [row for row in _opened(predictions) if is_unfit(row.case)]
    gradable = [row for row in _opened(predictions) if row.case.gradable]
    return {
        "sensitivity": _share(unfit, lambda result: bool(result.defects)),
        "specificity": _share(gradable, lambda result: not result.defects),
        "unfit_not_cleared": _share(unfit, lambda result: result.decision != "no_referral"),
    }


def _eye_seen(predictions: Predictions) -> dict[str, float] | None:
    """Where the model names a side, how often it is the labelled one."""
    rows = [row for row in predictions if row.case.eye and row.result.eye_seen]
    hits = [row.case.eye == row.result.eye_seen for row in rows]
    return _plain(estimate_share(hits, [row.case.group for row in rows]))


def _causes(predictions: Predictions) -> dict[str, dict[str, int]]:
    """What referred the normal photographs, and the first defect of each retake. The commonest first."""
    normal = (row.result for row in predictions if needs_referral(row.case) is False)
    retakes = (
        row.result for row in predictions if row.result.decision == "retake" and not is_unfit(row.case)
    )
    return {
        "false_referrals": dict(Counter(sign for result in normal for sign in result.signs).most_common()),
        "retakes": dict(Counter(result.defects[0] for result in retakes).most_common()),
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

    found: dict[str, Estimate | None] = dict.fromkeys(("precision", "f1", "kappa", "brier", "ece"))
    if column.has_both_classes:
        found |= metrics.estimate_agreement(labels, column.probabilities, predicted, groups)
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


def _opened(predictions: Predictions) -> list[Prediction]:
    return [row for row in predictions if row.result.decision != "error"]


def _share(rows: Sequence[Prediction], hit: Callable[[Result], bool]) -> dict[str, float] | None:
    return _plain(estimate_share([hit(row.result) for row in rows], [row.case.group for row in rows]))


def _plain(found: Estimate | None) -> dict[str, float] | None:
    return found.to_dict() if found else None
