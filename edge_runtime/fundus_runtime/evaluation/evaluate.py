"""A bundle measured on labelled photographs, through the runtime that screens patients."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from fundus_runtime.bundle import Bundle
from fundus_runtime.data import Case, read_cases
from fundus_runtime.data.same_eye import group_cases
from fundus_runtime.data.splits import split_cases
from fundus_runtime.decision import NOTICE
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.predictions import Prediction, Predictions, predict
from fundus_runtime.evaluation.sections import INTERVALS, census, sections, show
from fundus_runtime.evaluation.seen import seen_before
from fundus_runtime.evaluation.summary import compute_metrics
from fundus_runtime.manifest import Manifest
from fundus_runtime.progress import progress_bar
from fundus_runtime.screener import Screener
from fundus_runtime.tables import printable

Location = str | os.PathLike[str]
Data = Location | Sequence[Location] | Sequence[Case]
Model = Location | Bundle | None


@dataclass(frozen=True)
class Evaluation:
    screener: Screener = field(repr=False)
    predictions: Predictions = field(repr=False)
    summary: dict[str, Any]
    warnings: tuple[str, ...]

    @property
    def unreadable(self) -> dict[str, str]:
        """The cause, by path."""
        failed = (row for row in self.predictions if row.result.decision == "error")
        return {str(row.case.path): row.result.reasons[0] for row in failed}

    def to_dict(self) -> dict[str, Any]:
        about = {"unreadable": self.unreadable, "warnings": list(self.warnings), "notice": NOTICE}
        return {"model": dict(self.predictions[0].result.model), **self.summary, **about}

    def __str__(self) -> str:
        heading = printable(f"{self.screener.manifest.name} on {census(self.summary)}")
        return "\n\n".join([heading, show(sections(self.summary)), f"{INTERVALS}\n{NOTICE}"])


def evaluate(
    data: Data,
    model: Model = None,
    *,
    normal: str | None = None,
    backend: str = "auto",
    threads: int | None = None,
    part: Literal["all", "test", "validation"] = "all",
) -> Evaluation:
    """Screen labelled photographs and compare the results with their labels.

    `part` keeps only the patients that training, given the same data, holds out.
    """
    screener = Screener(model, backend, threads)
    cases = labelled_cases(data, normal)
    if part != "all" and not (cases := split_cases(cases)[part]):
        raise DataError(f"No patient of this data falls in the {part} part. Use more data, or --part all.")
    predictions = predict(screener, cases)
    if all(row.result.decision == "error" for row in predictions):
        raise DataError(f"No photograph could be read. {cases[0].path}: {predictions[0].result.reasons[0]}")
    summary = compute_metrics(predictions)
    warnings = unread_warnings(predictions)
    if seen := sum(seen_before(screener.manifest, predictions, "trained_on", "calibrated_on")):
        warnings.append(
            f"The model was trained or calibrated on {seen} of these {len(cases)} photographs, so the "
            "figures flatter it. Use other patients, or --part test on the data that it was trained on."
        )
    if strange := unknown_labels(screener.manifest, cases):
        warnings.append(f"The model has no finding for these labels: {', '.join(strange)}.")
    return Evaluation(screener, predictions, summary, tuple(warnings))


def labelled_cases(data: Data, normal: str | None = None) -> list[Case]:
    """Cases as they are given, or read from folders with the photographs of each eye in one group."""
    items = [data] if isinstance(data, str | os.PathLike) else list(data)
    cases = [item for item in items if isinstance(item, Case)]
    if paths := [item for item in items if not isinstance(item, Case)]:
        cases += group_cases(read_cases(paths, normal), progress_bar)
    if not cases:
        raise DataError("There are no labelled photographs here. Run `fundus-edge data check` on the data.")
    return cases


def unknown_labels(manifest: Manifest, cases: Sequence[Case]) -> list[str]:
    """Labels that some case has and no signal answers."""
    present = {name for case in cases for name, value in case.labels.items() if value}
    return sorted(present - {name for signal in manifest.signals for name in (signal.name, signal.answers)})


def unread_warnings(predictions: Sequence[Prediction]) -> list[str]:
    errors = [row for row in predictions if row.result.decision == "error"]
    refused = [row for row in predictions if row.result.decision == "retake" and not row.result.findings]
    return [
        f"{len(some)} of {len(predictions)} {what}, and no finding's figures include them. "
        f"The first is {some[0].case.path}: {some[0].result.reasons[0]}"
        for some, what in ((errors, "files cannot be read"), (refused, "photographs show no usable retina"))
        if some
    ]
