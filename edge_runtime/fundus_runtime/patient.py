"""From the photographs of both eyes to what happens to the patient.

The rule is a pure function of plain values. docs/station.md gives it in words, and
tests/station/patient_cases.json as a table of cases for any other implementation to pass.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

EYES = ("right", "left")
TRIES = 3  # an eye with this many photographs, all of them poor, is referred as ungradable

# The urgency with which each symptom refers. The urgent ones can mean a detachment, an occlusion or acute
# glaucoma, none of which need show in a photograph.
SYMPTOM_URGENCY = {
    "sudden_vision_loss": "urgent",
    "pain": "urgent",
    "floaters": "urgent",
    "vision_loss": "routine",
    "other": "routine",
}

# Why a photograph may not be of the eye that it was given for. One with a doubt never clears that eye.
DOUBTS = {
    "same_photograph": "This photograph was already given for the other eye",
    "other_patient": "This photograph was already given for another patient",
    "earlier_visit": "This photograph is from an earlier visit",
    "file_patient": "The file names another patient",
    "file_side": "The file says that it shows the other eye",
    "looks_other_side": "This looks like the other eye",
}

Photo = Mapping[str, Any]
Status = Literal["refer", "ungradable", "no_referral", "same_photograph", "unconfirmed", "retake", "missing"]


@dataclass(frozen=True)
class EyeOutcome:
    """One eye's result: the worst that its photographs show.

    Attributes:
        status: What is known of the eye. `refer` and `ungradable` refer the patient.
        urgency: "urgent" or "routine" if the eye refers the patient.
        photo: The id of the photograph to show for it.
        tries: How many photographs count as a try. A clear one that is held by a doubt does not.
        settled: False while the eye needs another photograph, or an answer to a doubt.
        retake: Whether to ask for a better photograph. An eye that is referred may need one too.
        signs: The findings to name.
        urgent: The signals that make it urgent.
        overruled: Findings of poor photographs that a good one did not show.
        grades: The highest grade on each scale.
        cup_disc_ratio: The highest among its good photographs.
        defects: What is wrong with the photograph to show.
        advice: Codes of `decision.ADVICE`.
        ruled_out: The findings that a cleared eye may be said not to show.
    """

    status: Status
    urgency: str | None = None
    photo: str | None = None
    tries: int = 0
    settled: bool = False
    retake: bool = False
    signs: list[str] = field(default_factory=list)
    urgent: list[str] = field(default_factory=list)
    overruled: list[str] = field(default_factory=list)
    grades: dict[str, int] = field(default_factory=dict)
    cup_disc_ratio: float | None = None
    defects: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)
    ruled_out: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class PatientOutcome:
    """What happens to a patient.

    Attributes:
        decision: `no_referral` only if both eyes are cleared and there is no symptom.
        urgency: "urgent" or "routine" for a referral.
        eyes: The outcome of "right" and of "left".
        doubts: The open doubts, as keys of `DOUBTS`, by photograph id.
        swapped: Both eyes are clear, but each seems to have been given as the other.
    """

    decision: Literal["refer", "no_referral", "incomplete"]
    urgency: str | None
    eyes: dict[str, EyeOutcome]
    doubts: dict[str, list[str]]
    swapped: bool = False


def judge_patient(photos: Sequence[Photo], symptoms: Iterable[str] = ()) -> PatientOutcome:
    """Combine one visit's photographs, and the patient's symptoms, into a decision.

    Args:
        photos: In the order in which they came. Each is a `Result.to_dict()` with two more keys: `id`, any
            text that tells it from the others, and `eye`. An `eye` of None can refer the patient, and
            clears neither eye. These keys are optional: `picture`, which is equal for copies of one
            photograph, such as the file's digest; `laterality`, the side that the file states; `suspected`,
            doubts that only the caller can know of; `confirmed`, doubts that a person has dismissed; and
            `stands`, true if no other photograph may overrule its findings.
        symptoms: Keys of `SYMPTOM_URGENCY`. Any of them refers.

    Example:
        >>> photos = [
        ...     screener.screen(path, eye=eye).to_dict() | {"id": path, "eye": eye}
        ...     for eye, path in [("right", "od.jpg"), ("left", "os.jpg")]
        ... ]
        >>> judge_patient(photos).decision
        'no_referral'
    """
    photos = [photo for photo in photos if photo["decision"] != "error"]
    doubts = _open_doubts(photos)
    swapped = _swapped_pair(photos, doubts)
    doubts = {key: codes for key, codes in doubts.items() if key not in swapped}
    eyes = {eye: _judge_eye([photo for photo in photos if photo["eye"] == eye], doubts) for eye in EYES}
    urgency = highest_urgency(
        [
            *(outcome.urgency for outcome in eyes.values()),
            *(photo["urgency"] for photo in photos if photo["eye"] not in EYES),
            *(SYMPTOM_URGENCY[symptom] for symptom in symptoms),
        ]
    )
    if urgency:
        return PatientOutcome("refer", urgency, eyes, doubts, bool(swapped))
    cleared = all(outcome.status == "no_referral" for outcome in eyes.values())
    return PatientOutcome("no_referral" if cleared else "incomplete", None, eyes, doubts, bool(swapped))


def highest_urgency(urgencies: Iterable[str | None]) -> str | None:
    given = set(urgencies)
    return next((urgency for urgency in ("urgent", "routine") if urgency in given), None)


def _open_doubts(photos: Sequence[Photo]) -> dict[str, list[str]]:
    """A poor photograph with no finding decides nothing, so nobody is asked about it."""
    first_eye: dict[str, str] = {}
    doubts = {}
    for photo in photos:
        if photo["decision"] == "retake" or photo["eye"] not in EYES:
            continue
        raised = set(photo.get("suspected", ()))
        for doubt, side in (
            ("file_side", photo.get("laterality")),
            ("looks_other_side", photo.get("eye_seen")),
        ):
            if side not in (None, photo["eye"]):
                raised.add(doubt)
        raised -= set(photo.get("confirmed", ()))
        # No answer can make one picture show two eyes.
        if photo.get("picture") and first_eye.setdefault(photo["picture"], photo["eye"]) != photo["eye"]:
            raised.add("same_photograph")
        if raised:
            doubts[photo["id"]] = sorted(raised, key=list(DOUBTS).index)
    return doubts


def _swapped_pair(photos: Sequence[Photo], doubts: Mapping[str, list[str]]) -> list[str]:
    """If each eye's photograph looks like the other eye, both were seen. With no finding, that is enough."""
    if any(photo["decision"] == "refer" for photo in photos):
        return []
    pair = {photo["eye"]: photo["id"] for photo in photos if doubts.get(photo["id"]) == ["looks_other_side"]}
    return list(pair.values()) if len(pair) == len(EYES) else []


def _judge_eye(photos: Sequence[Photo], doubts: Mapping[str, list[str]]) -> EyeOutcome:
    held = [photo for photo in photos if photo["id"] in doubts and photo["decision"] == "no_referral"]
    tried = [photo for photo in photos if photo not in held]
    good = [photo for photo in tried if not _defects(photo) and photo["id"] not in doubts]
    found = [photo for photo in tried if photo["decision"] == "refer"]
    standing = [photo for photo in found if not good or _cannot_be_overruled(photo)]
    if good or standing:
        counted = [photo for photo in tried if photo in good or photo in standing]
        retake = len(tried) < TRIES and all(map(_defects, counted))
        settled = not retake and not any(photo["id"] in doubts for photo in standing)
        return _worst_of(counted, found, len(tried), settled, retake)
    if held and len(tried) < TRIES:
        is_copy = "same_photograph" in doubts[held[-1]["id"]]
        return EyeOutcome("same_photograph" if is_copy else "unconfirmed", None, held[-1]["id"], len(tried))
    if not tried:
        return EyeOutcome("missing")
    last, defects = tried[-1]["id"], _defects(tried[-1])
    if len(tried) >= TRIES:
        return EyeOutcome("ungradable", "routine", last, len(tried), settled=not held, defects=defects)
    return EyeOutcome("retake", None, last, len(tried), retake=True, defects=defects)


def _cannot_be_overruled(photo: Photo) -> bool:
    """A good photograph's finding stands, because another view may simply have missed the lesion."""
    return not _defects(photo) or photo["urgency"] == "urgent" or bool(photo.get("stands"))


def _worst_of(
    counted: Sequence[Photo], found: Sequence[Photo], tries: int, settled: bool, retake: bool
) -> EyeOutcome:
    ranked = sorted(counted, key=_severity)[::-1]  # the later of two equals comes first
    worst, gradable = ranked[0], [photo for photo in ranked if not _defects(photo)]
    grades: dict[str, int] = {}
    for photo in ranked:
        for scale, grade in photo["grades"].items():
            if grade or not _defects(photo):  # a poor photograph can show disease, but not its absence
                grades[scale] = max(grade, grades.get(scale, 0))
    ratios = [photo["cup_disc_ratio"] for photo in gradable if photo["cup_disc_ratio"] is not None]
    signs = _union(ranked, "signs")
    return EyeOutcome(
        worst["decision"],
        worst["urgency"],
        worst["id"],
        tries,
        settled,
        retake,
        signs,
        urgent=_union(ranked, "urgent"),
        overruled=[sign for sign in _union(found, "signs") if sign not in signs],
        grades=grades,
        cup_disc_ratio=max(ratios, default=None),
        defects=_defects(worst),
        advice=_union(gradable, "advice"),
        ruled_out=list(worst["ruled_out"]) if worst["decision"] == "no_referral" else [],
    )


def _severity(photo: Photo) -> tuple[bool, bool, bool, int, int]:
    is_urgent, refers = photo["urgency"] == "urgent", photo["decision"] == "refer"
    return is_urgent, refers, not _defects(photo), sum(photo["grades"].values()), len(photo["signs"])


def _defects(photo: Photo) -> list[str]:
    return list(photo["quality"]["defects"])


def _union(photos: Iterable[Photo], key: str) -> list[str]:
    return list(dict.fromkeys(code for photo in photos for code in photo[key]))
