"""Cups in ordinary eyes (model-labelled). DRISHTI-GS's are nearly all large, and alone teach large cups.

cups.csv has a vision-language model's estimate of each vertical cup-to-disc ratio, from an enlarged crop.
`x` and `y` move the cup towards the disc's palest part, in widths and heights of the disc.
"""

import cv2
import numpy as np

from fundus_training.recipes.builtin.sets import model_labels

_ROWS = model_labels("cups.csv").values()
CUPS = {row["photograph"]: (float(row["ratio"]), float(row["x"]), float(row["y"])) for row in _ROWS}


def cup_within(disc: np.ndarray, ratio: float, x: float, y: float) -> np.ndarray:
    """The disc's mask, shrunk and moved."""
    left, top, width, height = cv2.boundingRect(disc)
    centre = np.array([left + (width - 1) / 2, top + (height - 1) / 2])
    shift = centre * (1 - ratio) + (x * width, y * height)
    return cv2.warpAffine(disc, np.column_stack([ratio * np.eye(2), shift]), disc.shape[::-1])
