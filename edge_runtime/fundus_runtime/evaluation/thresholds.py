"""The one way to set a model's thresholds, for training, conversion, calibration and added findings."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from itertools import compress

import numpy as np

from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.calibration import fit_readout
from fundus_runtime.evaluation.metrics import cohen_kappa, confusion
from fundus_runtime.evaluation.predictions import Column, Predictions
from fundus_runtime.evaluation.truth import finding_of, needs_referral
from fundus_runtime.levels import split_level
from fundus_runtime.manifest import Manifest, Signal

ENOUGH_PATIENTS = 10  # finding all of nine would not show a sensitivity of 0.7
_STEP = 0.0001  # of probabilities, which results round to four places
_DETAIL_GRID = sorted(np.round(np.arange(0.1, 0.91, 0.05), 2), key=lambda value: abs(value - 0.5))


@dataclass(frozen=True)
class _Finding:
    """A finding in every row, and the line from its logit to the log of its likelihood ratio."""

    name: str
    probabilities: np.ndarray  # NaN where it gave no answer
    positive: np.ndarray
    slope: float
    intercept: float

    @property
    def evidence(self) -> np.ndarray:
        return np.nan_to_num(self.slope * _logit(self.probabilities) + self.intercept, nan=-np.inf)


def set_thresholds(
    predictions: Predictions,
    *,
    sensitivity: float | None = None,
    specificity: float | None = None,
    only: Collection[str] | None = None,
    weights: Mapping[str, float] | None = None,
    ceiling: float = 1.0,
    urgent_sensitivity: float = 0.8,
) -> Manifest:
    """Set thresholds on validation photographs, and record each finding's sensitivity there.

    The findings are set together. All must clear one bar of evidence, a likelihood ratio against normal
    eyes, so a rare finding counts as much as a common one, and a sharp one raises few false alarms. A
    finding keeps its threshold unless two patients have it and a normal eye was read for it.

    Details are set next, where ten patients have one and ten do not. Each gets the threshold that agrees
    best with its labels, and an urgent one is then lowered to reach `urgent_sensitivity`.

    Args:
        predictions: The validation photographs.
        sensitivity: The share to refer, of the photographs that have one of the findings being set.
        specificity: The share of normal eyes to clear, the gate and every finding together. Give this or
            `sensitivity`.
        only: The findings and details to set. Default: all.
        weights: By finding, how many times more its evidence counts. Above 1 lowers its threshold.
        ceiling: No finding's threshold is set above this. At 0.5, what is more likely than not refers.
        urgent_sensitivity: The share of an urgent detail's referred photographs to mark urgent.

    Returns:
        The manifest with the new thresholds. `predictions.under(manifest)` shows what they do.

    Raises:
        DataError: If no thresholds can give the specificity.

    Example:
        >>> manifest = set_thresholds(validation, specificity=0.85)
        >>> compute_metrics(test.under(manifest))["screening"]["eye"]["sensitivity"]
    """
    targets = [target for target in (sensitivity, specificity) if target is not None]
    if len(targets) != 1:
        raise ValueError("Give a sensitivity or a specificity, and not both.")
    for share in (*targets, urgent_sensitivity):
        if not 0 < share <= 1:
            raise ValueError(f"A sensitivity or specificity must be above 0 and at most 1, not {share}.")
    chosen = [signal for signal in predictions.manifest.signals if only is None or signal.name in only]
    thresholds = {signal.name: signal.threshold for signal in chosen if signal.role == "finding"}
    weighed = (_weigh(predictions, name, (weights or {}).get(name, 1.0)) for name in thresholds)
    if findings := list(filter(None, weighed)):
        if sensitivity is not None:
            found = _for_sensitivity(findings, sensitivity)
        else:
            found = _for_specificity(predictions, findings, targets[0], ceiling)
        thresholds |= {name: min(threshold, ceiling) for name, threshold in found.items()}
    manifest = with_thresholds(predictions, thresholds)
    if details := [signal for signal in chosen if signal.role == "detail"]:
        referred = predictions.under(manifest)
        manifest = with_thresholds(referred, _for_details(referred, details, urgent_sensitivity))
    return manifest


def with_thresholds(predictions: Predictions, thresholds: Mapping[str, float]) -> Manifest:
    """The table's manifest with the given thresholds, and with those findings' sensitivities measured anew.

    Args:
        predictions: The validation photographs. A sensitivity needs ten patients, and is otherwise None.
        thresholds: By the name of any signal.
    """
    changed = {}
    for name, threshold in thresholds.items():
        changed[name] = signal = replace(predictions.signal(name), threshold=float(threshold))
        if signal.role == "finding":
            column = replace(predictions.column(name), signal=signal)
            enough = column.patients(True) >= ENOUGH_PATIENTS
            measured = round(float(column.predicted[column.labels].mean()), 4) if enough else None
            changed[name] = replace(signal, sensitivity=measured)
    signals = (changed.get(signal.name, signal) for signal in predictions.manifest.signals)
    return replace(predictions.manifest, signals=tuple(signals))


def normal_rows(predictions: Predictions, name: str) -> np.ndarray:
    """Which rows show what a finding does on eyes that need no referral.

    An alarm on an eye with another disease is a right referral, so such an eye says nothing of where the
    threshold belongs. Cases that do not say whether they are normal count if they lack the finding.
    """
    labels, read = predictions.labels(name), np.isfinite(predictions.probabilities(name))
    refer = np.array([needs_referral(row.case) for row in predictions], float)
    normal = read & (refer == 0) & (labels != 1)
    return normal if normal.any() else read & np.isnan(refer) & (labels == 0)


def _weigh(predictions: Predictions, name: str, weight: float) -> _Finding | None:
    probabilities = predictions.probabilities(name)
    positive = np.isfinite(probabilities) & (predictions.labels(name) == 1)
    negative = normal_rows(predictions, name)
    if len(np.unique(predictions.groups[positive])) < 2 or not negative.any():
        return None
    known = positive | negative
    fit = fit_readout([{"": logit} for logit in _logit(probabilities[known])], positive[known].tolist(), [""])
    # Less the odds of the finding in this data, the odds of a photograph are its likelihood ratio.
    intercept = fit.bias - math.log(positive.sum() / negative.sum()) + math.log(weight)
    return _Finding(name, probabilities, positive, fit.weights[""], intercept)


def _for_sensitivity(findings: list[_Finding], sensitivity: float) -> dict[str, float]:
    """The highest bar that reaches the sensitivity. Findings that are not being set are not relied on."""
    positives = np.array([finding.positive for finding in findings])
    evidence = np.array([finding.evidence for finding in findings])
    diseased, strongest = positives.any(axis=0), evidence.max(axis=0)
    bar = np.sort(strongest[diseased])[-_at_least(sensitivity, diseased.sum())]
    # However weak a finding is, it catches its clearest positive.
    clearest = np.where(positives, evidence, -np.inf).max(axis=1, keepdims=True)
    caught = positives & (evidence >= np.minimum(bar, clearest))
    by_another = np.flatnonzero(diseased & (strongest >= bar) & ~caught.any(axis=0))
    caught[evidence.argmax(axis=0)[by_another], by_another] = True
    return {finding.name: _in_the_gap(finding, rows) for finding, rows in zip(findings, caught, strict=True)}


def _in_the_gap(finding: _Finding, caught: np.ndarray) -> float:
    """Go down past positives that cost no false alarm, then halfway, in logits, to the next photograph."""
    probabilities = finding.probabilities
    others = probabilities[~finding.positive & (probabilities < probabilities[caught].min())]
    floor = others.max(initial=-1.0)
    lowest = probabilities[probabilities > floor].min()
    middle = _logit(np.array([lowest, floor if len(others) else lowest / 2])).mean()
    return min(round(_sigmoid(middle), 5), float(lowest))


def _for_specificity(
    predictions: Predictions, findings: list[_Finding], specificity: float, ceiling: float
) -> dict[str, float]:
    """The lowest bar that still clears this share of the normal eyes."""
    names = {finding.name for finding in findings}
    normal, clearable = np.zeros((2, len(predictions)), bool)
    for index, row in enumerate(predictions):
        result = row.result
        normal[index] = needs_referral(row.case) is False and result.decision != "error"
        clearable[index] = not result.defects and not any(
            answer.probability >= ceiling if name in names else answer.positive
            for name, answer in result.findings.items()
        )
    if not normal.any():
        raise DataError("A specificity needs photographs that are labelled normal, and there are none.")
    candidates, needed = np.flatnonzero(normal & clearable), _at_least(specificity, normal.sum())
    if len(candidates) < needed:
        raise DataError(
            f"No thresholds give a specificity of {specificity:g}: at most {len(candidates)} of "
            f"{normal.sum()} normal eyes can be cleared. Ask for less, or loosen the gate."
        )
    strongest = np.max([finding.evidence for finding in findings], axis=0)
    cleared = candidates[np.argsort(strongest[candidates], kind="stable")[:needed]]
    bar = strongest[cleared[-1]]
    thresholds = {}
    for finding in findings:
        highest_cleared = np.nan_to_num(finding.probabilities[cleared]).max()
        at_the_bar = _sigmoid((bar - finding.intercept) / finding.slope)
        thresholds[finding.name] = round(float(max(at_the_bar, highest_cleared + _STEP)), 4)
    return thresholds


def _for_details(predictions: Predictions, details: list[Signal], sensitivity: float) -> dict[str, float]:
    """Each detail is judged on the photographs where the decision looks at it."""
    columns = {signal.name: _consulted(predictions, signal).column(signal.name) for signal in details}
    thresholds = {
        name: _best_agreement(column)
        for name, column in columns.items()
        if min(column.patients(True), column.patients(False)) >= ENOUGH_PATIENTS
    }
    for signal in details:
        if signal.urgent and signal.name in thresholds:
            # A grade climbs one level at a time, so the levels on the way must let these photographs by.
            finding = finding_of(predictions.manifest, signal)
            between = (one for one in details if _is_below(one, signal))
            path = [signal.name, *(one.name for one in between if not finding or _is_below(finding, one))]
            column = columns[signal.name]
            positives = Predictions(predictions.manifest, compress(column.rows, column.labels))
            weakest = np.min([positives.probabilities(name) for name in path], axis=0)
            reach = max(float(np.sort(weakest)[-_at_least(sensitivity, len(weakest))]), _STEP)
            for name in path:
                thresholds[name] = min(thresholds.get(name, predictions.signal(name).threshold), reach)
    return thresholds


def _consulted(predictions: Predictions, detail: Signal) -> Predictions:
    """Where its finding is positive, or, for a milder grade than the finding's, negative."""
    if (finding := finding_of(predictions.manifest, detail)) is None:
        return predictions
    positive = not _is_below(detail, finding)
    return predictions.where(
        lambda row: (answer := row.result.findings.get(finding.name)) and answer.positive == positive
    )


def _is_below(signal: Signal, other: Signal) -> bool:
    """Whether both are levels of one scale, and the first is the lower."""
    level, other_level = split_level(signal.answers), split_level(other.answers)
    return bool(level and other_level and level[0] == other_level[0] and level[1] < other_level[1])


def _best_agreement(column: Column) -> float:
    """By Cohen's kappa, on a coarse grid so that a few photographs cannot pull it far. Ties go to 0.5."""

    def kappa(threshold: float) -> float:
        return cohen_kappa(confusion(column.labels, column.probabilities >= threshold)) or 0.0

    return float(max(_DETAIL_GRID, key=kappa))


def _at_least(share: float, count: int | np.integer) -> int:
    return max(math.ceil(share * count - 1e-9), 1)


def _logit(probabilities: np.ndarray) -> np.ndarray:
    inside = np.clip(probabilities, _STEP / 2, 1 - _STEP / 2)
    return np.log(inside / (1 - inside))


def _sigmoid(logit: float) -> float:
    return 0.5 + 0.5 * math.tanh(logit / 2)
