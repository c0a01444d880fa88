"""Every photograph on which a model was wrong, and how."""

from dataclasses import dataclass

from fundus_runtime.evaluation.predictions import Prediction, Predictions
from fundus_runtime.evaluation.truth import is_unfit, is_urgent, needs_referral, referral_causes, true_label
from fundus_runtime.manifest import Manifest, Signal

# The worst comes first. A photograph is of the first kind that fits it.
KINDS = {
    "missed": "Diseased, but cleared",
    "urgency_missed": "Urgent, but referred as routine",
    "unfit_cleared": "Unfit to grade, but cleared",
    "false_referral": "Normal, but referred",
    "false_urgency": "Routine, but marked urgent",
    "retaken": "Sent back for a retake",
    "wrong_finding": "A finding missed or wrongly named",
}


@dataclass(frozen=True)
class Mistake:
    """A photograph on which the model was wrong.

    Attributes:
        row: Its case and result.
        kind: A key of `KINDS`.
        labelled: What its labels say, in words.
        given: What the model said, in words.
    """

    row: Prediction
    kind: str
    labelled: str
    given: str


def find_mistakes(predictions: Predictions) -> list[Mistake]:
    """All of them: the worst kind first, and within a kind, those of which the model was surest."""
    manifest = predictions.manifest
    kinds = ((row, mistake_kind(manifest, row)) for row in predictions)
    found = [
        Mistake(row, kind, _labelled(manifest, row), _given(manifest, row)) for row, kind in kinds if kind
    ]

    def place(mistake: Mistake) -> tuple[int, float]:
        result = mistake.row.result
        highest = max((answer.probability for answer in result.findings.values()), default=0)
        return list(KINDS).index(mistake.kind), -highest if result.decision == "refer" else highest

    return sorted(found, key=place)


def mistake_kind(manifest: Manifest, row: Prediction) -> str | None:
    """A key of `KINDS`, or None if the model was right, or nothing shows that it was wrong."""
    decision, refer = row.result.decision, needs_referral(row.case)
    if decision == "error":
        return None
    if is_unfit(row.case):
        return "unfit_cleared" if decision == "no_referral" else None
    if decision == "retake" and (refer is not None or row.case.gradable):
        return "retaken"
    if refer and decision == "no_referral":
        return "missed"
    if decision == "refer":
        if refer is False:
            return "false_referral"
        urgent = is_urgent(manifest, row.case)
        if urgent is not None and urgent != (row.result.urgency == "urgent"):
            return "urgency_missed" if urgent else "false_urgency"
    return "wrong_finding" if _wrong_findings(manifest, row) else None


def _wrong_findings(manifest: Manifest, row: Prediction) -> list[Signal]:
    """A catch-all names nothing, so it can be wrong only in the referral."""
    answers = row.result.findings
    return [
        finding
        for finding in manifest.findings
        if not finding.catch_all
        and finding.name in answers
        and true_label(finding, row.case) == (not answers[finding.name].positive)
    ]


def _labelled(manifest: Manifest, row: Prediction) -> str:
    case = row.case
    if is_unfit(case):
        return "unfit to grade"
    if case.normal:
        return "normal"
    titles = {name: signal.words for signal in manifest.signals for name in (signal.name, signal.answers)}
    grade = case.grade("dr_grade")
    causes = [name for name in referral_causes(case) if not (grade and name.startswith("dr_grade>="))]
    words = [titles.get(name, name.replace("_", " ")) for name in causes]
    if grade:
        words.insert(0, f"DR grade {grade}")
    return ", ".join(words) or ("diseased" if case.normal is False else "no finding")


def _given(manifest: Manifest, row: Prediction) -> str:
    result, wrong = row.result, _wrong_findings(manifest, row)
    parts = [f"urgent: {signal.words}" for signal in manifest.signals if signal.name in result.urgent]
    for finding in manifest.findings:
        if finding.name in result.signs or finding in wrong:
            answer = result.findings[finding.name]
            side = "over" if answer.positive else "under"
            parts.append(f"{finding.words} {answer.probability:.2f}, {side} {answer.threshold:.2f}")
    parts += [defect.replace("_", " ") for defect in result.defects]
    return "; ".join(parts) or "nothing found"
