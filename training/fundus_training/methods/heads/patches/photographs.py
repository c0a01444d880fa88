"""Photographs filtered once and kept on disk, and what is known of their cells."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_runtime.files import replacing
from fundus_runtime.progress import progress_bar
from fundus_runtime.screener import usable_cores
from fundus_training.augment.camera import warp
from fundus_training.example import Example
from fundus_training.methods.heads.patches.network import CELL, PATCH
from fundus_training.methods.member import Member
from fundus_training.methods.parts.filters import apply_filters
from fundus_training.methods.study import Study

_ANATOMY = ("disc", "cup")  # every other mask is of lesions
_FIELD, _LESION = 1, 2  # in a file's fourth channel
_LEAST_PIXELS = 3  # of lesion in a cell
_NEAR = np.ones((13, 13), np.uint8)


@dataclass(frozen=True)
class Photograph:
    case: Case
    file: Path
    target: int | None  # which of the task's outputs; 0 is normal
    inside: np.ndarray  # for each cell, row by row: it lies in the field
    drawn: np.ndarray  # it holds a drawn lesion
    clear: np.ndarray  # none lies in it, or within 6 pixels

    @property
    def across(self) -> int:
        return round(len(self.inside) ** 0.5)

    @property
    def labelled(self) -> bool:
        return self.target is not None or bool(self.drawn.any())

    def pixels(self) -> np.ndarray:
        return cv2.cvtColor(np.load(self.file), cv2.COLOR_RGBA2RGB)

    def crop(self, cell: int, side: int, shift: np.ndarray) -> Example:
        """The square about a cell, `shift` pixels off its centre."""
        corner = np.array(divmod(cell, self.across)[::-1]) * CELL + (CELL - side) // 2 + shift
        move = np.column_stack([np.eye(2), -corner])
        stored = cv2.warpAffine(np.load(self.file, "r"), move, (side, side), flags=cv2.INTER_NEAREST)
        return Example(cv2.cvtColor(stored, cv2.COLOR_RGBA2RGB), (stored[..., 3] > 0) * np.uint8(255))


def filtered_photographs(member: Member, study: Study) -> list[Photograph]:
    """One for each of the study's cases. The member's size is rounded up to whole cells."""
    size = max(PATCH, -(-member.size // CELL) * CELL)

    def prepare(case: Case, targets: np.ndarray) -> Photograph:
        key = repr((study.cache.key(case), size, member.preprocess))
        file = study.cache.folder / "patches" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npy"
        if not file.exists():
            with replacing(file, durable=False) as opened:
                np.save(opened, _filtered(warp(study.cache.load(case), size), member))
        marks = np.ascontiguousarray(np.load(file)[..., 3])
        field, near = _count(marks >= _FIELD), _count(cv2.dilate(marks, _NEAR) == _LESION)
        inside = field >= 0.9 * field.max()
        drawn, clear = inside & (_count(marks == _LESION) >= _LEAST_PIXELS), inside & (near == 0)
        target = int(targets.argmax()) if targets.min() >= 0 else None
        return Photograph(case, file, target, inside, drawn, clear)

    found, cases = [], study.cases
    with progress_bar("Filtering", len(cases)) as advance, ThreadPoolExecutor(usable_cores()) as pool:
        for photograph in pool.map(prepare, cases, study.task.targets(cases)):
            found.append(photograph)
            advance()
    return found


def _count(pixels: np.ndarray) -> np.ndarray:
    """How many are true in each cell."""
    return np.count_nonzero(pixels.reshape(len(pixels) // CELL, CELL, -1, CELL), axis=(1, 3)).ravel()


def _filtered(example: Example, member: Member) -> np.ndarray:
    marks = np.where(example.inside, _FIELD, 0).astype(np.uint8)
    for name, mask in example.masks.items():
        if mask is not None and name not in _ANATOMY:
            marks[(mask > 127) & (marks > 0)] = _LESION
    pixels = apply_filters(example.pixels, example.inside, member.preprocess)
    return np.dstack([cv2.copyTo(pixels, example.inside), marks])
