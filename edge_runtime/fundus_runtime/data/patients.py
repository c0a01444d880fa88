"""Whose eye each photograph shows, for work that needs no labels."""

import os
from pathlib import Path

from fundus_runtime.data.case import Case
from fundus_runtime.data.columns import choose_roles
from fundus_runtime.data.description import FILE_NAME, Description
from fundus_runtime.data.description_file import load_description
from fundus_runtime.data.folder import DataFolder, Tree
from fundus_runtime.data.table_rows import TableRows, only_file
from fundus_runtime.data.tables import read_tables
from fundus_runtime.data.words import NormalLabel
from fundus_runtime.errors import DataError


def read_patients(table: str | os.PathLike[str]) -> list[Case]:
    """The photographs that a table lists, each with its `patient` and `eye` where the table gives them.

    Args:
        table: A CSV or xlsx file beside or above the photographs, with a row for each photograph or for each
            patient. Its labels are not read.

    Raises:
        DataError: If the table cannot be read, or a row's photograph is missing.
    """
    file = Path(table)
    description = load_description(file.parent / FILE_NAME)[0] or Description()
    folder = DataFolder(Tree(file.parent), file.stem, description)
    for sheet in read_tables(file, lambda text: folder.find(text, file), description):
        choices = choose_roles(sheet, folder, NormalLabel(None))
        for column, choice in choices.items():
            if choice.doubt and choice.role.kind == "image":
                raise DataError(f"{file}: the column {column!r} {choice.doubt}. Name the right one 'image'.")
        rows = TableRows(sheet, {column: choice.role for column, choice in choices.items()}, folder)
        for mention in rows.mentions():
            if not mention.optional and (
                found := only_file(mention.files, mention.text, mention.row, folder)
            ):
                folder.ledger.add(rows.case(mention, found), mention.row.place)
    if folder.ledger.problems:
        raise DataError(folder.ledger.problems[0].message)
    if not folder.ledger.cases:
        raise DataError(f"{file} lists no photograph. Give it the columns image, patient and eye.")
    return list(folder.ledger.cases.values())
