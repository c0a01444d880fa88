"""Exams as a table with a row an exam."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, tzinfo
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo

from fundus_edge.station.errors import StationError
from fundus_edge.station.exchange.words import doctors_findings, eye_reasons
from fundus_edge.station.filters import Filter
from fundus_edge.station.outcome import Record
from fundus_edge.station.records import Records
from fundus_runtime.patient import EYES
from fundus_runtime.reporting import spreadsheet_text

_EXAM = "exam_id", "patient_id", "created", "decision", "urgency"
_EYE = "status", "reasons", "dr_grade", "cup_disc_ratio", "tries", "file", "model_checksum"
_MORE = "screened_decision", "screened_urgency", "finished", "attended", "age", "sex", "diabetes", "symptoms"
_REVIEW = "reviewed", "doctor", "doctor_note"
_MORE_OF_EYE = "acuity", "urgent", "doctor_dr_grade", "doctor_findings"

_MONTH = "(jan|ene|feb|mar|apr|abr|may|jun|jul|aug|ago|sep|oct|nov|dec|dic)[a-z]*"
# Text that a spreadsheet would turn into a number, a date or a truth value, and so change.
_CONVERTED = re.compile(rf"(?=.*\d)([\d\s.,:/()%$+-]|{_MONTH})+(e[+-]?\d+|[ap]m)?|true|false", re.IGNORECASE)
_UNCHANGED = re.compile(r"0|[1-9]\d{0,10}")  # Excel shows a longer number with an exponent


def as_zone(name: str) -> tzinfo | None:
    """None is the station's own."""
    try:
        return ZoneInfo(name) if name else None
    except (KeyError, ValueError, OSError):
        raise StationError(
            "bad_request", "The time zone must have a name such as America/Asuncion."
        ) from None


def exams_csv(records: Records, only: Filter, zone: tzinfo | None = None) -> Iterator[bytes]:
    """Streamed, so that memory stays small."""
    findings = records.findings()
    per_eye = [
        [f"{eye}_{column}" for eye in EYES for column in some] for some in (_EYE, _MORE_OF_EYE, findings)
    ]
    columns = [*_EXAM, *per_eye[0], *_MORE, *_REVIEW, *per_eye[1], *per_eye[2]]
    yield "\ufeff".encode() + _lines([columns])  # without the mark, Excel garbles accents
    rows = (_row(exam, findings, zone) for exam in records.every_exam(only=only))
    while batch := _lines(islice(rows, 500)):
        yield batch


def _row(exam: Record, findings: Sequence[str], zone: tzinfo | None) -> list[Any]:
    created = datetime.fromisoformat(exam["created"]).astimezone(zone).isoformat()
    review = exam["review"] if exam["reviewed"] else {}
    attended = exam["attended"] if exam["decision"] == "refer" else None
    return [
        *(exam["id"], _kept_as_text(exam["patient_id"]), created, exam["decision"], exam["urgency"]),
        *(cell for eye in EYES for cell in _eye(exam, eye)),
        *(exam["screened"]["decision"], exam["screened"]["urgency"], exam["finished"], attended),
        *(exam["age"], exam["sex"], exam["diabetes"], "; ".join(exam["symptoms"])),
        *(exam["reviewed"], review.get("doctor"), review.get("note")),
        *(cell for eye in EYES for cell in _more_of_eye(exam, eye)),
        *(cell for eye in EYES for cell in _findings(exam, eye, findings)),
    ]


def _eye(exam: Record, eye: str) -> list[Any]:
    outcome = exam["eyes"][eye]
    shown = outcome["photo"] if outcome["status"] not in ("same_photograph", "unconfirmed") else None
    photo: Record = next((one for one in exam["photos"] if one["id"] == shown), {})
    return [
        *(outcome["status"], "; ".join(eye_reasons(exam, eye)), outcome["grades"].get("dr_grade")),
        *(
            outcome["cup_disc_ratio"],
            outcome["tries"],
            photo.get("file"),
            photo.get("model", {}).get("checksum"),
        ),
    ]


def _more_of_eye(exam: Record, eye: str) -> list[Any]:
    cells = [_kept_as_text(exam["acuity"][eye] or ""), "; ".join(exam["eyes"][eye]["urgent"])]
    if not exam["reviewed"]:
        return [*cells, None, None]
    return [*cells, exam["review"]["eyes"][eye]["dr_grade"], "; ".join(doctors_findings(exam, eye))]


def _findings(exam: Record, eye: str, findings: Sequence[str]) -> list[bool | None]:
    """A finding is absent only if a good photograph of the eye was screened for it."""
    good = (
        one
        for one in exam["photos"]
        if one["eye"] == eye and one["quality"]["gradable"] and not one["doubts"]
    )
    screened, signs = {name for photo in good for name in photo["findings"]}, exam["eyes"][eye]["signs"]
    return [name in signs if name in signs or name in screened else None for name in findings]


def _kept_as_text(text: str) -> str:
    """Even in quotes, LibreOffice and Excel read 007123 as 7123, and Excel reads 6/12 as a date."""
    return f"'{text}" if _CONVERTED.fullmatch(text) and not _UNCHANGED.fullmatch(text) else text


def _lines(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    # Quoted, so that a spreadsheet which also splits at semicolons finds no formula in mid-cell.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(
        [int(cell) if isinstance(cell, bool) else spreadsheet_text(cell) for cell in row] for row in rows
    )
    return text.getvalue().encode()
