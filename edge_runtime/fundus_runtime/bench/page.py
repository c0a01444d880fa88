"""Measurements as one HTML file, with no script and nothing to fetch."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from fundus_runtime.bench.charts import latency_chart, text, timeline_charts
from fundus_runtime.bench.comparison import cautions
from fundus_runtime.bench.measurement import Measurement
from fundus_runtime.bench.sections import INTERVALS, by_run, setting, side_by_side
from fundus_runtime.files import replacing
from fundus_runtime.reporting import Table as Section

_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width"><title>edge-bench</title><style>
body { font: 15px/1.45 system-ui, sans-serif; color: #1c2127 }
body { max-width: 64rem; margin: 2rem auto; padding: 0 1rem }
h2 { font-size: 1.2rem; margin-top: 2rem } section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { text-align: left; vertical-align: top; padding: .3rem 1.2rem .3rem 0 }
tr { border-bottom: 1px solid #dde1e6 }
.warning { background: #fff4d6; padding: .5rem .8rem } figure { margin: 1.5rem 0; max-width: 54rem }
svg text { font-size: 11px; fill: #525a65 } svg .name { font-size: 12px; fill: #1c2127 }
.grid { stroke: #e4e7eb } .tail { stroke: #1c2127; stroke-width: 1.5 } circle { stroke: #fff }
polyline { fill: none; stroke-width: 1.8 } .flag { fill: #c4161c; stroke: none }
.legend { margin: 0; font-size: 13px } .legend span { display: inline-block; margin-right: 1rem }
.legend i { display: inline-block; width: .8em; height: .8em; margin-right: .3em }
</style><h1>edge-bench</h1>"""


def write_page(measurements: Sequence[Measurement], path: Path) -> None:
    page = "\n".join(_parts(measurements))
    with replacing(path) as file:
        file.write(page.encode())


def _parts(measurements: Sequence[Measurement]) -> Iterator[str]:
    runs, *figures = side_by_side(measurements)
    yield _HEAD
    yield from (f'<p class="warning">{text(caution)}</p>' for caution in cautions(measurements))
    yield _table(runs)
    yield latency_chart(measurements)
    yield from (_table(section) for section in figures if section.rows)
    yield f"<p>{INTERVALS}</p>"
    if charts := timeline_charts(measurements):
        yield "<h2>Over time</h2><p>A red dot marks throttling or under-voltage that the device reported.</p>"
        yield from charts
    yield _table(by_run("Setting", measurements, lambda one: setting(one) | {"Date": one.date}))
    yield "</html>"


def _table(section: Section) -> str:
    header = "".join(f"<th>{text('' if cell == section.title else cell)}" for cell in section.header)
    body = "".join("<tr>" + "".join(f"<td>{text(cell)}" for cell in row) for row in section.rows)
    return f"<h2>{section.title}</h2><section><table><tr>{header}{body}</table></section>"
