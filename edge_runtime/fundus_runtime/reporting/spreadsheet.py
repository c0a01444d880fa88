"""CSV in which no spreadsheet finds a formula."""

import csv
import io
import re
from collections.abc import Iterable

from fundus_runtime.reporting.text import printable

_FORMULA_STARTS = ("=", "+", "-", "@", "\uff1d", "\uff0b", "\uff0d", "\uff20")  # and their full-width forms
_BEFORE_A_FORMULA = re.compile(f';(?=[\\s"]*[{re.escape("".join(_FORMULA_STARTS))}])')


def spreadsheet_text(value: object) -> str:
    """A cell's text, which no spreadsheet takes for a formula."""
    if not isinstance(value, str):
        return "" if value is None else str(value)
    text = value.encode(errors="backslashreplace").decode()
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) or text.startswith(("\t", "\r")) else text


def csv_line(values: Iterable[object]) -> str:
    """One row, with its line end. None is an empty cell.

    Much of the world's spreadsheets split at semicolons. Quotes stop that in a line's first cell. In a later
    one they lie in mid-cell and count for nothing, so there an apostrophe follows the semicolon.
    """
    first, *others = (printable(spreadsheet_text(value)) for value in values)
    cells = [first, *(_BEFORE_A_FORMULA.sub(";'", cell) for cell in others)]
    line = io.StringIO()
    if any(";" in cell for cell in cells):
        csv.writer(line, lineterminator="\n", quoting=csv.QUOTE_ALL).writerow(cells)
    else:
        csv.writer(line, lineterminator="\n").writerow(cells)
    return line.getvalue()
