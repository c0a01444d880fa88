"""What a method is asked: which outputs it has, and each photograph's target."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fundus_runtime.data.case import Case
from fundus_runtime.errors import DataError
from fundus_runtime.levels import split_level
from fundus_training.example import UNKNOWN
from fundus_training.signals import learnable_labels, signal_for

Kind = Literal["binary", "classes", "grades", "labels"]
ANY_DISEASE = "disease"


@dataclass(frozen=True)
class Task:
    """Except for "labels", the outputs exclude each other: first normal, then one for each label."""

    kind: Kind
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
        shares = np.column_stack([np.prod(1 - probabilities, axis=1), probabilities])
        return shares / np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)

    def to_labels(self, probabilities: np.ndarray) -> np.ndarray:
        if self.kind == "grades":
            return np.cumsum(probabilities[:, :0:-1], axis=1)[:, ::-1]
        return probabilities[:, 1:] if self.exclusive else probabilities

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


def task_for(kind: Kind, wanted: Sequence[str], cases: Sequence[Case]) -> Task:
    """The wanted labels if the data can teach them all, or else all of its own findings."""
    present = learnable_labels(cases)
    if kind == "grades":
        levels = sorted((level, name) for name in present if (level := split_level(name)))
        if not levels:
            raise DataError(
                "This recipe learns grades, and the data has none. Add a column such as dr_grade."
            )
        scale = next((level[0] for level, _ in levels if level[0] in wanted), levels[0][0][0])
        return Task(kind, tuple(name for level, name in levels if level[0] == scale))
    findings = [name for name in present if signal_for(name, [], present).role == "finding"]
    labels = list(wanted) if wanted and set(wanted) <= set(present) else findings
    if not labels:
        raise DataError(
            "There is nothing to learn: no label has both a positive and a negative photograph in the "
            "training part. `fundus-edge data check` shows the counts."
        )
    return Task(kind, (ANY_DISEASE,) if kind == "binary" and len(labels) > 1 else tuple(labels))
