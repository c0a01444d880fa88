"""A new model against the built-in one, on the same photographs, in plain words."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from fundus_runtime.data import Case
from fundus_runtime.data.camera_bias import camera_bias
from fundus_runtime.evaluation import metrics
from fundus_runtime.evaluation.predictions import Predictions, predict
from fundus_runtime.evaluation.seen import seen_before
from fundus_runtime.evaluation.truth import is_unfit, needs_referral
from fundus_runtime.manifest import Signal
from fundus_runtime.photograph import open_photograph
from fundus_runtime.reporting import Table, counted, interval, percent, show, wrapped
from fundus_runtime.screener import Screener

Outcome = Literal["better", "worse", "may_be_worse", "same", "new"]
Verdict = Literal["better", "worse", "mixed", "may_be_worse", "same", "unknown"]
Statistic = Callable[[np.ndarray], float | None]  # of how many times each photograph counts

_NOTICEABLE = 0.03  # a shortfall that is worth a word even where chance could explain it
_CAMERAS_NAMED = 4
_OUTCOMES = {
    "better": "better",
    "worse": "worse",
    "may_be_worse": "may be worse",
    "same": "no clear difference",
    "new": "new",
}


@dataclass(frozen=True)
class Measure:
    """One figure of both models. Each is {"value", "low", "high", "n"}, and None if a model lacks it."""

    title: str
    new: dict[str, float]
    builtin: dict[str, float] | None
    outcome: Outcome


@dataclass(frozen=True)
class Comparison:
    """What `compare_with_builtin` found. Print it for the table and the verdict.

    Attributes:
        verdict: "better" or "worse" where a difference is beyond chance, "mixed" where both are,
            "may_be_worse", "same", or "unknown" where nothing could be compared.
        conclusion: The verdict in words.
        measures: The figures.
        warnings: Reasons to doubt them.
    """

    verdict: Verdict
    conclusion: str
    measures: tuple[Measure, ...]
    warnings: tuple[str, ...]

    def table(self) -> Table:
        rows = [
            [one.title, str(one.new["n"]), interval(one.builtin), interval(one.new), _OUTCOMES[one.outcome]]
            for one in self.measures
        ]
        return Table("Built-in against new, on the test part", ["", "n", "Built-in", "New", ""], rows)

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Comparison":
        measures = tuple(Measure(**measure) for measure in stored["measures"])
        return cls(stored["verdict"], stored["conclusion"], measures, tuple(stored["warnings"]))

    def __str__(self) -> str:
        words = [wrapped(self.conclusion), *(wrapped(warning, "Warning: ") for warning in self.warnings)]
        return "\n\n".join(filter(None, [show([self.table()]), "\n".join(words)]))


def compare_with_builtin(
    test: Predictions, own: Collection[str], cases: Sequence[Case] = (), *, referral: bool = True
) -> Comparison:
    """Screen a new model's test photographs with the built-in one, and compare the two.

    A figure counts the photographs that both models read. A difference is beyond chance if its 95% interval,
    from a bootstrap over patients, leaves out zero.

    Args:
        test: The new model's predictions.
        own: The names of the findings and masks that it learned.
        cases: All of its data, to look for a camera that predicts a label.
        referral: Also compare the decisions, which only a finished bundle has.

    Example:
        >>> test = predict(Screener("mine.fundus"), labelled_cases("held_out"))
        >>> print(compare_with_builtin(test, own=["glaucoma"]))
    """
    findings = [finding for finding in test.manifest.findings if finding.name in own]
    warnings = list(_camera_warnings(cases, findings))
    if not test:
        return Comparison(
            "unknown", "No patient fell in the test part, so nothing is measured.", (), (*warnings,)
        )
    builtin = predict(Screener(), [row.case for row in test])
    found = [_auc(finding, test, builtin) for finding in findings]
    found += [_dice(mask.name, test, builtin) for mask in test.manifest.masks if mask.name in own]
    if referral:
        found += [_decided(diseased, test, builtin) for diseased in (True, False)]
        if lost := _lost_referrals(test, builtin):
            warnings.append(
                f"The new model clears {counted(lost, 'diseased photograph')} that the built-in one refers."
            )
    if seen := sum(seen_before(builtin, "trained_on", "calibrated_on")):
        warnings.append(
            f"The built-in model learned from {seen} of these {len(test)} photographs. That flatters it, and "
            "any model that started from its weights."
        )
    measures = tuple(filter(None, found))
    return Comparison(*_conclude(measures), measures, tuple(warnings))


def _auc(finding: Signal, test: Predictions, builtin: Predictions) -> Measure | None:
    signals = builtin.manifest.signals
    twin = next((one for one in signals if one.answers == finding.answers), None)
    twin = twin or next((one for one in builtin.manifest.findings if one.name == finding.name), None)
    columns = [test.probabilities(finding.name), *([builtin.probabilities(twin.name)] if twin else [])]
    labels = test.labels(finding.name)
    if not (rows := np.isfinite([labels, *columns]).all(axis=0)).any():
        columns, rows = columns[:1], np.isfinite([labels, columns[0]]).all(axis=0)
    if len(set(labels[rows])) < 2:
        return None
    truth, groups, scores = labels[rows] == 1, test.groups[rows], [column[rows] for column in columns]
    estimates = [metrics.estimate_auc(truth, column, groups) for column in scores]
    return _measure(
        f"{finding.words}: AUC", estimates, [metrics.weighted_auc(truth, c) for c in scores], groups
    )


def _dice(mask: str, test: Predictions, builtin: Predictions) -> Measure | None:
    columns = [column for column in (test.dice(mask), builtin.dice(mask)) if np.isfinite(column).any()]
    if not np.isfinite(test.dice(mask)).any() or not (rows := np.isfinite(columns).all(axis=0)).any():
        return None
    values, groups = [column[rows] for column in columns], test.groups[rows]
    estimates = [metrics.estimate_mean(column, groups) for column in values]
    return _measure(f"{mask} mask: Dice", estimates, [*map(_mean, values)], groups)


def _decided(diseased: bool, test: Predictions, builtin: Predictions) -> Measure | None:
    rows = np.array([needs_referral(row.case) is diseased and row.result.decision != "error" for row in test])
    if not rows.any():
        return None
    title, right = (
        ("Sensitivity (diseased, referred)", "refer")
        if diseased
        else ("Specificity (normal, cleared)", "no_referral")
    )
    hits = [np.array([row.result.decision == right for row in table])[rows] for table in (test, builtin)]
    estimates = [metrics.estimate_share(column, test.groups[rows]) for column in hits]
    return _measure(title, estimates, [*map(_mean, hits)], test.groups[rows])


def _lost_referrals(test: Predictions, builtin: Predictions) -> int:
    return sum(
        bool(needs_referral(new.case))
        and (new.result.decision, old.result.decision) == ("no_referral", "refer")
        for new, old in zip(test, builtin, strict=True)
    )


def _mean(values: np.ndarray) -> Statistic:
    return lambda weights: float(np.average(values, weights=weights))


def _measure(
    title: str,
    estimates: Sequence[metrics.Estimate | None],
    statistics: Sequence[Statistic],
    groups: np.ndarray,
) -> Measure:
    """The new model's come first, and the built-in one's second, if it has any."""
    new, *builtin = (estimate.to_dict() for estimate in estimates if estimate)
    if not builtin:
        return Measure(title, new, None, "new")

    def gain(weights: np.ndarray) -> float | None:
        """Moved to between 0 and 1, which intervals are made for. No difference is 0.5."""
        ours, theirs = (statistic(weights) for statistic in statistics)
        return None if ours is None or theirs is None else (1 + ours - theirs) / 2

    found = metrics.estimate(gain, groups)
    assert found is not None
    doubtful: Outcome = "may_be_worse" if builtin[0]["value"] - new["value"] >= _NOTICEABLE else "same"
    return Measure(
        title, new, builtin[0], "better" if found.low > 0.5 else "worse" if found.high < 0.5 else doubtful
    )


def _conclude(measures: Sequence[Measure]) -> tuple[Verdict, str]:
    better, worse, doubtful = (
        "; ".join(one.title for one in measures if one.outcome == outcome)
        for outcome in ("better", "worse", "may_be_worse")
    )
    doubt = f" It may be worse in: {doubtful}." if doubtful else ""
    if better and worse:
        return (
            "mixed",
            f"The new model is better than the built-in one in: {better}. It is worse in: {worse}.{doubt}",
        )
    if worse:
        advice = "Keep the built-in model for that, or train on more patients."
        return "worse", f"The new model is worse than the built-in one in: {worse}.{doubt} {advice}"
    if better:
        return "better", f"The new model is better than the built-in one in: {better}.{doubt}"
    if doubtful:
        advice = "There are too few test patients to be sure."
        return "may_be_worse", f"The new model may be worse than the built-in one in: {doubtful}. {advice}"
    if any(one.builtin for one in measures):
        return (
            "same",
            "These test patients show no clear difference between the new model and the built-in one.",
        )
    if measures:
        return "unknown", "The built-in model has none of these findings, so there is nothing to compare."
    return "unknown", "The test part lacks positive or negative photographs, so nothing is measured."


def _camera_warnings(cases: Sequence[Case], findings: Sequence[Signal]) -> Iterator[str]:
    cases = [case for case in cases if not is_unfit(case)]
    cameras = [case.camera or "{}×{}".format(*open_photograph(case.path).size) for case in cases]
    for finding in findings:
        known = [
            (case, camera)
            for case, camera in zip(cases, cameras, strict=True)
            if finding.answers in case.labels
        ]
        answers = [(case.group, camera, case.labels[finding.answers]) for case, camera in known]
        if bias := camera_bias(finding.answers, answers):
            largest = sorted(bias.positive_share, key=cameras.count, reverse=True)[:_CAMERAS_NAMED]
            shares = ", ".join(f"{percent(bias.positive_share[camera])} of {camera}" for camera in largest)
            yield (
                f"The camera alone predicts {finding.words} (positive: {shares}). The model may have "
                "learned the camera, and the test part cannot show it. Add photographs of both answers from "
                "each camera."
            )
