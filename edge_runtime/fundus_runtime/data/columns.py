"""Settles what each column of a table is for, and doubts a choice that could change a label."""

import re
from dataclasses import replace
from itertools import combinations

from fundus_runtime.data.clinic_words import known_inside, known_word
from fundus_runtime.data.column_cells import IGNORE, SAMPLE_ROWS, Choice, ColumnCells
from fundus_runtime.data.folder import DataFolder
from fundus_runtime.data.image_columns import choose_images
from fundus_runtime.data.label_columns import MAX_WORDS
from fundus_runtime.data.label_names import label_key, part_named, phrases, spelling, squeezed, tokens
from fundus_runtime.data.roles import (
    GRADE_WORDS,
    OF_QUALITY,
    OF_THE_EYE,
    Role,
    has_both_eyes,
    named_role,
    side_of,
)
from fundus_runtime.data.tables import Table
from fundus_runtime.data.verdicts import DR
from fundus_runtime.data.words import NormalLabel, is_spanish

_NUMBERING = phrases("id, no, number, número, index, unnamed, count, batch, lote")
_NOTES = phrases("note, notes, comment, comments, remark, remarks, notas, observaciones, comentarios")
_PEOPLE = phrases("grader, reader, doctor, operator, photographer, technician, nurse, médico, técnico, arzt")
# A header with one of these words may well hold labels, whatever its cells say.
_OF_LABELS = GRADE_WORDS | phrases(
    "diagnosis, diagnoses, dx, finding, findings, label, labels, class, disease, condition, pathology, "
    "other, result, impression, assessment, conclusion, outcome, lesion, lesions, retina, macula, disc, "
    "icd, icd10, cie, cie10, diagnóstico, hallazgo, hallazgos, patología, otro, otros, resultado, impresión, "
    "lesión, lesiones"
)
# The tables of `suggest` and `screen`: the column that gives each away, and those of the model's answers.
_OWN_TABLES = {
    "gradientlength": "rank|gradientlength|finding|probability",
    "decision": "decision|urgency|reasons|drgrade|cupdiscratio|model|checksum|files|notice|urgent|signs|"
    "advice|ruledout|eyeseen|defects|.*(probability|positive)",
}


def choose_roles(table: Table, folder: DataFolder, normal: NormalLabel) -> dict[str, Choice]:
    """Every column's role: as stated, or else by its header as far as its cells agree, or by its cells."""
    return _Chooser(table, folder, normal).choose()


def holds_only_results(table: Table) -> bool:
    """As the tables of `evaluate`, `screen --by patient` and the station's exams do."""
    return bool(
        table.column("decision") and (table.column("expected_decision") or table.column("right_status"))
    )


def is_in_spanish(table: Table) -> bool:
    return is_spanish(
        {*table.columns, *(cell for row in table.rows[:SAMPLE_ROWS] for cell in row.cells.values())}
    )


class _Chooser:
    def __init__(self, table: Table, folder: DataFolder, normal: NormalLabel) -> None:
        self._table, self._description, self._normal = table, folder.description, normal
        self._cells = {column: ColumnCells(column, table, folder, normal) for column in table.columns}
        self._choices: dict[str, Choice] = {}
        # Alone, "OD" also stands for the optic disc, and "L" for anything.
        self._both_eyes = has_both_eyes(table.columns)
        source = table.column("source")
        marks = [mark for mark in _OWN_TABLES if table.column(mark)]
        own = (
            source
            and marks
            and (
                marks != ["decision"] or self._cells[source].have_extensions or any(self._cells[source].files)
            )
        )
        self._own = _OWN_TABLES[marks[0]] if own else None

    def choose(self) -> dict[str, Choice]:
        self._choices = {column: choice for column in self._cells if (choice := self._by_header(column))}
        self._choices |= choose_images(self._choices, self._cells)
        for column, choice in self._choices.items():
            self._choices[column] = choice if choice.stated else self._checked(column, choice)
        unnamed = [column for column in self._cells if column not in self._choices]
        worded = [column for column in unnamed if self._cells[column].are_diagnoses]
        alone = not self._with(*OF_THE_EYE)
        for column in unnamed:
            self._choices[column] = self._by_cells(column, alone and worded == [column], alone and not worded)
        self._compare_quality()
        self._compare_diagnoses()
        self._doubt_labels_of_no_eye()
        return {column: self._choices[column] for column in self._cells}

    def _with(self, *kinds: str) -> list[str]:
        return [column for column, choice in self._choices.items() if choice.role.kind in kinds]

    def _by_header(self, column: str) -> Choice | None:
        if role := self._description.role_of(column):
            if role.kind == "finding" and not role.name:
                role = replace(role, name=f"finding {label_key(side_of(column)[1] if role.eye else column)}")
            return Choice(role, stated=True)
        if self._own and re.fullmatch(self._own, squeezed(column)):
            return IGNORE
        if self._own and squeezed(column) == "source":
            return Choice(Role("image"))
        role = named_role(column, self._both_eyes)
        named_normal = (role is None or role.kind == "finding") and self._normal.names(column)
        if named_normal and self._cells[column].are_answers:
            return Choice(Role("normal"))
        eye, rest = side_of(column) if self._both_eyes else (None, column)
        if rest.casefold() == "rd" and is_in_spanish(self._table):
            return Choice(Role("finding", DR, eye))
        return None if role is None else IGNORE if role.kind == "ignore" else Choice(role)

    def _checked(self, column: str, choice: Choice) -> Choice:
        role, cells = choice.role, self._cells[column]
        if not cells.texts and role.kind not in ("image", "mask"):
            return IGNORE
        if squeezed(column) == "id" and choice == IGNORE and not self._with("patient"):
            repeats = 1 < len(cells.texts) < cells.texts.total()
            return (
                Choice(Role("patient")) if repeats or self._both_eyes or not self._with("image") else choice
            )
        if role.kind == "split" and not any(map(part_named, cells.texts)):
            return IGNORE
        if role.kind == "gradable" and re.search("quality|calidad|eyeq", squeezed(column)):
            if cells.are_measures:
                return IGNORE
            if cells.numbers and not {"good", "ok"}.intersection(tokens(column)):
                return Choice(role, "does not say which number is good")
        top = max(cells.numbers, default=0)
        if (role.kind, role.name) == ("finding", DR) and (top > 1 or cells.name_a_grade_of_dr):
            doubt = "may count none, NPDR and PDR as 0, 1 and 2" if top == 2 else ""
            return Choice(Role("grade", "dr_grade", role.eye), doubt)
        return choice

    def _by_cells(self, column: str, only_diagnoses: bool, nothing_else: bool) -> Choice:
        """For a header that says nothing certain."""
        cells, words = self._cells[column], set(tokens(column))
        eye, rest = side_of(column) if self._both_eyes else (None, column)
        inside = known_word(rest) or known_inside(rest)
        of_labels = bool(inside or words & _OF_LABELS or not rest)
        diagnosis = Role("diagnosis" if len(cells.texts) <= MAX_WORDS else "ignore", eye=eye)
        if not cells.texts or cells.are_measures or (cells.are_all_no and not of_labels):
            return IGNORE
        if (eye and not rest) or (only_diagnoses and not side_of(column)[0] and not words & _NOTES):
            return Choice(Role("diagnosis", eye=eye))
        remarks = words & _NOTES and not of_labels and not only_diagnoses
        if cells.name_a_finding or (cells.are_diagnoses and not remarks):
            return Choice(diagnosis, "holds words for diagnoses")
        if not of_labels and (remarks or words & _NUMBERING or words <= _PEOPLE):
            return IGNORE
        likely = nothing_else or of_labels
        if cells.are_answers and (inside == "unfit" or "quality" in words):
            return Choice(Role("unfit" if inside == "unfit" else "gradable", eye=eye), "may be about quality")
        if cells.are_answers or (cells.are_amounts and not cells.are_numbers and not of_labels):
            guess = (
                Role("normal", eye=eye)
                if inside == "normal"
                else Role("finding", inside or spelling(rest), eye)
            )
            return Choice(guess if likely else IGNORE.role, "holds answers, so it could be a finding")
        if cells.are_numbers:
            subject = "_".join(word for word in tokens(rest) if word not in GRADE_WORDS)
            guess = Role("grade", "dr_grade" if not subject or inside == DR else f"{subject}_grade", eye)
            return Choice(guess if likely else IGNORE.role, "holds small numbers, so it could be a grade")
        if of_labels or (nothing_else and len(cells.texts) < min(cells.texts.total(), MAX_WORDS)):
            return Choice(diagnosis, "could hold diagnoses")
        return IGNORE

    def _compare_quality(self) -> None:
        """A column such as "gradable" has the say over a rating of the quality."""
        plain = {self._choices[c].role.eye for c in self._with(*OF_QUALITY) if "grad" in squeezed(c)}
        for column in self._with(*OF_QUALITY):
            choice = self._choices[column]
            if choice.role.eye in plain and not choice.stated and "grad" not in squeezed(column):
                self._choices[column] = IGNORE

    def _compare_diagnoses(self) -> None:
        columns = sorted(self._with("diagnosis"), key=lambda column: self._cells[column].are_numbers)
        for first, second in combinations(columns, 2):
            role, coded = self._choices[second].role, self._cells[second].are_numbers
            if role != self._choices[first].role or role.kind != "diagnosis" or self._choices[second].stated:
                continue
            pairs = {(row.cells[first], row.cells[second]) for row in self._table.rows}
            if coded and len(pairs) == len(dict(pairs)) == len({code for _, code in pairs}):
                self._choices[second] = IGNORE  # the same classes, as numbers
            else:
                doubt = f"could add to {first!r}, or take its place"
                self._choices[second] = Choice(IGNORE.role if coded else role, doubt)

    def _doubt_labels_of_no_eye(self) -> None:
        """In a row for a whole patient, a disease may be in one eye only."""
        images = {self._choices[column].role.eye for column in self._with("image")}
        if images >= {"left", "right"} or not (images or self._with("eye")):
            for column in self._with(*OF_THE_EYE):
                choice = self._choices[column]
                if not (choice.role.eye or choice.doubt or choice.stated):
                    self._choices[column] = replace(choice, doubt="does not say which eye it is about")
