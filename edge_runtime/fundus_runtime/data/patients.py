"""Whose eye each photograph shows, for work that needs no labels."""

import os
from pathlib import Path

from fundus_runtime.data.case import Case
from fundus_runtime.data.folder import DataFolder
from fundus_runtime.data.table_cases import _image_column, only_file, row_case
from fundus_runtime.data.tables import read_tables
from fundus_runtime.errors import DataError


def read_patients(table: str | os.PathLike[str]) -> list[Case]:
    """The photographs that a table lists, each with its `patient` and `eye` where the table gives them.

    Args:
        table: A CSV or xlsx file beside or above the photographs. Its labels are not read.

    Raises:
        DataError: If the table cannot be read, or a row's photograph is missing.
    """
    file = Path(table)
    folder = DataFolder(file.parent, file.stem)
    cases = []
    for sheet in read_tables(file, lambda text: folder.find(text, file)):
        column = _image_column(sheet, folder)
        for row in sheet.rows:
            if found := only_file(folder.find(row.cells[column], file), row.cells[column], row, folder):
                cases.append(row_case(sheet, row, found, folder))
    if folder.ledger.problems or not cases:
        raise DataError(folder.ledger.problems[0].message if folder.ledger.problems else f"{file} is empty.")
    return cases
