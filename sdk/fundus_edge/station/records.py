"""Reading exams and their photographs. `editing` and `deleting` change them."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from fundus_edge.station.database import Database
from fundus_edge.station.disk import storage_errors
from fundus_edge.station.errors import StationError
from fundus_edge.station.fields import NO_DETAILS, as_patient_id
from fundus_edge.station.filters import GROUPS, Filter, condition
from fundus_edge.station.outcome import Record, outcome_of
from fundus_runtime.errors import PhotographError
from fundus_runtime.photograph import open_photograph

PAGE = 1000

_FLAGS = "finished", "reviewed", "attended"
_HEADING = f"number, id, patient_id, created, decision, urgency, {', '.join(_FLAGS)}"
_PHOTO = "id, exam AS exam_id, eye, sha256, file, created, picture, withdrawn, notes, result"
_NO_NOTES: Record = {"laterality": None, "suspected": [], "confirmed": [], "copy_of": None, "stands": False}


class Records:
    """A station's exams, as plain values of the form that its API gives.

    Args:
        database: The station's `Database`.

    Example:
        >>> for exam in Records(Database("clinic")).every_exam(only={"urgency": "urgent", "attended": False}):
        ...     print(exam["patient_id"], exam["eyes"]["left"]["signs"])
    """

    def __init__(self, database: Database) -> None:
        self.database = database
        self.folder = database.folder

    def heading(self, exam_id: str) -> Record:
        """An exam as the list shows it."""
        return _heading(self._one(f"SELECT {_HEADING} FROM exams WHERE id = ?", exam_id))

    def exam(self, exam_id: str) -> Record:
        """An exam with its outcome, every photograph's result and its trail of changes."""
        with self.database.reading():
            row = self._one(
                f"SELECT {_HEADING}, details FROM exams LEFT JOIN details USING (number) WHERE id = ?",
                exam_id,
            )
            rows = self.database.rows(
                f"SELECT {_PHOTO} FROM photos WHERE exam = ? ORDER BY number", (exam_id,)
            )
            query = "SELECT id, photo, created, author, field, was, now FROM changes WHERE exam = ?"
            changes = self.database.rows(f"{query} ORDER BY number", (exam_id,))
        details = {**NO_DETAILS, **json.loads(row.pop("details") or "{}")}
        every = list(map(_photo, rows))
        photos = [photo for photo in every if not photo["withdrawn"]]
        outcome = outcome_of(photos, details["symptoms"], details["review"])
        doubts = outcome.pop("doubts")
        for photo in every:
            photo["doubts"] = doubts.get(photo["id"], [])
            if "file_patient" in photo["doubts"]:
                photo["file_patient"] = self.patient_in_file(photo)
        return {
            **_heading(row),
            **details,
            **outcome,
            "photos": photos,
            "withdrawn": [photo for photo in every if photo["withdrawn"]],
            "changes": [one | {key: json.loads(one[key]) for key in ("was", "now")} for one in changes],
        }

    def exams(
        self,
        search: str = "",
        decision: str = "",
        before: int | None = None,
        limit: int = PAGE,
        *,
        only: Filter | None = None,
    ) -> list[Record]:
        """Headings, newest first.

        Args:
            search: A part of a patient id, in any case, or a whole exam id.
            decision: Only exams with this decision.
            before: Only exams with a lower `number`: the last of the page before.
            limit: The most to give.
            only: Further filters, named as in the API.
        """
        where, values = condition({"q": search, "decision": decision, **(only or {})})
        query = f"SELECT {_HEADING} FROM exams WHERE number < ? AND {where} ORDER BY number DESC LIMIT ?"
        return list(
            map(_heading, self.database.rows(query, (2**62 if before is None else before, *values, limit)))
        )

    def every_exam(
        self, search: str = "", decision: str = "", *, only: Filter | None = None
    ) -> Iterator[Record]:
        """Whole exams, newest first. The arguments are those of `exams`."""
        before = None
        while headings := self.exams(search, decision, before, only=only):
            before = headings[-1]["number"]
            for heading in headings:
                try:
                    yield self.exam(heading["id"])
                except StationError as error:
                    if error.code != "not_found":  # deleted meanwhile
                        raise

    def counts(self, only: Filter | None = None) -> dict[str, int]:
        """How many exams each of `filters.GROUPS` has, among those that the filter `only` lets through."""
        groups = {name: condition(group) for name, group in GROUPS.items()}
        where, values = condition(only or {})
        sums = ", ".join(
            f'count(CASE WHEN {test} THEN 1 END) AS "{name}"' for name, (test, _) in groups.items()
        )
        values = [*(value for _, own in groups.values() for value in own), *values]
        return self.database.rows(f"SELECT {sums} FROM exams WHERE {where}", values)[0]

    def visits(self, patient_id: object) -> list[Record]:
        """The headings of exactly this patient id, with a count of `photos` that includes withdrawn ones."""
        photos = "(SELECT count(*) FROM photos WHERE exam = exams.id) AS photos"
        query = f"SELECT {_HEADING}, {photos} FROM exams WHERE patient_id = ? ORDER BY number DESC"
        return list(map(_heading, self.database.rows(query, (as_patient_id(patient_id),))))

    def deletions(self, limit: int = PAGE) -> list[Record]:
        """Which exams were deleted, when and by whom, newest first. Nothing of the patient is kept."""
        return self.database.rows("SELECT * FROM deletions ORDER BY rowid DESC LIMIT ?", (limit,))

    def findings(self) -> list[str]:
        """Every finding that a model has screened for at this station."""
        return [row["name"] for row in self.database.rows("SELECT name FROM findings ORDER BY rowid")]

    def photo(self, photo_id: str) -> Record:
        """A photograph's result and the name of its file."""
        return _photo(self._one(f"SELECT {_PHOTO} FROM photos WHERE id = ?", photo_id))

    def known_photo(self, exam_id: str, eye: str, sha256: str) -> Record | None:
        """The photograph of this eye that has these very bytes, withdrawn or not."""
        query = f"SELECT {_PHOTO} FROM photos WHERE exam = ? AND eye = ? AND sha256 = ?"
        return next(map(_photo, self.database.rows(query, (exam_id, eye, sha256))), None)

    def original(self, photo: Record) -> bytes:
        """The file as it came, once its checksum has been verified."""
        with storage_errors():
            content = (self.folder / photo["file"]).read_bytes()
        if hashlib.sha256(content).hexdigest() != photo["sha256"]:
            raise StationError("storage", f"{photo['file']} is damaged. Restore it from a backup.")
        return content

    def patient_in_file(self, photo: Record) -> str | None:
        """A DICOM file's patient id. It is read on demand, so that the database holds no copy."""
        with suppress(PhotographError):
            if photo["file"].endswith(".dcm"):
                return open_photograph(self.folder / photo["file"]).patient_id
        return None

    def overlay_path(self, photo: Record) -> Path:
        """Where version 1 kept a photograph's overlay, if anyone viewed it."""
        return (self.folder / photo["file"]).with_suffix(".overlay.jpg")

    def _one(self, query: str, key: str) -> Record:
        if not (rows := self.database.rows(query, (key,))):
            raise StationError("not_found", "There is no such exam or photograph. It may have been deleted.")
        return rows[0]


def _heading(row: Record) -> Record:
    return row | {flag: bool(row[flag]) for flag in _FLAGS}


def _photo(row: Record) -> Record:
    result, notes = json.loads(row.pop("result")), json.loads(row.pop("notes"))
    return {**result, **_NO_NOTES, **notes, **row, "withdrawn": bool(row["withdrawn"])}
