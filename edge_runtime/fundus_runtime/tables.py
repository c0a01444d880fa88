"""Results as a table, JSON Lines or CSV. Each row is written as soon as it is known."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TextIO

import click

from fundus_runtime.decision import ADVICE, DEFECTS, NOTICE, SYMPTOMS
from fundus_runtime.manifest import Manifest
from fundus_runtime.patient import EYES
from fundus_runtime.reporting import csv_line, printable

Row = Mapping[str, Any]  # a photograph's or a patient's `to_dict()`, with "files" where some were saved

_COLOURS = {
    "refer": "red",
    "no_referral": "green",
    "retake": "yellow",
    "incomplete": "yellow",
    "error": "magenta",
}
_DECISION_WIDTH = len("refer (routine)")
_EYE_WIDTH = len("same photograph")
_CODES = ("signs", "urgent", "advice", "ruled_out")


def decision_words(decision: str, urgency: str | None) -> str:
    return decision.replace("_", " ") + (f" ({urgency})" if urgency else "")


def write_jsonl(rows: Iterable[Row], manifest: Manifest, file: TextIO) -> None:
    for row in rows:
        print(json.dumps(row), file=file, flush=True)


def write_csv(rows: Iterable[Row], manifest: Manifest, file: TextIO) -> None:
    """The columns depend on the model alone. A value that was not measured is empty."""
    plain = ["source", "decision", "urgency", "dr_grade", "cup_disc_ratio"]
    by_finding = [(one.name, part) for one in manifest.findings for part in ("probability", "positive")]
    header = [*plain, *map("_".join, by_finding), "reasons", "model", "checksum", "files", "notice"]
    file.write(csv_line([*header, "eye_seen", *_CODES, "defects"]))
    for row in rows:
        values = [row[name] for name in plain]
        values += [row["findings"].get(name, {}).get(part) for name, part in by_finding]
        values += [row["reasons"], row["model"]["name"], row["model"]["checksum"], row.get("files")]
        values += [row["notice"], row["eye_seen"], *(row[name] for name in _CODES), row["quality"]["defects"]]
        _write_line(values, file)


def write_table(rows: Iterable[Row], manifest: Manifest, file: TextIO) -> None:
    """A line a photograph, and below it whatever needs action."""

    def line(decision: str, eye: str, grade: str, ratio: str, source: str) -> str:
        return f"{decision:{_DECISION_WIDTH}}  {eye:8}  {grade:8}  {ratio:8}  {source}"

    footer = _Footer(manifest)
    click.secho(line("Decision", "Eye seen", "DR grade", "Cup/disc", "Photograph"), file, bold=True)
    for row in rows:
        footer.count(row["decision"], row["ruled_out"])
        grade = "-" if row["dr_grade"] is None else str(row["dr_grade"])
        ratio = "-" if row["cup_disc_ratio"] is None else f"{row['cup_disc_ratio']:.2f}"
        first = line(_coloured(row), row["eye_seen"] or "-", grade, ratio, printable(str(row["source"])))
        _echo(first, _notes(row, manifest), file)
    click.echo(footer.text("photograph"), file)


def write_patient_csv(rows: Iterable[Row], manifest: Manifest, file: TextIO) -> None:
    """A row a patient, with columns for each eye."""
    plain = ["patient", "decision", "urgency"]
    parts = ["status", "urgency", "dr_grade", "cup_disc_ratio", *_CODES, "defects"]
    by_eye = [f"{eye}_{part}" for eye in EYES for part in parts]
    file.write(csv_line([*plain, *by_eye, "reasons", "photographs", "model", "checksum", "files", "notice"]))
    for row in rows:
        eyes = [{**row["eyes"][eye], "dr_grade": row["eyes"][eye]["grades"].get("dr_grade")} for eye in EYES]
        values = [*(row[name] for name in plain), *(eye[part] for eye in eyes for part in parts)]
        values += [row["reasons"], [photo["source"] for photo in row["photographs"]]]
        values += [row["model"]["name"], row["model"]["checksum"]]
        values += [[file for photo in row["photographs"] for file in photo.get("files", ())], row["notice"]]
        _write_line(values, file)


def write_patient_table(rows: Iterable[Row], manifest: Manifest, file: TextIO) -> None:
    """A line a patient, and below it whatever needs action."""

    def line(decision: str, right: str, left: str, patient: str) -> str:
        return f"{decision:{_DECISION_WIDTH}}  {right:{_EYE_WIDTH}}  {left:{_EYE_WIDTH}}  {patient}"

    footer = _Footer(manifest)
    click.secho(line("Decision", "Right eye", "Left eye", "Patient"), file, bold=True)
    for row in rows:
        right, left = (row["eyes"][eye] for eye in EYES)
        footer.count(row["decision"], [name for name in right["ruled_out"] if name in left["ruled_out"]])
        patient = row["patient"] or f"unknown ({row['photographs'][0]['source']})"
        statuses = (eye["status"].replace("_", " ") for eye in (right, left))
        _echo(line(_coloured(row), next(statuses), next(statuses), printable(patient)), row["reasons"], file)
    click.echo(footer.text("patient"), file)


WRITERS = {"table": write_table, "jsonl": write_jsonl, "csv": write_csv}
PATIENT_WRITERS = {"table": write_patient_table, "jsonl": write_jsonl, "csv": write_patient_csv}


class _Footer:
    """The count of each decision, and what holds for every row that was cleared."""

    def __init__(self, manifest: Manifest) -> None:
        self._decisions: Counter[str] = Counter()
        self._ruled_out = list(manifest.findings)

    def count(self, decision: str, ruled_out: Sequence[str]) -> None:
        self._decisions[decision] += 1
        if decision == "no_referral":
            self._ruled_out = [finding for finding in self._ruled_out if finding.name in ruled_out]

    def text(self, noun: str) -> str:
        decisions = self._decisions
        counts = (f"{decisions[name]} {name.replace('_', ' ')}" for name in _COLOURS if decisions[name])
        lines = ["", f"Of {decisions.total()}: {', '.join(counts)}."]
        if decisions["no_referral"]:
            if named := ", ".join(finding.words for finding in self._ruled_out):
                lines.append(printable(f"No cleared {noun} shows signs of: {named}."))
            lines.append(SYMPTOMS)
        return "\n".join([*lines, NOTICE])


def _notes(row: Row, manifest: Manifest) -> list[str]:
    defects = row["quality"]["defects"]
    if row["decision"] == "error" or not DEFECTS.keys() >= set(defects):
        return row["reasons"]  # only they hold the words for it
    words = {signal.name: signal.words for signal in manifest.signals}
    notes = [f"Urgent: {words[name]}" for name in row["urgent"]]
    for name in row["signs"]:
        evidence = "probability {probability:.2f}, threshold {threshold:.2f}".format(**row["findings"][name])
        notes.append(f"Signs of {words[name]} ({evidence})")
    return [*notes, *(DEFECTS[code] for code in defects), *(ADVICE[code] for code in row["advice"])]


def _coloured(row: Row) -> str:
    words = decision_words(row["decision"], row["urgency"])
    return click.style(words.ljust(_DECISION_WIDTH), _COLOURS[row["decision"]])


def _echo(line: str, notes: Iterable[str], file: TextIO) -> None:
    click.echo("\n".join([line, *(f"    {printable(note)}" for note in notes)]), file)


def _write_line(values: Iterable[object], file: TextIO) -> None:
    file.write(csv_line(" | ".join(value) if isinstance(value, list) else value for value in values))
    file.flush()
