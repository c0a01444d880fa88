"""Who may use the station: the holder of its token, and browsers that were paired."""

import hashlib
import secrets
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

from fundus_edge.station.database import Database, timestamp
from fundus_edge.station.disk import storage_errors, write_private
from fundus_edge.station.errors import StationError

CODE_LIFE = timedelta(minutes=10)
SESSION_LIFE = timedelta(days=30)
_USE_STEP = timedelta(minutes=1)  # a session's last use is written no more often than this
_MIN_TOKEN = 16


def station_token(database: Database) -> str:
    """The text of the folder's `token` file, which is made once."""
    path = database.folder / "token"
    with storage_errors():
        if not path.exists():
            write_private(path, secrets.token_hex(32).encode())
        token = path.read_text("ascii", "replace").strip()
    if len(token) < _MIN_TOKEN or not token.isascii():
        raise StationError("storage", f"{path} holds no usable token. Delete it, and a new one is made.")
    return token


class Session(NamedTuple):
    id: str
    name: str


class Sessions:
    """Only digests of codes and sessions are stored, so a copy of the database lets nobody in."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def new_code(self, name: str = "") -> str:
        """A code that pairs one browser, which gets this name if one is given."""
        code = secrets.token_hex(16)
        with self._database.using_reserve(), self._database.writing() as connection:
            connection.execute("DELETE FROM pairing_codes WHERE created < ?", (_ago(CODE_LIFE),))
            connection.execute(
                "INSERT INTO pairing_codes VALUES (?, ?, ?)", (_digest(code), timestamp(), _name(name))
            )
        return code

    def pair(self, code: str, name: str) -> str:
        """Spend a code, and return the new session's secret."""
        unspent = "FROM pairing_codes WHERE digest = ? AND created >= ?"
        values = _digest(code), _ago(CODE_LIFE)
        secret = secrets.token_hex(32)
        if codes := self._database.rows(f"SELECT name {unspent}", values):  # a stranger must cause no write
            with self._database.using_reserve(), self._database.writing() as connection:
                if connection.execute(f"DELETE {unspent}", values).rowcount:
                    name = codes[0]["name"] or _name(name) or "Browser"
                    session = secrets.token_hex(4), _digest(secret), name, timestamp()
                    connection.execute("INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?4)", session)
                    return secret
        raise StationError("bad_code", "This pairing code is wrong, used or too old. Make a new one.")

    def use(self, secret: str) -> Session | None:
        """The live session that has this secret, whose use is noted."""
        query = "SELECT id, name, used FROM sessions WHERE digest = ? AND created >= ?"
        if not (rows := self._database.rows(query, (_digest(secret), _ago(SESSION_LIFE)))):
            return None
        [row] = rows
        if not _ago(_USE_STEP) <= (row["used"] or "") <= timestamp():
            with suppress(StationError), self._database.writing() as connection:  # a full disk can be read
                connection.execute("UPDATE sessions SET used = ? WHERE id = ?", (timestamp(), row["id"]))
        return Session(row["id"], row["name"])

    def live(self) -> list[dict[str, str]]:
        query = "SELECT id, name, created, coalesce(used, created) AS used FROM sessions WHERE created >= ?"
        return self._database.rows(f"{query} ORDER BY created", (_ago(SESSION_LIFE),))

    def rename(self, session_id: str, name: object) -> str:
        if not isinstance(name, str) or not (name := _name(name)):
            raise StationError("bad_request", "`name` must be some text.")
        with self._database.writing() as connection:
            if not connection.execute(
                "UPDATE sessions SET name = ? WHERE id = ?", (name, session_id)
            ).rowcount:
                raise StationError("not_found", "No paired device has that id.")
        return name

    def revoke(self, session_id: str | None) -> int:
        """End one session, or all for None. Unspent codes go too: the lost phone may have made one."""
        with self._database.using_reserve(), self._database.writing() as connection:
            query = "DELETE FROM sessions WHERE ?1 IS NULL OR id = ?1"
            count = connection.execute(query, (session_id,)).rowcount
            if session_id is not None and not count:
                raise StationError("not_found", "No paired device has that id.")
            connection.execute("DELETE FROM pairing_codes")
        return count


def _name(given: str) -> str:
    return "".join(filter(str.isprintable, given[:60])).strip()


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _ago(span: timedelta) -> str:
    return timestamp(datetime.now(timezone.utc) - span)
