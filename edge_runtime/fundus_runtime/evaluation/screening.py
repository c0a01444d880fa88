"""The referral by eye and by patient, as a clinic would meet it."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from fundus_runtime.evaluation.metrics import Estimate, estimate_share
from fundus_runtime.evaluation.predictions import Prediction, Predictions
from fundus_runtime.evaluation.truth import needs_referral
from fundus_runtime.patient import judge_patient

_OUTCOMES = ("refer", "retake", "no_referral")


@dataclass(frozen=True)
class _Unit:
    """An eye or a patient."""

    group: str
    diseased: bool | None
    outcome: str


def screening(predictions: Predictions, prevalence: float | None = None) -> dict[str, Any]:
    """Sensitivity, specificity and predictive values, under the keys "eye" and "patient".

    "patient" is None where the data does not say whose the photographs are.

    Args:
        predictions: The photographs. Files that do not open are left out.
        prevalence: The share of a clinic's patients who need a referral. Default: the data's own.
    """
    if prevalence is not None and not 0 < prevalence < 1:
        raise ValueError(f"The prevalence must be between 0 and 1, such as 0.1, not {prevalence}.")
    photographs = defaultdict(list)
    for index, row in enumerate(predictions):
        if row.result.decision != "error":
            photographs[row.case.group, row.case.eye or index].append(row)
    eyes = [_eye(rows) for rows in photographs.values()]
    patients = defaultdict(list)
    for eye in eyes:
        patients[eye.group].append(eye)
    both_eyes = any((group, "left") in photographs and (group, "right") in photographs for group in patients)
    named = both_eyes or any(row.case.patient for row in predictions)
    return {
        "eye": _figures(eyes, prevalence),
        "patient": _figures(list(map(_patient, patients.values())), prevalence) if named else None,
    }


def _eye(rows: Sequence[Prediction]) -> _Unit:
    """Several photographs are weighed by the station's rule. The labels say which eye they show."""
    truths = {needs_referral(row.case) for row in rows} - {None}
    outcome: str = rows[0].result.decision
    if len(rows) > 1:
        photos = (row.result.to_dict() | {"eye": "right", "eye_seen": None} for row in rows)
        eye = judge_patient([photo | {"id": str(index)} for index, photo in enumerate(photos)]).eyes["right"]
        outcome = "refer" if eye.urgency else eye.status
    return _Unit(rows[0].case.group, any(truths) if truths else None, outcome)


def _patient(eyes: Sequence[_Unit]) -> _Unit:
    """An eye that the data lacks is not held against the model."""
    truths, outcomes = {eye.diseased for eye in eyes}, {eye.outcome for eye in eyes}
    diseased = True if True in truths else None if None in truths else False
    return _Unit(eyes[0].group, diseased, next(outcome for outcome in _OUTCOMES if outcome in outcomes))


def _figures(units: Sequence[_Unit], prevalence: float | None) -> dict[str, Any] | None:
    diseased, normal = ([unit for unit in units if unit.diseased is truth] for truth in (True, False))
    if not (diseased or normal):
        return None
    sensitivity, specificity = _share(diseased, "refer"), _share(normal, "no_referral")
    ppv = npv = None
    if diseased and normal:
        prevalence = prevalence or len(diseased) / (len(diseased) + len(normal))
        odds = prevalence / (1 - prevalence)
        ppv = predictive_value(odds, sensitivity, _share(normal, "refer"))
        npv = predictive_value(1 / odds, specificity, _share(diseased, "no_referral"))
    measures = {"sensitivity": sensitivity, "specificity": specificity, "ppv": ppv, "npv": npv}
    return {
        **{name: estimate and estimate.to_dict() for name, estimate in measures.items()},
        "prevalence": prevalence and round(prevalence, 4),
        "diseased": _counts(diseased),
        "normal": _counts(normal),
    }


def _share(units: Sequence[_Unit], outcome: str) -> Estimate | None:
    return estimate_share([unit.outcome == outcome for unit in units], [unit.group for unit in units])


def _counts(units: Iterable[_Unit]) -> dict[str, int]:
    counts = Counter(unit.outcome for unit in units)
    return {outcome: counts[outcome] for outcome in _OUTCOMES}


def predictive_value(odds: float, right: Estimate | None, wrong: Estimate | None) -> Estimate | None:
    """Bayes' rule, from how often an outcome comes rightly and how often wrongly.

    The two intervals' reaches, in logarithms, add as independent errors do. Where a share is zero it has
    no logarithm, and the far ends of both are used.
    """
    if not (right and wrong and (right.value or wrong.value)):
        return None

    def bayes(hits: float, false_hits: float) -> float:
        return odds * hits / (odds * hits + false_hits)

    def bound(hits: float, false_hits: float, direction: int) -> float:
        if not min(right.value, wrong.value, hits, false_hits):
            return bayes(hits, false_hits)
        reach = math.hypot(math.log(hits / right.value), math.log(false_hits / wrong.value))
        return bayes(right.value * math.exp(direction * reach), wrong.value)

    low, high = bound(right.low, wrong.high, -1), bound(right.high, wrong.low, 1)
    return Estimate(bayes(right.value, wrong.value), low, high, right.n + wrong.n)
