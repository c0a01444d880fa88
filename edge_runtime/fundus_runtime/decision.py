"""From the networks' scores to a decision."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from fundus_runtime.disc import Eye
from fundus_runtime.levels import split_level
from fundus_runtime.manifest import Manifest, Signal

Decision = Literal["refer", "no_referral", "retake", "error"]
Urgency = Literal["urgent", "routine"]

NOTICE = "Research software, not a certified medical device."
SYMPTOMS = (
    "Symptoms override this result: anyone with loss of vision, pain or new floaters "
    "needs an eye examination."
)
NOTHING_FOUND = "Nothing was found that needs a referral"
# A cleared patient is told of a finding's absence only if the model finds this share of those who have it.
NAMED_SENSITIVITY = 0.7

ADVICE = {"mild_dr": "Signs of mild diabetic retinopathy: screen again in 6 to 12 months"}

DEFECTS = {
    "no_field": "No retina is in view: aim the camera through the pupil",
    "not_retina": "This does not look like a retina: aim the camera through the pupil",
    "grey": "The photograph is grey, and this model needs colour: retake it in colour",
    "two_eyes": "The picture shows more than one retina: give each eye its own photograph",
    "too_small": "The retina is too small: move closer, or save at a higher resolution",
    "out_of_focus": "Out of focus: refocus and hold the camera steady",
    "too_dark": "Too dark: use more light, or let the pupil widen",
    "glare": "Glare: use less light, or tilt the lens slightly",
    "covered": "Partly covered: lift the eyelid, and centre the camera on the pupil",
    "hazy": "Haze hides the vessels: clean the lens, ask the patient to blink, and refocus",
    "poor_quality": "Too poor to grade: let the pupil widen, centre the camera, and refocus",
    "unclear": "The retina cannot be made out clearly: aim through the pupil, and refocus",
    "no_disc": "The optic disc is not in view: aim between the disc and the macula",
    "off_centre": "Wrongly aimed: get both the optic disc and the macula in view",
}
_EFFECTS = ("poor_quality", "unclear", "no_disc")  # any other defect can cause these, so they come last


@dataclass(frozen=True)
class Answer:
    """One signal's reading of one photograph."""

    probability: float
    threshold: float

    @property
    def positive(self) -> bool:
        return self.probability >= self.threshold


@dataclass(frozen=True)
class Verdict:
    decision: Decision
    reasons: tuple[str, ...]
    urgency: Urgency | None = None
    findings: Mapping[str, Answer] = field(default_factory=dict)
    details: Mapping[str, Answer] = field(default_factory=dict)
    grades: Mapping[str, int] = field(default_factory=dict)
    quality: Mapping[str, Answer] = field(default_factory=dict)
    defects: tuple[str, ...] = ()  # keys of DEFECTS
    signs: tuple[str, ...] = ()  # the positive findings to name, urgent ones first
    urgent: tuple[str, ...] = ()  # the signals that make it urgent
    ruled_out: tuple[str, ...] = ()  # the findings that a cleared patient may be told were not found
    advice: tuple[str, ...] = ()  # keys of ADVICE
    eye_seen: Eye | None = None


def no_retina(defect: str, quality: Mapping[str, Answer] | None = None) -> Verdict:
    return Verdict("retake", (DEFECTS[defect],), quality=quality or {}, defects=(defect,))


def decide(manifest: Manifest, scores: Mapping[str, float], defects: Sequence[str] = ()) -> Verdict:
    """The decision table of docs/screening.md. `defects` are those found without a network."""
    answers = {
        signal.name: Answer(round(readout.probability(scores), 4), signal.threshold)
        for signal in manifest.signals
        if (readout := signal.readout(scores))
    }
    read = [signal for signal in manifest.signals if signal.name in answers]

    def of_role(*roles: str) -> dict[str, Answer]:
        return {signal.name: answers[signal.name] for signal in read if signal.role in roles}

    quality, retina, findings = of_role("retina", "defect"), of_role("retina"), of_role("finding")
    if not retina or not all(answer.positive for answer in retina.values()):
        return no_retina("not_retina", quality)
    seen = sorted(of_role("defect").items(), key=lambda item: -item[1].probability)
    defects = sorted(
        [*defects, *(name for name, answer in seen if answer.positive)], key=_EFFECTS.__contains__
    )

    positive = [signal for signal in read if signal.name in findings and answers[signal.name].positive]
    parents = {None, *(signal.name for signal in positive)}
    details = [signal for signal in read if signal.role == "detail" and signal.of in parents]
    grades = _grades(read, answers)
    urgent = [s for s in (*positive, *details) if s.urgent and _holds(s, answers[s.name], grades)]
    signs = _signs(positive, urgent, answers)
    decision: Decision = "refer" if positive else "retake" if defects else "no_referral"
    advice = ["mild_dr"] if grades.get("dr_grade") == 1 and not (defects or _refers(positive)) else []
    ruled_out = _ruled_out(read, grades) if decision == "no_referral" else []

    reasons = [f"Urgent: {signal.words}" for signal in urgent]
    reasons += [f"Signs of {signal.words}" for signal in signs]
    reasons += [DEFECTS.get(defect, defect) for defect in defects]
    reasons += [ADVICE[code] for code in advice]
    if decision == "no_referral":
        named = ", ".join(signal.words for signal in ruled_out)
        reasons += [f"No signs found of: {named}" if named else NOTHING_FOUND, SYMPTOMS]
    return Verdict(
        decision,
        tuple(reasons),
        ("urgent" if urgent else "routine") if positive else None,
        findings,
        {signal.name: answers[signal.name] for signal in details if not split_level(signal.answers)},
        grades,
        quality,
        tuple(defects),
        signs=_names(signs),
        urgent=_names(urgent),
        ruled_out=_names(ruled_out),
        advice=tuple(advice),
        eye_seen=next(map(_side, of_role("side").values()), None),
    )


def _names(signals: Sequence[Signal]) -> tuple[str, ...]:
    return tuple(signal.name for signal in signals)


def _scale(signal: Signal) -> str | None:
    level = split_level(signal.answers)
    return level[0] if level else None


def _refers(positive: Sequence[Signal]) -> bool:
    """Whether diabetic retinopathy is itself a reason for the referral, as where a model refers grade 1."""
    return any(_scale(signal) == "dr_grade" for signal in positive)


def _signs(
    positive: Sequence[Signal], urgent: Sequence[Signal], answers: Mapping[str, Answer]
) -> list[Signal]:
    """The findings to name: those behind an urgency first, then the most probable."""

    def is_urgent(finding: Signal) -> bool:
        scale = _scale(finding)
        return any(finding.name in (s.name, s.of) or (scale and _scale(s) == scale) for s in urgent)

    alone = all(signal.catch_all for signal in positive)
    named = [signal for signal in positive if alone or not signal.catch_all or is_urgent(signal)]
    return sorted(named, key=lambda signal: (not is_urgent(signal), -answers[signal.name].probability))


def _ruled_out(read: Sequence[Signal], grades: Mapping[str, int]) -> list[Signal]:
    """Findings that the model seldom misses, and of which it saw no milder grade either."""
    return [
        signal
        for signal in read
        if signal.role == "finding"
        and not signal.catch_all
        and (signal.sensitivity or 0) >= NAMED_SENSITIVITY
        and not grades.get(_scale(signal) or "")
    ]


def _side(right: Answer) -> Eye | None:
    return "right" if right.positive else "left" if 1 - right.probability >= right.threshold else None


def _holds(signal: Signal, answer: Answer, grades: Mapping[str, int]) -> bool:
    level = split_level(signal.answers)
    return grades[level[0]] >= level[1] if level else answer.positive


def _grades(signals: Sequence[Signal], answers: Mapping[str, Answer]) -> dict[str, int]:
    """Climb each scale while its levels hold, from its finding's level if that is positive.

    So a grade and its finding never disagree.
    """
    scales: dict[str, dict[int, Signal]] = {}
    for signal in signals:
        if level := split_level(signal.answers):
            scales.setdefault(level[0], {})[level[1]] = signal
    grades = {}
    for scale, levels in scales.items():
        holding = {level for level, signal in levels.items() if answers[signal.name].positive}
        grade = max((level for level in holding if levels[level].role == "finding"), default=0)
        while grade + 1 in holding:
            grade += 1
        grades[scale] = grade
    return grades
