"""A bundle measured on labelled photographs, through the runtime that screens patients."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any, Literal

from fundus_runtime.data import Case
from fundus_runtime.data.same_eye import group_cases
from fundus_runtime.data.splits import split_cases
from fundus_runtime.decision import NOTICE
from fundus_runtime.dust import CLEAN_THE_LENS, Dust
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.camera_dust import predict_and_find_dust, predict_without_dust
from fundus_runtime.evaluation.inputs import (
    Data,
    Model,
    given_and_read,
    labelled_cases,
    unknown_labels,
    unread_warnings,
)
from fundus_runtime.evaluation.mistakes import KINDS, Mistake, find_mistakes
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.evaluation.seen import seen_before
from fundus_runtime.evaluation.summary import compute_metrics
from fundus_runtime.evaluation.trust import Trust, judge_trust
from fundus_runtime.progress import progress_bar
from fundus_runtime.reporting import Table, counted, show, wrapped
from fundus_runtime.reporting.accuracy import INTERVALS, census, further_tables, headline_tables
from fundus_runtime.screener import Screener

# Matching retinas takes twice as long as screening them. It widens the intervals of a set that has repeats
# by about a fifth, which matters in a small set and hardly in a large one.
MOST_MATCHED = 400


@dataclass(frozen=True)
class Evaluation:
    """What `evaluate` found. Print it for the verdict and the main tables.

    Attributes:
        trust: The verdict and the next step.
        summary: Every figure, as `compute_metrics` gives them.
        predictions: A row for each photograph.
        dust: The specks on each camera that has some.
        dust_removed: Whether the figures are those with the specks removed.
        warnings: Sentences for the user.
        screener: The bundle and its backend.
    """

    trust: Trust
    summary: dict[str, Any] = field(repr=False)
    predictions: Predictions = field(repr=False)
    dust: tuple[Dust, ...] = field(repr=False)
    dust_removed: bool
    warnings: tuple[str, ...]
    screener: Screener = field(repr=False)

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """Every photograph on which the model was wrong, the worst first."""
        return find_mistakes(self.predictions)

    @property
    def unreadable(self) -> dict[str, str]:
        """Why each file that does not open failed, by its path."""
        failed = (row for row in self.predictions if row.result.decision == "error")
        return {str(row.case.path): row.result.reasons[0] for row in failed}

    def to_dict(self) -> dict[str, Any]:
        """Plain values: `--format json`."""
        return {
            "trust": asdict(self.trust),
            "model": dict(self.predictions[0].result.model),
            **self.summary,
            "mistakes": [{"source": str(one.row.case.path), "kind": one.kind} for one in self.mistakes],
            "dust": [
                {"size": list(camera.size), "specks": [[round(n, 1) for n in c] for c in camera.circles()]}
                for camera in self.dust
            ],
            "dust_removed": self.dust_removed,
            "unreadable": self.unreadable,
            "warnings": list(self.warnings),
            "notice": NOTICE,
        }

    def mistake_counts(self) -> Table:
        counts = Counter(mistake.kind for mistake in self.mistakes)
        title = f"Wrong on {len(self.mistakes)} of {counted(len(self.predictions), 'photograph')}"
        return Table(title, [], [[KINDS[kind], str(count)] for kind, count in counts.items()])

    def __str__(self) -> str:
        tables = [*headline_tables(self.summary), self.mistake_counts(), *further_tables(self.summary)]
        return "\n\n".join(
            [
                wrapped(self.trust.verdict, "Verdict:   "),
                wrapped(self.trust.next_step, "Next step: "),
                wrapped(f"{self.screener.manifest.name} on {census(self.summary)}"),
                show(tables),
                f"{INTERVALS}\n{NOTICE}",
            ]
        )


def evaluate(
    data: Data,
    model: Model = None,
    *,
    normal: str | None = None,
    backend: str = "auto",
    threads: int | None = None,
    part: Literal["all", "test", "validation"] = "all",
    prevalence: float | None = None,
    remove_dust: bool = False,
    match_eyes: bool = False,
) -> Evaluation:
    """Screen labelled photographs, and say whether the model can be trusted on them.

    Args:
        data: A folder or table of labelled photographs, a list of them, or a list of `Case`.
        model: A bundle or its path. Default: the built-in model.
        normal: The label that needs no referral, where that is not evident.
        backend: As for `Screener`.
        threads: How many photographs to screen at once. Default: one a core.
        part: Keep only the patients that training, given the same data, holds out.
        prevalence: The share of the clinic's patients who need a referral, for the predictive values.
            Default: the data's own.
        remove_dust: Measure as if the cameras had been clean.
        match_eyes: Always look for photographs of one eye, and count them as one patient. By default this
            is done where at most 400 photographs lack a patient's id.

    Example:
        >>> evaluation = evaluate("clinic/", prevalence=0.1)
        >>> print(evaluation.trust.verdict)
        >>> evaluation.summary["screening"]["patient"]["sensitivity"]
    """
    if prevalence is not None and not 0 < prevalence < 1:
        raise DataError(f"The prevalence must be between 0 and 1, such as 0.1, not {prevalence}.")
    screener = Screener(model, backend, threads)
    if match_eyes or part != "all":  # as training does, whose split depends on the groups
        cases, warnings = labelled_cases(data, normal), list[str]()
    else:
        cases, warnings = _quickly_grouped(*given_and_read(data, normal))
    if part != "all" and not (cases := split_cases(cases)[part]):
        raise DataError(f"No patient of this data falls in the {part} part. Use more data, or --part all.")
    predictions, dust = predict_and_find_dust(screener, cases)
    if all(row.result.decision == "error" for row in predictions):
        raise DataError(f"No photograph could be read. {cases[0].path}: {predictions[0].result.reasons[0]}")
    if dust_removed := remove_dust and bool(dust):
        predictions = predict_without_dust(screener, predictions, dust)
    summary = compute_metrics(predictions, prevalence)

    warnings += unread_warnings(predictions)
    if seen := sum(seen_before(predictions, "trained_on", "calibrated_on")):
        warnings.append(
            f"The model was trained or calibrated on {seen} of these {len(cases)} photographs, so the "
            "figures flatter it. Use other patients, or --part test on the data that it was trained on."
        )
    if strange := unknown_labels(screener.manifest, cases):
        warnings.append(f"The model has no finding for these labels: {', '.join(strange)}.")
    warnings += [f"{CLEAN_THE_LENS}. {describe_dust(camera, dust_removed)}" for camera in dust]
    trust = judge_trust(predictions, summary, seen, () if dust_removed else dust)
    return Evaluation(trust, summary, predictions, tuple(dust), dust_removed, tuple(warnings), screener)


def describe_dust(dust: Dust, removed: bool) -> str:
    width, height = dust.size
    return (
        f"The {width} × {height} photographs show {counted(len(dust.specks), 'speck')}, in up to "
        f"{max(dust.patients)} patients each. The figures are {'without' if removed else 'with'} that dust."
    )


def _quickly_grouped(given: list[Case], read: Sequence[Case]) -> tuple[list[Case], list[str]]:
    """Where the data names the patient, that is taken at its word."""
    nameless = [case for case in read if case.patient is None]
    if len(nameless) > MOST_MATCHED:
        warning = (
            f"{len(nameless)} photographs have no patient's id, so each counts as a patient. If many show "
            "the same eye, the intervals are too narrow: add a patient column, or pass --match-eyes."
        )
        return [*given, *read], [warning]
    matched = iter(group_cases(nameless, progress_bar))
    return [*given, *(next(matched) if case.patient is None else case for case in read)], []
