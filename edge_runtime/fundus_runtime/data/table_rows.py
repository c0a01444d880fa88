"""Finds the photographs of each row: by their names, or else by the patient and the eye."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from fundus_runtime.data.case import Case, Eye, Interpretation, Part, basis_of
from fundus_runtime.data.description import word_key
from fundus_runtime.data.folder import DataFolder, beside
from fundus_runtime.data.label_names import eye_of, is_unknown, listing, part_named, squeezed
from fundus_runtime.data.paths import as_text, gist, id_key
from fundus_runtime.data.roles import Role
from fundus_runtime.data.tables import Row, Table


@dataclass(frozen=True)
class Mention:
    """A photograph that a row speaks of."""

    row: Row
    text: str  # how the row names it
    eye: Eye | None
    files: list[Path]  # one, unless it is missing or ambiguous
    optional: bool = False  # the row's other eye has a photograph, and this one need not


class TableRows:
    def __init__(self, table: Table, roles: Mapping[str, Role], folder: DataFolder) -> None:
        self._table, self._roles, self._folder = table, roles, folder
        self._columns: dict[str, list[str]] = defaultdict(list)
        for column in sorted(roles, key=lambda column: not squeezed(column).startswith(("camera", "device"))):
            self._columns[roles[column].kind].append(column)
        self._words = {
            column: folder.description.words_of(column, False)
            for kind in ("eye", "split")
            for column in self._columns[kind]
        }

    def _cell(self, row: Row, kind: str, eye: Eye | None = None) -> str:
        for column in self._columns[kind]:
            text = row.cells[column]
            if self._words.get(column):
                text = self._words[column].get(word_key(text), text)
            if self._roles[column].eye in (eye, None) and not is_unknown(text):
                return text
        return ""

    def _part(self, row: Row) -> Part | None:
        return part_named(self._cell(row, "split"))

    def note_words(self) -> None:
        """Those of the eye and the split. An unknown part could put a test photograph into training."""
        for column, stated in self._words.items():
            kind = self._roles[column].kind
            rows = defaultdict(list)
            for row in self._table.rows:
                if not is_unknown(row.cells[column]):
                    rows[word_key(row.cells[column])].append(row)
            for key, (first, *others) in sorted(rows.items()):
                text = first.cells[column]
                meaning = stated.get(key) or (eye_of(text) if kind == "eye" else part_named(text))
                basis = basis_of(key in stated, kind == "split" and not meaning)
                self._folder.ledger.interpretations.append(
                    Interpretation(
                        str(self._table.file),
                        "words",
                        text,
                        meaning or "ignore",
                        basis,
                        1 + len(others),
                        column,
                    )
                )
                if basis == "guess":
                    message = f"{first.place}: {text!r} under {column!r} is not train, validation or test."
                    self._folder.ledger.ask("bad_label", message)

    def mentions(self) -> list[Mention]:
        """Without notes and sums below the table, and without photographs that the description ignores."""
        found = self._by_name() if self._columns["image"] else self._by_patient()
        return [mention for mention in found if not self._is_left_out(mention)]

    def _is_left_out(self, mention: Mention) -> bool:
        if mention.files:
            return all(map(self._folder.is_ignored, mention.files))
        filled = [cell for cell in mention.row.cells.values() if cell]
        if len(filled) < 2 or squeezed(filled[0]) in ("total", "totals", "sum", "count"):
            return True
        return bool(self._folder.description.files and self._folder.ignored_index.find(mention.text))

    def _by_name(self) -> Iterator[Mention]:
        columns, rows = self._columns["image"], self._table.rows
        written = {re.sub(r"[^/\\]*$", "", row.cells[c]) for row in rows for c in columns if row.cells[c]}
        # One folder of another machine may have any name here. Several tell photographs apart.
        moved = len(written) == 1 and bool(re.match(r"[/\\]|\.\.|\w:", min(written)))
        in_folders = written == {""} and self._has_patient_folders()
        for row in rows:
            named = [column for column in columns if not is_unknown(row.cells[column])]
            for column in columns:
                text = row.cells[column] if column in named else ""
                eye = self._roles[column].eye or eye_of(self._cell(row, "eye"))
                if text and in_folders and (patient := self._cell(row, "patient")):
                    text = f"{patient}/{text}"
                if text or self._roles[column].eye or (not named and column == columns[0]):
                    files = self._folder.find(text, row.file, self._part(row), moved) if text else []
                    yield Mention(row, text, eye, files, optional=not text and bool(named))

    def _has_patient_folders(self) -> bool:
        patients = {id_key(patient) for row in self._table.rows if (patient := self._cell(row, "patient"))}
        first = self._table.rows[0]
        if not patients or beside(first.file, first.cells[self._columns["image"][0]]):
            return False
        shared = patients & self._folder.index().folder_names
        # Folders named 0 and 1 are more likely classes, even if two patients have those numbers.
        return bool(shared) and (2 * len(shared) > len(patients) or not all(map(str.isdigit, shared)))

    def _by_patient(self) -> Iterator[Mention]:
        eyes = _photographs_by_eye(self._folder)
        for row in self._table.rows:
            patient = self._cell(row, "patient")
            own = eye_of(self._cell(row, "eye")) or eye_of(self._folder.facts(row.file).get("eye", ""))
            sided = bool(self._columns["eye"]) or any(role.eye for role in self._roles.values())
            wanted: list[Eye | None] = [own] if own else [] if self._columns["eye"] else ["right", "left"]
            found = {
                eye: eyes.get((id_key(patient), eye), []) for eye in wanted + [None] * (not sided and not own)
            }
            for eye, files in found.items():
                text = " ".join(filter(None, (patient, eye)))
                yield from (Mention(row, text, eye, [file]) for file in files)
                if not files and eye:
                    yield Mention(row, text, eye, [], optional=any(found.values()))
            if not found:
                yield Mention(row, "", None, [])

    def case(self, mention: Mention, file: Path) -> Case:
        """Unlabelled, with the row's patient, camera, eye and part."""
        row, folder = mention.row, self._folder
        case = folder.case(file, self._cell(row, "patient"), mention.eye)
        if not case.patient and len(self._columns["image"]) > 1:  # one row is one patient
            first = next(row.cells[c] for c in self._columns["image"] if not is_unknown(row.cells[c]))
            case = folder.case(file, as_text(first), mention.eye)
        camera = " ".join(self._cell(row, "camera", mention.eye).casefold().split())
        return replace(case, camera=camera or case.camera, split=case.split or self._part(row))


def _photographs_by_eye(folder: DataFolder) -> dict[tuple[str, Eye | None], list[Path]]:
    """The patient is the start of a name such as "P17_OD_2", or else the nearest folder."""
    eyes = defaultdict(list)
    for file in folder.photographs:
        case, pieces = folder.case(file), re.split(r"[-_ ]", as_text(file.stem))
        names = [name for name in folder.folders(file) if gist(name)]
        sides = [index for index, piece in enumerate(pieces) if eye_of(piece)]
        eye = case.eye or (eye_of(pieces[sides[0]]) if len(sides) == 1 else None)
        eye = eye or next(filter(None, map(eye_of, reversed(names))), None)
        start = as_text(file.stem)[: len("_".join(pieces[: sides[0]]))] if sides else ""
        patients = {case.patient or start, *[name for name in names if not eye_of(name)][-1:]}
        for patient in {id_key(patient) for patient in patients if patient}:
            eyes[patient, eye].append(file)
    return eyes


def only_file(found: list[Path], text: str, row: Row, folder: DataFolder) -> Path | None:
    if len(found) == 1:
        return found[0]
    if found:
        names = listing([folder.tree.name(file) for file in found[:2]])
        folder.ledger.report("conflict", f"{row.place}: {text!r} could be {names}. Write its whole path.")
    elif not text:
        folder.ledger.report("missing", f"{row.place} names no photograph. Add its name or remove the row.")
    else:
        folder.ledger.report(
            "missing",
            f"{row.place}: there is no file {text!r} in {folder.root}. Correct the name or remove the row.",
        )
    return None
