"""Settles what each column of a table is for, and asks where that could change a label."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path

from fundus_runtime.data.case import Interpretation, basis_of
from fundus_runtime.data.clinic_words import known_inside, known_word
from fundus_runtime.data.folder import DataFolder
from fundus_runtime.data.label_columns import MAX_WORDS
from fundus_runtime.data.label_names import (
    is_odd_number,
    is_unknown,
    label_key,
    part_named,
    phrases,
    spelling,
    squeezed,
    tokens,
    whole_number,
    yes_or_no,
)
from fundus_runtime.data.meaning import MAX_GRADE
from fundus_runtime.data.roles import GRADE_WORDS, OF_QUALITY, OF_THE_EYE, Role, named_role, side_of
from fundus_runtime.data.tables import Table
from fundus_runtime.data.verdicts import DR
from fundus_runtime.data.words import NormalLabel, is_clinic_word, is_normal_word
from fundus_runtime.photograph.formats import EXTENSION

_SAMPLE_ROWS = 200
_IGNORE = Role("ignore")
_ROW_NUMBERS = phrases("no, n, num, number, número, index, row, rank, sn, sl no, s no, column 1, unnamed 0")
_IDS = phrases("id, name")
_NUMBERING = phrases("id, no, number, número, index, unnamed, count, batch, lote")
_NOTES = phrases("note, notes, comment, comments, remark, remarks, notas, observaciones, comentarios")
_PEOPLE = phrases("grader, reader, doctor, operator, photographer, technician, nurse, médico, técnico, arzt")
# A header with one of these words may well hold labels, whatever its cells say.
_OF_LABELS = GRADE_WORDS | phrases(
    "diagnosis, diagnoses, dx, finding, findings, label, labels, class, disease, condition, pathology, "
    "other, result, impression, assessment, conclusion, outcome, lesion, lesions, retina, macula, disc, "
    "diagnóstico, hallazgo, hallazgos, patología, otro, otros, resultado, impresión, lesión, lesiones"
)
_SPANISH = re.compile(r"\b(imagen|archivo|foto|paciente|ojo|edad|diagnostico|sin|sano|catarata|dmae|rdn?p)\b")
# This program's own tables, by the columns that give each away, and those that hold the model's answers.
_RESULTS = (
    "(left|right)?(decision|urgency|status|reasons|drgrade|cupdiscratio|tries|model|(model)?checksum|files|"
    "notice|urgent|signs|advice|ruledout|eyeseen|.*(probability|positive))"
)
_OWN_TABLES = {
    ("gradientlength",): "rank|gradientlength|finding|probability",
    ("decision", "source"): _RESULTS,
    ("decision", "urgency"): _RESULTS,
}


@dataclass(frozen=True)
class Choice:
    """With a `doubt`, the role is only a guess."""

    role: Role
    doubt: str = ""
    stated: bool = False


def choose_roles(table: Table, folder: DataFolder, normal: NormalLabel) -> dict[str, Choice]:
    """Every column's role. Nothing is reported yet."""
    return _Chooser(table, folder, normal).choose()


def report_roles(table: Table, choices: dict[str, Choice], folder: DataFolder) -> None:
    for column, choice in choices.items():
        filled = sum(bool(row.cells[column]) for row in table.rows)
        folder.ledger.interpretations.append(
            Interpretation(
                str(table.file),
                "columns",
                column,
                str(choice.role),
                basis_of(choice.stated, choice.doubt),
                filled,
            )
        )
        if choice.doubt:
            folder.ledger.ask(
                "unclear", f"{table.file}: the column {column!r} {choice.doubt}. Best guess: {choice.role}."
            )


def is_spanish(table: Table) -> bool:
    texts = {*table.columns, *(cell for row in table.rows[:_SAMPLE_ROWS] for cell in row.cells.values())}
    return any(_SPANISH.search(" ".join(tokens(text))) for text in texts)


class _Chooser:
    def __init__(self, table: Table, folder: DataFolder, normal: NormalLabel) -> None:
        self._table, self._folder, self._normal = table, folder, normal
        self._choices: dict[str, Choice] = {}
        self._counted: dict[str, Counter[str]] = {}

    def choose(self) -> dict[str, Choice]:
        for column in self._table.columns:
            if choice := self._by_name(column):
                self._choices[column] = choice
        self._find_images()
        for column in self._table.columns:
            if column in self._choices and not self._choices[column].stated:
                self._choices[column] = self._checked(column, self._choices[column])
        unnamed = [column for column in self._table.columns if column not in self._choices]
        worded = [column for column in unnamed if self._holds_diagnoses(column)]
        alone = not self._with(*OF_THE_EYE)
        for column in unnamed:
            self._choices[column] = self._by_cells(column, alone and worded == [column], alone and not worded)
        self._compare()
        return {column: self._choices[column] for column in self._table.columns}

    def _texts(self, column: str) -> Counter[str]:
        if column not in self._counted:
            texts = Counter(row.cells[column] for row in self._table.rows)
            self._counted[column] = Counter({text: n for text, n in texts.items() if not is_unknown(text)})
        return self._counted[column]

    def _most(self, column: str, test: Callable[[str], object]) -> bool:
        texts = self._texts(column)
        return 2 * sum(n for text, n in texts.items() if test(text)) > texts.total()

    def _with(self, *kinds: str) -> list[str]:
        return [column for column, choice in self._choices.items() if choice.role.kind in kinds]

    @cached_property
    def _own_answers(self) -> str | None:
        names = set(map(squeezed, self._table.columns))
        return next((answers for marks, answers in _OWN_TABLES.items() if names.issuperset(marks)), None)

    @cached_property
    def _both_eyes(self) -> bool:
        return {side_of(column)[0] for column in self._table.columns} >= {"left", "right"}

    def _by_name(self, column: str) -> Choice | None:
        if role := self._folder.description.role_of(column):
            if role.kind == "finding" and not role.name:
                role = replace(role, name=f"finding {label_key(side_of(column)[1] if role.eye else column)}")
            return Choice(role, stated=True)
        if self._own_answers and re.fullmatch(self._own_answers, squeezed(column)):
            return Choice(_IGNORE)
        if self._own_answers and squeezed(column) == "source":
            return Choice(Role("image"))
        role = named_role(column)
        named_normal = (role is None or role.kind == "finding") and self._normal.names(column)
        if named_normal and self._most(column, lambda text: yes_or_no(text) is not None):
            return Choice(Role("normal"))
        if role is None and side_of(column)[1].casefold() == "rd" and is_spanish(self._table):
            role = Role("finding", DR, side_of(column)[0])
        if role and role.kind == "ignore":
            return Choice(_IGNORE)
        # "OD" also stands for the optic disc, and "L" for anything.
        return Choice(role) if role and (self._both_eyes or not role.eye) else None

    def _files(self, column: str) -> list[Path | None]:
        """The one photograph that each of the first rows names in this column, if any."""
        rows = [row for row in self._table.rows if not is_unknown(row.cells[column])][:_SAMPLE_ROWS]
        found = (self._folder.find(row.cells[column], row.file) for row in rows)
        return [files[0] if files else None for files in found]

    def _has_extensions(self, column: str) -> bool:
        return self._most(column, lambda text: EXTENSION.fullmatch(text[text.rfind(".") :]))

    def _could_name_files(self, column: str) -> bool:
        """Ages and grades can match files named 1.jpg by chance."""
        choice, texts = self._choices.get(column), self._texts(column)
        if choice and (choice.stated or choice.role.kind == "mask"):
            return False
        if not self._has_extensions(column):
            plain = not choice or choice.role.kind == "patient" or squeezed(column) in _IDS | _ROW_NUMBERS
            if not plain or 10 * len(texts) < 9 * texts.total():
                return False
        files = self._files(column)
        return any(files) and (2 * len(set(files) - {None}) > len(files) or not self._is_numbers(column))

    def _is_numbers(self, column: str) -> bool:
        return self._most(column, lambda text: whole_number(text) is not None)

    def _find_images(self) -> None:
        named = [column for column in self._with("image") if self._texts(column)]
        if any(self._choices[column].stated for column in named):
            for column in named:
                self._choices[column] = (
                    self._choices[column] if self._choices[column].stated else Choice(_IGNORE)
                )
            return
        # "Fundus OD" may hold a photograph's name, or what was seen in that fundus.
        for column in [column for column in named if self._holds_diagnoses(column)]:
            self._choices[column] = Choice(replace(self._choices[column].role, kind="diagnosis"))
            named.remove(column)
        found = [
            column for column in named if self._choices[column].role.eye or any(self._files(column))
        ] or named
        if not found or not any(self._has_extensions(column) for column in found):
            others = [
                c for c in self._table.columns if c not in named and (not found or self._has_extensions(c))
            ]
            found = [column for column in others if self._could_name_files(column)] or found
        found = [column for column in found if self._has_extensions(column)] or found
        eyes = {column: side_of(column)[0] if self._both_eyes else None for column in found}
        if self._both_eyes and not named and not any(eyes.values()):
            found = [column for column in found if self._has_extensions(column)]
        if set(eyes.values()) >= {"left", "right"}:
            found = [column for column in found if eyes[column]]
        for column in named:
            self._choices[column] = Choice(_IGNORE)
        for eye in dict.fromkeys(eyes[column] for column in found):
            self._choose_image([column for column in found if eyes[column] == eye], Role("image", eye=eye))

    def _choose_image(self, columns: list[str], role: Role) -> None:
        best, *others = sorted(columns, key=lambda column: squeezed(column) in _ROW_NUMBERS)
        rivals = [column for column in others if self._files(column) != self._files(best)]
        doubt = ""
        if rivals:
            doubt = f"could name the photographs, and so could {rivals[0]!r}"
        elif squeezed(best) in _ROW_NUMBERS and not self._has_extensions(best):
            doubt = "fits the photographs' names, but may only number the rows"
        self._choices[best] = Choice(role, doubt)
        for column in others:
            if column not in self._choices or column in rivals:
                again = self._has_extensions(column) and column in rivals
                self._choices[column] = Choice(role if again else _IGNORE)

    def _checked(self, column: str, choice: Choice) -> Choice:
        """A name is believed as far as the cells bear it out."""
        role, texts = choice.role, self._texts(column)
        if not texts and role.kind not in ("image", "mask"):
            return Choice(_IGNORE)
        if squeezed(column) == "id" and role.kind == "ignore":
            repeats = 1 < len(texts) < texts.total() or self._both_eyes or not self._with("image")
            return Choice(Role("patient")) if repeats and not self._with("patient") else choice
        if role.kind == "split" and not any(map(part_named, texts)):
            return Choice(_IGNORE)
        numbers = {number for text in texts if (number := whole_number(text)) is not None}
        if role.kind == "gradable" and re.search("quality$|^calidad|^eyeq", squeezed(column)):
            if self._is_measure(column):
                return Choice(_IGNORE)
            if numbers and not squeezed(column).startswith("good"):
                return Choice(role, "does not say which number is good")
        if role == Role("finding", DR, role.eye) and (
            max(numbers, default=0) > 1 or self._has_grades(column)
        ):
            doubt = "may count none, NPDR and PDR as 0, 1 and 2" if max(numbers, default=0) == 2 else ""
            return Choice(Role("grade", "dr_grade", role.eye), doubt)
        return choice

    def _has_grades(self, column: str) -> bool:
        return any(
            re.match("dr_grade [1-4]", known_inside(text, True) or "")
            for text in list(self._texts(column))[:MAX_WORDS]
        )

    def _is_measure(self, column: str) -> bool:
        """Numbers that no grade can be, or dates."""

        def measured(text: str) -> bool:
            return (whole_number(text) or 0) > MAX_GRADE or bool(re.fullmatch(r"\d+([-/:. ]\d+)+", text))

        odd = sum(n for text, n in self._texts(column).items() if measured(text) or is_odd_number(text))
        few = len(self._texts(column)) <= 3 and any(whole_number(text) == 0 for text in self._texts(column))
        return 4 * odd > self._texts(column).total() and not few

    def _holds_diagnoses(self, column: str) -> bool:
        texts = self._texts(column)
        if len(texts) > 5 * MAX_WORDS or self._has_extensions(column):
            return False
        has_normal = any(is_normal_word(text) or self._normal.names(text) for text in texts)
        return not self._is_numbers(column) and (has_normal or self._most(column, is_clinic_word))

    def _by_cells(self, column: str, only_diagnoses: bool, nothing_else: bool) -> Choice:
        """For a header that says nothing certain."""
        texts, words = self._texts(column), set(tokens(column))
        eye, rest = side_of(column) if self._both_eyes else (None, column)
        diagnosis, of_labels = Role("diagnosis", eye=eye), bool(words & _OF_LABELS)
        never_yes = {yes_or_no(text) for text in texts} == {False} and rest and not of_labels
        if not texts or never_yes or self._is_measure(column):
            return Choice(_IGNORE)
        if (eye and not rest) or (only_diagnoses and not side_of(column)[0] and not words & _NOTES):
            return Choice(diagnosis)
        remarks = words & _NOTES and not of_labels and not only_diagnoses
        if self._names_findings(column) or (self._holds_diagnoses(column) and not remarks):
            return Choice(diagnosis if len(texts) <= MAX_WORDS else _IGNORE, "holds words for diagnoses")
        inside = known_word(rest) or known_inside(rest)
        if not (inside or of_labels) and (remarks or words & _NUMBERING or words <= _PEOPLE):
            return Choice(_IGNORE)
        likely = bool(nothing_else or inside or of_labels)
        if self._most(column, lambda text: yes_or_no(text) is not None) and not self._is_graded(column):
            if inside == "unfit" or "quality" in words:
                kind = "unfit" if inside == "unfit" else "gradable"
                return Choice(Role(kind, eye=eye), "may be about quality")
            guess = (
                Role("normal", eye=eye)
                if inside == "normal"
                else Role("finding", inside or spelling(rest), eye)
            )
            return Choice(guess if likely else _IGNORE, "holds yes and no, so it could be a finding")
        if self._is_numbers(column):
            subject = "_".join(word for word in tokens(rest) if word not in GRADE_WORDS)
            guess = Role("grade", "dr_grade" if not subject or inside == DR else f"{subject}_grade", eye)
            return Choice(guess if likely else _IGNORE, "holds small numbers, so it could be a grade")
        if inside or of_labels or (nothing_else and len(texts) < min(texts.total(), MAX_WORDS)):
            return Choice(diagnosis if len(texts) <= MAX_WORDS else _IGNORE, "could hold diagnoses")
        return Choice(_IGNORE)

    def _names_findings(self, column: str) -> bool:
        """Whether any cell is a finding. "Other" is an answer to anything."""
        known = (known_word(text) for text in self._texts(column) if len(text) < 100)
        return any(
            word and word.split()[0] not in ("normal", "no", "unfit", "ignore", "other_abnormality")
            for word in known
        )

    def _is_graded(self, column: str) -> bool:
        return any((whole_number(text) or 0) > 1 for text in self._texts(column))

    def _compare(self) -> None:
        """Columns that are certain alone can be doubtful together."""
        unstated = [column for column, choice in self._choices.items() if not choice.stated]
        quality = sorted(self._with(*OF_QUALITY), key=lambda column: "gra" not in squeezed(column))
        for first, second in combinations(quality, 2):  # a plain "gradable" has the say over a rating
            same_eye = self._choices[first].role.eye == self._choices[second].role.eye
            if same_eye and second in unstated and "gra" in squeezed(first) and "gra" not in squeezed(second):
                self._choices[second] = Choice(_IGNORE)
        for first, second in combinations(sorted(self._with("diagnosis"), key=self._is_numbers), 2):
            role = self._choices[second].role
            if role != self._choices[first].role or role.kind != "diagnosis" or second not in unstated:
                continue
            pairs = {(row.cells[first], row.cells[second]) for row in self._table.rows}
            if self._is_numbers(second) and len(pairs) == len(dict(pairs)) == len(
                {code for _, code in pairs}
            ):
                self._choices[second] = Choice(_IGNORE)  # the same classes, as numbers
            else:
                guess = _IGNORE if self._is_numbers(second) else role
                self._choices[second] = Choice(guess, f"could add to {first!r}, or take its place")
        images = {self._choices[column].role.eye for column in self._with("image")}
        if images >= {"left", "right"} or not (images or self._with("eye")):
            for column in set(self._with(*OF_THE_EYE)).intersection(unstated):
                choice = self._choices[column]
                if not choice.role.eye and not choice.doubt:
                    self._choices[column] = replace(choice, doubt="does not say which eye it is about")
