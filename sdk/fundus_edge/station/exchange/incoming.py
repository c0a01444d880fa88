"""An exam of an archive, checked field by field. Its outcome is not read, but worked out anew."""

from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any

from fundus_edge.station.database import ID, timestamp
from fundus_edge.station.errors import StationError
from fundus_edge.station.exchange.archive import FORMAT
from fundus_edge.station.fields import (
    EXAM_FIELDS,
    as_choice,
    as_choices,
    as_count,
    as_eye,
    as_flag,
    as_object,
    as_review,
    as_text,
)
from fundus_edge.station.outcome import Record
from fundus_edge.station.rows import MAX_PHOTOS
from fundus_runtime.patient import DOUBTS, EYES

_RIMS = "inferior", "superior", "nasal", "temporal"
# The keys of an exported photograph that are no part of its result.
_NOT_RESULT = (
    *("id", "exam_id", "eye", "sha256", "file", "created", "picture", "withdrawn", "laterality"),
    *("suspected", "confirmed", "copy_of", "stands", "doubts", "file_patient"),
)


def checked_exam(stored: object) -> Record:
    """Raises StationError, which names the field that is wrong."""
    exam = as_object("exam", stored)
    if as_count("format", exam.get("format")) > FORMAT:
        raise StationError("bad_request", "A newer Fundus Edge wrote it. Upgrade Fundus Edge.")
    photos = _list("photos", exam.get("photos"), _photo) + _list(
        "withdrawn", exam.get("withdrawn", []), _photo
    )
    if len(photos) > MAX_PHOTOS or len({photo["id"] for photo in photos}) < len(photos):
        raise StationError("bad_request", f"It must have up to {MAX_PHOTOS} photographs, with different ids.")
    fields = {
        name: check(exam.get(name, False if name == "attended" else None))
        for name, check in EXAM_FIELDS.items()
    }
    return {
        "id": _id(exam.get("id")),
        "created": _moment(exam.get("created")),
        "fields": fields | {"review": _review(exam.get("review"))},
        "photos": photos,
        "changes": _list("changes", exam.get("changes", []), _change),
    }


def _photo(given: object) -> Record:
    photo = as_object("photograph", given)
    return {
        "id": _id(photo.get("id")),
        "file": as_text("file", photo.get("file"), 200),
        "sha256": as_text("sha256", photo.get("sha256"), 64),
        "created": _moment(photo.get("created")),
        "fields": {
            "eye": as_eye(photo.get("eye")),
            "withdrawn": as_flag("withdrawn", photo.get("withdrawn", False)),
            "stands": as_flag("stands", photo.get("stands", False)),
            "suspected": sorted(as_choices("suspected", photo.get("suspected", []), DOUBTS)),
            "confirmed": sorted(as_choices("confirmed", photo.get("confirmed", []), DOUBTS)),
        },
        "result": _result({key: value for key, value in photo.items() if key not in _NOT_RESULT}),
    }


def _result(result: Record) -> Record:
    """Checks all that the rule, the page and the exports read, and keeps the rest as it is."""
    decision = as_choice("decision", result.get("decision"), ("refer", "no_referral", "retake"))
    as_choice("urgency", result.get("urgency", ""), ("urgent", "routine") if decision == "refer" else (None,))
    as_choice("eye_seen", result.get("eye_seen"), (*EYES, None))
    as_choice("inverted", result.get("inverted"), (True, False))
    for name in "signs", "urgent", "ruled_out", "advice":
        _list(name, result.get(name), _code)
    quality, model = (as_object(name, result.get(name)) for name in ("quality", "model"))
    defects = _list("defects", quality.get("defects"), _code)
    as_choice("gradable", quality.get("gradable"), (not defects,))
    if decision != ("refer" if result["signs"] else "retake" if defects else "no_referral"):
        raise StationError(
            "bad_request", "A photograph's decision does not follow from its signs and defects."
        )
    for text in model.get("name"), model.get("checksum"), *as_object("titles", result.get("titles")).values():
        _code(text)
    for name in as_object("findings", result.get("findings")):
        _code(name)
    for grade in as_object("grades", result.get("grades")).values():
        as_choice("grades", grade, range(10))
    for name in "cup_disc_ratio", "rim_widths":
        result.setdefault(name, None)
    rims = result["rim_widths"] and as_object("rim_widths", result["rim_widths"], _RIMS)
    for measure in result["cup_disc_ratio"], *(rims.get(side, "") for side in _RIMS if rims):
        if measure is not None:
            _number(measure)
    if "marks" in result:
        _list("marks", result["marks"], _mark)
        if len(size := _list("size", result.get("size"), _number)) != 2 or min(size) < 1:
            raise StationError("bad_request", "`size` must be a width and a height.")
    return result


def _mark(given: object) -> None:
    mark = as_object("mark", given)
    as_choice("kind", mark.get("kind"), ("region", "evidence", "dust"))
    _code(mark.get("name"))
    outlines = _list("outlines", mark.get("outlines"), lambda outline: _list("outlines", outline, _number))
    if len(_list("colour", mark.get("colour"), _number)) != 3 or any(
        not one or len(one) % 2 for one in outlines
    ):
        raise StationError("bad_request", "A mark needs a colour, and outlines of x, y pairs.")


def _review(given: object) -> Record | None:
    if given is None:
        return None
    review = as_review(stored := as_object("review", given))
    photos = {_id(photo): as_eye(eye) for photo, eye in as_object("photos", stored.get("photos")).items()}
    if photos.keys() != review["gradable"].keys():
        raise StationError("bad_request", "A verdict's `gradable` must name each of its photographs.")
    return review | {"photos": photos, "created": _moment(stored.get("created"))}


def _change(given: object) -> Record:
    change = as_object("change", given)
    return {
        "id": _id(change.get("id")),
        "photo": None if change.get("photo") is None else _id(change["photo"]),
        "created": _moment(change.get("created")),
        "author": None if change.get("author") is None else _code(change["author"]),
        "field": _code(change.get("field")),
        "was": change.get("was"),
        "now": change.get("now"),
    }


def _list(name: str, given: object, check: Callable[[object], Any]) -> list[Any]:
    if not isinstance(given, list):
        raise StationError("bad_request", f"`{name}` must be a list.")
    return list(map(check, given))


def _code(given: object) -> str:
    return as_text("a name", given, 200)


def _number(given: object) -> float:
    if isinstance(given, bool) or not isinstance(given, int | float) or not abs(given) < 1e6:
        raise StationError("bad_request", "A measure or a mark holds something that is no number.")
    return given


def _id(given: object) -> str:
    if not isinstance(given, str) or not ID.fullmatch(given):
        raise StationError("bad_request", "An id must be 16 hexadecimal digits.")
    return given


def _moment(given: object) -> str:
    try:
        moment = datetime.fromisoformat(str(given).replace("Z", "+00:00"))
        if moment.tzinfo and 1900 < moment.year < 9000:
            return timestamp(moment.astimezone(timezone.utc))
    except ValueError:
        pass
    raise StationError("bad_request", "`created` must be a time with its offset.")
