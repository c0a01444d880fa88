"""What a member is given, and what it gives back."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.special import logit

from fundus_runtime.data.case import Part
from fundus_runtime.data.splits import PARTS
from fundus_runtime.errors import DataError
from fundus_runtime.evaluation.metrics import auc, brier
from fundus_runtime.evaluation.predictions import Predictions
from fundus_runtime.files import replacing
from fundus_runtime.signals import drawn_masks, signal_for
from fundus_training.augment.camera import warp
from fundus_training.augment.paint import mix
from fundus_training.cache import Cache
from fundus_training.cross_validation import Fold
from fundus_training.example import Example
from fundus_training.loop import Callback
from fundus_training.predicting import overlaps_of
from fundus_training.recipes.teachers.task import Task
from fundus_training.weights import load_weights, save_weights

MASK_CELLS = 96  # the side of the masks in `Outputs`
_SHOWN, _SIDE, _CYAN = 8, 224, np.array([0, 255, 255])


@dataclass(frozen=True)
class Trial(Fold):
    """A fold, with the task that members learn on it."""

    task: Task
    cache: Cache
    seed: int = 0
    budget: float = 1.0  # times the recipe's epochs
    pictures: Path | None = None  # only the main trial has this folder
    callback: Callback | None = None

    @property
    def masks(self) -> list[str]:
        return drawn_masks(self.train)

    def rows(self, part: Part) -> slice:
        """Where "train", "validation" or "test" lies in `cases`."""
        ends = np.cumsum([0, len(self.train), len(self.validation), len(self.test)]).tolist()
        return slice(*ends[PARTS.index(part) :][:2])

    def labelled(self, part: Part) -> tuple[np.ndarray, np.ndarray]:
        """The rows of `cases` in a part whose class is known, and their classes."""
        targets = self.task.targets(self.cases[self.rows(part)])
        known = np.flatnonzero(targets[:, 0] >= 0)
        classes = targets[known].argmax(axis=1)
        if part == "train" and len(set(classes)) < 2:
            raise DataError("A fold has only one class to train on. Add photographs, or use fewer folds.")
        return known + self.rows(part).start, classes

    def flipped(self, share: float) -> "Trial":
        """This share of the training photographs moves to another class, the same ones for every member."""
        random, train = np.random.default_rng(self.seed), list(self.train)
        targets = self.task.targets(train)
        known = np.flatnonzero(targets[:, 0] >= 0)
        for index in random.permutation(known)[: round(share * len(known))]:
            wrong = np.roll(targets[index], random.integers(1, len(self.task.outputs)))
            labels = (self.task.to_labels(wrong[None])[0] > 0).tolist()
            train[index] = replace(train[index], labels=dict(zip(self.task.labels, labels, strict=True)))
        return replace(self, train=train)

    def validation_score(self, probabilities: np.ndarray) -> float:
        """What choices on validation maximise: the mean AUC, with the Brier score to break ties."""
        targets = self.task.targets(self.validation)
        known = targets[:, 0] >= 0
        truth, predicted = self.task.to_labels(targets[known]), self.task.to_labels(probabilities[known])
        aucs = [auc(*pair) or 0.0 for pair in zip(truth.T, predicted.T, strict=True) if len(truth)]
        return float(np.mean(aucs)) - 0.01 * brier(truth, predicted) if aucs else 0.0

    def predictions(self, outputs: "Outputs", part: Part) -> Predictions:
        """A member's table for a part."""
        labels, rows = self.task.labels if outputs.probabilities.size else (), self.rows(part)
        cases, scores, overlaps = self.cases[rows], [], []
        for row, case in enumerate(cases, rows.start):
            chances = self.task.to_labels(outputs.probabilities[[row]].astype(float))[0] if labels else []
            logits = zip(labels, logit(np.clip(chances, 1e-6, 1 - 1e-6)), strict=True)
            scores.append({"member/": 0.0} | {f"member/{label}": x for label, x in logits if np.isfinite(x)})
            masks = {name: cells[row] - 127.5 for name, cells in outputs.masks.items()}
            overlaps.append(overlaps_of(case, masks, self.cache))
        signals = [signal_for(label, ["member"], labels) for label in labels]
        return Predictions.from_scores(signals, cases, scores, overlaps)

    def draw_maps(
        self, name: str, maps_of: Callable[[list[int], list[Example]], Any], crop: float = 1
    ) -> None:
        """Diseased validation photographs above; below, with their maps in cyan and drawn masks in white."""
        shown = {row: c for row, c in enumerate(self.validation, len(self.train)) if any(c.labels.values())}
        rows = sorted(shown, key=lambda row: not any(shown[row].masks.values()))[:_SHOWN]
        if not (self.pictures and rows):
            return
        examples, columns = [self.cache.load(shown[row]) for row in rows], []
        for example, heat in zip(examples, maps_of(rows, examples), strict=True):
            seen = warp(example, _SIDE, zoom=1 / crop)
            heated = mix(seen.pixels, _CYAN, 0.7 * cv2.resize(heat.astype(np.float32), (_SIDE, _SIDE)))
            for mask in (mask for mask in seen.masks.values() if mask is not None):
                heated[cv2.Canny(mask, 100, 200) > 0] = 255
            columns.append(np.vstack([seen.pixels, heated]))
        with replacing(self.pictures / f"{name}.png") as file:
            file.write(cv2.imencode(".png", cv2.cvtColor(np.hstack(columns), cv2.COLOR_RGB2BGR))[1].tobytes())


@dataclass(frozen=True)
class Outputs:
    """Each array has a row for each of a trial's `cases`, or is empty if the member gives no such thing."""

    probabilities: np.ndarray = field(default_factory=lambda: np.zeros(0))  # of the task's outputs
    features: np.ndarray = field(default_factory=lambda: np.zeros(0))  # for a fusion to join
    masks: Mapping[str, np.ndarray] = field(default_factory=dict)  # bytes, 255 for certain, over the frame
    facts: Mapping[str, Any] = field(default_factory=dict)  # for metrics.json: "parameters", "steps", ...

    def save(self, path: Path) -> None:
        arrays = {"probabilities": self.probabilities, "features": self.features}
        arrays |= {f"masks/{name}": mask for name, mask in self.masks.items()}
        save_weights(arrays | {"facts": np.array(json.dumps(self.facts))}, path)

    @classmethod
    def load(cls, path: Path) -> "Outputs":
        stored = load_weights(path)
        masks = {key[len("masks/") :]: stored.pop(key) for key in list(stored) if key.startswith("masks/")}
        return cls(facts=json.loads(str(stored.pop("facts"))), masks=masks, **stored)
