"""Tables, charts and pages, for the terminal, a spreadsheet or a browser. Users' text stays text in each.

Example:
    >>> curve = Series("validation", x=[0, 100, 200], y=[0.9, 0.5, 0.4])
    >>> table = Table("Test part", ["Finding", "AUC"], [["glaucoma", "0.95"]])
    >>> print(show([table]))
    >>> write_page("run.html", "Training", [line_chart("Loss", [curve], "Step"), html_table(table)])
"""

from fundus_runtime.reporting.charts import Bar, Series, bar_chart, confusion_chart, line_chart
from fundus_runtime.reporting.page import Html, gallery, heading, html_table, paragraph, picture, write_page
from fundus_runtime.reporting.spreadsheet import csv_line, spreadsheet_text
from fundus_runtime.reporting.text import (
    Table,
    aligned,
    counted,
    interval,
    percent,
    printable,
    show,
    significant,
    sparkline,
    wrapped,
)

__all__ = [
    "Bar",
    "Html",
    "Series",
    "Table",
    "aligned",
    "bar_chart",
    "confusion_chart",
    "counted",
    "csv_line",
    "gallery",
    "heading",
    "html_table",
    "interval",
    "line_chart",
    "paragraph",
    "percent",
    "picture",
    "printable",
    "show",
    "significant",
    "sparkline",
    "spreadsheet_text",
    "wrapped",
    "write_page",
]
