"""Photographs filtered once and kept on disk, and what is known of their cells."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from fundus_runtime.data.case import Case
from fundus_runtime.files import replacing
from fundus_training.example import Example
from fundus_training.recipes.teachers.member import Member
from fundus_training.recipes.teachers.patches.network import CELL, PATCH
from fundus_training.recipes.teachers.trial import Trial
from fundus_training.recipes.teachers.views import view_of

_FIELD, _LESION = 1, 2  # in a file's fourth channel
_LEAST_PIXELS, _NEAR = 3, np.ones((13, 13), np.uint8)  # of lesion in a cell, and round it
_SUSPECTS = 4  # patches of a diseased eye without a mask that count as lesions

Cells = tuple[np.ndarray, np.ndarray]  # of background, and of lesions


@dataclass(frozen=True)
class Photograph:
    file: Path
    target: int  # which of the task's outputs. 0 is normal, and -1 is unknown.
    inside: np.ndarray  # for each cell, row by row: it lies in the field
    drawn: np.ndarray  # it holds a drawn lesion
    clear: np.ndarray  # none lies in it, or within 6 pixels

    def pixels(self) -> np.ndarray:
        return cv2.cvtColor(np.load(self.file), cv2.COLOR_RGBA2RGB)

    def crop(self, cell: int, side: int, shift: np.ndarray) -> Example:
        """The square about a cell, `shift` pixels off its centre."""
        whole = np.load(self.file, "r")
        corner = np.array(divmod(cell, len(whole) // CELL)[::-1]) * CELL + (CELL - side) // 2 + shift
        stored = cv2.warpAffine(whole, np.column_stack([np.eye(2), -corner]), (side, side))
        return Example(cv2.cvtColor(stored, cv2.COLOR_RGBA2RGB), (stored[..., 3] > 0) * np.uint8(255))

    def labelled_cells(self, logits: np.ndarray | None = None) -> Cells:
        """Without a mask, a diseased eye's labels come from the network's own `logits`, if there are any."""
        inside = np.flatnonzero(self.inside)
        if self.target == 0 or self.drawn.any():
            return np.flatnonzero(self.clear), np.flatnonzero(self.drawn)
        if self.target < 0 or logits is None:
            return inside[:0], inside[:0]
        ranked = inside[np.argsort(logits[inside], kind="stable")]
        return ranked[: len(ranked) // 2], ranked[len(ranked) // 2 :][-_SUSPECTS:]


def filtered(case: Case, member: Member, trial: Trial) -> Photograph:
    """The member's size is rounded up to whole cells. Every mask but the disc and cup is of lesions."""
    member = member.model_copy(update={"size": max(PATCH, -(-member.size // CELL) * CELL), "crop": 1})
    key = repr((trial.cache.key(case), member.size, member.preprocess))
    file = trial.cache.folder / "patches" / f"{hashlib.sha256(key.encode()).hexdigest()[:32]}.npy"
    if not file.exists():
        example = view_of(trial.cache.load(case), member)
        marks = np.where(example.inside, _FIELD, 0).astype(np.uint8)
        for name, mask in example.masks.items():
            if mask is not None and name not in ("disc", "cup"):
                marks[(mask > 127) & (marks > 0)] = _LESION
        with replacing(file, durable=False) as opened:
            np.save(opened, np.dstack([example.pixels, marks]))
    marks, targets = np.ascontiguousarray(np.load(file)[..., 3]), trial.task.targets([case])[0]
    field, lesion, near = (
        np.count_nonzero(pixels.reshape(member.size // CELL, CELL, -1, CELL), axis=(1, 3)).ravel()
        for pixels in (marks >= _FIELD, marks == _LESION, cv2.dilate(marks, _NEAR) == _LESION)
    )
    inside, target = field >= 0.9 * field.max(), int(targets.argmax()) if targets.min() >= 0 else -1
    return Photograph(file, target, inside, inside & (lesion >= _LEAST_PIXELS), inside & (near == 0))
