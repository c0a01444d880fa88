"""Whether a model can be trusted on a clinic's camera, in plain words, and what to do next."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from fundus_runtime.dust import Dust
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.calibrate import tune_thresholds
from fundus_runtime.evaluation.predictions import Prediction, Predictions
from fundus_runtime.evaluation.screening import screening
from fundus_runtime.evaluation.thresholds import ENOUGH_PATIENTS
from fundus_runtime.evaluation.truth import needs_referral, true_label
from fundus_runtime.reporting import percent

GOAL = 0.8  # of sensitivity and of specificity, by eye. It is a rule of thumb, and no clinical standard.
_MOST_SEEN = 0.1  # of the photographs; beyond it, the model's memory of them shows in the figures
_MOST_TRIED = 2000  # photographs on which new thresholds are tried
_LABEL_MORE = (
    "Label more patients from this camera, as they come: about 100 diseased and 100 normal eyes give each "
    "figure to within 8 points."
)

Code = Literal["trusted", "promising", "not_trusted", "unknown"]


@dataclass(frozen=True)
class Trust:
    """The answer to "can I trust it on my camera?".

    Attributes:
        code: `trusted`, `promising` (the figures reach the goal, but their intervals do not),
            `not_trusted` or `unknown`.
        verdict: The same, with the figures, in a few sentences.
        action: What to do next: `monitor`, `label_more`, `use_other_patients`, `clean_lens`,
            `improve_photographs`, `calibrate` or `train`.
        next_step: The same in words.
    """

    code: Code
    verdict: str
    action: str
    next_step: str


def judge_trust(
    predictions: Predictions, figures: Mapping[str, Any], seen: int = 0, dust: Sequence[Dust] = ()
) -> Trust:
    """The verdict on a model, from its referral by eye.

    Args:
        predictions: The photographs.
        figures: What `compute_metrics` gave for them.
        seen: How many of them the model was trained or calibrated on.
        dust: The dust that they show, unless it was removed before screening.
    """
    eyes = figures["screening"]["eye"] or {}
    sensitivity, specificity = (eyes.get(measure) or {} for measure in ("sensitivity", "specificity"))
    facts = _facts(eyes)
    if seen > _MOST_SEEN * len(predictions):
        return Trust(
            "unknown",
            f"Cannot tell: the model has learned from {seen} of these photographs. {facts}".strip(),
            "use_other_patients",
            "Evaluate on other patients, or pass --part test with the data that it was trained on.",
        )
    diseased, normal = (
        len({row.case.group for row in predictions if _counts_as(row, truth)}) for truth in (True, False)
    )
    # A figure can be plainly bad on few patients, but not plainly good.
    failed = _is_low(sensitivity) or _is_low(specificity)
    if not (failed or (sensitivity and specificity and min(diseased, normal) >= ENOUGH_PATIENTS)):
        return Trust(
            "unknown",
            f"Cannot tell yet: it takes at least {ENOUGH_PATIENTS} diseased and {ENOUGH_PATIENTS} normal "
            f"patients, and this data has {diseased} and {normal}. {facts}".strip(),
            "label_more",
            _LABEL_MORE,
        )
    goal, facts = percent(GOAL), " ".join([facts, *_caveats(figures)])
    if failed or min(sensitivity["value"], specificity["value"]) < GOAL:
        verdict = f"Do not rely on it here yet: sensitivity and specificity should reach {goal}. {facts}"
        return Trust("not_trusted", verdict, *_remedy(predictions, figures, dust))
    if weak := _weak_cameras(figures):
        verdict = f"Do not rely on it for {', '.join(weak)}, where a figure is below {goal}. In all: {facts}"
        return Trust("not_trusted", verdict, "calibrate", "Evaluate and calibrate each camera on its own.")
    if min(sensitivity["low"], specificity["low"]) < GOAL:
        verdict = f"Promising, but with so few patients a figure may still be below {goal}. {facts}"
        return Trust("promising", verdict, "label_more", _LABEL_MORE)
    return Trust(
        "trusted",
        f"It works on these photographs, for the diseases that they show. {facts}",
        "monitor",
        "Have a specialist go on checking a sample of cleared patients, and evaluate again if the camera or "
        "the way of using it changes.",
    )


def _counts_as(row: Prediction, diseased: bool) -> bool:
    return needs_referral(row.case) is diseased and row.result.decision != "error"


def _is_low(share: Mapping[str, float] | None) -> bool:
    """Whether even the top of its interval misses the goal."""
    return bool(share and share["high"] < GOAL)


def _facts(eyes: Mapping[str, Any]) -> str:
    clauses = []
    for measure, verb, truth, outcome in (
        ("sensitivity", "refers", "diseased", "refer"),
        ("specificity", "clears", "normal", "no_referral"),
    ):
        if share := eyes.get(measure):
            clauses.append(
                f"{verb} {eyes[truth][outcome]} of {share['n']} {truth} eyes "
                f"({measure} {percent(share['value'])})"
            )
    return f"It {' and '.join(clauses)}." if clauses else ""


def _caveats(figures: Mapping[str, Any]) -> list[str]:
    """What the referral as a whole can hide."""
    caveats = []
    if _is_low(urgent := figures["urgency"]["sensitivity"]):
        caveats.append(f"It marks {percent(urgent['value'])} of the urgent eyes as urgent.")
    if _is_low(stopped := figures["gate"]["unfit_not_cleared"]):
        caveats.append(
            f"It clears {percent(1 - stopped['value'])} of the photographs that are unfit to grade."
        )
    if weak := [one["title"] for one in figures["findings"].values() if _is_low(one["sensitivity"])]:
        caveats.append(f"It often fails to name: {', '.join(weak)}.")
    return caveats


def _weak_cameras(figures: Mapping[str, Any]) -> list[str]:
    """Those that plainly miss the goal, though all the cameras together reach it."""
    return [
        name
        for name, camera in figures["cameras"].items()
        if any(_is_low(camera["referral"][key]) for key in ("diseased_referred", "normal_cleared"))
    ]


def _remedy(predictions: Predictions, figures: Mapping[str, Any], dust: Sequence[Dust]) -> tuple[str, str]:
    """The cheapest cure that these photographs point to."""
    diseased, normal = (figures["screening"]["eye"][truth] for truth in ("diseased", "normal"))
    if dust and normal["refer"] > (1 - GOAL) * sum(normal.values()):
        return "clean_lens", (
            "Clean the camera: its dust can pass for lesions. To see how much of the trouble is dust, "
            "evaluate again with --remove-dust."
        )
    retaken = diseased["retake"] + normal["retake"]
    if retaken > diseased["no_referral"] + normal["refer"]:
        cause = next(iter(figures["causes"]["retakes"])).replace("_", " ")
        return "improve_photographs", (
            f"Improve the photographs: most of the shortfall is retakes, and their commonest cause is "
            f'"{cause}". `--report` shows them.'
        )
    if _misses_unknown_diseases(predictions):
        return "train", (
            "Most of the eyes that it misses have a disease that it has no finding for. Teach it with "
            "`fundus-edge add-finding`, or with `fundus-edge train`."
        )
    sample = predictions[:: -(-len(predictions) // _MOST_TRIED)]
    for target in (0.9, 0.85):
        with suppress(DataError):
            tuned = screening(sample.under(tune_thresholds(sample, target)[0]))["eye"]
            shares = [tuned[measure]["value"] for measure in ("sensitivity", "specificity")]
            if min(shares) >= GOAL:
                return "calibrate", (
                    f"Run `fundus-edge calibrate --sensitivity {target}` on this data. Here that would give "
                    f"about {percent(shares[0])} sensitivity and {percent(shares[1])} specificity. Then "
                    "evaluate the new bundle on other patients."
                )
    if min(sum(diseased.values()), sum(normal.values())) < 3 * ENOUGH_PATIENTS:
        return "label_more", _LABEL_MORE
    return "train", (
        "New thresholds would not be enough. Check the labels of the mistakes in `--report`, and then "
        "fine-tune on this camera with `fundus-edge train`."
    )


def _misses_unknown_diseases(predictions: Predictions) -> bool:
    """Whether the sensitivity falls short, and mostly on diseases for which no finding is named."""
    named = [finding for finding in predictions.manifest.findings if not finding.catch_all]
    diseased = [row for row in predictions if _counts_as(row, True)]
    missed = [row for row in diseased if row.result.decision == "no_referral"]
    unknown = [row for row in missed if not any(true_label(finding, row.case) for finding in named)]
    return len(missed) > (1 - GOAL) * len(diseased) and 2 * len(unknown) > len(missed)
