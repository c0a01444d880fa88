"""A site's own thresholds."""

import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fundus_runtime.bundle import Bundle, save_bundle
from fundus_runtime.card import with_history
from fundus_runtime.data import Case
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.inputs import Data, Location, Model, labelled_cases, unread_warnings
from fundus_runtime.evaluation.metrics import estimate_auc
from fundus_runtime.evaluation.predictions import Predictions, predict
from fundus_runtime.evaluation.revision import revised
from fundus_runtime.evaluation.seen import fingerprint, seen_before
from fundus_runtime.evaluation.summary import referral
from fundus_runtime.evaluation.thresholds import ENOUGH_PATIENTS, normal_rows, set_thresholds
from fundus_runtime.evaluation.truth import needs_referral, true_label
from fundus_runtime.files import refuse_overwrite
from fundus_runtime.manifest import Manifest, Signal
from fundus_runtime.reporting import Table, interval, show
from fundus_runtime.reporting.accuracy import REFERRAL
from fundus_runtime.screener import Screener

_FEWEST_CLEARED = 0.25  # of normal eyes. Below it, a model refers nearly everyone, and screens no one.
_FEW_CLEARED = 0.5
_OUTDATED = (
    "The thresholds were changed after these figures were measured. Only AUC, Brier and ECE still apply: "
    "run `fundus-edge evaluate` for the others."
)


@dataclass(frozen=True)
class Calibration:
    """What `calibrate` did. Print it for a table.

    Attributes:
        bundle: The new bundle.
        thresholds: For each finding that was set, its threshold before and after.
        before: The referral's figures under the old thresholds, on the photographs that set the new ones.
        after: The same under the new thresholds.
        warnings: Sentences for the user.
    """

    bundle: Bundle = field(repr=False)
    thresholds: dict[str, tuple[float, float]]
    before: dict[str, Any]
    after: dict[str, Any]
    warnings: tuple[str, ...]

    def __str__(self) -> str:
        changes = [[name, f"{old:g}", f"{new:g}"] for name, (old, new) in self.thresholds.items()]
        shares = [
            [words, interval(self.before[key]), interval(self.after[key])] for key, words in REFERRAL.items()
        ]
        return show(
            [
                Table("Thresholds (other findings keep theirs)", ["Finding", "Before", "After"], changes),
                Table(
                    "On these photographs (confirm it on others)", ["Photographs", "Before", "After"], shares
                ),
            ]
        )


@dataclass(frozen=True)
class _Support:
    """What the data holds for one finding, among the photographs where it was read."""

    diseased: set[str]  # patients
    normal: set[str]
    separates: bool  # whether the finding ranks those two better than chance

    @property
    def enough(self) -> bool:
        return min(len(self.diseased), len(self.normal)) >= ENOUGH_PATIENTS


def patients_needed(sensitivity: float) -> int:
    """With fewer, finding every one of them would not show this sensitivity at 95% confidence."""
    if not 0 < sensitivity < 1:
        raise DataError(f"The sensitivity must be between 0 and 1, such as 0.9, not {sensitivity}.")
    return max(math.ceil(math.log(0.05) / math.log(sensitivity)), ENOUGH_PATIENTS)


def calibrate(
    data: Data,
    out: Location,
    model: Model = None,
    *,
    sensitivity: float = 0.9,
    normal: str | None = None,
    overwrite: bool = False,
) -> Calibration:
    """Write a copy of a bundle whose thresholds suit a site's camera and patients.

    Args:
        data: A folder or table of labelled photographs, a list of them, or a list of `Case`.
        out: The new bundle's path.
        model: A bundle or its path. Default: the built-in model.
        sensitivity: The share to refer, of the photographs that have one of the model's findings.
        normal: The label that needs no referral, where that is not evident.
        overwrite: Whether to replace `out` if it exists.

    Raises:
        DataError: If the data cannot support new thresholds, as when it has too few normal eyes.

    Example:
        >>> print(calibrate("clinic/", "clinic.fundus", sensitivity=0.9))
    """
    patients_needed(sensitivity)  # refuses a wrong one before any work
    refuse_overwrite(Path(out), overwrite)
    screener = Screener(model)
    old = screener.manifest
    cases = labelled_cases(data, normal)
    _refuse_one_sided(old, cases)
    predictions = predict(screener, cases)
    warnings = unread_warnings(predictions)
    # A model is too sure of what it learned from, which would put the thresholds too high.
    seen = seen_before(predictions, "trained_on")
    if any(seen):
        warnings.append(f"{sum(seen)} photographs that the model was trained on were left out.")
    predictions = Predictions(
        old, (row for row, learned in zip(predictions, seen, strict=True) if not learned)
    )

    warnings += _camera_warnings(predictions)

    try:
        tuned, diseased, more_warnings = tune_thresholds(predictions, sensitivity)
    except DataError as error:
        raise DataError(" ".join([str(error), *warnings])) from None
    warnings += more_warnings
    after = referral(predictions.under(tuned))
    cleared = after["normal_cleared"]["value"] if after["normal_cleared"] else 1
    if cleared < _FEWEST_CLEARED:
        raise DataError(
            f"A sensitivity of {sensitivity:g} would clear only {cleared:.0%} of this site's normal eyes, so "
            "no bundle was written. Ask for a lower one, or train on this site's photographs."
        )
    if cleared < _FEW_CLEARED:
        warnings.append("Under half of the normal eyes are cleared. Training on this site would do better.")

    thresholds = {
        before.name: (before.threshold, after.threshold)
        for before, after in zip(old.findings, tuned.findings, strict=True)
        if before.name in diseased
    }
    changes = ", ".join(f"{name} {before:g} to {after:g}" for name, (before, after) in thresholds.items())
    patients = len(set().union(*diseased.values()))
    event = f"calibrated for a sensitivity of {sensitivity:g} on {patients} diseased patients: {changes}."
    used = [fingerprint(row.case.path) for row in predictions if row.is_read]
    bundle = revised(screener.bundle, with_history(tuned, event, _OUTDATED, calibrated_on=used))
    save_bundle(bundle, out, overwrite=overwrite)
    return Calibration(bundle, thresholds, referral(predictions), after, tuple(warnings))


def tune_thresholds(
    predictions: Predictions, sensitivity: float
) -> tuple[Manifest, dict[str, set[str]], list[str]]:
    """Set the findings that the data can support. Also gives each one's diseased patients, and warnings."""
    support = {finding.name: _support(predictions, finding) for finding in predictions.manifest.findings}
    usable = [name for name, held in support.items() if held.enough and held.separates]
    warnings = []
    if blind := [name for name, held in support.items() if held.enough and not held.separates]:
        warnings.append(
            f"On these photographs the model finds {', '.join(blind)} no better than chance, which no "
            "threshold can mend. Check the labels, or train on this site's photographs."
        )
    needed = patients_needed(sensitivity)
    if len(set().union(*(support[name].diseased for name in usable))) < needed:
        counts = ", ".join(
            f"{name} {len(held.diseased)} with and {len(held.normal)} normal"
            for name, held in support.items()
            if held.diseased
        )
        raise DataError(
            f"Too few usable patients. A sensitivity of {sensitivity:g} needs {needed} who have a finding of "
            f"this model, and a finding counts only with {ENOUGH_PATIENTS} who have it and {ENOUGH_PATIENTS} "
            f"with a normal eye. Found: {counts or 'none'}. Add labelled patients, or ask for a lower "
            f"sensitivity. {' '.join(warnings)}".rstrip()
        )
    tuned = set_thresholds(predictions, sensitivity=sensitivity, only=usable)
    return tuned, {name: support[name].diseased for name in usable}, warnings


def _refuse_one_sided(manifest: Manifest, cases: list[Case]) -> None:
    """What the labels alone show, before any time is spent on screening."""
    if not any(true_label(finding, case) for finding in manifest.findings for case in cases):
        raise DataError(
            "No photograph is labelled with a finding of this model: "
            f"{', '.join(finding.answers for finding in manifest.findings)}. Name the labels so, or teach "
            "the model a new disease with `fundus-edge add-finding`."
        )
    referrals = {needs_referral(case) for case in cases}
    if True in referrals and False not in referrals:
        raise DataError(
            "This data has no normal eye, so nothing would stop the thresholds from falling until everyone "
            f"is referred. Add at least {ENOUGH_PATIENTS} patients with normal eyes from the same camera, or "
            "name their label with --normal."
        )


def _camera_warnings(predictions: Predictions) -> list[str]:
    cameras = predictions.group_by(lambda row: row.case.camera or "")
    return [
        f"The camera {name} has no normal eye here, so its false alarms are unknown. Check with `evaluate`."
        for name, rows in cameras.items()
        if name and len(cameras) > 1 and not any(row.case.normal for row in rows)
    ]


def _support(predictions: Predictions, finding: Signal) -> _Support:
    probabilities = predictions.probabilities(finding.name)
    positive = np.isfinite(probabilities) & (predictions.labels(finding.name) == 1)
    if finding.catch_all:
        # It is there for the diseases that have no finding of their own. Tuned on the others, it would rise
        # until it missed them.
        for named in predictions.manifest.findings:
            if not named.catch_all:
                positive &= predictions.labels(named.name) != 1
    negative = normal_rows(predictions, finding.name)
    known, groups = positive | negative, predictions.groups
    enough = positive.sum() >= ENOUGH_PATIENTS
    area = estimate_auc(positive[known], probabilities[known], groups[known]) if enough else None
    return _Support(set(groups[positive]), set(groups[negative]), bool(area and area.low > 0.5))
