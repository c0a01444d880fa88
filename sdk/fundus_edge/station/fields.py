"""What may be said of an exam, and the checks on it. The API and `import` both pass through here."""

import unicodedata
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from fundus_edge.station.errors import StationError
from fundus_edge.station.outcome import Record
from fundus_runtime.patient import EYES, SYMPTOM_URGENCY
from fundus_runtime.photograph import Eye, parse_eye

MAX_PATIENT_ID = 200
MAX_AGE = 120
MAX_DR_GRADE = 4
SEXES = ("female", "male", "other")
# What an exam holds beside its photographs, while nobody has said otherwise.
NO_DETAILS: Mapping[str, Any] = {
    "age": None,
    "sex": None,
    "diabetes": None,
    "acuity": dict.fromkeys(EYES),
    "symptoms": [],
    "review": None,
}

Choice = TypeVar("Choice")


def refuse_unknown(given: Collection[str], known: Collection[str], place: str = "field") -> None:
    if unknown := sorted(set(given) - set(known)):
        choices = f"The known ones are: {', '.join(known)}." if known else "This call takes none."
        raise StationError("bad_request", f"There is no {place} named {unknown[0][:60]!a}. {choices}")


def as_object(name: str, given: object, known: Collection[str] | None = None) -> Record:
    if not isinstance(given, dict):
        raise StationError("bad_request", f"`{name}` must be a JSON object.")
    if known is not None:
        refuse_unknown(given, known, f"field of `{name}`")
    return given


def as_text(name: str, given: object, most: int, *, lines: bool = False) -> str:
    text = unicodedata.normalize("NFC", given.strip()) if isinstance(given, str) else None
    letters = (text or "").replace("\n", "") if lines else text or ""
    if text is None or len(text) > most or any(unicodedata.category(c) in ("Cc", "Cs") for c in letters):
        raise StationError("bad_request", f"`{name}` must be plain text of up to {most} characters.")
    return text


def as_choice(name: str, given: object, choices: Collection[Choice]) -> Choice:
    for choice in choices:
        if given == choice and type(given) is type(choice):
            return choice
    words = ", ".join("null" if choice is None else str(choice) for choice in choices)
    raise StationError("bad_request", f"`{name}` must be one of: {words}.")


def as_choices(name: str, given: object, choices: Collection[str]) -> list[str]:
    if not isinstance(given, list):
        raise StationError("bad_request", f"`{name}` must be a list of any of: {', '.join(choices)}.")
    chosen = {as_choice(name, item, choices) for item in given}
    return [choice for choice in choices if choice in chosen]


def as_eye(given: object) -> Eye:
    try:
        return parse_eye(str(given))  # type: ignore[return-value]
    except ValueError:
        raise StationError("bad_request", '`eye` must be "left" or "right".') from None


def as_flag(name: str, given: object) -> bool:
    word = str(given).strip().lower()
    if word not in ("true", "1", "false", "0"):
        raise StationError("bad_request", f"`{name}` must be true or false.")
    return word in ("true", "1")


def as_count(name: str, given: object, most: int = 2**62, code: str = "bad_request") -> int:
    text = str(given).strip()
    if not (text.isdecimal() and len(text) < 20 and int(text) <= most):
        raise StationError(code, f"`{name}` must be a whole number from 0 to {most}.")
    return int(text)


def as_patient_id(given: object) -> str:
    try:
        if text := as_text("patient_id", str(given) if type(given) is int else given, MAX_PATIENT_ID):
            return text
    except StationError:
        pass
    raise StationError(
        "bad_patient_id", f"Give a patient_id of 1 to {MAX_PATIENT_ID} characters, on one line."
    )


def searchable(text: str) -> str:
    """Without case or accents, so that "nunez" finds "Núñez"."""
    return "".join(c for c in unicodedata.normalize("NFKD", text).casefold() if not unicodedata.combining(c))


def _acuity(given: object) -> Record:
    """As the worker wrote it, since charts differ: 6/12, 20/40, 0.5 or CF."""
    eyes = as_object("acuity", {} if given is None else given, EYES)
    return {eye: None if eyes.get(eye) is None else as_text("acuity", eyes[eye], 20) or None for eye in EYES}


EXAM_FIELDS: Mapping[str, Callable[[Any], Any]] = {
    "patient_id": as_patient_id,
    "age": lambda given: None if given is None else as_count("age", given, MAX_AGE, "bad_age"),
    "sex": lambda given: as_choice("sex", given, (*SEXES, None)),
    "diabetes": lambda given: None if given is None else as_flag("diabetes", given),
    "acuity": _acuity,
    "symptoms": lambda given: as_choices("symptoms", [] if given is None else given, SYMPTOM_URGENCY),
    "attended": lambda given: as_flag("attended", given),
}
REVIEW_FIELDS = "doctor", "decision", "urgency", "note", "eyes", "gradable"


def as_exam_fields(given: Mapping[str, object]) -> Record:
    refuse_unknown(given, EXAM_FIELDS)
    return {name: EXAM_FIELDS[name](value) for name, value in given.items()}


def as_review(given: Mapping[str, Any], findings: Collection[str] | None = None) -> Record:
    """A doctor's verdict. A finding that it does not name, and a grade of None, are unknown."""
    decision = as_choice("decision", given.get("decision"), ("refer", "no_referral"))
    urgencies = ("urgent", "routine") if decision == "refer" else (None,)
    if not (doctor := as_text("doctor", given.get("doctor", ""), 100)):
        raise StationError("bad_request", "A verdict needs the `doctor`'s name.")
    eyes = as_object("eyes", given.get("eyes", {}), EYES)

    def verdict(eye: str) -> Record:
        said = as_object(eye, eyes.get(eye, {}), ("dr_grade", "findings"))
        grade = as_choice("dr_grade", said.get("dr_grade"), (*range(MAX_DR_GRADE + 1), None))
        return {"dr_grade": grade, "findings": _flags("findings", said.get("findings", {}), findings)}

    return {
        "doctor": doctor,
        "decision": decision,
        "urgency": as_choice("urgency", given.get("urgency"), urgencies),
        "note": as_text("note", given.get("note", ""), 2000, lines=True),
        "eyes": {eye: verdict(eye) for eye in EYES},
        "gradable": _flags("gradable", given.get("gradable"), None),
    }


def _flags(name: str, given: object, known: Collection[str] | None) -> dict[str, bool]:
    flags = as_object(name, given, known)
    return {as_text(name, key, 100): as_flag(name, value) for key, value in flags.items()}
