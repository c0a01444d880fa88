"""The dust on each of a station's cameras, from that camera's latest photographs."""

import json
import threading
from dataclasses import asdict

from fundus_edge.station.database import Database, packed
from fundus_edge.station.outcome import Record
from fundus_runtime.dust import Dust, dust_among
from fundus_runtime.spots import Spot, Spots, find_spots
from fundus_runtime.view import View

REMEMBERED = 40  # photographs a camera: dust comes and goes within a day


def camera_of(name: str, view: View, inverted: bool) -> str:
    """Cameras are told apart by the size of their pictures, and by the name that an upload gives, if any."""
    return f"{name} {view.size[0]}×{view.size[1]}{' inverted' if inverted else ''}".strip()


class Lenses:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._lock = threading.Lock()
        # By camera: the dust to remove, and the dust that has been seen since it was last cleaned.
        self._dust: dict[str, tuple[Dust | None, Dust | None]] = {}
        for row in database.rows("SELECT DISTINCT camera FROM spots"):
            self._look(row["camera"])

    def dust(self, camera: str) -> Dust | None:
        return self._dust.get(camera, (None, None))[0]

    def to_clean(self) -> list[Record]:
        return [
            {"camera": camera, "size": dust.size, "specks": dust.circles(), "patients": max(dust.patients)}
            for camera, (_, dust) in self._dust.copy().items()
            if dust
        ]

    def learn(self, camera: str, photo_id: str, view: View) -> None:
        spots = packed(asdict(find_spots(view)))
        with self._database.writing() as connection:
            query = "REPLACE INTO spots SELECT NULL, id, exam, ?, 0, ? FROM photos WHERE id = ?"
            connection.execute(query, (camera, spots, photo_id))
            connection.execute(
                "DELETE FROM spots WHERE number IN"
                " (SELECT number FROM spots WHERE camera = ? ORDER BY number DESC LIMIT -1 OFFSET ?)",
                (camera, REMEMBERED),
            )
            # Files that were cropped one by one would each be a camera.
            connection.execute(
                "DELETE FROM spots WHERE number <= last_insert_rowid() - ?", (25 * REMEMBERED,)
            )
        self._look(camera)

    def cleaned(self, camera: str) -> None:
        """The advice ends until new patients show the dust again. What is still there is still removed."""
        with self._database.writing() as connection:
            connection.execute("UPDATE spots SET before_cleaning = 1 WHERE camera = ?", (camera,))
        self._look(camera)

    def _look(self, camera: str) -> None:
        with self._lock:
            query = (
                "SELECT search, before_cleaning, spots FROM spots JOIN exams ON id = exam WHERE camera = ?"
            )
            rows = self._database.rows(query, (camera,))
            since = [row for row in rows if not row["before_cleaning"]]
            if dust := _dust_in(rows):
                self._dust[camera] = dust, dust if since == rows else _dust_in(since)
            else:
                self._dust.pop(camera, None)


def _dust_in(rows: list[Record]) -> Dust | None:
    def spots(stored: Record) -> Spots:
        return Spots(tuple(stored["size"]), tuple(map(Spot._make, stored["spots"])), stored["vessels"])

    return next(iter(dust_among((row["search"], spots(json.loads(row["spots"]))) for row in rows)), None)
