"""The figures of `compute_metrics` as tables, for `evaluate`, its report and the model card alike.

A card keeps the figures of the version that wrote it, so any key may be missing.
"""

import re
from collections.abc import Mapping
from typing import Any

from fundus_runtime.reporting.text import Table, counted, interval, percent

Figures = Mapping[str, Any]

INTERVALS = "Brackets hold 95% intervals by patient. A dash marks what these photographs cannot measure."
REFERRAL = {
    "diseased_referred": "Sensitivity (diseased, referred)",
    "normal_cleared": "Specificity (normal, cleared)",
    "diseased_not_cleared": "Diseased, referred or retaken",
    "with_verdict": "No retake needed",
}
_SCREENING = {
    "sensitivity": REFERRAL["diseased_referred"],
    "specificity": REFERRAL["normal_cleared"],
    "ppv": "Positive predictive value",
    "npv": "Negative predictive value",
}
_DETECTION = ("Positives", "Negatives", "Sensitivity", "Specificity", "AUC")


def census(figures: Figures) -> str:
    """What was screened, as the end of a sentence."""
    decisions = ", ".join(f"{n} {name.replace('_', ' ')}" for name, n in figures["decisions"].items() if n)
    photographs = counted(figures["photographs"], "photograph")
    return f"{photographs} of {counted(figures['patients'], 'patient')}: {decisions}."


def headline_tables(figures: Figures) -> list[Table]:
    """Sensitivity and specificity: of the referral, and of each finding."""
    findings = _by_signal(figures, "Findings, by photograph", _DETECTION)
    if unmeasured := figures.get("not_measured"):
        note = f"Not measured, as no photograph that was read has them: {', '.join(unmeasured.values())}."
        rows = findings.rows or [["none"] + ["-"] * len(_DETECTION)]
        findings = Table(findings.title, findings.header, rows, note)
    return [_screening(figures) if "screening" in figures else _referral(figures), findings]


def further_tables(figures: Figures) -> list[Table]:
    """What else a clinic asks: the causes of mistakes, urgency, the gate, grades, masks and cameras."""
    checks = {
        "Urgent eyes marked urgent": figures.get("urgency", {}).get("sensitivity"),
        "Other diseased eyes not marked urgent": figures.get("urgency", {}).get("specificity"),
        "Unfit photographs that the gate caught": figures.get("gate", {}).get("sensitivity"),
        "Unfit photographs not cleared": figures.get("gate", {}).get("unfit_not_cleared"),
        "Gradable photographs that the gate passed": figures.get("gate", {}).get("specificity"),
        "Left or right eye told correctly": figures.get("eye_seen"),
    }
    causes = [
        [what, ", ".join(f"{name.replace('_', ' ')} {count}" for name, count in counts.items())]
        for key, what in (("false_referrals", "Normal, but referred"), ("retakes", "Retaken"))
        if (counts := figures.get("causes", {}).get(key))
    ]
    shares = ("diseased_referred", "normal_cleared", "with_verdict")
    cameras = [
        [name, str(camera["photographs"]), *_cells(camera["referral"], *shares)]
        for name, camera in figures["cameras"].items()
    ]
    return [
        Table(
            "Urgency and quality",
            ["Measure", "n", "Share"],
            [[words, str(share["n"]), interval(share)] for words, share in checks.items() if share],
        ),
        Table("Causes, by photograph", [], causes),
        Table(
            "Grades",
            ["Scale", "n", "Quadratic kappa", "Exact"],
            [[name, *_cells(scale, "n", "kappa", "accuracy")] for name, scale in figures["grades"].items()],
        ),
        Table("Masks", ["Mask", "n", "Dice", "IoU"], _mask_rows(figures)),
        Table(
            "Referral by camera", ["Camera", "n", "Sensitivity", "Specificity", "No retake needed"], cameras
        ),
    ]


def technical_tables(figures: Figures) -> list[Table]:
    """What a developer asks: agreement, calibration, and each camera's findings and masks."""
    cameras = figures["cameras"].items()
    return [
        _by_signal(figures, "Agreement", ("Precision", "F1", "Accuracy", "Kappa")),
        _by_signal(figures, "Calibration", ("Threshold", "Unread", "Brier", "ECE")),
        Table(
            "Findings by camera",
            ["Camera", "Finding", *_DETECTION],
            [
                [name, _title(finding), *_cells(finding, *_DETECTION)]
                for name, camera in cameras
                for finding in camera["findings"].values()
            ],
        ),
        Table(
            "Masks by camera",
            ["Camera", "Mask", "n", "Dice", "IoU"],
            [[name, *row] for name, camera in cameras for row in _mask_rows(camera)],
        ),
    ]


def _screening(figures: Figures) -> Table:
    units = {unit: held for unit, held in figures["screening"].items() if held}
    if not units:
        return _referral(figures)
    rows = [[words, *(interval(held[key]) for held in units.values())] for key, words in _SCREENING.items()]
    prevalences = (held["prevalence"] for held in units.values())
    rows.append(["Prevalence used for those two", *("-" if n is None else percent(n) for n in prevalences)])
    for truth in ("diseased", "normal"):
        counts = ("{refer}, {retake}, {no_referral}".format(**held[truth]) for held in units.values())
        rows.append([f"{truth.title()}: referred, retaken, cleared", *counts])
    note = "A retake counts against sensitivity and specificity alike."
    if "patient" not in units:
        note += " Figures by patient need the patients' ids."
    return Table("Referral", ["", *(f"By {unit}" for unit in units)], rows, note)


def _referral(figures: Figures) -> Table:
    shares = ((words, figures["referral"][key]) for key, words in REFERRAL.items())
    rows = [[words, str(share["n"]), interval(share)] for words, share in shares if share]
    return Table("Referral, by photograph", ["Measure", "n", "Share"], rows)


def _by_signal(figures: Figures, title: str, columns: tuple[str, ...]) -> Table:
    signals = (figures["findings"] | figures["details"]).values()
    return Table(title, ["Finding", *columns], [[_title(one), *_cells(one, *columns)] for one in signals])


def _title(signal: Figures) -> str:
    """A level that has no title of its own is named like "dr grade>=3"."""
    return re.sub(r">=(\d+)$", r" \1 or more", re.sub(r"^dr ", "DR ", signal["title"]))


def _mask_rows(figures: Figures) -> list[list[str]]:
    return [[name, *_cells(mask, "n", "dice", "iou")] for name, mask in figures["masks"].items()]


def _cells(figures: Figures, *names: str) -> list[str]:
    values = (figures[name.lower()] for name in names)
    return [str(value) if isinstance(value, int | float) else interval(value) for value in values]
