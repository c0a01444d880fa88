"""What stays known of an example once it is spoiled or cropped."""

from dataclasses import replace

import cv2
import numpy as np

from fundus_training.augment import defects
from fundus_training.example import Example, Random
from fundus_training.recipes.builtin.library import DISEASES, DR_LEVELS


def relabelled(example: Example, **labels: float) -> Example:
    return replace(example, labels={**example.labels, **labels})


def absences(example: Example) -> Example:
    """Only what was known to be absent: the rest may have been cut off or hidden."""
    labels = {name: 0.0 for name in (*DISEASES, *DR_LEVELS) if example.labels.get(name) == 0}
    masks = {name: mask for name, mask in example.masks.items() if mask is None}
    return replace(example, labels=labels, masks=masks)


def spoil(random: Random, example: Example) -> Example:
    name = list(defects.DEFECTS)[random.integers(len(defects.DEFECTS))]
    spoiled = absences(defects.DEFECTS[name](random, example))
    causes = {cause: float(cause == name) for cause in defects.DEFECTS}
    return relabelled(spoiled, retina=1.0, off_centre=0.0, **causes)


def disc_circle(example: Example) -> tuple[np.ndarray, float]:
    """The disc's centre and diameter, where the frame runs from -1 to 1."""
    moments = cv2.moments(np.asarray(example.masks["disc"]), True)
    centre = np.array([moments["m10"], moments["m01"]]) / moments["m00"]
    return (centre + 0.5) * 2 / example.size - 1, 4 * float(np.sqrt(moments["m00"] / np.pi)) / example.size
