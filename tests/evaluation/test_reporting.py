import csv
import io
import math
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fundus_runtime.reporting import (
    Bar,
    Series,
    Table,
    bar_chart,
    confusion_chart,
    csv_line,
    html_table,
    line_chart,
    paragraph,
    percent,
    picture,
    show,
    spreadsheet_text,
    write_page,
)


def test_only_text_that_could_be_a_formula_is_marked():
    for text in ("=A1", "+1", "-1", "@x", " =A1", "\tx", "\rx"):
        assert spreadsheet_text(text) == f"'{text}"
    assert [spreadsheet_text(value) for value in ("a=b", -1.5, None)] == ["a=b", "-1.5", ""]
    assert csv_line(["a;=1.jpg", 2, None]) == '"a;=1.jpg","2",""\n'


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.text('a;,=+" \t\n'), min_size=2, max_size=4))
def test_no_separator_uncovers_a_formula(cells):
    line = csv_line(cells)
    assert len(next(csv.reader(io.StringIO(line)))) == len(cells)
    for separator in ",;\t":
        [row] = csv.reader(io.StringIO(line), delimiter=separator)
        assert not any(cell.lstrip().startswith(("=", "+")) for cell in row)


def test_a_share_is_never_rounded_to_all_or_none():
    assert list(map(percent, (0, 0.0001, 0.08, 0.996, 0.99999, 1))) == [
        "0%",
        "0.1%",
        "8%",
        "99.6%",
        "99.9%",
        "100%",
    ]


def test_a_table_lines_up_wide_letters_and_an_empty_one_is_left_out():
    tables = [Table("Empty", ["a"], []), Table("Eyes", ["Name", "n"], [["眼", "1"]], "A note.")]
    assert show(tables) == "Eyes\n  Name  n\n  眼    1\n  A note."


def test_users_text_stays_text_in_every_block(tmp_path):
    text = '"><script>\x1b'
    blocks = [
        paragraph(text),
        html_table(Table(text, [text], [[text]], text)),
        picture(b"", text, text),
        line_chart(text, [Series(text, [0, 1], [0, 1]), Series("", [1], [1], [3])], text, y_label=text),
        bar_chart(text, [Bar(text, {text: 1, "": 2}, (3, 4))], text),
        confusion_chart([[1]], [text]),
    ]
    write_page(tmp_path / "page.html", text, blocks)
    assert not re.search("<script|\x1b|https?:", (tmp_path / "page.html").read_text("utf-8"))


@pytest.mark.parametrize("heights", [[], [0, 0], [-3, 7], [1e-7, 2e-7], [4e6, math.nan, math.inf, 1]])
def test_any_series_stays_within_its_chart(heights):
    chart = line_chart("Loss", [Series("", range(len(heights)), heights)], "Step")
    corners = re.search(r'points="(.*?)"', chart)[1].replace(",", " ").split()
    assert len(corners) == 2 * sum(map(math.isfinite, heights))
    assert all(0 <= float(place) <= 100 for place in corners)
