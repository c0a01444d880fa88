"""Running a trial: queries one after another, each timed from the file to the decision."""

import hashlib
import multiprocessing
from array import array
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import replace
from datetime import datetime, timezone
from time import perf_counter

import cv2
import numpy as np

from fundus_runtime.backends import BACKENDS, choose_backend
from fundus_runtime.bench.contention import ContentionMeter
from fundus_runtime.bench.device import describe_device
from fundus_runtime.bench.latency import summarise_latency
from fundus_runtime.bench.measurement import Measurement, Photographs
from fundus_runtime.bench.plan import GPU_BATCH, SINGLE_STREAM, Rule, Trial, bare_format, unlabelled
from fundus_runtime.bench.power import PowerMeter
from fundus_runtime.bench.sensors import Sample, Sensors
from fundus_runtime.bench.system import peak_memory_mb
from fundus_runtime.bench.throughput import in_batches, on_all_cores
from fundus_runtime.bench.workloads import Answer, Workload, load_workload
from fundus_runtime.bundle import load_bundle
from fundus_runtime.data import Case
from fundus_runtime.errors import BackendError, DataError, PhotographError
from fundus_runtime.result import Result

_MAX_SAMPLES = 300  # of the sensors, in a run that keeps to its time
_DRIFT = 0.1  # a change of this share between a run's first and last fifth is flagged
_MIN_DRIFT_SECONDS = 20
_THROUGHPUT_SECONDS = 10  # at most, for all cores and again for batches


def measure(trial: Trial) -> Measurement:
    """Measure in a new process, so that load time and peak memory are this trial's alone.

    Args:
        trial: The model, backend, threads, length and photographs.

    Example:
        >>> if __name__ == "__main__":
        ...     print(measure(Trial(threads=2, rule=QUICK)).latency_ms.p90)
    """
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        try:
            return pool.submit(measure_here, trial).result()
        except BrokenProcessPool as error:
            raise BackendError(
                f"The process that ran {trial.model} on {trial.backend} died. "
                "Check the model, any delegate, and the free memory."
            ) from error


def measure_here(trial: Trial) -> Measurement:
    """As `measure`, in this process."""
    cv2.setNumThreads(trial.threads)
    started = perf_counter()
    held = (bare_format(trial.model) or load_bundle(trial.model)) if trial.backend == "auto" else None
    trial = replace(trial, backend=choose_backend(trial.backend, held))
    workload = load_workload(trial)
    load_ms = (perf_counter() - started) * 1000
    if trial.cases and not workload.reads_photographs:
        raise DataError(f"{trial.model} does not take one picture as its input. Leave out the images.")
    first_ms, answers, errors = _warm_up(workload, trial.cases or [unlabelled()])
    accuracy = workload.accuracy(answers)  # before the timing, which wrong labels would waste
    cases = [case for case, _ in answers]

    gpu = BACKENDS[trial.backend].gpu
    stream, power = _Stream(Sensors(gpu)), PowerMeter(gpu)
    with power.running():
        meter = ContentionMeter()
        stream.run(workload, cases, trial.rule)
        passes = np.reshape(stream.totals, (-1, len(cases)))
        contention = meter.read(passes)
    peak = peak_memory_mb()  # before the other streams load their own networks

    device = describe_device()
    results = [answer for _, answer in answers if isinstance(answer, Result)]
    warnings = list(_warnings(errors, results, trial.threads, device.cores))
    seconds = min(trial.rule.seconds, _THROUGHPUT_SECONDS)
    # An accelerator behind a delegate is one device, which several streams could not share.
    all_cores = None if trial.delegate else on_all_cores(workload, cases, device.cores or 1, seconds)
    batched, batch = None, trial.batch or (GPU_BATCH if gpu else 0)
    if batch and BACKENDS[trial.backend].format == "onnx":
        try:
            batched = in_batches(workload, trial, batch, seconds)
        except BackendError as error:
            warnings.append(f"Batches of {batch} were not measured. {str(error).splitlines()[0]}")

    model, networks = workload.describe()
    timed = cases if workload.reads_photographs else []
    decisions = Counter(str(result.decision) for result in results)
    return Measurement(
        label=trial.label or device.name,
        model=model,
        backend=trial.backend,
        latency_ms=summarise_latency(stream.totals),
        stages_ms={
            stage: summarise_latency(stream.stages[stage]) for stage in sorted(stream.stages, key=_order)
        },
        throughput_per_second=round(1000 / float(np.mean(stream.totals)), 2),
        all_cores=all_cores,
        batched=batched,
        energy=power.energy(stream.seconds, len(stream.totals)),
        load_ms=round(load_ms, 2),
        first_result_ms=round(first_ms, 2),
        peak_memory_mb=peak,
        seconds=stream.seconds,
        single_stream=len(stream.totals) >= SINGLE_STREAM.queries and stream.seconds >= SINGLE_STREAM.seconds,
        threads=trial.threads,
        networks=networks,
        photographs=Photographs(len(timed), _checksum(timed), len(errors), dict(sorted(decisions.items()))),
        accuracy=accuracy,
        contention=contention,
        throttling=throttling(stream.timeline, passes),
        warnings=warnings,
        date=datetime.now(timezone.utc).isoformat(timespec="seconds"),
        device=device,
        timeline=stream.timeline,
    )


def throttling(timeline: Sequence[Sample], passes: np.ndarray) -> list[str]:
    """What the device flagged, and what drifted. `passes` has a row a pass and a column a photograph."""
    flags = sorted({flag for sample in timeline for flag in sample.flags})
    if timeline[-1].seconds < _MIN_DRIFT_SECONDS:
        return flags
    # Each photograph is compared with itself: large files late in a pass are no slowdown.
    if (rise := _drift(passes)) > _DRIFT:
        flags.append(f"latency rose {rise:.0%}")
    for name, key in (("clock", "clock_mhz"), ("GPU clock", "gpu_clock_mhz")):
        clocks = [clock for sample in timeline if (clock := getattr(sample, key))]
        if clocks and (fall := -_drift(np.array(clocks))) > _DRIFT:
            flags.append(f"{name} fell {fall:.0%}")
    return flags


class _Stream:
    """Whole passes over the photographs, so that each weighs the same on every device."""

    def __init__(self, sensors: Sensors) -> None:
        self._sensors = sensors
        self.totals = array("f")
        self.stages: dict[str, array[float]] = defaultdict(lambda: array("f"))
        self.timeline: list[Sample] = []
        self.seconds = 0.0
        self._sampled = 0

    def run(self, workload: Workload, cases: Sequence[Case], rule: Rule) -> None:
        period = max(1.0, rule.seconds / _MAX_SAMPLES)
        started, due = perf_counter(), period
        while len(self.totals) < rule.queries or self.seconds < rule.seconds:
            for case in cases:
                before = perf_counter()
                stages, _ = workload.query(case)
                after = perf_counter()
                self.seconds = round(after - started, 3)
                self._record((after - before) * 1000, stages)
                if self.seconds >= due:
                    self._sample()
                    due = self.seconds + period
        if self._sampled < len(self.totals):
            self._sample()

    def _record(self, total: float, stages: Mapping[str, float]) -> None:
        self.totals.append(total)
        for stage, milliseconds in stages.items():
            self.stages[stage].append(milliseconds)

    def _sample(self) -> None:
        median = round(float(np.median(self.totals[self._sampled :])), 4)
        self.timeline.append(self._sensors.read(self.seconds, median))
        self._sampled = len(self.totals)


def _warm_up(workload: Workload, cases: Sequence[Case]) -> tuple[float, list[tuple[Case, Answer]], list[str]]:
    """One pass: the first query's time, each readable case with its result, and the others' errors."""
    times, seen, errors = [], [], []
    for case in cases:
        started = perf_counter()
        try:
            _, answer = workload.query(case)
        except PhotographError as error:
            errors.append(f"{case.path.name}: {error}")
            continue
        times.append((perf_counter() - started) * 1000)
        if isinstance(answer, Result):
            answer = replace(answer, regions={}, outlines={}, activations={})
        seen.append((case, answer))
    if not seen:
        raise DataError(f"None of the photographs can be read. {errors[0]}")
    return times[0], seen, errors


def _warnings(
    errors: Sequence[str], results: Sequence[Result], threads: int, cores: int | None
) -> Iterator[str]:
    # A result is for sharing, and a file's name may be a patient's, so only the count is kept.
    if errors:
        yield f"{len(errors)} of the files cannot be read and were left out. `fundus-edge screen` names them."
    if short := sum(not result.findings for result in results):
        yield f"{short} of the pictures show no retina. They may skip networks, and so run faster."
    if cores and threads > cores:
        yield f"{threads} threads shared {cores} cores."


def _drift(rows: np.ndarray) -> float:
    fifth = max(1, len(rows) // 5)
    return float(np.median(np.median(rows[-fifth:], axis=0) / np.median(rows[:fifth], axis=0))) - 1


def _order(stage: str) -> bool:
    return stage == "postprocess"


def _checksum(cases: Sequence[Case]) -> str:
    digests = sorted(hashlib.sha256(case.path.read_bytes()).digest() for case in cases)
    return hashlib.sha256(b"".join(digests)).hexdigest()
