"""A station's data folder, and the SQLite file in it."""

import json
import os
import re
import secrets
import sqlite3
import stat
import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime, timezone
from itertools import chain
from pathlib import Path
from typing import Any

from fundus_edge.station.disk import keep_private, make_private_folder, storage_errors, write_private
from fundus_edge.station.errors import StationError
from fundus_edge.station.migrations import MIGRATIONS

DATABASE = "station.sqlite3"
ID = re.compile(r"[0-9a-f]{16}")  # of an exam, a photograph or a change
_RESERVE_BYTES = 256 << 10


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(timezone.utc)).isoformat(timespec="seconds")


def new_id() -> str:
    """It starts with a letter, so that no spreadsheet takes it for a number."""
    return secrets.choice("abcdf") + secrets.token_hex(8)[1:]


def packed(value: object) -> str:
    return json.dumps(value, separators=(",", ":"))


class Database:
    """Threads share one connection. Other processes, such as a backup, may open the same folder."""

    def __init__(self, folder: str | os.PathLike[str], *, create: bool = False) -> None:
        self.folder = Path(folder)
        path = self.folder / DATABASE
        with storage_errors():
            if not path.is_file() or not path.stat().st_size:
                self._refuse_if_emptied(self._exam_folders())
                if not create:
                    raise StationError("not_found", f"{folder} holds no station's data. Check the path.")
        self._lock = threading.RLock()
        with storage_errors():
            if create:
                make_private_folder(self.folder)
                if self.folder.stat().st_mode & stat.S_ISVTX:
                    raise StationError("storage", f"All users share {folder}. Name a new folder inside it.")
                keep_private(self.folder)
                if not path.exists():
                    write_private(path, b"")
            self._connection = sqlite3.connect(path, 30, isolation_level=None, check_same_thread=False)
            self._connection.row_factory = sqlite3.Row
            # Unlike a write-ahead log, this journal keeps no deleted rows, and a full disk can still be read.
            self._connection.executescript(
                "PRAGMA journal_mode = TRUNCATE; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;"
                "PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY"
            )
        try:
            self._migrate()
            if not self.rows("SELECT 1 FROM exams LIMIT 1"):
                self._refuse_if_emptied(self.unknown_folders())
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        with self._lock:
            self._connection.close()

    def rows(self, query: str, values: Sequence[Any] = ()) -> list[dict[str, Any]]:
        with self._lock, storage_errors():
            return [dict(row) for row in self._connection.execute(query, values)]

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Within the block, `rows` sees one state of the database."""
        with self._lock, storage_errors():
            if self._connection.in_transaction:
                yield
                return
            with self._connection:
                self._connection.execute("BEGIN")
                yield

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """One transaction, which is on disk when the block ends."""
        with self._lock, storage_errors(), self._connection as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def using_reserve(self) -> Iterator[None]:
        """Give up a little disk space, so that a full station can still pair, revoke and delete."""
        with self._lock:
            (self.folder / "reserve").unlink(missing_ok=True)
            try:
                yield
            finally:
                self.keep_reserve()

    def keep_reserve(self) -> None:
        with suppress(OSError):
            if not (self.folder / "reserve").exists():
                write_private(self.folder / "reserve", os.urandom(_RESERVE_BYTES))

    def copy_to(self, other: "Database") -> None:
        with self._lock, storage_errors():
            self._connection.backup(other._connection)

    def unknown_folders(self) -> list[str]:
        """Folders of photographs whose exams the database has lost. An exam's row precedes its folder."""
        with self.reading():
            known = self.rows("SELECT id FROM exams UNION ALL SELECT id FROM deleted_exams")
            return sorted(self._exam_folders() - {row["id"] for row in known})

    def _exam_folders(self) -> set[str]:
        photos = self.folder / "photos"
        return (
            {path.name for path in photos.iterdir() if ID.fullmatch(path.name)} if photos.is_dir() else set()
        )

    def _refuse_if_emptied(self, folders: Collection[str]) -> None:
        if folders:
            raise StationError(
                "storage",
                f"{self.folder} holds photographs (exams: {len(folders)}), but its {DATABASE} is missing or "
                "empty. Restore a backup, or move the folder `photos` out of it to start a new station.",
            )

    def _version(self) -> int:
        return self.rows("PRAGMA user_version")[0]["user_version"]

    def _migrate(self) -> None:
        if self._version() > len(MIGRATIONS):
            raise StationError("storage", f"A newer Fundus Edge wrote {self.folder}. Upgrade Fundus Edge.")
        if self._version() < len(MIGRATIONS):
            with self.writing() as connection:
                for step in chain.from_iterable(MIGRATIONS[self._version() :]):
                    if callable(step):
                        step(connection)
                    else:
                        for statement in step.split(";"):
                            connection.execute(statement)
                connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
