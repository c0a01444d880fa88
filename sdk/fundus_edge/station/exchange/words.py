"""An exam in English, for the files that leave the station. The page has its own words for the same codes."""

from fundus_edge.station.outcome import Record
from fundus_runtime.cameras.sweep import DISAGREEMENT, DISAGREEMENT_WORDS
from fundus_runtime.decision import ADVICE, DEFECTS, NOTHING_FOUND
from fundus_runtime.patient import DOUBTS, TRIES

SYMPTOM_WORDS = {
    "sudden_vision_loss": "Sudden loss of vision",
    "pain": "Eye pain",
    "floaters": "New floaters or flashes",
    "vision_loss": "Gradual loss of vision",
    "other": "Another eye symptom",
}
_DEFECTS = DEFECTS | {DISAGREEMENT: DISAGREEMENT_WORDS}
_STATUS = {"missing": "Not photographed", "ungradable": f"Ungradable after {TRIES} tries"}


def title(exam: Record, name: str) -> str:
    """A finding, in the words of the model that screened for it."""
    titles = (photo["titles"].get(name) for photo in exam["photos"])
    return next(filter(None, titles), name.replace("_", " "))


def eye_reasons(exam: Record, eye: str) -> list[str]:
    outcome = exam["eyes"][eye]
    reasons = [_STATUS[outcome["status"]]] if outcome["status"] in _STATUS else []
    reasons += [f"Urgent: {title(exam, name)}" for name in outcome["urgent"]]
    reasons += [f"Signs of {title(exam, name)}" for name in outcome["signs"]]
    reasons += [_DEFECTS.get(code, code) for code in outcome["defects"]]
    reasons += [ADVICE.get(code, code) for code in outcome["advice"]]
    if outcome["status"] == "no_referral":
        named = ", ".join(title(exam, name) for name in outcome["ruled_out"])
        reasons.append(f"No signs found of: {named}" if named else NOTHING_FOUND)
    elif not outcome["settled"]:
        reasons += [
            DOUBTS[code] for photo in exam["photos"] if photo["eye"] == eye for code in photo["doubts"]
        ]
    reasons += [f"A good photograph did not confirm {title(exam, name)}" for name in outcome["overruled"]]
    return list(dict.fromkeys(reasons))


def doctors_findings(exam: Record, eye: str) -> list[str]:
    return [name for name, seen in exam["review"]["eyes"][eye]["findings"].items() if seen]
