"""Deleting exams so that nothing of them stays."""

import shutil
import sqlite3
from collections.abc import Iterable
from contextlib import suppress

from fundus_edge.station.database import Database, packed, timestamp
from fundus_edge.station.disk import sync_folder
from fundus_edge.station.errors import StationError
from fundus_edge.station.records import Records


def delete_exam(records: Records, exam_id: str, author: str | None = None) -> None:
    """Remove one exam with its photographs, verdict and trail. The patient's other exams stay."""
    with records.database.using_reserve():
        with records.database.writing() as connection:
            forget_exams(connection, [records.heading(exam_id)["id"]], author)
        finish_deleting(records.database)


def delete_patient(
    records: Records, patient_id: object, author: str | None = None, expected: int | None = None
) -> int:
    """Remove every exam of exactly this id, and count them. With `expected`, only if there are that many."""
    with records.database.using_reserve():
        with records.database.writing() as connection:
            if not (exams := records.visits(patient_id)):
                raise StationError("not_found", "No exam has that patient id.")
            if expected not in (None, len(exams)):
                raise StationError("exam_changed", f"This patient now has {len(exams)} exams. Look again.")
            forget_exams(connection, [exam["id"] for exam in exams], author)
            for column in "was", "now":  # another exam may once have had this id by mistake
                query = f"UPDATE changes SET {column} = 'null' WHERE field = 'patient_id' AND {column} = ?"
                connection.execute(query, (packed(exams[0]["patient_id"]),))
        finish_deleting(records.database)
    return len(exams)


def forget_exams(connection: sqlite3.Connection, exam_ids: Iterable[str], author: str | None = None) -> None:
    """The first half of a deletion. `finish_deleting` is the second."""
    for exam_id in exam_ids:
        connection.execute("INSERT OR IGNORE INTO deleted_exams VALUES (?)", (exam_id,))
        photos = connection.execute("DELETE FROM photos WHERE exam = ?", (exam_id,)).rowcount
        connection.execute(
            "REPLACE INTO deletions VALUES (?, ?, ?, ?)", (exam_id, timestamp(), author, photos)
        )
        connection.execute("DELETE FROM changes WHERE exam = ?", (exam_id,))
        connection.execute("DELETE FROM spots WHERE exam = ?", (exam_id,))
        connection.execute(
            "DELETE FROM details WHERE number = (SELECT number FROM exams WHERE id = ?)", (exam_id,)
        )
        connection.execute("DELETE FROM exams WHERE id = ?", (exam_id,))


def finish_deleting(database: Database) -> None:
    """Remove what deleted exams leave behind. If a kill interrupts this, the next start finishes it."""
    if not database.rows("SELECT 1 FROM deleted_exams LIMIT 1"):
        return
    try:
        with database.writing() as connection:  # so that no import fills a folder meanwhile
            for exam in database.rows("SELECT id FROM deleted_exams"):
                with suppress(FileNotFoundError):
                    shutil.rmtree(database.folder / "photos" / exam["id"])
                    sync_folder(database.folder / "photos")
            # SQLite zeroes a deleted row, but not the copies left where it once moved between pages.
            for table in "exams", "details", "changes":
                connection.execute(f"CREATE TEMP TABLE kept AS SELECT * FROM {table}")
                connection.execute(f"DELETE FROM {table}")
                connection.execute(f"INSERT INTO {table} SELECT * FROM kept")
                connection.execute("DROP TABLE kept")
            connection.execute("DELETE FROM deleted_exams")
    except StationError as error:
        if error.code != "disk_full":  # the files are gone, and the next deletion or start does the rest
            raise
