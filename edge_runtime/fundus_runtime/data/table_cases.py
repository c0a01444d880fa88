"""Cases from a table: a row for each photograph, or for each patient."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

from fundus_runtime.data.case import Eye, Interpretation, MaskPart, basis_of
from fundus_runtime.data.column_cells import Choice
from fundus_runtime.data.columns import choose_roles, is_in_spanish
from fundus_runtime.data.folder import DataFolder, beside
from fundus_runtime.data.label_columns import Cells, read_meanings
from fundus_runtime.data.label_names import is_unknown, label_key, listing
from fundus_runtime.data.ledger import identity
from fundus_runtime.data.mask_files import UNNAMED_MASK, mask_name
from fundus_runtime.data.meaning import Meaning, contradiction, joined
from fundus_runtime.data.paths import gist, table_part
from fundus_runtime.data.roles import OF_QUALITY, OF_THE_EYE, Role, side_of
from fundus_runtime.data.table_rows import Mention, TableRows, only_file
from fundus_runtime.data.tables import Row, Table
from fundus_runtime.data.verdicts import ABNORMAL, Classes, Verdict, combined
from fundus_runtime.data.words import NormalLabel
from fundus_runtime.errors import DataError

# A published set's own way to read a diagnosis.
ReadCell = Callable[[str], Verdict]


def read_table(
    table: Table, folder: DataFolder, normal: NormalLabel, read_cell: ReadCell | None = None
) -> None:
    """Adds its cases to the folder's ledger. While a question is open, they have no labels."""
    ledger, asked = folder.ledger, folder.ledger.questions
    choices = choose_roles(table, folder, normal)
    roles = {column: choice.role for column, choice in choices.items()}
    rows = TableRows(table, roles, folder)
    mentions = rows.mentions() if {role.kind for role in roles.values()} & {"image", "patient"} else []
    if not any(role.kind == "image" for role in roles.values()) and not any(one.files for one in mentions):
        message = f"{table.file} is no table of labels: none of {listing(list(roles))} names a photograph."
        ledger.report("unused", message, blocking=False)
        return
    _note_roles(table, choices, folder)
    rows.note_words()
    kept = {id(mention.row): mention.row for mention in mentions}
    labels = _Labels(replace(table, rows=list(kept.values())), choices, folder, normal, read_cell)
    # A list that labels nothing, such as an export from the patient records, may name absent files.
    strict = labels.columns or any(role.kind == "mask" for role in roles.values())
    absent: list[Mention] = []
    claimed: dict[Path, Mention] = {}
    for mention in mentions:
        if not mention.files and (mention.optional or folder.description.partial or not strict):
            absent += [mention] if labels.speak_of(mention) else []
        elif file := only_file(mention.files, mention.text, mention.row, folder):
            if _is_claimed(mention, claimed.setdefault(file, mention), folder):
                continue
            case = rows.case(mention, file)
            verdict = labels.verdict(mention.row, case.eye) if ledger.questions == asked else Verdict()
            masks = _masks(mention, roles, file, folder)
            case = replace(
                case, labels=verdict.labels, normal=verdict.normal, gradable=verdict.gradable, masks=masks
            )
            ledger.add(case, mention.row.place)
            if part := table_part(mention.row.file.stem):
                ledger.implied_parts[identity(file)] = part
    if absent:
        what = (
            f"there is no file {absent[0].text!r} in {folder.root}"
            if absent[0].text
            else "an eye has no photograph"
        )
        ledger.report(
            "missing",
            f"{absent[0].row.place}: {what}. "
            f"Labels without a photograph are left out ({len(absent)} in all).",
            blocking=False,
        )


def _note_roles(table: Table, choices: Mapping[str, Choice], folder: DataFolder) -> None:
    for column, choice in choices.items():
        basis = basis_of(choice.stated, choice.doubt)
        filled = sum(bool(row.cells[column]) for row in table.rows)
        noted = Interpretation(str(table.file), "columns", column, str(choice.role), basis, filled)
        folder.ledger.interpretations.append(noted)
        if choice.doubt:
            message = f"{table.file}: the column {column!r} {choice.doubt}. Best guess: {choice.role}."
            folder.ledger.ask("unclear", message)


def _is_claimed(mention: Mention, first: Mention, folder: DataFolder) -> bool:
    """P1/left.jpg and P2/left.jpg are two photographs, even where there is only one left.jpg."""
    if mention is first:
        return False
    one, other = (re.split(r"[/\\]", text.casefold())[-2:-1] for text in (mention.text, first.text))
    if not (one and other and one != other and gist(one[0]) and gist(other[0])):
        return False
    folder.ledger.report(
        "missing",
        f"{mention.row.place}: {mention.text!r} and {first.text!r} both fit only {mention.files[0]}. "
        "Put each photograph in the folder that its row names.",
    )
    return True


class _Labels:
    """The meanings of all the cells that hold labels."""

    def __init__(
        self,
        table: Table,
        choices: Mapping[str, Choice],
        folder: DataFolder,
        normal: NormalLabel,
        read_cell: ReadCell | None,
    ) -> None:
        self._ledger, self._harmless = folder.ledger, folder.description.harmless_labels
        self.columns = {c: one.role for c, one in choices.items() if one.role.kind in OF_THE_EYE + OF_QUALITY}
        self._read_cell = read_cell
        self._verdicts: dict[tuple[Eye | None, tuple[str, ...]], Verdict | str] = {}
        self._meanings: dict[str, dict[str, Meaning]] = {}
        cells = {column: Cells(str(table.file), column) for column in self.columns}
        for row in table.rows:
            for column, seen in cells.items():
                seen.add(row.cells[column], row.place)
        alike: dict[Role, list[str]] = defaultdict(list)  # a column, and its twin for the other eye
        for column, role in self.columns.items():
            alike[replace(role, eye=None)].append(column)
        spanish = is_in_spanish(table)
        for role, columns in alike.items() if not read_cell else ():
            texts = [text for column in columns for text in cells[column].counts]
            for column in columns:
                self._meanings[column] = read_meanings(
                    cells[column], role, folder.description, normal, folder.ledger,
                    beside=texts, spanish=spanish, guessed=bool(choices[column].doubt),
                )  # fmt: skip
        # A table that only says who needs a referral still has something to learn.
        self._bare = {role.kind for role in alike} - set(OF_QUALITY) in ({"refer"}, {"normal"})
        self._classes = {
            role: Classes(
                (meaning for column in columns for meaning in self._meanings.get(column, {}).values()),
                self._harmless,
                exhaustive=role.kind == "diagnosis",
            )
            for role, columns in alike.items()
        }

    def _of_eye(self, eye: Eye | None) -> dict[str, Role]:
        return {column: role for column, role in self.columns.items() if role.eye in (eye, None)}

    def speak_of(self, mention: Mention) -> bool:
        columns = self._of_eye(mention.eye)
        return any(
            not is_unknown(mention.row.cells[column])
            for column in columns
            if columns[column].eye or not mention.optional
        )

    def verdict(self, row: Row, eye: Eye | None) -> Verdict:
        key = eye, tuple(row.cells[column] for column in self.columns)
        if key not in self._verdicts:
            try:
                self._verdicts[key] = self._verdict(row, eye)
            except DataError as error:
                self._verdicts[key] = str(error)
        if isinstance(verdict := self._verdicts[key], Verdict):
            return verdict
        self._ledger.report("conflict", f"{row.place}: {verdict}. Correct the row.")
        return Verdict()

    def _verdict(self, row: Row, eye: Eye | None) -> Verdict:
        if eye is None and any(role.eye for role in self.columns.values()):
            raise DataError("its labels are for each eye, but nothing says which eye the photograph shows")
        columns = self._of_eye(eye)
        diagnoses = [column for column, role in columns.items() if role.kind == "diagnosis"]
        if self._read_cell:
            return self._read_cell(";".join(row.cells[column] for column in diagnoses))
        verdicts = []
        groups = [[column] for column in columns if column not in diagnoses]
        for group in filter(None, [*groups, diagnoses]):
            role = replace(columns[group[0]], eye=None)
            meaning = joined(self._meanings[column][row.cells[column]] for column in group)
            if clash := contradiction(meaning):
                raise DataError(f"{', '.join(repr(row.cells[column]) for column in group)} {clash}")
            verdict = self._classes[role].verdict(meaning)
            if role.kind == "finding" and _is_one_kind(group[0], role):
                verdict = replace(
                    verdict, assumed=frozenset(name for name, yes in verdict.labels.items() if not yes)
                )
            if self._bare and meaning.normal is not None:
                verdict = replace(verdict, labels={ABNORMAL: not meaning.normal})
            # A column about quality has no say in whether the eye is normal.
            verdicts.append(replace(verdict, normal=True) if role.kind in OF_QUALITY else verdict)
        return combined(verdicts, self._harmless)


def _is_one_kind(column: str, role: Role) -> bool:
    """A no under "dry AMD" or "BRVO" gives way to a yes under "wet AMD" or "CRVO"."""
    return role.name not in (f"finding {label_key(column)}", label_key(side_of(column)[1]))


def _masks(
    mention: Mention, roles: Mapping[str, Role], photograph: Path, folder: DataFolder
) -> dict[str, tuple[MaskPart, ...]]:
    masks: dict[str, tuple[MaskPart, ...]] = {}
    row = mention.row
    for column, role in roles.items():
        if (
            role.kind != "mask"
            or role.eye not in (mention.eye, None)
            or is_unknown(text := row.cells[column])
        ):
            continue
        exact = beside(row.file, text)
        near = (*folder.folders(row.file), *photograph.parts[:-1], role.name, f"{role.name}_masks")
        found = [exact] if exact and exact != photograph else folder.mask_index.find(text, near)
        if file := only_file(found, text, row, folder):
            name = mask_name(role.name) or UNNAMED_MASK
            masks[name] = (*masks.get(name, ()), MaskPart(file))
    return masks
