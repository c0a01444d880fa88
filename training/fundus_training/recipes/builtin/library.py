"""The training photographs, each with all that it teaches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_training.cache import Cache
from fundus_training.example import Example
from fundus_training.recipes.builtin.labels import CATCH_ALL, MILD, gate_labels, taught_labels
from fundus_training.recipes.builtin.sets import key
from fundus_training.recipes.builtin.survey import Ellipse, Sighting

DR_LESIONS = ("exudates", "haemorrhages")
_OFF_AXIS = 0.35  # of the field's radius; a disc this far to one side shows which eye it is


@dataclass(frozen=True)
class Library:
    cases: Sequence[Case]
    cache: Cache
    sightings: Mapping[str, Sighting]

    def where(self, wanted: Callable[[Case], object]) -> list[Case]:
        return [case for case in self.cases if case.view == "field" and wanted(case)]

    def disc(self, case: Case) -> Ellipse | None:
        return seen.disc if (seen := self.sightings.get(key(case))) else None

    def labels(self, case: Case) -> dict[str, bool]:
        has_disc = case.view == "disc" or self.disc(case) is not None
        return taught_labels(case, self.sightings.get(key(case))) | gate_labels(case, has_disc)

    def load(self, case: Case) -> Example:
        example, labels = self.cache.load(case), self.labels(case)
        masks = dict(example.masks)
        if labels.get("toxoplasmosis") is False:
            masks["toxoplasmosis"] = None
        if labels.get(MILD) is False and labels.get(CATCH_ALL) is False:
            masks |= dict.fromkeys(DR_LESIONS)
        if "disc" not in masks and (ellipse := self.disc(case)):
            x, y, width, height, angle = ellipse
            blank = np.zeros_like(example.inside)
            masks["disc"] = cv2.ellipse(blank, ((x, y), (width, height), angle), (255,), -1)
        targets = {name: float(value) for name, value in labels.items()}
        return replace(example, labels=targets, masks=masks, nasal=self._nasal(case))

    def _nasal(self, case: Case) -> tuple[float, float] | None:
        """From the stated eye and the disc's place, unless they disagree. EyePACS has inverted pictures."""
        sides = set()
        if case.eye and case.source != "eyepacs":
            sides.add(1.0 if case.eye == "right" else -1.0)
        if (disc := self.disc(case)) and case.source != "otfid":  # OTFID's are aimed at the lesion
            across = 2 * disc[0] / self.cache.size - 1
            sides |= {float(np.sign(across))} if abs(across) > _OFF_AXIS else set()
        return (sides.pop(), 0.0) if len(sides) == 1 else None
