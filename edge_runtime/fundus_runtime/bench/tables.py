"""Measurements as tables, for the terminal and the HTML page alike."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from fundus_runtime.bench.comparison import cautions, conclusions, run_names
from fundus_runtime.bench.latency import PERCENTILES, Latency
from fundus_runtime.bench.measurement import Measurement, Placement, Throughput
from fundus_runtime.reporting import Table, counted, interval, show, significant, sparkline, wrapped

INTERVALS = "Brackets hold 95% intervals. A ? marks an end that needs more queries."
SENSORS = {
    "latency_ms": "Latency, ms",
    "temperature_c": "Temperature, °C",
    "clock_mhz": "Clock, MHz",
    "gpu_temperature_c": "GPU temperature, °C",
    "gpu_clock_mhz": "GPU clock, MHz",
}
_FEWEST_PLOTTED = 10  # samples

Cells = Mapping[str, str | None]  # a row that is None in every run is left out


def text_report(runs: Sequence[Measurement]) -> str:
    """One run in full, or several side by side. What they show, and any warning, come first."""
    tables = _details(runs[0]) if len(runs) == 1 else side_by_side(runs)
    blocks = [
        "\n".join(map(wrapped, conclusions(runs))),
        "\n".join(wrapped(caution, "Warning: ") for caution in cautions(runs)),
        show(tables),
        INTERVALS,
    ]
    return "\n\n".join(filter(None, blocks))


def side_by_side(runs: Sequence[Measurement]) -> list[Table]:
    return [
        by_run("Latency, ms", runs, lambda run: _percentiles(run.latency_ms)),
        by_run("Stages, p50 ms", runs, _stage_medians),
        by_run("Throughput and costs", runs, _costs),
        by_run("Accuracy", runs, _accuracy),
        by_run("What ran", runs, _what_ran),
    ]


def by_run(title: str, runs: Sequence[Measurement], cells: Callable[[Measurement], Cells]) -> Table:
    """A column a run."""
    columns = [cells(run) for run in runs]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[name, *(column.get(name) for column in columns)] for name in names]
    filled = [[cell or "-" for cell in row] for row in rows if any(row[1:])]
    return Table(title, ["", *run_names(runs)], filled)


def setting(run: Measurement) -> Cells:
    """What ran, where and on what."""
    model, photographs = run.model, run.photographs
    timed = str(photographs.count or ("none: random tensors" if model.inputs else ""))
    if decisions := ", ".join(f"{count} {name}" for name, count in photographs.decisions.items()):
        timed += f" ({decisions})"
    length = "" if run.seconds is None else f" in {run.seconds:.1f} s"
    rule = "meets" if run.single_stream else "short of"
    return {
        "Device": run.label,
        "Model": ", ".join(filter(None, [model.name, model.precision, *model.inputs, model.checksum[:12]])),
        "Backend": f"{run.backend}, {counted(run.threads, 'thread')}",
        **{f"Network {name}": _placement(placement) for name, placement in run.networks.items()},
        "Photographs": timed,
        "Queries": f"{run.latency_ms.count}{length}, {rule} the single-stream rule",
        **run.device.facts(),
        "Energy covers": run.energy.covers if run.energy else None,
        "Date": run.date,
    }


def series(run: Measurement, key: str) -> list[tuple[float, float]]:
    """Seconds and values of one of SENSORS."""
    return [(sample.seconds, value) for sample in run.timeline if (value := getattr(sample, key)) is not None]


def _details(run: Measurement) -> Iterator[Table]:
    stages = {**run.stages_ms, "end to end": run.latency_ms}
    rows = [[name, *_percentiles(latency).values()] for name, latency in stages.items()]
    yield Table("Latency, ms", ["Stage", *PERCENTILES], rows)
    yield _pairs("Throughput and costs", _costs(run))
    yield _pairs("Accuracy", _accuracy(run))
    plots = {title: [value for _, value in series(run, key)] for key, title in SENSORS.items()}
    lines = {title: sparkline(values) for title, values in plots.items() if len(values) >= _FEWEST_PLOTTED}
    yield _pairs("Over time", lines)
    yield _pairs("Setting", setting(run))


def _pairs(title: str, cells: Cells) -> Table:
    return Table(title, [], [[name, value] for name, value in cells.items() if value])


def _what_ran(run: Measurement) -> Cells:
    return {
        "Device": run.label,
        "Model": run.model.name,
        "Precision": run.model.precision,
        "Backend": run.backend,
        "Threads": str(run.threads),
        "Ran on": ", ".join(dict.fromkeys(map(_placement, run.networks.values()))),
        "Queries": str(run.latency_ms.count),
    }


def _placement(placement: Placement) -> str:
    left = ", ".join(f"{count} {name}" for name, count in placement.fallback_operators.items())
    return f"{placement.accelerator} (fell back: {left})" if left else placement.accelerator


def _percentiles(latency: Latency) -> dict[str, str]:
    cells = {name: significant(getattr(latency, name)) for name in PERCENTILES}
    for name in cells.keys() & latency.intervals.keys():
        cells[name] += " ({}–{})".format(*map(significant, latency.intervals[name]))
    return cells


def _costs(run: Measurement) -> Cells:
    energy = run.energy
    numbers = {
        "Energy for a query, J": energy.joules_per_query if energy else None,
        "Power, W": energy.watts if energy else None,
        "Idle power, W": energy.idle_watts if energy else None,
        "Load, ms": run.load_ms,
        "First result, ms": run.first_result_ms,
        "Peak memory, MB": run.peak_memory_mb,
        "File size, MB": run.model.file_bytes and run.model.file_bytes / 1e6,
    }
    return {
        "Queries a second, one stream": significant(run.throughput_per_second or 1000 / run.latency_ms.mean),
        "Queries a second, all cores": _rate(run.all_cores),
        "Pictures a second, batched networks": _rate(run.batched),
        **{name: None if value is None else significant(value) for name, value in numbers.items()},
    }


def _rate(rate: Throughput | None) -> str | None:
    return f"{significant(rate.per_second)} ({rate.at_once} at once)" if rate else None


def _stage_medians(run: Measurement) -> Cells:
    return {name: significant(latency.p50) for name, latency in run.stages_ms.items()}


def _accuracy(run: Measurement) -> Cells:
    return {name: f"{interval(found.to_dict())} n={found.n}" for name, found in run.accuracy.items()}
