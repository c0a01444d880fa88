"""Settles which column of a table names the photographs, or which one does for each eye."""

from collections.abc import Mapping

from fundus_runtime.data.column_cells import IGNORE, Choice, ColumnCells
from fundus_runtime.data.label_names import phrases, squeezed
from fundus_runtime.data.roles import Role, has_both_eyes, side_of

_ROW_NUMBERS = phrases("no, n, num, number, número, index, row, rank, sn, sl no, s no, column 1, unnamed 0")
_IDS = phrases("id, name")


def choose_images(named: Mapping[str, Choice], cells: Mapping[str, ColumnCells]) -> dict[str, Choice]:
    """New choices for the columns that name photographs, or seem to. `named` are those made by header."""
    headed = [
        column for column, choice in named.items() if choice.role.kind == "image" and cells[column].texts
    ]
    if any(named[column].stated for column in headed):
        return {column: IGNORE for column in headed if not named[column].stated}
    choices = dict.fromkeys(headed, IGNORE)
    for column in headed:  # "Fundus OD" may hold a photograph's name, or what was seen in that fundus
        if cells[column].are_diagnoses:
            choices[column] = Choice(Role("diagnosis", eye=named[column].role.eye))
    headed = [column for column in headed if choices[column] == IGNORE]
    others = [column for column in cells if column not in choices]
    found = headed + [
        column
        for column in others
        if (not headed or cells[column].have_extensions)
        and not any(cells[one].have_extensions and any(cells[one].files) for one in headed)
        and _could_name_files(column, named.get(column), cells[column])
    ]
    eyes = {column: side_of(column)[0] if has_both_eyes(cells) else None for column in found}
    for eye in set(eyes.values()) - {None} or set(eyes.values()):
        columns = [column for column in found if eyes[column] == eye]
        columns = [column for column in columns if any(cells[column].files)] or columns
        columns = [column for column in columns if cells[column].have_extensions] or columns
        choices |= _among(columns, Role("image", eye=eye), named, cells)
    return choices


def _could_name_files(column: str, choice: Choice | None, cells: ColumnCells) -> bool:
    """Ages and grades can match files named 1.jpg by chance."""
    if choice and (choice.stated or choice.role.kind == "mask"):
        return False
    if not cells.have_extensions:
        plain = not choice or choice.role.kind == "patient" or squeezed(column) in _IDS | _ROW_NUMBERS
        if not plain or 10 * len(cells.texts) < 9 * cells.texts.total():
            return False
    files = set(cells.files) - {None}
    return bool(files) and (2 * len(files) > len(cells.files) or not cells.are_numbers)


def _among(
    columns: list[str], role: Role, named: Mapping[str, Choice], cells: Mapping[str, ColumnCells]
) -> dict[str, Choice]:
    best, *others = sorted(columns, key=lambda column: squeezed(column) in _ROW_NUMBERS)
    rivals = [column for column in others if cells[column].files != cells[best].files]
    doubt = ""
    if rivals:
        doubt = f"could name the photographs, and so could {rivals[0]!r}"
    elif squeezed(best) in _ROW_NUMBERS and not cells[best].have_extensions:
        doubt = "fits the photographs' names, but may only number the rows"
    choices = {column: IGNORE for column in others if column not in named}
    # A second column of whole file names is most likely a second photograph of the eye.
    choices |= {column: Choice(role) if cells[column].have_extensions else IGNORE for column in rivals}
    return choices | {best: Choice(role, doubt)}
