"""What the starting network sees in each training photograph (model-labelled): its disc and its scores."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_runtime.progress import progress_bar
from fundus_training.augment.camera import warp
from fundus_training.cache import Cache
from fundus_training.fitting import infer
from fundus_training.recipes.builtin.sets import key
from fundus_training.run import write_json
from fundus_training.spec import Head, ModelSpec
from fundus_training.weights import Weights

# OpenCV's ellipse in a cached frame: centre x and y, both full axes, angle.
Ellipse = tuple[float, float, float, float, float]

SURVEYED = (
    "dr_grade>=2",
    "glaucoma",
    "cataract",
    "amd",
    "myopia",
    "hypertensive_retinopathy",
    "other_abnormality",
)
_SURE = 3.0  # the logit that a disc's mask must reach


@dataclass(frozen=True)
class Sighting:
    logits: Mapping[str, float]
    disc: Ellipse | None = None


def survey(
    cases: Sequence[Case], cache: Cache, weights: Weights, size: int, file: Path
) -> dict[str, Sighting]:
    """By `key`, for the whole photographs. It is kept in `file`."""
    seen = json.loads(file.read_bytes()) if file.exists() else {}
    if new := [case for case in cases if case.view == "field" and key(case) not in seen]:
        spec = ModelSpec("survey", (*map(Head, SURVEYED), Head("disc", "mask")), size)
        frames = (warp(cache.load(case), size) for case in new)
        with progress_bar("Finding discs", len(new)) as advance:
            for case, outputs in zip(new, infer(spec, weights, frames), strict=True):
                logits = dict(zip(SURVEYED, np.round(outputs["scores"].tolist(), 2).tolist(), strict=True))
                seen[key(case)] = asdict(Sighting(logits, _disc(outputs["masks"][..., 0], cache.size)))
                advance()
        write_json(file, seen)
    return {name: Sighting(**stored) for name, stored in seen.items()}


def _disc(logits: np.ndarray, size: int) -> Ellipse | None:
    """Only one that is sure, alone, round and of a likely size."""
    found = (cv2.resize(logits, (size, size)) > 0).view(np.uint8)
    outlines = cv2.findContours(found, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    if logits.max() < _SURE or len(outlines) != 1 or len(outlines[0]) < 20:
        return None
    (x, y), (width, height), angle = cv2.fitEllipse(outlines[0])
    likely = width > 0.075 * size and height < min(0.3 * size, 1.7 * width)
    return (x, y, width + 1, height + 1, angle) if likely else None
