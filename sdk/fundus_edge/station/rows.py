"""The single writes of which a change is made. The caller holds the transaction."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fundus_edge.station.copies import Thumbnail, picture_of
from fundus_edge.station.database import new_id, packed, timestamp
from fundus_edge.station.disk import make_private_folder, write_private
from fundus_edge.station.errors import StationError
from fundus_edge.station.fields import NO_DETAILS, searchable
from fundus_edge.station.outcome import Record
from fundus_edge.station.records import Records
from fundus_runtime.cameras.frame import extension_of
from fundus_runtime.disc import DiscMeasures

MAX_PHOTOS = 100  # in one exam, withdrawn ones included
_GIST = "inverted", "decision", "urgency", "signs"  # what the trail keeps of a result that was replaced


@dataclass(frozen=True)
class Screened:
    """A photograph that is ready to be kept."""

    content: bytes
    result: Record
    thumbnail: Thumbnail
    laterality: str | None = None


@dataclass(frozen=True)
class Rows:
    """Writes in the name of `author`, which the trail of changes records."""

    records: Records
    author: str | None = None

    def insert_exam(self, exam_id: str, patient_id: str, created: str) -> None:
        self._run(
            "INSERT INTO exams (id, patient_id, search, created, decision) VALUES (?, ?, ?, ?, 'incomplete')",
            exam_id,
            patient_id,
            searchable(patient_id),
            created,
        )

    def insert_photo(self, photo_id: str, exam_id: str, eye: str, created: str, screened: Screened) -> str:
        """The file is on disk before the row that names it."""
        if (
            self._run("SELECT count(*) AS photos FROM photos WHERE exam = ?", exam_id)[0]["photos"]
            >= MAX_PHOTOS
        ):
            raise StationError(
                "too_many_photos", f"An exam holds up to {MAX_PHOTOS} photographs. Start a new one."
            )
        digest, result = hashlib.sha256(screened.content).hexdigest(), screened.result
        file = f"photos/{exam_id}/{digest[:24]}{extension_of(screened.content)}"
        path = self.records.folder / file
        make_private_folder(path.parents[1])
        make_private_folder(path.parent)
        for left_by_a_kill in path.parent.glob(".*.partial"):
            left_by_a_kill.unlink()
        write_private(path, screened.content)
        self._run(
            "INSERT INTO photos VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, 0, ?, ?, ?, ?, ?)",
            *(photo_id, exam_id, eye, digest, file, created),
            *(result["decision"], result["urgency"], packed(result)),
            packed({"laterality": screened.laterality}),
            picture_of(self.records.database, digest, screened.thumbnail),
            *screened.thumbnail,
        )
        self._note_findings(result)
        return photo_id

    def replace_result(self, photo: Record, result: Record, *, trail: bool = True) -> None:
        query = "UPDATE photos SET decision = ?, urgency = ?, result = ? WHERE id = ?"
        self._run(query, result["decision"], result["urgency"], packed(result), photo["id"])
        self._note_findings(result)
        if trail:
            was, now = ({key: one[key] for key in _GIST} for one in (photo, result))
            self._trail(photo["exam_id"], photo["id"], "result", was, now)

    def set_exam(self, exam_id: str, fields: Mapping[str, Any], *, trail: bool = True) -> list[str]:
        """Gives the names of the fields that changed."""
        exam = self.records.exam(exam_id)
        changed = [name for name, value in fields.items() if exam[name] != value]
        for name in changed if trail else ():
            self._trail(exam_id, None, name, exam[name], fields[name])
        exam |= fields
        details = {name: exam[name] for name, empty in NO_DETAILS.items() if exam[name] != empty}
        query = "UPDATE exams SET patient_id = ?, search = ?, attended = ? WHERE id = ?"
        self._run(query, exam["patient_id"], searchable(exam["patient_id"]), exam["attended"], exam_id)
        if NO_DETAILS.keys() & changed:
            self._run("REPLACE INTO details VALUES (?, ?)", exam["number"], packed(details))
        return changed

    def set_photo(self, photo_id: str, fields: Mapping[str, Any], *, trail: bool = True) -> None:
        photo = self.records.photo(photo_id)
        for name, value in fields.items():
            if photo[name] == value:
                continue
            if name in ("eye", "withdrawn"):
                self._run(f"UPDATE photos SET {name} = ? WHERE id = ?", value, photo_id)
            else:
                query = "UPDATE photos SET notes = json_set(notes, ?, json(?)) WHERE id = ?"
                self._run(query, f"$.{name}", packed(value), photo_id)
            if trail:
                self._trail(photo["exam_id"], photo_id, name, photo[name], value)

    def turn_rims(self, photo: Record) -> None:
        """For a photograph that has moved to the other eye, where the nose is on the other side."""
        if rims := photo["rim_widths"]:
            rims = rims | {"nasal": rims["temporal"], "temporal": rims["nasal"]}
            follows = DiscMeasures(photo["cup_disc_ratio"], **rims).follows_isnt
            patch = "json_set(result, '$.rim_widths', json(?), '$.follows_isnt', json(?))"
            self._run(
                f"UPDATE photos SET result = {patch} WHERE id = ?", packed(rims), packed(follows), photo["id"]
            )

    def judge(self, exam_id: str) -> Record:
        """Bring the columns that the list filters by up to date."""
        exam = self.records.exam(exam_id)
        query = "UPDATE exams SET decision = ?, urgency = ?, finished = ?, reviewed = ? WHERE id = ?"
        self._run(query, *(exam[key] for key in ("decision", "urgency", "finished", "reviewed", "id")))
        return exam

    def insert_change(self, exam_id: str, change: Record) -> None:
        self._run(
            "INSERT INTO changes VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)",
            *(change["id"], exam_id, change["photo"], change["created"], change["author"], change["field"]),
            *(packed(change["was"]), packed(change["now"])),
        )

    def _note_findings(self, result: Record) -> None:
        self._run(
            "INSERT OR IGNORE INTO findings SELECT value FROM json_each(?)", packed(list(result["findings"]))
        )

    def _trail(self, exam_id: str, photo_id: str | None, field: str, was: object, now: object) -> None:
        change = {"id": new_id(), "photo": photo_id, "created": timestamp(), "author": self.author}
        self.insert_change(exam_id, change | {"field": field, "was": was, "now": now})

    def _run(self, query: str, *values: object) -> list[Record]:
        return self.records.database.rows(query, values)
