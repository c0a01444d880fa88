"""What to measure: the models, backends and threads of a sweep, and the photographs that all of them get."""

import logging
import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from fundus_runtime.backends import BACKENDS, backends_for, choose_backend
from fundus_runtime.builtin import BUILTIN_BUNDLE, SAMPLE_PHOTOGRAPH
from fundus_runtime.bundle import Format, load_bundle
from fundus_runtime.data import Case, Problem, Survey, survey_cases
from fundus_runtime.data.ledger import is_labelled
from fundus_runtime.errors import BackendError, DataError
from fundus_runtime.photograph import find_photographs
from fundus_runtime.reporting import printable


@dataclass(frozen=True)
class Rule:
    """A run goes on until it has reached both."""

    queries: int
    seconds: float


SINGLE_STREAM = Rule(1024, 60)  # MLPerf Mobile's minimum
QUICK = Rule(64, 2)
SUSTAINED = Rule(1024, 600)
GPU_BATCH = 16


@dataclass(frozen=True)
class Trial:
    """One run. The fields are the options of `edge-bench run`."""

    model: Path = BUILTIN_BUNDLE
    backend: str = "auto"
    threads: int = 1
    rule: Rule = SINGLE_STREAM
    cases: Sequence[Case] = ()  # none: the sample photograph
    shapes: Sequence[tuple[int, ...]] = ()  # of a bare network's inputs
    labels: Sequence[str] = ()  # of a bare network's outputs, in order
    scale: str | None = None  # of a bare network's float pixels: a key of workloads.SCALES
    normal: str | None = None  # the label that needs no referral, where that is not evident
    batch: int | None = None  # None: GPU_BATCH on a GPU, and no batches elsewhere
    delegate: str | None = None
    delegate_options: Mapping[str, str] = field(default_factory=dict)
    label: str | None = None  # None: the device's name


def bare_format(model: Path) -> Format | None:
    """The format of a bare network, or None for a bundle."""
    with model.open("rb") as file:
        head = file.read(8)
    if head[4:] == b"TFL3":
        return "tflite"
    return "onnx" if model.suffix.lower() == ".onnx" else None


def sweep(
    base: Trial, models: Sequence[Path], backends: Sequence[str], threads: Sequence[int]
) -> list[Trial]:
    """Every combination that can run. A model or backend that is in none of them is an error."""
    pairs = []
    for model in models:
        held = bare_format(model) or load_bundle(model)
        chosen = [choose_backend(backend, held if backend == "auto" else None) for backend in backends]
        if not (able := [backend for backend in chosen if backend in backends_for(held)]):
            raise BackendError(
                f"{', '.join(chosen)} cannot run {model}. Use --backend {backends_for(held)[0]}."
            )
        pairs += [(model, backend) for backend in able]
    if (base.labels or base.scale) and not any(map(bare_format, models)):
        raise BackendError("--labels and --scale describe a bare network. A bundle needs neither.")
    if base.batch and not any(BACKENDS[backend].format == "onnx" for _, backend in pairs):
        raise BackendError("Only ONNX networks run in batches. Add --backend onnx, or a GPU's backend.")
    if idle := set(backends) - {"auto", *(backend for _, backend in pairs)}:
        raise BackendError(f"{', '.join(sorted(idle))} can run none of these models. Leave it out.")
    return [
        replace(base, model=model, backend=backend, threads=count)
        for model, backend in dict.fromkeys(pairs)
        for count in dict.fromkeys(threads)
    ]


def choose_cases(images: Path, limit: int, normal: str | None = None) -> list[Case]:
    """At most `limit` photographs, with any labels: the same ones, in the same order, on every device."""
    if not (found := list(find_photographs([images]))):
        raise DataError(f"There are no photographs in {images}.")
    cases = _labelled(images, normal) or [unlabelled(Path(path)) for path in found]
    return random.Random(0).sample(sorted(cases, key=lambda case: case.name), min(limit, len(cases)))


def unlabelled(path: Path = SAMPLE_PHOTOGRAPH) -> Case:
    return Case(path, name=path.as_posix(), source="", group=str(path))


def _labelled(images: Path, normal: str | None) -> list[Case]:
    """Faulty labels cost the accuracy figures, but not the timing."""
    try:
        survey = survey_cases([images], normal)
    except DataError as error:
        survey = Survey([], [Problem("bad_label", str(error))] if images.is_dir() else [])
    faults = [one.message for one in survey.problems if one.blocking and one.kind != "unlabelled"]
    if faults:
        logging.getLogger(__name__).warning("Accuracy is left out. %s", printable(faults[0]))
    return [] if faults else [case for case in survey.cases if is_labelled(case)]
