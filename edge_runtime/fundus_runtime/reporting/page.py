"""A report as one HTML file, with no script and nothing to fetch. It reads as well on a phone."""

import os
from base64 import b64encode
from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Literal, NewType

from fundus_runtime.files import replacing
from fundus_runtime.reporting.text import Table, printable

Html = NewType("Html", str)  # markup, in which all of a user's text has been escaped

_SHORT_CELL = 24  # letters; a longer cell, such as a path, may break anywhere
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2127; background: #fff }
body { max-width: 70rem; margin: 1.5rem auto; padding: 0 1rem; -webkit-text-size-adjust: 100% }
h1, h2, p, figure { overflow-wrap: anywhere } h1 { font-size: 1.6rem } p { max-width: 50rem }
h2 { margin: 2rem 0 .5rem; font-size: 1.2rem }
.lead, .warning { border-left: 4px solid #0072b2; background: #eaf3fa; padding: .6rem .8rem }
.lead { font-size: 1.1rem } .warning { border-color: #d99a00; background: #fff4d6 }
.note, .legend { color: #525a65; font-size: 13px } .legend { margin: .3rem 0 0 }
.legend span { display: inline-block; margin-right: 1rem }
.legend i { display: inline-block; width: .8em; height: .8em; margin-right: .3em }
.scroll { overflow-x: auto; scrollbar-width: thin }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .3rem 1.2rem .3rem 0; text-align: left; vertical-align: top }
.scroll tr { border-bottom: 1px solid #dde1e6 } td span { white-space: nowrap }
td.long { overflow-wrap: anywhere; min-width: 6.5rem }
@media (max-width: 40rem) { .scroll { font-size: 13px } th, td { padding-right: .6rem } }
.confusion th, .confusion td { padding: .4rem .55rem; text-align: center; white-space: nowrap }
.gallery { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(19rem, 100%), 1fr)) }
.gallery { gap: 0 2rem } figure { margin: 1rem 0; max-width: 50rem; break-inside: avoid }
figcaption { font-weight: 600 } img { display: block; max-width: 100% }
.plot { padding: .8rem 1.2rem 2.8rem 2.8rem } .plot.square { max-width: 13rem }
.bars { padding: 0 1.2rem 1.5rem .3rem } .bars p { margin: .6rem 0 .1rem }
svg { display: block; overflow: visible } text { font-size: 13px; fill: #525a65 }
.grid { stroke: #e4e7eb } .whisker { stroke: #1c2127; stroke-width: 1.5 }
polyline { fill: none; stroke-width: 2; vector-effect: non-scaling-stroke }
"""


def write_page(path: str | os.PathLike[str], title: str, blocks: Iterable[Html]) -> None:
    """Write a page, whole or not at all.

    Args:
        path: The file. One that exists is replaced.
        title: The page's title and first heading.
        blocks: What this module and `charts` make, from top to bottom.
    """
    head = (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>{escaped(title)}</title><style>{_STYLE}</style><h1>{escaped(title)}</h1>"
    )
    page = "\n".join([head, *blocks, "</html>"])
    with replacing(Path(path)) as file:
        file.write(page.encode())


def escaped(text: str) -> Html:
    return Html(escape(printable(text)))


def heading(text: str) -> Html:
    return Html(f"<h2>{escaped(text[:1].upper() + text[1:])}</h2>")


def paragraph(text: str, style: Literal["plain", "lead", "warning", "note"] = "plain") -> Html:
    return Html(f'<p class="{style}">{escaped(text)}</p>')


def html_table(table: Table) -> Html:
    """With its title and note; nothing if it has no rows. A wide one scrolls sideways."""
    if not table.rows:
        return Html("")

    def cell(text: str) -> str:
        if len(text) > _SHORT_CELL:
            return f'<td class="long">{escaped(text)}'
        value, bracket, bounds = text.partition("(")  # an interval may go below its value, but stays whole
        return f"<td>{escaped(value)}<span>({escaped(bounds)}</span>" if bracket else f"<td>{escaped(text)}"

    rows = ["".join(f"<th>{escaped(name)}" for name in table.header)] if table.header else []
    rows += ["".join(map(cell, row)) for row in table.rows]
    note = paragraph(table.note, "note") if table.note else ""
    title = heading(table.title) if table.title else ""
    return Html(f'{title}<div class="scroll"><table><tr>{"<tr>".join(rows)}</table></div>{note}')


def picture(jpeg: bytes, title: str, note: str = "") -> Html:
    """A JPEG file, kept within the page."""
    return Html(
        f"<figure><figcaption>{escaped(title)}</figcaption>"
        f'<img alt="{escaped(title)}" src="data:image/jpeg;base64,{b64encode(jpeg).decode()}">'
        f'<p class="legend">{escaped(note)}</p></figure>'
    )


def gallery(figures: Iterable[Html]) -> Html:
    """Charts or pictures side by side, as many as the screen has room for."""
    return Html(f'<div class="gallery">{"".join(figures)}</div>')
