"""What a recipe file is asked: its outputs, each photograph's target, and which photographs take part."""

import hashlib
import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fundus_runtime.data.case import Case, Part
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.metrics import cohen_kappa, confusion, quadratic_kappa
from fundus_runtime.levels import split_level
from fundus_runtime.signals import NOTHING_TO_LEARN, learnable_labels, signal_for
from fundus_training.example import UNKNOWN
from fundus_training.run import Run

ANY_DISEASE = "disease"
_FEWEST = 20  # photographs of a class, however small the budget


@dataclass(frozen=True)
class Task:
    """Except for "labels", the outputs exclude each other: first normal, then one for each label."""

    kind: str
    labels: tuple[str, ...]

    @property
    def exclusive(self) -> bool:
        return self.kind != "labels"

    @property
    def outputs(self) -> tuple[str, ...]:
        return ("normal", *self.labels) if self.exclusive else self.labels

    def targets(self, cases: Sequence[Case]) -> np.ndarray:
        """A row a photograph: 1 or 0 for each output, or UNKNOWN."""
        known = np.array([[case.labels.get(name, UNKNOWN) for name in self.labels] for case in cases], "f")
        known = known.reshape(len(cases), len(self.labels))
        if not self.exclusive:
            return known
        return np.where((known < 0).any(axis=1, keepdims=True), UNKNOWN, self.from_labels(known)).astype("f")

    def from_labels(self, probabilities: np.ndarray) -> np.ndarray:
        """Each label's probability, as a bundle gives it, turned into the outputs'."""
        if not self.exclusive:
            return probabilities
        if self.kind == "grades":
            return -np.diff(np.minimum.accumulate(probabilities, axis=1), axis=1, prepend=1, append=0)
        return np.column_stack([1 - probabilities.sum(axis=1), probabilities])

    def to_labels(self, probabilities: np.ndarray) -> np.ndarray:
        if self.kind == "grades":
            return np.cumsum(probabilities[:, :0:-1], axis=1)[:, ::-1]
        return probabilities[:, 1:] if self.exclusive else probabilities

    def agreement(
        self, truth: np.ndarray, predicted: np.ndarray, weights: np.ndarray
    ) -> dict[str, float | None]:
        """Of two lists of classes. Kappa is quadratic for grades."""
        matrix = confusion(truth, predicted, weights)
        kappa = quadratic_kappa if self.kind == "grades" else cohen_kappa
        return {"accuracy": float(matrix.trace() / matrix.sum()), "kappa": kappa(matrix)}

    def relabel(self, case: Case) -> Case:
        """With this task's labels alone; with none, if the photograph is of no single class."""
        given: Mapping[str, bool] = case.labels
        if self.labels == (ANY_DISEASE,) and ANY_DISEASE not in given and case.normal is not None:
            given = {ANY_DISEASE: not case.normal}
        labels = {name: given[name] for name in self.labels if name in given}
        if self.kind == "classes":
            one_class = sum(labels.values()) == 1 or (case.normal and not any(labels.values()))
            labels = dict.fromkeys(self.labels, False) | labels if one_class else {}
        return replace(case, labels=labels if len(labels) == len(self.labels) or not self.exclusive else {})


def likeliest(probabilities: np.ndarray) -> np.ndarray:
    """Each row's likeliest output. A tie goes away from normal."""
    return probabilities.shape[1] - 1 - probabilities[:, ::-1].argmax(axis=1)


def task_of(run: Run) -> Task:
    learned = {signal.answers for signal in run.plan.signals if signal.role in ("finding", "detail")}
    labels = tuple(name for name in run.plan.specs[0].scores if name in learned)
    return Task((run.plan.method or {})["task"], labels)


def task_for(kind: str, wanted: Sequence[str], cases: Sequence[Case]) -> Task:
    """The wanted labels if the data can teach them all, or else all of its own findings."""
    present = learnable_labels(cases)
    if kind == "grades":
        levels = sorted((level, name) for name in present if (level := split_level(name)))
        if not levels:
            raise DataError("This recipe learns grades. Add a column such as dr_grade to the data.")
        scale = next((level[0] for level, _ in levels if level[0] in wanted), levels[0][0][0])
        return Task(kind, tuple(name for level, name in levels if level[0] == scale))
    findings = [name for name in present if signal_for(name, [], present).role == "finding"]
    labels = list(wanted) if wanted and set(wanted) <= set(present) else findings
    if not labels:
        raise DataError(NOTHING_TO_LEARN)
    return Task(kind, (ANY_DISEASE,) if kind == "binary" and len(labels) > 1 else tuple(labels))


def capped(cases: Sequence[Case], task: Task, most: int, budget: float = 1.0) -> list[Case]:
    """At most `most` of each class (0: all), in the order given. Other classes do not change which stay."""
    limit = max(min(_FEWEST, most), most * budget) if most else math.inf
    counts: Counter[Hashable] = Counter()
    kept = set()
    for case in sorted(cases, key=lambda one: hashlib.sha256(ascii((one.group, one.name)).encode()).digest()):
        kinds: list[Hashable] = [*case.labels.items()]
        kinds = [tuple(kinds)] if task.exclusive and kinds else kinds
        kinds += [name for name, parts in case.masks.items() if parts]
        if any(counts[kind] < limit for kind in kinds):
            kept.add(case.path)
        counts.update(kinds)
    return [case for case in cases if case.path in kept]


def dealt_by_photograph(parts: Mapping[Part, Sequence[Case]], seed: int) -> dict[Part, list[Case]]:
    """The papers' kind of split, which lets a patient be on both sides.

    Each part keeps its count of each class, so that nothing else differs from the split by patient.
    """

    def kind(case: Case) -> Hashable:
        return *sorted(case.labels.items()), any(case.masks.values())

    cases = [case for some in parts.values() for case in some]
    piles: dict[Hashable, list[Case]] = defaultdict(list)
    for index in np.random.default_rng(seed).permutation(len(cases)).tolist():
        piles[kind(cases[index])].append(replace(cases[index], group=f"photograph {index}"))
    return {part: [piles[kind(case)].pop() for case in some] for part, some in parts.items()}
