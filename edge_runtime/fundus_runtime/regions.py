"""Coarse network maps, placed on the photograph and enlarged only on request."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np


@dataclass(frozen=True)
class Region:
    """A map of logits over a frame. The region is where they are above zero."""

    logits: np.ndarray
    to_photograph: np.ndarray  # 2 × 3 affine from the map's cells to the photograph's pixels

    @classmethod
    def over(cls, logits: np.ndarray, frame_size: int, frame_to_photograph: np.ndarray) -> "Region":
        return cls(logits, frame_to_photograph @ _to_grid(logits, frame_size, frame_size))

    def with_square_cells(self) -> "Region":
        """A map of a squashed picture, stretched back so that sizes can be measured on it."""
        height, width = self.logits.shape
        across, down = np.hypot(*self.to_photograph[:, :2])
        stretch = float(np.clip(across / down, 1 / 4, 4))
        size = round(width * max(stretch, 1)), round(height * max(1 / stretch, 1))
        logits = cv2.resize(self.logits, size)
        return Region(logits, self.to_photograph @ _to_grid(logits, width, height))

    def enlarge(self, size: tuple[int, int], scale: float = 1.0, outside: float = -20.0) -> np.ndarray:
        """The logits on a picture of this width and height, `scale` times the photograph's size."""
        placed = self.to_photograph * scale
        placed[:, 2] += (scale - 1) / 2
        # A repeated rim keeps the edge cells' values out to the frame's border.
        padded = cv2.copyMakeBorder(self.logits, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        placed[:, 2] -= placed[:, :2].sum(axis=1)
        return cv2.warpAffine(padded, placed, size, flags=cv2.INTER_LINEAR, borderValue=(outside,))

    @cached_property
    def strongest(self) -> "Region | None":
        """Only the connected part with the most evidence: an eye has one disc."""
        count, parts = cv2.connectedComponents((self.logits > 0).view(np.uint8))
        if count <= 2:
            return self if count == 2 else None
        best = 1 + np.bincount(parts.ravel(), self.logits.ravel())[1:].argmax()
        others = (parts != best) & (parts != 0)
        return Region(np.where(others, -self.logits, self.logits), self.to_photograph)

    def circle(self) -> tuple[float, float, float]:
        """The centre and the diameter of a circle of the same area, in the photograph's pixels."""
        rows, columns = np.nonzero(self.logits > 0)
        x, y = self.to_photograph @ (columns.mean(), rows.mean(), 1)
        cell = float(np.hypot(*self.to_photograph[:, 0]))
        return float(x), float(y), 2 * cell * float(np.sqrt(len(rows) / np.pi))


def _to_grid(cells: np.ndarray, width: int, height: int) -> np.ndarray:
    """The affine from a map's cells to those of another grid over the same area."""
    across, down = width / cells.shape[1], height / cells.shape[0]
    return np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
