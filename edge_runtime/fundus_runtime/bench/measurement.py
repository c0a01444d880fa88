"""The result of a run, and its JSON file."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, Field, asdict, dataclass, field, fields, is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, cast, get_args, get_origin

from fundus_runtime.bench.contention import Contention
from fundus_runtime.bench.device import Device
from fundus_runtime.bench.latency import Latency
from fundus_runtime.bench.power import Energy
from fundus_runtime.bench.sensors import Sample
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.metrics import Estimate
from fundus_runtime.files import replacing

FORMAT_VERSION = 1  # a reader passes over keys that it does not know, so new ones need no new version
MAX_FILE_BYTES = 50_000_000


@dataclass(frozen=True)
class Model:
    name: str
    checksum: str = ""
    file_bytes: int | None = None
    precision: str | None = None  # as it ran; a bare network does not say
    inputs: Sequence[str] = ()  # a bare network's types and shapes


@dataclass(frozen=True)
class Placement:
    """Where a network really ran."""

    accelerator: str
    fallback_operators: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Photographs:
    """What was timed. The checksum covers contents, not names."""

    count: int = 0
    checksum: str = ""
    unreadable: int = 0
    decisions: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True)
class Throughput:
    per_second: float
    at_once: int  # streams, or pictures in a batch


@dataclass(frozen=True)
class Measurement:
    """One model on one backend with one number of threads. docs/edge-bench.md explains each field.

    A file may leave out any field that has a default, here and in the parts.
    """

    label: str
    model: Model
    backend: str
    latency_ms: Latency
    stages_ms: Mapping[str, Latency] = field(default_factory=dict)
    throughput_per_second: float | None = None
    all_cores: Throughput | None = None
    batched: Throughput | None = None
    energy: Energy | None = None
    load_ms: float | None = None
    first_result_ms: float | None = None
    peak_memory_mb: float | None = None
    seconds: float | None = None
    single_stream: bool = False  # it met MLPerf Mobile's minimum of queries and time
    threads: int = 1
    networks: Mapping[str, Placement] = field(default_factory=dict)
    photographs: Photographs = field(default_factory=Photographs)
    accuracy: Mapping[str, Estimate] = field(default_factory=dict)
    contention: Contention = field(default_factory=Contention)
    throttling: Sequence[str] = ()
    warnings: Sequence[str] = ()
    date: str = ""
    device: Device = field(default_factory=Device)
    timeline: Sequence[Sample] = ()

    def __post_init__(self) -> None:
        whole = self.latency_ms
        if not (0 < whole.p50 <= whole.p90 <= whole.p99 and whole.mean > 0 and whole.count > 0):
            raise ValueError("its latency_ms must be above 0, with p50, p90 and p99 in rising order")

    @property
    def title(self) -> str:
        return f"{self.label}: {self.model.name}, {self.backend} × {self.threads}"

    @property
    def stage_means(self) -> dict[str, float]:
        """Each stage's milliseconds in the mean query. They add up, though some queries skip a stage."""
        means = {
            name: stage.mean * stage.count / self.latency_ms.count for name, stage in self.stages_ms.items()
        }
        return {name: mean for name, mean in means.items() if mean > 0}


def save_measurements(measurements: Sequence[Measurement], path: Path) -> None:
    """The first stands at the top level. A sweep also lists all of them under "sweep"."""
    stored = [asdict(measurement) for measurement in measurements]
    whole = {"format": FORMAT_VERSION, **stored[0], **({"sweep": stored} if stored[1:] else {})}
    with replacing(path) as file:
        file.write(json.dumps(whole, indent=1).encode() + b"\n")


def load_measurements(path: Path) -> list[Measurement]:
    """The runs of a result file. Raises DataError if it is none."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise DataError(f"{path} is over 50 MB, so `edge-bench run --out` did not write it.")
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] > FORMAT_VERSION:
            raise DataError(f"{path} was written by a newer edge-bench. Upgrade Fundus Edge to read it.")
        return [_build(Measurement, one, "run") for one in stored.get("sweep") or [stored]]
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else error
        raise DataError(f"{path} is not a result of `edge-bench run --out`: {cause}.") from error


def _is_required(one: Field[Any]) -> bool:
    return one.default is MISSING and one.default_factory is MISSING


def _build(kind: Any, stored: Any, name: str) -> Any:
    """A value of the annotated type. Unknown keys are ignored, and a NaN, which passes any limit, is not."""
    origin, parts = get_origin(kind), get_args(kind)
    if origin is UnionType:
        return None if stored is None else _build(parts[0], stored, name)
    if is_dataclass(kind) and isinstance(stored, dict):
        given = [one for one in fields(kind) if one.name in stored or _is_required(one)]
        return cast(type, kind)(**{one.name: _build(one.type, stored[one.name], one.name) for one in given})
    if origin is Mapping and isinstance(stored, dict):
        return {key: _build(parts[1], value, key) for key, value in stored.items()}
    if origin is Sequence and isinstance(stored, list):
        return [_build(parts[0], value, name) for value in stored]
    if origin is tuple:
        return tuple(_build(part, value, name) for part, value in zip(parts, stored, strict=True))
    if isinstance(stored, int | float) and math.isfinite(stored) if kind is float else type(stored) is kind:
        return stored
    raise ValueError(f"its {name} has a wrong value")
