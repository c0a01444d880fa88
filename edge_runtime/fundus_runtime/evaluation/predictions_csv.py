"""The table of predictions as CSV. docs/evaluation.md lists the columns."""

import os
from collections.abc import Iterator
from pathlib import Path

from fundus_runtime.evaluation.mistakes import mistake_kind
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.evaluation.truth import is_unfit, is_urgent, needs_referral
from fundus_runtime.files import refuse_overwrite, replacing
from fundus_runtime.reporting import csv_line

_EXPECTED = {True: "refer", False: "no_referral", None: None}
_URGENCY = {True: "urgent", False: "routine", None: None}


def write_predictions(
    predictions: Predictions, path: str | os.PathLike[str], *, overwrite: bool = False
) -> None:
    """Write a row for each photograph: its labels, the decision, every probability and every raw score.

    Args:
        predictions: The table, such as an `Evaluation`'s.
        path: The CSV file, in UTF-8.
        overwrite: Whether to replace it if it exists.

    Example:
        >>> write_predictions(evaluate("clinic/").predictions, "predictions.csv")
    """
    refuse_overwrite(Path(path), overwrite)
    with replacing(Path(path)) as file:
        file.writelines(line.encode() for line in prediction_lines(predictions))


def prediction_lines(predictions: Predictions) -> Iterator[str]:
    """The header, and then the rows."""
    columns = _decisions(predictions) | _answers(predictions)
    yield csv_line(columns)
    yield from map(csv_line, zip(*columns.values(), strict=True))


def _decisions(predictions: Predictions) -> dict[str, list[object]]:
    manifest, columns = predictions.manifest, dict[str, list[object]]()
    for row in predictions:
        case, result, refer = row.case, row.result, needs_referral(row.case)
        cells = {
            "source": str(case.path),
            "patient": case.patient,
            "group": case.group,
            "eye": case.eye,
            "camera": case.camera or case.source,
            "expected_decision": "retake" if is_unfit(case) else _EXPECTED[refer],
            "decision": result.decision,
            "expected_urgency": _URGENCY[is_urgent(manifest, case)] if refer else None,
            "urgency": result.urgency,
            "mistake": mistake_kind(manifest, row),
            "expected_dr_grade": case.grade("dr_grade"),
            "dr_grade": result.dr_grade,
            "cup_disc_ratio": result.cup_disc_ratio and round(result.cup_disc_ratio, 3),
            "eye_seen": result.eye_seen,
            "signs": " | ".join(result.signs),
            "defects": " | ".join(result.defects),
        }
        for name, value in cells.items():
            columns.setdefault(name, []).append(value)
    return columns


def _answers(predictions: Predictions) -> dict[str, list[object]]:
    """NaN, which is unequal to itself, becomes an empty cell."""
    columns: dict[str, list[object]] = {}
    for signal in predictions.manifest.signals:
        if signal.role in ("finding", "detail"):
            name, labels = signal.name, predictions.labels(signal.name).tolist()
            probabilities = predictions.probabilities(name).tolist()
            columns[f"{name}_expected"] = [bool(label) if label == label else None for label in labels]
            columns[f"{name}_probability"] = [p if p == p else None for p in probabilities]
            columns[f"{name}_positive"] = [p >= signal.threshold if p == p else None for p in probabilities]
    for mask in dict.fromkeys(name for row in predictions for name in row.overlaps):
        columns[f"{mask}_dice"] = [round(d, 4) if d == d else None for d in predictions.dice(mask).tolist()]
    for score in dict.fromkeys(name for row in predictions for name in row.result.scores):
        logits = (row.result.scores.get(score) for row in predictions)
        columns[f"score:{score}"] = [logit and round(logit, 6) for logit in logits]
    return columns
