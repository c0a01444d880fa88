"""Measurements as one HTML file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fundus_runtime.bench.comparison import cautions, conclusions, run_names
from fundus_runtime.bench.measurement import Measurement
from fundus_runtime.bench.tables import INTERVALS, SENSORS, by_run, series, setting, side_by_side
from fundus_runtime.reporting import (
    Bar,
    Html,
    Series,
    bar_chart,
    gallery,
    heading,
    html_table,
    line_chart,
    paragraph,
    write_page,
)

_VERMILION = 5  # of the charts' palette


def write_comparison(runs: Sequence[Measurement], path: Path) -> None:
    """The conclusions, the charts, and then the tables."""
    write_page(path, "edge-bench", _blocks(runs))


def _blocks(runs: Sequence[Measurement]) -> Iterator[Html]:
    named = dict(zip(run_names(runs), runs, strict=True))
    yield from (paragraph(sentence, "lead") for sentence in conclusions(runs))
    yield from (paragraph(caution, "warning") for caution in cautions(runs))
    bars = [
        Bar(
            name,
            run.stage_means or {"whole query": run.latency_ms.mean},
            (run.latency_ms.p90, run.latency_ms.p99),
        )
        for name, run in named.items()
    ]
    yield bar_chart("Mean time of a query", bars, "ms")
    yield paragraph("The dot is p90, and its whisker ends at p99.", "note")
    if rates := [Bar(name, {"": run.all_cores.per_second}) for name, run in named.items() if run.all_cores]:
        yield bar_chart("On all cores", rates, "queries a second")
    if drawn := [Bar(name, {"": run.energy.joules_per_query}) for name, run in named.items() if run.energy]:
        yield bar_chart("Energy for a query", drawn, "joules")
    yield from map(html_table, side_by_side(runs))
    yield paragraph(INTERVALS, "note")
    if charts := [chart for key in SENSORS if (chart := _over_time(named, key))]:
        yield heading("Over time")
        yield gallery(charts)
    yield html_table(by_run("Setting", runs, setting))


def _over_time(named: dict[str, Measurement], key: str) -> Html | None:
    """None if no device reported this quantity."""
    lines, flagged = [], []
    for colour, (name, run) in enumerate(named.items()):
        if len(points := dict(series(run, key))) > 1:
            lines.append(Series(name, list(points), list(points.values()), colour=colour))
            flagged += [
                (one.seconds, points[one.seconds])
                for one in run.timeline
                if one.flags and one.seconds in points
            ]
    if flagged:
        seconds, values = zip(*flagged, strict=True)
        lines.append(Series("throttling or under-voltage", seconds, values, [3] * len(flagged), _VERMILION))
    return line_chart(SENSORS[key], lines, "Seconds") if lines else None
