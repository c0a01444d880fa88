"""Which unlabelled photographs are most worth a specialist's time. docs/suggest.md gives the formula."""

import hashlib
import heapq
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fundus_runtime.decision import DEFECTS
from fundus_runtime.evaluation.gradient_length import expected_gradient_length
from fundus_runtime.evaluation.inputs import Location, Model
from fundus_runtime.evaluation.seen import fingerprint
from fundus_runtime.manifest import Manifest, Readout
from fundus_runtime.picture_files import photographs_to_screen
from fundus_runtime.progress import progress_bar
from fundus_runtime.result import Result
from fundus_runtime.screener import Screener


@dataclass(frozen=True)
class Suggestion:
    source: str  # the path as given
    gradient_length: float  # summed over the findings
    finding: str  # the one that adds most to it
    probability: float  # of that finding


@dataclass(frozen=True)
class PassedOver:
    source: str
    cause: str  # "unreadable", "no retina", "ungradable", "trained on" or "copy"
    reason: str


@dataclass(frozen=True)
class Suggestions:
    chosen: tuple[Suggestion, ...]  # the most useful first
    passed_over: tuple[PassedOver, ...]
    files: int

    def __str__(self) -> str:
        causes = Counter(one.cause for one in self.passed_over)
        counts = ", ".join(f"{cause} {count}" for cause, count in causes.items())
        chosen = f"Suggested {len(self.chosen)} of {self.files}."
        return f"{chosen} Passed over: {counts}." if causes else chosen


def suggest(
    paths: Location | Iterable[Location],
    model: Model = None,
    count: int = 20,
    *,
    backend: str = "auto",
    threads: int | None = None,
) -> Suggestions:
    """The `count` photographs, among files and folders, with the longest expected gradient.

    Args:
        paths: Photographs and folders. Of two that tie, the one that was given first comes first.
        model: A bundle or its path. Default: the built-in model.
        count: How many to choose.
        backend: As for `Screener`.
        threads: How many photographs to screen at once. Default: one a core.

    Example:
        >>> [suggestion.source for suggestion in suggest("clinic/", count=50).chosen]
    """
    if count < 1:
        raise ValueError(f"count must be 1 or more, not {count}.")
    photographs = photographs_to_screen([paths] if isinstance(paths, str | os.PathLike) else paths)
    screener = Screener(model, backend, threads, keep_slopes=True)
    trained_on = set(screener.manifest.card.get("trained_on", ()))
    originals: dict[bytes, str] = {}
    passed_over = []

    def candidates() -> Iterator[Suggestion]:
        with progress_bar("Screening", len(photographs)) as advance:
            for source, result in zip(photographs, screener.screen_many(photographs), strict=True):
                advance()
                if obstacle := _unfit(result) or _repeated(source, trained_on, originals):
                    passed_over.append(PassedOver(source, *obstacle))
                else:
                    yield _weigh(source, result, screener.manifest)

    chosen = heapq.nlargest(count, candidates(), key=lambda one: one.gradient_length)
    return Suggestions(tuple(chosen), tuple(passed_over), len(photographs))


def finding_length(readout: Readout, result: Result) -> float:
    """The expected gradient length of one yes-or-no answer, in a result that has its slopes."""
    probability = readout.probability(result.scores)
    # No two scores share a weight, so their gradients are at right angles.
    # A score that is measured from the masks, such as the cup's size, has no weights of its own.
    slopes = [
        weight * result.slopes[name] for name, weight in readout.weights.items() if name in result.slopes
    ]
    squared = sum(np.square(slope).sum() for slope in slopes)
    return float(expected_gradient_length(np.array([1 - probability, probability]), np.diag([0, squared])))


def _weigh(source: str, result: Result, manifest: Manifest) -> Suggestion:
    lengths = {
        signal.name: finding_length(readout, result)
        for signal in manifest.findings
        if (readout := signal.readout(result.scores))
    }
    finding = max(lengths, key=lengths.__getitem__)
    return Suggestion(source, sum(lengths.values()), finding, result.findings[finding].probability)


def _unfit(result: Result) -> tuple[str, str] | None:
    if result.decision == "error":
        return "unreadable", result.reasons[0]
    if result.defects:
        reason = DEFECTS.get(result.defects[0], result.defects[0])
        return "ungradable" if result.findings else "no retina", reason
    return None if result.findings else ("ungradable", "The model reads no finding from it")


def _repeated(source: str, trained_on: set[str], originals: dict[bytes, str]) -> tuple[str, str] | None:
    """Notes a new photograph in `originals`, by a whole checksum: the card's short ones collide."""
    try:
        if trained_on and fingerprint(Path(source)) in trained_on:
            return "trained on", "The model has already learned from it"
        checksum = hashlib.sha256(Path(source).read_bytes()).digest()
    except OSError as error:
        return "unreadable", str(error)
    if checksum in originals:
        return "copy", f"The same bytes as {originals[checksum]}"
    originals[checksum] = source
    return None
