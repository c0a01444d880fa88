"""Starting exams, adding photographs and putting mistakes right."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager

from fundus_edge.station.copies import copies_elsewhere, names_another
from fundus_edge.station.database import new_id, timestamp
from fundus_edge.station.errors import StationError
from fundus_edge.station.fields import as_exam_fields
from fundus_edge.station.outcome import Record, can_clear
from fundus_edge.station.records import Records
from fundus_edge.station.rows import Rows, Screened

_SIDE_DOUBTS = {"file_side", "looks_other_side"}
_PATIENT_DOUBTS = {"other_patient", "earlier_visit", "file_patient"}


class Editor:
    """Changes exams in the name of `author`. Each change is one transaction, on disk when it returns."""

    def __init__(self, records: Records, author: str | None = None) -> None:
        self.records = records
        self._rows = Rows(records, author)

    def start_exam(self, fields: Mapping[str, object]) -> Record:
        checked = as_exam_fields({"patient_id": None, **fields})
        exam_id = new_id()
        with self.records.database.writing():
            self._rows.insert_exam(exam_id, checked["patient_id"], timestamp())
            self._rows.set_exam(exam_id, checked, trail=False)
            return self._checked_attendance(self._rows.judge(exam_id), checked)

    def change_exam(self, exam_id: str, fields: Mapping[str, object]) -> Record:
        checked = as_exam_fields(fields)
        with self.records.database.writing():
            if "patient_id" in self._rows.set_exam(exam_id, checked):
                exam = self.records.exam(exam_id)
                for photo in exam["photos"]:  # what was confirmed, was confirmed of someone else
                    self._ask_again(photo["id"], _PATIENT_DOUBTS)
                    self.suspect(photo["id"])
            return self._checked_attendance(self._rows.judge(exam_id), checked)

    def review(self, exam_id: str, verdict: Record | None) -> Record:
        """Record what `fields.as_review` has checked, or take a verdict back with None."""
        with self.records.database.writing():
            exam = self.records.exam(exam_id)
            if verdict:
                photos = {photo["id"]: photo["eye"] for photo in exam["photos"]}
                if photos.keys() != verdict["gradable"].keys():
                    raise StationError(
                        "exam_changed",
                        "`gradable` must name each of the exam's photographs. Look at it again.",
                    )
                verdict = verdict | {"photos": photos, "created": timestamp()}
                doubted = {photo["id"]: True for photo in exam["photos"] if photo["doubts"]}
                if verdict["decision"] == "no_referral" and (
                    exam["symptoms"] or not can_clear(verdict, doubted)
                ):
                    raise StationError(
                        "cannot_clear",
                        "To clear a patient, each eye needs a gradable photograph with no open question, and "
                        "there must be no symptom.",
                    )
            self._rows.set_exam(exam_id, {"review": verdict})
            return self._rows.judge(exam_id)

    def add_photo(self, exam_id: str, eye: str, screened: Screened) -> str:
        """Gives the photograph's id. The same bytes for the same eye of an exam are kept once."""
        digest = hashlib.sha256(screened.content).hexdigest()
        with self.records.database.writing():
            self.records.heading(exam_id)
            if known := self.records.known_photo(exam_id, eye, digest):
                photo_id = known["id"]
                if known["inverted"] != screened.result["inverted"]:
                    self._rows.replace_result(known, screened.result)
                    self._ask_again(photo_id, {"looks_other_side"})
                    self.suspect(photo_id)
                self._restore(photo_id)
            else:
                photo_id = self._rows.insert_photo(new_id(), exam_id, eye, timestamp(), screened)
                self.suspect(photo_id)
            self._rows.judge(exam_id)
        return photo_id

    def change_photo(
        self,
        photo_id: str,
        *,
        eye: str | None = None,
        withdrawn: bool | None = None,
        confirm: Collection[str] = (),
    ) -> str:
        """Gives the id of the photograph that results, which differs if the other eye had this very file."""
        with self._editing(photo_id) as photo:
            if eye and eye != photo["eye"]:
                photo_id = self._move(photo, eye)
            if withdrawn:
                self._rows.set_photo(photo_id, {"withdrawn": True})
            elif withdrawn is not None:
                self._restore(photo_id)
            if confirm:
                self._confirm(self.records.photo(photo_id), confirm)
        return photo_id

    def suspect(self, photo_id: str, except_in: Collection[str] = ()) -> None:
        """Raise the doubts that need the station's memory, comparing with all exams but `except_in`.

        The caller holds the transaction. A copy stays suspect when the first is deleted, since that does not
        make it this patient's.
        """
        photo = self.records.photo(photo_id)
        exam = self.records.heading(photo["exam_id"])
        copies = copies_elsewhere(self.records.database, exam, photo["picture"])
        copies = [copy for copy in copies if copy["doubt"] and copy["exam"] not in except_in]
        suspected = {*photo["suspected"], *(copy["doubt"] for copy in copies)} - {"file_patient"}
        if names_another(self.records.patient_in_file(photo), exam["patient_id"]):
            suspected.add("file_patient")
        self._ask_again(photo_id, {copy["doubt"] for copy in copies})
        copy_of = copies[0]["exam"] if copies else photo["copy_of"]
        self._rows.set_photo(photo_id, {"suspected": sorted(suspected), "copy_of": copy_of}, trail=False)

    @contextmanager
    def _editing(self, photo_id: str) -> Iterator[Record]:
        with self.records.database.writing():
            photo = self.records.photo(photo_id)
            yield photo
            self._rows.judge(photo["exam_id"])

    def _restore(self, photo_id: str) -> None:
        if self.records.photo(photo_id)["withdrawn"]:
            self._rows.set_photo(photo_id, {"withdrawn": False})
            self._ask_again(photo_id, _PATIENT_DOUBTS)
            self.suspect(photo_id)

    def _move(self, photo: Record, eye: str) -> str:
        if twin := self.records.known_photo(photo["exam_id"], eye, photo["sha256"]):
            self._rows.set_photo(photo["id"], {"withdrawn": True})
            self._restore(twin["id"])
            return twin["id"]
        self._rows.set_photo(photo["id"], {"eye": eye})
        self._ask_again(photo["id"], _SIDE_DOUBTS)
        self._rows.turn_rims(photo)
        return photo["id"]

    def _confirm(self, photo: Record, doubts: Collection[str]) -> None:
        """One picture clears one patient: to confirm it here puts it in doubt wherever else it counts."""
        self._rows.set_photo(photo["id"], {"confirmed": sorted({*photo["confirmed"], *doubts})})
        if "other_patient" not in doubts:
            return
        exam = self.records.heading(photo["exam_id"])
        for copy in copies_elsewhere(self.records.database, exam, photo["picture"]):
            if copy["doubt"] == "other_patient":
                theirs = self.records.photo(copy["id"])
                self._rows.set_photo(
                    copy["id"], {"suspected": sorted({*theirs["suspected"], "other_patient"})}
                )
                self._rows.set_photo(copy["id"], {"copy_of": exam["id"]}, trail=False)
                self._ask_again(copy["id"], {"other_patient"})
                self._rows.judge(copy["exam"])

    def _ask_again(self, photo_id: str, doubts: set[str]) -> None:
        confirmed = set(self.records.photo(photo_id)["confirmed"]) - doubts
        self._rows.set_photo(photo_id, {"confirmed": sorted(confirmed)}, trail=False)

    def _checked_attendance(self, exam: Record, fields: Record) -> Record:
        if fields.get("attended") and exam["decision"] != "refer":
            raise StationError("bad_request", "This patient was not referred, so there is nothing to attend.")
        return exam
