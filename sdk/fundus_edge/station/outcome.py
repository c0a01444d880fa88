"""An exam's decision: the both-eyes rule, and then the doctor's verdict."""

from collections.abc import Mapping, Sequence
from typing import Any

from fundus_runtime.patient import EYES, SYMPTOM_URGENCY, highest_urgency, judge_patient

Record = dict[str, Any]


def outcome_of(photos: Sequence[Record], symptoms: Sequence[str], review: Record | None) -> Record:
    """Everything that follows from an exam's photographs, symptoms and verdict. Each view shows just this.

    A verdict replaces the automatic decision while the exam has exactly the photographs that the doctor saw.
    After a change it can still refer the patient, but no longer clear them.
    """
    screened = judge_patient(photos, symptoms)
    decision, urgency, reviewed = screened.decision, screened.urgency, False
    if review:
        reviewed = review["photos"] == {photo["id"]: photo["eye"] for photo in photos}
        if review["decision"] == "no_referral" and not can_clear(review, screened.doubts):
            reviewed = False
        others = [SYMPTOM_URGENCY[symptom] for symptom in symptoms] if reviewed else [urgency]
        urgency = highest_urgency([review["urgency"], *others])
        decision = "refer" if urgency else "no_referral" if reviewed else decision
    return {
        "decision": decision,
        "urgency": urgency,
        "finished": reviewed or all(eye.settled for eye in screened.eyes.values()),
        "reviewed": reviewed,
        "screened": {"decision": screened.decision, "urgency": screened.urgency},
        "eyes": {eye: vars(outcome) for eye, outcome in screened.eyes.items()},
        "swapped": screened.swapped,
        "doubts": screened.doubts,
    }


def can_clear(review: Record, doubts: Mapping[str, object]) -> bool:
    """Not even a doctor clears an eye without a gradable photograph that is surely of that eye."""
    seen = {
        eye for photo, eye in review["photos"].items() if review["gradable"][photo] and photo not in doubts
    }
    return seen == set(EYES)
