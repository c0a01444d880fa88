"""The rows of a CSV or xlsx file as spreadsheets save it."""

import csv
import io
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

from fundus_runtime.data.description import Description
from fundus_runtime.data.label_names import squeezed
from fundus_runtime.data.roles import has_both_eyes, named_role, side_of
from fundus_runtime.errors import DataError
from fundus_runtime.photograph.formats import EXTENSION

TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm")
OTHER_SPREADSHEETS = (".xls", ".ods", ".numbers")
MAX_BYTES = 200_000_000
MAX_CELLS = 20_000_000
HEADER_WITHIN = 50  # rows
_LONGEST_NAME = 100  # of a column that could be recognised


@dataclass(frozen=True)
class Row:
    file: Path
    place: str  # for messages: the file and the row's number as a spreadsheet shows it
    cells: dict[str, str]


@dataclass(frozen=True)
class Table:
    file: Path
    columns: tuple[str, ...]
    rows: list[Row]

    def column(self, name: str) -> str | None:
        """The header as this table writes it."""
        return next((column for column in self.columns if squeezed(column) == squeezed(name)), None)


def read_bytes(file: Path) -> bytes:
    try:
        _check_size(file, file.stat().st_size)
        return file.read_bytes()
    except OSError as error:
        raise DataError(f"{file} cannot be read: {error.strerror}.") from error


def read_text(file: Path) -> str:
    try:
        text = io.TextIOWrapper(io.BytesIO(read_bytes(file)), "utf-8-sig").read()
    except UnicodeDecodeError:
        text = "\0"
    if "\0" in text:
        raise DataError(f'{file} is not UTF-8 text. Save it again as UTF-8 (in Excel, "CSV UTF-8" or xlsx).')
    return text


def _check_size(file: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise DataError(f"{file} holds more than {MAX_BYTES // 10**6} MB. Split it, or move it elsewhere.")


def read_tables(file: Path, find: Callable[[str], list[Path]], description: Description) -> Iterator[Table]:
    """One table for each visible sheet that lists photographs or patients. `find` looks a photograph up."""
    sheets = _sheets(file) if file.suffix.lower().startswith(".xls") else [(str(file), _lines(file))]
    for place, lines in sheets:
        numbered = [(n, cells) for n, line in enumerate(lines, 1) if any(cells := list(map(_clean, line)))]
        top = [cells for _, cells in numbered[:HEADER_WITHIN]]
        start = _header_index(top, find, description)
        if start is None:
            continue
        width = max(len(cells) for _, cells in numbered)
        header = ["image", "label"] if not any(any(cells[2:]) for _, cells in numbered) else [""] * width
        if start >= 0:
            header = _with_eyes(top[start], top[start - 1] if start else [])
        yield _table(file, place, header, numbered[start + 1 :])


def joined_tables(tables: Iterable[Table]) -> list[Table]:
    """Tables with the same columns, such as train.csv and test.csv, become one so that they share classes."""
    joined: dict[frozenset[str], Table] = {}
    for table in tables:
        if (first := joined.setdefault(frozenset(map(squeezed, table.columns)), table)) is not table:
            names = {column: first.column(column) or column for column in table.columns}
            first.rows.extend(
                Row(row.file, row.place, {names[column]: cell for column, cell in row.cells.items()})
                for row in table.rows
            )
    return list(joined.values())


def _lines(file: Path) -> list[list[str]]:
    text = read_text(file)

    def rows(separator: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)

    def evidence(separator: str) -> tuple[int, int]:
        split = [row for row in islice(rows(separator), 4 * HEADER_WITHIN) if len(row) > 1]
        return max(map(_known_names, split), default=0), len(split)

    try:
        lines = list(rows(max(" \t;|," if file.suffix.lower() == ".txt" else "\t;|,", key=evidence)))
    except csv.Error as error:
        raise DataError(f"{file} is not a table ({error}). Look for a quotation mark left open.") from error
    for number, line in enumerate(lines if text.count('"') % 2 else [], 1):
        if any("\n" in cell for cell in line):
            raise DataError(f"{file}, row {number}: a quotation mark is left open. Close or remove it.")
    return lines


def _sheets(file: Path) -> list[tuple[str, list[list[str]]]]:
    import openpyxl  # slow to import, and most data has no workbook

    try:
        with zipfile.ZipFile(file) as archive:
            _check_size(file, sum(member.file_size for member in archive.infolist()))
        workbook = openpyxl.load_workbook(file, data_only=True)
    except DataError:
        raise
    except Exception as error:  # openpyxl passes on whatever its parsers raise
        raise DataError(f"{file} is not a workbook that can be read ({error}). Save it again.") from error
    sheets = []
    for sheet in workbook.worksheets:
        if sheet.sheet_state != "visible":
            continue
        if sheet.max_row * sheet.max_column > MAX_CELLS:
            raise DataError(f"{file} spans more than {MAX_CELLS:,} cells. Save it as CSV.")
        lines = [["" if cell is None else str(cell) for cell in row] for row in sheet.values]
        for merged in sheet.merged_cells.ranges:  # one patient id or label beside several photographs
            for line in lines[merged.min_row : merged.max_row]:
                line[merged.min_col - 1] = lines[merged.min_row - 1][merged.min_col - 1]
        sheets.append((f"{file}, sheet {sheet.title!r}", lines))
    return sheets


def _clean(cell: str) -> str:
    """Without invisible characters, and without the marks that keep a spreadsheet from changing text."""
    if cell.isalnum():
        return cell
    cell = re.sub("[\u200b-\u200f\ufeff]", "", cell).strip()
    quoted = re.fullmatch(r"""="(.*)"|'(.*)'|'(.*)""", cell)
    return (quoted[1] or quoted[2] or quoted[3] or "") if quoted else cell


def _known_names(cells: Iterable[str]) -> int:
    return sum(named_role(cell) is not None for cell in cells if len(cell) <= _LONGEST_NAME)


def _header_index(
    lines: list[list[str]], find: Callable[[str], list[Path]], description: Description
) -> int | None:
    """-1 where the rows begin with no header, and None if this is no table of photographs or patients."""
    stated = {squeezed(name): text for name, text in description.columns.items() if "*" not in name}

    def kinds(index: int) -> list[str]:
        cells = [cell for cell in lines[index] if cell and len(cell) <= _LONGEST_NAME]
        roles = (
            description.role_of(cell) if squeezed(cell) in stated else named_role(cell) for cell in cells
        )
        return [role.kind for role in roles if role]

    # Words such as "normal" and "glaucoma" are names of columns, and the cells below them too.
    def plain_names(index: int) -> int:
        return sum(kind not in ("finding", "normal", "refer", "unfit") for kind in kinds(index))

    able = [
        index
        for index, cells in enumerate(lines)
        if sum(map(bool, cells)) > 1 and not any(map(has_extension, cells))
    ]
    if headers := [index for index in able if "image" in kinds(index)]:
        return max(headers, key=lambda index: len(kinds(index)))
    if headers := [
        i for i in able if {"patient", "diagnosis"}.intersection(kinds(i)) or has_both_eyes(lines[i])
    ]:
        return max(headers, key=lambda index: len(kinds(index)))
    first = next((i for i, cells in enumerate(lines) if any(map(find, filter(None, cells)))), None)
    if first is None:
        return None
    # The first rows may name photographs that are missing, so the header need not be the row just above.
    return max((index for index in reversed(able) if index < first), key=plain_names, default=-1)


def has_extension(text: str) -> bool:
    """Whether it ends as a photograph's name does."""
    return bool(EXTENSION.fullmatch(text[text.rfind(".") :]))


def _with_eyes(header: list[str], above: list[str]) -> list[str]:
    """A row above the header may name the eye for the columns below it, as far as they repeat."""
    starts = [index for index, cell in enumerate(above) if side_of(cell) in (("left", ""), ("right", ""))]
    if len(starts) != 2:
        return header
    span = starts[1] - starts[0]
    eyes = {start + step: above[start] for start in starts for step in range(span)}
    return [
        f"{cell} {eyes[index]}" if cell and index in eyes else cell or over
        for index, (cell, over) in enumerate(zip_longest(header, above[: len(header)], fillvalue=""))
    ]


def _table(file: Path, place: str, header: list[str], lines: list[tuple[int, list[str]]]) -> Table:
    """A column with no name is called by its position, if it holds anything."""
    titles: dict[str, str] = {}
    columns = []
    for index, cell in enumerate(header):
        used = squeezed(cell) or any(any(cells[index : index + 1]) for _, cells in lines)
        title = " ".join(cell.split()) if squeezed(cell) else f"column {index + 1}"
        columns.append(titles.setdefault(squeezed(title), title) if used else "")
    # A row whose diagnosis is the column's own name is a second line of the header.
    telling = [index for index, cell in enumerate(header) if squeezed(cell) == "diagnosis"]
    rows = []
    for number, cells in lines:
        if cells == header or any(cells[index : index + 1] == [header[index]] for index in telling):
            continue
        if any(cells[len(columns) :]):
            raise DataError(
                f"{place}, row {number} has more cells than the header. "
                "Put quotation marks around a cell that holds the separator."
            )
        row: dict[str, str] = {}
        for column, cell in zip_longest(columns, cells, fillvalue=""):
            if column and row.setdefault(column, cell) != cell:
                raise DataError(f"{place}, row {number}: two columns named {column!r} differ. Rename one.")
        rows.append(Row(file, f"{place}, row {number}", row))
    return Table(file, tuple(dict.fromkeys(filter(None, columns))), rows)
