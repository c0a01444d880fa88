"""Measurements as titled tables, for the terminal and the HTML page alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from fundus_runtime.bench.comparison import cautions
from fundus_runtime.bench.latency import PERCENTILES, Latency
from fundus_runtime.bench.measurement import Measurement, Placement
from fundus_runtime.reporting import Table as Section
from fundus_runtime.reporting import interval
from fundus_runtime.tables import aligned, printable

INTERVALS = "Brackets hold 95% intervals. A ? marks an end that needs more queries."
SENSORS = {
    "latency_ms": "Latency, ms",
    "temperature_c": "Temperature, °C",
    "clock_mhz": "Clock, MHz",
    "gpu_temperature_c": "GPU temperature, °C",
    "gpu_clock_mhz": "GPU clock, MHz",
}
_BARS = "▁▂▃▄▅▆▇█"
_SPARKLINE_WIDTH = 50


def text_report(measurements: Sequence[Measurement]) -> str:
    """One run in full, or several side by side."""
    tables = _details(measurements[0]) if len(measurements) == 1 else side_by_side(measurements)
    blocks = [aligned([table.header, *table.rows]) for table in tables if table.rows]
    blocks.append([INTERVALS, *(printable(f"Warning: {caution}") for caution in cautions(measurements))])
    return "\n\n".join("\n".join(block) for block in blocks)


def side_by_side(measurements: Sequence[Measurement]) -> list[Section]:
    runs = [[str(number), *_row(one).values()] for number, one in enumerate(measurements, 1)]
    return [
        Section("Runs", ["Run", *_row(measurements[0])], runs),
        by_run("Latency, ms", measurements, lambda one: _percentiles(one.latency_ms) | _costs(one)),
        by_run("Stages, p50 ms", measurements, _stage_medians),
        by_run("Accuracy", measurements, _accuracy),
    ]


def by_run(
    title: str, measurements: Sequence[Measurement], cells: Callable[[Measurement], Mapping[str, str]]
) -> Section:
    """A column a run."""
    columns = [cells(one) for one in measurements]
    names = dict.fromkeys(name for column in columns for name in column)
    header = [title, *(f"Run {number}" for number in range(1, len(columns) + 1))]
    return Section(title, header, [[name, *(column.get(name, "-") for column in columns)] for name in names])


def setting(one: Measurement) -> dict[str, str]:
    """What ran, where and on what."""
    model, photographs = one.model, one.photographs
    decisions = ", ".join(f"{count} {name}" for name, count in photographs.decisions.items())
    rule = "meets" if one.single_stream else "short of"
    return {
        "Model": ", ".join(filter(None, [model.name, model.precision, *model.inputs, model.checksum[:12]])),
        "Backend": f"{one.backend}, {one.threads} thread{'s' * (one.threads != 1)}",
        **{f"Network {name}": _placement(placement) for name, placement in one.networks.items()},
        "Photographs": f"{photographs.count or 'none: random tensors'}" + f" ({decisions})" * bool(decisions),
        "Queries": f"{one.latency_ms.count} in {one.seconds:.1f} s, {rule} the single-stream rule",
        **one.device.facts(),
    }


def series(one: Measurement, key: str) -> list[tuple[float, float]]:
    """Seconds and values of one of SENSORS."""
    return [(sample.seconds, value) for sample in one.timeline if (value := getattr(sample, key)) is not None]


def figure(value: float | None) -> str:
    """About three significant digits."""
    if value is None:
        return "?"
    return f"{value:.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.3g}"


def _details(one: Measurement) -> Iterator[Section]:
    yield _pairs("Device", one.label, setting(one))
    stages = {**one.stages_ms, "end to end": one.latency_ms}
    rows = [[name, *_percentiles(latency).values()] for name, latency in stages.items()]
    yield Section("Stages", ["Stage, ms", *PERCENTILES], rows)
    yield _pairs("Costs", "", _costs(one))
    yield _pairs("Accuracy", "", _accuracy(one))
    plots = {title: [value for _, value in series(one, key)] for key, title in SENSORS.items()}
    yield _pairs(
        "Over time", "", {title: _sparkline(values) for title, values in plots.items() if values[9:]}
    )


def _pairs(title: str, note: str, cells: Mapping[str, str]) -> Section:
    return Section(title, [title, note], [[name, value] for name, value in cells.items()])


def _row(one: Measurement) -> dict[str, str]:
    cells: dict[str, Any] = {
        "Device": one.label,
        "Model": one.model.name,
        "Precision": one.model.precision or "-",
        "Backend": one.backend,
        "Threads": one.threads,
        "Ran on": ", ".join(dict.fromkeys(map(_placement, one.networks.values()))),
        "Queries": one.latency_ms.count,
    }
    return {name: str(value) for name, value in cells.items()}


def _placement(placement: Placement) -> str:
    left = ", ".join(f"{count} {name}" for name, count in placement.fallback_operators.items())
    return f"{placement.accelerator} (fell back: {left})" if left else placement.accelerator


def _percentiles(latency: Latency) -> dict[str, str]:
    return {
        name: f"{figure(getattr(latency, name))} ({figure(low)}–{figure(high)})"
        for name, (low, high) in latency.intervals.items()
    }


def _costs(one: Measurement) -> dict[str, str]:
    return {
        "Load, ms": figure(one.load_ms),
        "First result, ms": figure(one.first_result_ms),
        "Queries a second": figure(one.throughput_per_second),
        "Peak memory, MB": figure(one.peak_memory_mb),
        "File size, MB": figure(one.model.file_bytes / 1e6),
    }


def _stage_medians(one: Measurement) -> dict[str, str]:
    return {name: figure(latency.p50) for name, latency in one.stages_ms.items()}


def _accuracy(one: Measurement) -> dict[str, str]:
    return {name: f"{interval(found.to_dict())}, n={found.n}" for name, found in one.accuracy.items()}


def _sparkline(values: Sequence[float]) -> str:
    """From zero, so that noise looks flat."""
    shown = values[:: -(-len(values) // _SPARKLINE_WIDTH)]
    top = max(*values, 1e-9)
    bars = "".join(_BARS[round(max(value, 0) / top * (len(_BARS) - 1))] for value in shown)
    return f"{bars}  {figure(min(values))} to {figure(max(values))}"
