"""Numbers, sentences and tables for the terminal."""

import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

_WIDTH = 100
_BARS = "▁▂▃▄▅▆▇█"
_SPARKLINE_WIDTH = 50


@dataclass(frozen=True)
class Table:
    """A titled table of text. One with no rows is not shown.

    Attributes:
        title: What stands above it.
        header: The columns' names. Empty for a list of names and values.
        rows: The cells.
        note: What stands below it.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def printable(text: str) -> str:
    """With control characters and a file name's undecodable bytes spelt out."""
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def wrapped(text: str, bullet: str = "") -> str:
    """A paragraph in lines that fit a terminal. The first begins with `bullet`."""
    return textwrap.fill(
        printable(" ".join(text.split())),
        _WIDTH,
        initial_indent=bullet,
        subsequent_indent=" " * len(bullet),
        break_long_words=False,
        break_on_hyphens=False,
    )


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """Lines of text in columns."""
    from rich.cells import cell_len, set_cell_size

    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(set_cell_size, row, widths)).rstrip() for row in cells]


def show(tables: Iterable[Table]) -> str:
    """The tables that have rows, one below the other."""
    blocks = []
    for table in tables:
        if table.rows:
            lines = aligned([table.header, *table.rows] if table.header else table.rows)
            block = "\n  ".join([printable(table.title), *lines])
            blocks.append(f"{block}\n{wrapped(table.note, '  ')}" if table.note else block)
    return "\n\n".join(blocks)


def interval(estimate: Mapping[str, Any] | None) -> str:
    """A {"value", "low", "high"} as "0.912 (0.850–0.951)", or a dash if it was not measured."""
    if not estimate or estimate["value"] is None:
        return "-"
    bounds = "" if estimate.get("low") is None else f" ({estimate['low']:.3f}–{estimate['high']:.3f})"
    return f"{estimate['value']:.3f}{bounds}"


def percent(share: float) -> str:
    """In whole percents, but never rounded to all or none."""
    if 0 < share < 0.0095 or 0.9905 < share < 1:
        return f"{min(max(share, 0.001), 0.999):.1%}"
    return f"{share:.0%}"


def significant(value: float | None) -> str:
    """To about three digits, or "?" if it is unknown."""
    if value is None:
        return "?"
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.3g}"


def counted(count: int, noun: str) -> str:
    """Such as "1 eye" and "1,200 eyes"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def sparkline(values: Sequence[float]) -> str:
    """A series as one line of bars. They start from zero, so that noise looks flat."""
    shown = values[:: -(-len(values) // _SPARKLINE_WIDTH)]
    top = max(*values, 1e-9)
    bars = "".join(_BARS[round(max(value, 0) / top * (len(_BARS) - 1))] for value in shown)
    return f"{bars}  {significant(min(values))} to {significant(max(values))}"
