"""The report's charts, as inline SVG and HTML."""

from collections.abc import Sequence
from html import escape

import numpy as np

from fundus_runtime.evaluation.metrics import reliability, roc_curve
from fundus_runtime.evaluation.predictions import Column

_LEFT, _TOP, _SIDE = 46, 10, 200


def roc_chart(read: Column) -> str:
    """The dot is the model's threshold."""
    alarms, found = roc_curve(read.labels, read.probabilities)
    points = dict.fromkeys("{:.0f},{:.0f}".format(*_place(x, y)) for x, y in zip(alarms, found, strict=True))
    dot = _dot(
        read.predicted[~read.labels].mean(), read.predicted[read.labels].mean(), 4.5, "at the threshold"
    )
    curve = f'<polyline class="curve" points="{" ".join(points)}"/>{dot}'
    return _square("ROC curve", "1 - specificity", "Sensitivity", curve)


def reliability_chart(read: Column) -> str:
    """Calibrated probabilities lie on the diagonal. A larger dot holds more photographs."""
    dots = "".join(
        _dot(said, seen, 2 + 7 * np.sqrt(count / len(read.labels)), f"{count} photographs")
        for said, seen, count in reliability(read.labels, read.probabilities)
    )
    return _square("Calibration", "Probability given", "Share positive", dots)


def confusion_chart(matrix: Sequence[Sequence[int]], names: Sequence[str]) -> str:
    """Each cell is shaded by its share of the row."""
    rows = "".join(
        f"<tr><th>{escape(name)}</th>"
        + "".join(
            f'<td style="background:rgba(23,105,170,{0.5 * n / max(sum(row), 1):.2f})">{n}</td>' for n in row
        )
        + "</tr>"
        for name, row in zip(names, matrix, strict=True)
    )
    header = "".join(f"<th>{escape(name)}</th>" for name in names)
    return (
        '<figure><figcaption>Confusion matrix</figcaption><table class="confusion">'
        f'<tr><td></td><th colspan="{len(names)}">Model</th></tr>'
        f"<tr><th>Label</th>{header}</tr>{rows}</table></figure>"
    )


def _place(x: float, y: float) -> tuple[float, float]:
    return _LEFT + _SIDE * x, _TOP + _SIDE * (1 - y)


def _dot(x: float, y: float, radius: float, title: str) -> str:
    across, down = _place(x, y)
    return f'<circle cx="{across:.1f}" cy="{down:.1f}" r="{radius:.1f}"><title>{title}</title></circle>'


def _square(title: str, across: str, up: str, marks: str) -> str:
    bottom, (middle_x, middle_y) = _TOP + _SIDE, _place(0.5, 0.5)
    ticks = "".join(
        f'<text x="{_place(tick, 0)[0]}" y="{bottom + 16}">{tick}</text>'
        f'<text x="{_LEFT - 15}" y="{_place(0, tick)[1] + 4}">{tick}</text>'
        for tick in (0, 0.5, 1)
    )
    return (
        f"<figure><figcaption>{title}</figcaption>"
        f'<svg width="260" height="250" role="img" aria-label="{title}">'
        f'<path class="frame" d="M{_LEFT} {bottom}h{_SIDE}V{_TOP}H{_LEFT}V{bottom}L{_LEFT + _SIDE} {_TOP}"/>'
        f'{ticks}<text x="{middle_x}" y="{bottom + 34}">{across}</text>'
        f'<text transform="translate(12 {middle_y}) rotate(-90)">{up}</text>{marks}</svg></figure>'
    )
