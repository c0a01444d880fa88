"""A consistent copy of a station's data, made while it runs."""

import os
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from fundus_edge.station.database import Database
from fundus_edge.station.deleting import finish_deleting, forget_exams
from fundus_edge.station.disk import make_private_folder, staging, storage_errors, write_private
from fundus_edge.station.errors import StationError
from fundus_edge.station.outcome import Record
from fundus_edge.station.records import Records
from fundus_runtime.errors import FundusError


@dataclass(frozen=True)
class Backup:
    exams: int
    photos: int
    damaged: tuple[str, ...]  # files that are missing or fail their checksum, and so were not copied
    unknown: tuple[str, ...]  # folders of photographs whose exams the database has lost: not copied either


def back_up(database: Database, target: str | os.PathLike[str]) -> Backup:
    """Copy into the new folder `target`, on which a station can run. It holds no token, key or session."""
    target = Path(target)
    if target.exists() and (target.is_file() or any(target.iterdir())):
        raise FundusError(f"{target} exists. Choose a new folder for each backup.")
    with storage_errors(), staging(target) as stage:
        with closing(Database(stage / "copy", create=True)) as copy:
            database.copy_to(copy)
            backup = _complete(Records(copy), Records(database))
        copy.folder.replace(target)
    return backup


def _complete(copy: Records, live: Records) -> Backup:
    """Give a snapshot of the database its files. They were written before its rows, and never change."""
    make_private_folder(copy.folder / "photos")
    photos = copy.database.rows("SELECT exam, file, sha256 FROM photos")
    failed = [photo for photo in photos if not _copy_photo(photo, live, copy)]
    query = "SELECT 1 FROM exams WHERE id = ?"
    deleted = {photo["exam"] for photo in failed if not live.database.rows(query, (photo["exam"],))}
    with copy.database.writing() as connection:
        forget_exams(connection, sorted(deleted))
        connection.execute("DELETE FROM sessions")
        connection.execute("DELETE FROM pairing_codes")
    finish_deleting(copy.database)
    damaged = tuple(photo["file"] for photo in failed if photo["exam"] not in deleted)
    unknown = tuple(f"photos/{name}" for name in live.database.unknown_folders())
    copied = sum(photo["exam"] not in deleted for photo in photos) - len(damaged)
    return Backup(copy.counts()["all"], copied, damaged, unknown)


def _copy_photo(photo: Record, live: Records, copy: Records) -> bool:
    try:
        content = live.original(photo)
    except StationError:
        return False
    path = copy.folder / photo["file"]
    make_private_folder(path.parent)
    write_private(path, content)
    with suppress(FileNotFoundError):
        write_private(copy.overlay_path(photo), live.overlay_path(photo).read_bytes())
    return True
