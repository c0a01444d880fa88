"""What a member is given, and what it gives back."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from fundus_runtime.data.case import Case
from fundus_runtime.errors import DataError
from fundus_training.cache import Cache
from fundus_training.methods.task import Task
from fundus_training.weights import load_weights, save_weights

MASK_CELLS = 96  # the side of the masks in `Answers`


@dataclass(frozen=True)
class Study:
    """One round of training: a split, or a fold."""

    task: Task
    cache: Cache
    train: Sequence[Case]
    validation: Sequence[Case]  # for every choice; it can be empty
    held: Sequence[Case]  # only ever measured
    work: Path  # this round's checkpoints
    seed: int
    budget: float  # times the recipe's epochs
    exhibits: Path | None = None  # where pictures go. Only the main round has one, and does the extras.

    @property
    def cases(self) -> list[Case]:
        return [*self.train, *self.validation, *self.held]

    def rows(self, part: str) -> slice:
        """Where "train", "validation" or "held" lies in `cases`."""
        first, second = len(self.train), len(self.train) + len(self.validation)
        return {"train": slice(first), "validation": slice(first, second), "held": slice(second, None)}[part]

    def labelled(self, part: str) -> tuple[np.ndarray, np.ndarray]:
        """The rows of `cases` in a part whose class is known, and their classes."""
        targets = self.task.targets(self.cases[self.rows(part)])
        known = np.flatnonzero(targets[:, 0] >= 0)
        classes = targets[known].argmax(axis=1)
        if part == "train" and len(set(classes)) < 2:
            raise DataError("A round has only one class to train on. Add photographs, or use fewer folds.")
        return known + (self.rows(part).start or 0), classes


@dataclass(frozen=True)
class Answers:
    """Each array has a row for each of a study's `cases`."""

    probabilities: np.ndarray | None = None  # of the task's outputs
    features: np.ndarray | None = None  # for a fusion to join
    masks: Mapping[str, np.ndarray] = field(default_factory=dict)  # bytes, 255 for certain, over the frame
    facts: Mapping[str, Any] = field(default_factory=dict)  # for metrics.json: "parameters", "steps", ...

    @property
    def said(self) -> np.ndarray:
        """The probabilities, of a member that has them."""
        assert self.probabilities is not None
        return self.probabilities

    def save(self, path: Path) -> None:
        arrays = {"probabilities": self.probabilities, "features": self.features}
        arrays |= {f"masks/{name}": mask for name, mask in self.masks.items()}
        arrays["facts"] = np.array(json.dumps(self.facts))
        save_weights({name: array for name, array in arrays.items() if array is not None}, path)

    @classmethod
    def load(cls, path: Path) -> "Answers":
        stored = load_weights(path)
        masks = {name.removeprefix("masks/"): a for name, a in stored.items() if name.startswith("masks/")}
        return cls(
            stored.get("probabilities"), stored.get("features"), masks, json.loads(str(stored["facts"]))
        )
