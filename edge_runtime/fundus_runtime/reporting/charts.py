"""Charts as inline SVG.

Places are given in percents of the chart, and no text is scaled, so a phone shows it at full size.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from fundus_runtime.reporting.page import Html, escaped
from fundus_runtime.reporting.text import significant

# Okabe and Ito's colours, which people with colour blindness can tell apart, and two greys.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#777", "#222")
_HEIGHT, _BAR = 200, 20  # pixels
_MOST_STEPS = 4  # along an axis, so that their numbers fit on a phone


@dataclass(frozen=True)
class Series:
    """A line, or dots.

    Attributes:
        name: For the legend, which a chart of one series lacks.
        x: The points' places across.
        y: Their heights. A point that is not finite is left out.
        radii: For dots instead of a line: each one's radius, in pixels.
        colour: Which of the palette's colours. Default: the series' place in the chart.
    """

    name: str
    x: Iterable[float]
    y: Iterable[float]
    radii: Iterable[float] | None = None
    colour: int | None = None


@dataclass(frozen=True)
class Bar:
    """A bar made of parts.

    Attributes:
        name: What stands above it.
        parts: Each part's length. Parts of one name have one colour in all bars.
        whisker: A dot, and the end of the line that runs on from it.
    """

    name: str
    parts: Mapping[str, float]
    whisker: tuple[float, float] | None = None


def line_chart(
    title: str, series: Sequence[Series], x_label: str, *, y_label: str = "", shares: bool = False
) -> Html:
    """Lines and dots on two axes that include zero.

    Args:
        title: What stands above it.
        series: What to draw.
        x_label: What runs across.
        y_label: What runs up, where the title does not say.
        shares: Both axes run from 0 to 1, in a square with its diagonal.
    """
    points = [list(zip(one.x, one.y, strict=True)) for one in series]
    finite = [point for line in points for point in line if math.isfinite(sum(point))]
    across, up = (_Axis([0, 0.5, 1]) if shares else _Axis.over(p[axis] for p in finite) for axis in (0, 1))
    marks = [across.columns(_HEIGHT), up.rows()]
    if shares:
        marks.append('<line class="grid" x1="0" y1="100%" x2="100%" y2="0"/>')
    legend = {}
    for index, (one, line) in enumerate(zip(series, points, strict=True)):
        legend[one.name] = colour = _colour(index if one.colour is None else one.colour)
        places = [(across.place(x), 100 - up.place(y)) for x, y in line]
        marks.append(_line(places, colour) if one.radii is None else _dots(places, one.radii, colour))
    marks.append(f'<text x="50%" y="{_HEIGHT + 37}" text-anchor="middle">{escaped(x_label)}</text>')
    if y_label:
        marks.append(
            f'<text transform="translate(-33 {_HEIGHT // 2}) rotate(-90)" text-anchor="middle">'
            f"{escaped(y_label)}</text>"
        )
    plot = f'<div class="plot{" square" if shares else ""}">{_svg(title, _HEIGHT, marks)}</div>'
    return _figure(title, plot, legend if len(series) > 1 else {})


def bar_chart(title: str, bars: Sequence[Bar], unit: str) -> Html:
    """Bars that lie on their sides, each below its name.

    Args:
        title: What stands above them.
        bars: What to draw.
        unit: Of the lengths.
    """
    names = dict.fromkeys(name for bar in bars for name in bar.parts)
    colours = {name: _colour(index) for index, name in enumerate(names)}
    axis = _Axis.over(end for bar in bars for end in (sum(bar.parts.values()), *(bar.whisker or ())))
    rows = []
    for bar in bars:
        marks, start = [axis.columns(_BAR, numbered=bar is bars[-1])], 0.0
        for name, length in bar.parts.items():
            marks.append(
                f'<rect x="{axis.place(start)}%" width="{axis.place(length)}%" height="{_BAR}" '
                f'fill="{colours[name]}"><title>{escaped(name)}: {significant(length)}</title></rect>'
            )
            start += length
        if bar.whisker:
            dot, end = map(axis.place, bar.whisker)
            marks.append(
                f'<line class="whisker" x1="{dot}%" x2="{end}%" y1="50%" y2="50%"/>'
                f'<line class="whisker" x1="{end}%" x2="{end}%" y1="20%" y2="80%"/>'
                f'<circle cx="{dot}%" cy="50%" r="4" stroke="#fff"/>'
            )
        rows.append(f"<p>{escaped(bar.name)}</p>{_svg(bar.name, _BAR, marks)}")
    plot = f'<div class="bars">{"".join(rows)}</div>'
    return _figure(f"{title}, {unit}", plot, colours if len(colours) > 1 else {})


def confusion_chart(matrix: Sequence[Sequence[int]], names: Sequence[str]) -> Html:
    """Counts with the labels in rows and the model in columns, each shaded by its share of the row."""
    header = "".join(f"<th>{escaped(name)}" for name in names)
    rows = [f'<td><th colspan="{len(names)}">Model', f"<th>Label{header}"]
    for name, counts in zip(names, matrix, strict=True):
        shades = (0.5 * count / max(sum(counts), 1) for count in counts)
        cells = map('<td style="background: rgba(0, 114, 178, {:.2f})">{}'.format, shades, counts)
        rows.append(f"<th>{escaped(name)}{''.join(cells)}")
    return _figure("Confusion matrix", f'<table class="confusion"><tr>{"<tr>".join(rows)}</table>', {})


@dataclass(frozen=True)
class _Axis:
    ticks: Sequence[float]

    @classmethod
    def over(cls, values: Iterable[float]) -> "_Axis":
        """With round numbers, from zero or below to the highest value or just past it."""
        ends = [0.0, 1e-4, *values]
        low, high = min(ends), max(ends)
        power = 10 ** math.floor(math.log10((high - low) / _MOST_STEPS))
        step = next(power * n for n in (1, 2, 2.5, 5, 10, 20) if power * n * _MOST_STEPS >= high - low)
        return cls([step * index for index in range(math.floor(low / step), math.ceil(high / step) + 1)])

    def place(self, value: float) -> float:
        return round(100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0]), 2)

    def columns(self, height: int, numbered: bool = True) -> str:
        marks = []
        for tick in self.ticks:
            x = self.place(tick)
            marks.append(f'<line class="grid" x1="{x}%" x2="{x}%" y2="100%"/>')
            if numbered:
                marks.append(f'<text x="{x}%" y="{height + 17}" text-anchor="middle">{tick:g}</text>')
        return "".join(marks)

    def rows(self) -> str:
        return "".join(
            f'<line class="grid" x2="100%" y1="{(y := round(100 - self.place(tick), 2))}%" y2="{y}%"/>'
            f'<text x="-6" y="{y}%" dy="4" text-anchor="end">{tick:g}</text>'
            for tick in self.ticks
        )


def _line(places: Iterable[tuple[float, float]], colour: str) -> str:
    # A polyline takes no percents, so it lies in a frame of its own that stretches.
    corners = dict.fromkeys(f"{x:.1f},{y:.1f}" for x, y in places if math.isfinite(x + y))
    return (
        '<svg viewBox="0 0 100 100" preserveAspectRatio="none">'
        f'<polyline points="{" ".join(corners)}" stroke="{colour}"/></svg>'
    )


def _dots(places: Iterable[tuple[float, float]], radii: Iterable[float], colour: str) -> str:
    return "".join(
        f'<circle cx="{x:.1f}%" cy="{y:.1f}%" r="{radius:.1f}" fill="{colour}"/>'
        for (x, y), radius in zip(places, radii, strict=True)
        if math.isfinite(x + y)
    )


def _svg(label: str, height: int, marks: Iterable[str]) -> str:
    return (
        f'<svg width="100%" height="{height}" role="img" aria-label="{escaped(label)}">{"".join(marks)}</svg>'
    )


def _figure(title: str, body: str, legend: Mapping[str, str]) -> Html:
    keys = " ".join(
        f'<span><i style="background: {colour}"></i>{escaped(name)}</span>' for name, colour in legend.items()
    )
    return Html(
        f'<figure><figcaption>{escaped(title)}</figcaption>{body}<p class="legend">{keys}</p></figure>'
    )


def _colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]
