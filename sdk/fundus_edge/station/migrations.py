"""The schema of a station's database, as the steps that build it."""

import json
import sqlite3
from collections.abc import Callable

from fundus_runtime.patient import judge_patient

_VERSION_1 = """
    CREATE TABLE exams (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        patient_id TEXT NOT NULL,
        search TEXT NOT NULL,
        created TEXT NOT NULL,
        decision TEXT NOT NULL,
        urgency TEXT
    );
    CREATE TABLE photos (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        exam TEXT NOT NULL,
        eye TEXT NOT NULL,
        sha256 TEXT NOT NULL,
        file TEXT NOT NULL,
        created TEXT NOT NULL,
        decision TEXT NOT NULL,
        urgency TEXT,
        result TEXT NOT NULL,
        UNIQUE (exam, eye, sha256)
    );
    CREATE TABLE deleted_exams (id TEXT PRIMARY KEY);
    CREATE TABLE pairing_codes (digest TEXT PRIMARY KEY, created TEXT NOT NULL);
    CREATE TABLE sessions (
        id TEXT PRIMARY KEY, digest TEXT NOT NULL UNIQUE, name TEXT NOT NULL, created TEXT NOT NULL
    )
    """

# Whatever can name a patient lies in `exams`, `details` or `changes`, which a deletion writes afresh.
# An exam's details have their own table, under its number, because each count and search scans `exams`.
_VERSION_2 = """
    ALTER TABLE exams ADD COLUMN finished INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE exams ADD COLUMN reviewed INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE exams ADD COLUMN attended INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE details (number INTEGER PRIMARY KEY, details TEXT NOT NULL);
    ALTER TABLE photos ADD COLUMN withdrawn INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE photos ADD COLUMN notes TEXT NOT NULL DEFAULT '{}';
    ALTER TABLE photos ADD COLUMN picture TEXT;
    ALTER TABLE photos ADD COLUMN shade REAL;
    ALTER TABLE photos ADD COLUMN middle INTEGER;
    ALTER TABLE photos ADD COLUMN thumbnail BLOB;
    CREATE INDEX photos_by_picture ON photos (picture);
    CREATE INDEX photos_by_shade ON photos (shade, middle);
    CREATE TABLE changes (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL,
        exam TEXT NOT NULL,
        photo TEXT,
        created TEXT NOT NULL,
        author TEXT,
        field TEXT NOT NULL,
        was TEXT NOT NULL,
        now TEXT NOT NULL
    );
    CREATE INDEX changes_by_exam ON changes (exam);
    CREATE TABLE deletions (
        exam TEXT PRIMARY KEY, created TEXT NOT NULL, author TEXT, photos INTEGER NOT NULL
    );
    CREATE TABLE findings (name TEXT PRIMARY KEY);
    CREATE TABLE spots (
        number INTEGER PRIMARY KEY,
        photo TEXT NOT NULL UNIQUE,
        exam TEXT NOT NULL,
        camera TEXT NOT NULL,
        before_cleaning INTEGER NOT NULL,
        spots TEXT NOT NULL
    );
    ALTER TABLE pairing_codes ADD COLUMN name TEXT;
    ALTER TABLE sessions ADD COLUMN used TEXT
    """


def _carry_over_version_1(connection: sqlite3.Connection) -> None:
    """Give old results their codes, and judge each exam again. Whoever was referred stays referred."""
    findings: dict[str, None] = {}
    for exam, was in connection.execute("SELECT id, decision FROM exams").fetchall():
        query = "SELECT id, eye, sha256 AS picture, result FROM photos WHERE exam = ? ORDER BY number"
        rows = connection.execute(query, (exam,)).fetchall()
        results = [_with_codes(json.loads(row["result"])) for row in rows]
        photos = [dict(row) | result for row, result in zip(rows, results, strict=True)]
        outcome = judge_patient(photos)
        for photo, result in zip(photos, results, strict=True):
            findings |= dict.fromkeys(result["findings"])
            photo["stands"] = bool(set(photo["signs"]) & set(outcome.eyes[photo["eye"]].overruled))
            connection.execute(
                "UPDATE photos SET picture = sha256, result = ?, notes = ? WHERE id = ?",
                (
                    json.dumps(result, separators=(",", ":")),
                    json.dumps({"stands": photo["stands"]}),
                    photo["id"],
                ),
            )
        if any(photo["stands"] for photo in photos):
            outcome = judge_patient(photos)
        connection.execute(
            "UPDATE exams SET decision = ?, urgency = ?, finished = ? WHERE id = ?",
            (outcome.decision, outcome.urgency, all(eye.settled for eye in outcome.eyes.values()), exam),
        )
        if outcome.decision != was:  # one file had cleared both eyes
            connection.execute(
                "INSERT INTO changes VALUES (NULL, ?1, ?1, NULL, strftime('%Y-%m-%dT%H:%M:%S+00:00'),"
                " NULL, 'decision', ?2, ?3)",
                (exam, json.dumps(was), json.dumps(outcome.decision)),
            )
    connection.executemany("INSERT INTO findings VALUES (?)", [(name,) for name in findings])


def _with_codes(result: dict) -> dict:
    signs = [name for name, answer in result["findings"].items() if answer["positive"]]
    codes = {
        "signs": signs,
        "urgent": result["urgent_signs"],
        "ruled_out": [],
        "advice": [],
        "eye_seen": None,
    }
    return codes | result


Step = str | Callable[[sqlite3.Connection], None]

# Entry n takes the schema from version n to n + 1. Add entries; never change one that has been released.
MIGRATIONS: tuple[tuple[Step, ...], ...] = ((_VERSION_1,), (_VERSION_2, _carry_over_version_1))
