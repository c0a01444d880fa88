"""Take exams in from another station's zip. Each comes in whole or not at all, and only once."""

import hashlib
import json
import os
import re
import sqlite3
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import dataclass, field

from fundus_edge.station.copies import Thumbnail
from fundus_edge.station.database import ID
from fundus_edge.station.deleting import finish_deleting
from fundus_edge.station.editing import Editor
from fundus_edge.station.errors import StationError
from fundus_edge.station.exchange.incoming import checked_exam
from fundus_edge.station.outcome import Record
from fundus_edge.station.records import Records
from fundus_edge.station.rows import Rows, Screened
from fundus_edge.station.settings import MAX_UPLOAD
from fundus_runtime.errors import FundusError, PhotographError
from fundus_runtime.photograph import open_photograph

MAX_EXAM = 8 << 20  # bytes of JSON

# A folder above `exams` is allowed, since a zip that was unpacked and packed again often has one.
_EXAM = re.compile(rf"((?:[^/]+/)?)exams/({ID.pattern})\.json")
_UNREADABLE = zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError, OSError


@dataclass
class Imported:
    """The ids of an archive's exams, by what became of them."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)  # here, earlier, and so left out
    conflicts: dict[str, list[str]] = field(default_factory=dict)  # fields changed on both sides; ours stay
    refused: dict[str, str] = field(default_factory=dict)  # with the cause


def import_exams(
    records: Records, path: str | os.PathLike[str], *, restore_deleted: bool = False
) -> Imported:
    """Add an archive's exams, and bring in what has changed in those that are here already.

    Args:
        records: The station that takes them. It may be running.
        path: A zip that a station exported.
        restore_deleted: Also take exams that were deleted at this station.
    """
    try:
        archive = zipfile.ZipFile(path)
    except _UNREADABLE as error:
        raise FundusError(f"{path} is not a whole zip file ({error}). Export or copy it again.") from error
    with archive:
        found = [match for match in map(_EXAM.fullmatch, dict.fromkeys(archive.namelist())) if match]
        if not found:
            raise FundusError(
                f"{path} holds no exam to import. Export it again as a .zip, with this version."
            )
        imported, together = Imported(), {match[2] for match in found}
        for match in reversed(found):  # oldest first, as they were made
            name, folder, exam_id = match[0], match[1], match[2]
            if not restore_deleted and records.database.rows(
                "SELECT 1 FROM deletions WHERE exam = ?", [exam_id]
            ):
                imported.deleted.append(exam_id)
                continue
            try:
                exam = checked_exam(_json(_member(archive, name, MAX_EXAM)))
                if exam["id"] != exam_id:
                    raise StationError("bad_request", "Its id is not its file's name.")
                _Merge(records, exam, together, imported).run(archive, folder)
            except (StationError, PhotographError) as error:
                if getattr(error, "code", "") in ("disk_full", "storage"):
                    raise
                imported.refused[exam_id] = str(error)
        finish_deleting(records.database)
        return imported


@dataclass
class _Merge:
    records: Records
    exam: Record
    together: Collection[str]  # the archive's exams, whose photographs their own station has compared
    imported: Imported

    def run(self, archive: zipfile.ZipFile, folder: str) -> None:
        database, exam_id = self.records.database, self.exam["id"]
        here = {row["id"] for row in database.rows("SELECT id FROM photos WHERE exam = ?", [exam_id])}
        new = {
            one["id"]: _screened(archive, folder, one) for one in self.exam["photos"] if one["id"] not in here
        }
        if new:
            with (
                database.writing() as connection
            ):  # if a kill follows, this has the next start remove its files
                query = "INSERT OR IGNORE INTO deleted_exams SELECT ?1 WHERE ?1 NOT IN (SELECT id FROM exams)"
                connection.execute(query, [exam_id])
        with database.writing() as connection:
            try:
                outcome = self._merge(Rows(self.records), new)
            except StationError as error:
                if isinstance(error.__cause__, sqlite3.IntegrityError):
                    raise StationError(
                        "bad_request", "One of its photographs is here under another id."
                    ) from error
                raise
            connection.execute("DELETE FROM deleted_exams WHERE id = ?", [exam_id])
            connection.execute("DELETE FROM deletions WHERE exam = ?", [exam_id])
        outcome.append(exam_id)

    def _merge(self, rows: Rows, new: dict[str, Screened]) -> list[str]:
        exam, exam_id = self.exam, self.exam["id"]
        is_new = not self.records.database.rows("SELECT 1 FROM exams WHERE id = ?", [exam_id])
        if is_new:
            rows.insert_exam(exam_id, exam["fields"]["patient_id"], exam["created"])
        ours = self.records.exam(exam_id)
        if ours["created"] != exam["created"]:
            raise StationError("bad_request", "Another exam here has its id.")
        unseen, theirs_changed, ours_changed = _differences(exam["changes"], ours["changes"])

        if (None, "patient_id") in theirs_changed:  # that took their confirmations back
            theirs_changed |= {(photo["id"], "confirmed") for photo in exam["photos"]}

        def taken(photo_id: str | None, fields: Record, kept: Record) -> Record:
            """What only they changed. Where both did, this station's value stays."""
            changed = {name: value for name, value in fields.items() if (photo_id, name) in theirs_changed}
            both = [name for name in changed if (photo_id, name) in ours_changed]
            if differing := [name for name in both if kept[name] != changed[name]]:
                self.imported.conflicts.setdefault(exam_id, []).extend(differing)
            return {name: value for name, value in changed.items() if name not in both}

        rows.set_exam(exam_id, exam["fields"] if is_new else taken(None, exam["fields"], ours), trail=False)
        here = {photo["id"]: photo for photo in ours["photos"] + ours["withdrawn"]}
        added = []
        for photo in sorted(exam["photos"], key=lambda one: one["id"] not in here):  # moves make room first
            photo_id, fields = photo["id"], photo["fields"]
            if kept := here.get(photo_id):
                changes = taken(photo_id, fields | {"result": photo["result"]}, kept | {"result": None})
                if result := changes.pop("result", None):
                    rows.replace_result(kept, result, trail=False)
                elif changes.get("eye", kept["eye"]) != kept["eye"]:
                    rows.turn_rims(kept)
                rows.set_photo(photo_id, changes, trail=False)
            elif photo_id in new and not self.records.known_photo(exam_id, fields["eye"], photo["sha256"]):
                added.append(
                    rows.insert_photo(photo_id, exam_id, fields["eye"], photo["created"], new[photo_id])
                )
                rows.set_photo(photo_id, fields, trail=False)
        for change in unseen:
            rows.insert_change(exam_id, change)
        renamed = self.records.heading(exam_id)["patient_id"] != ours["patient_id"]
        for photo_id in [*added, *(here if renamed else ())]:
            Editor(self.records).suspect(photo_id, except_in=self.together)
        rows.judge(exam_id)
        return (
            self.imported.added
            if is_new
            else self.imported.updated
            if added or unseen
            else self.imported.unchanged
        )


Fields = set[tuple[str | None, str]]  # a photograph's id, or None for the exam, and a field's name


def _differences(theirs: list[Record], ours: list[Record]) -> tuple[list[Record], Fields, Fields]:
    """Their changes that we lack, and the fields that each side changed without the other knowing."""
    their_ids, our_ids = ({change["id"] for change in trail} for trail in (theirs, ours))
    unseen = [change for change in theirs if change["id"] not in our_ids]
    unsent = [change for change in ours if change["id"] not in their_ids]
    theirs_changed, ours_changed = (
        {(one["photo"], one["field"]) for one in some} for some in (unseen, unsent)
    )
    # These changes also take a confirmation back, and leave no entry of their own for that.
    theirs_changed |= {(photo, "confirmed") for photo, _ in theirs_changed if photo}
    return unseen, theirs_changed, ours_changed


def _screened(archive: zipfile.ZipFile, folder: str, photo: Record) -> Screened:
    content = _member(archive, folder + photo["file"], MAX_UPLOAD)
    if hashlib.sha256(content).hexdigest() != photo["sha256"]:
        raise StationError("bad_request", f"{photo['file']} does not match its checksum.")
    photograph = open_photograph(content)
    thumbnail = Thumbnail.of(photograph.decode(min(1.0, 512 / min(photograph.size))))
    return Screened(content, photo["result"], thumbnail, photograph.eye)


def _member(archive: zipfile.ZipFile, name: str, limit: int) -> bytes:
    try:
        member = archive.getinfo(name)
        # zipfile unpacks the other methods without a limit.
        if member.file_size > limit or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise StationError(
                "too_large", f"{name} is larger than {limit >> 20} MB, or is not plainly zipped."
            )
        with archive.open(member) as file:
            return file.read(limit + 1)
    except KeyError:
        raise StationError("bad_request", f"The zip lacks {name}.") from None
    except _UNREADABLE as error:
        raise StationError("bad_request", f"{name} cannot be unpacked ({error}).") from error


def _json(content: bytes) -> object:
    try:
        stored = json.loads(content)
        json.dumps(
            stored, allow_nan=False, ensure_ascii=False
        ).encode()  # the API must be able to give it out
    except (ValueError, RecursionError) as error:
        raise StationError("bad_request", "Its file is not valid JSON.") from error
    return stored
