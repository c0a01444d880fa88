"""Every shape that a drawing tool saves, as polygons. A point or a line gives none."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from fundus_runtime.photograph import MAX_PIXELS

Polygon = tuple[tuple[float, float], ...]

_FARTHEST = 1e6  # pixels
_RING = np.exp(1j * np.linspace(0, 2 * np.pi, 72, endpoint=False))


def polygon(points: ArrayLike) -> list[Polygon]:
    """From pairs of x and y, or from one flat list of them."""
    pairs = np.asarray(points, float).reshape(-1, 2)
    if not (np.abs(pairs) < _FARTHEST).all():
        raise ValueError("a point lies far outside any photograph")
    return [tuple(map(tuple, pairs.tolist()))] if len(pairs) >= 3 else []


def _placed(outline: np.ndarray, x: float, y: float, turn: float) -> list[Polygon]:
    turned = outline * np.exp(1j * turn)
    return polygon(np.column_stack([turned.real + x, turned.imag + y]))


def box(left: float, top: float, right: float, bottom: float, turn: float = 0.0) -> list[Polygon]:
    """Turned clockwise about its centre, in radians."""
    corners = (
        np.array([-1, 1, 1, -1]) * (right - left) / 2 + 1j * np.array([-1, -1, 1, 1]) * (bottom - top) / 2
    )
    return _placed(corners, (left + right) / 2, (top + bottom) / 2, turn)


def ellipse(x: float, y: float, across: float, down: float, turn: float = 0.0) -> list[Polygon]:
    return _placed(across * _RING.real + 1j * down * _RING.imag, x, y, turn)


def check_size(width: int, height: int) -> None:
    if not 0 < width * height <= MAX_PIXELS:
        raise ValueError(f"a mask is {width} by {height} pixels")


def from_runs(runs: Sequence[int], length: int, lines: int) -> np.ndarray:
    """Runs alternate between background and shape, along lines of `length` pixels."""
    check_size(length, lines)
    if sum(runs) != length * lines or min(runs) < 0:
        raise ValueError("a mask's runs do not add up to its size")
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(lines, length)


def coco_runs(text: str) -> list[int]:
    """COCO packs each run into signed groups of five bits, from the fourth on less the run two before."""
    runs: list[int] = []
    value = shift = 0
    for letter in text:
        bits = ord(letter) - 48
        value |= (bits & 31) << shift
        shift += 5
        if shift > 40:
            raise ValueError("a run is too long")
        if not bits & 32:
            value -= (1 << shift) if bits & 16 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def traced(mask: np.ndarray, left: int, top: int) -> list[Polygon]:
    """A polygon for each patch of a bitmap. A hole is joined on by a cut of no width, and stays empty."""
    pixels = np.ascontiguousarray(mask).view(np.uint8)
    contours, family = cv2.findContours(pixels, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE, offset=(left, top))
    rings = [contour[:, 0] for contour in contours]
    parents = family[0, :, 3].tolist() if rings else []
    patches = {index: [ring, ring[:1], ring[:1]] for index, ring in enumerate(rings) if parents[index] < 0}
    for hole, parent in zip(rings, parents, strict=True):
        if parent >= 0:
            patches[parent].append(_cut(hole, rings[parent]))
    return [found for pieces in patches.values() for found in polygon(np.concatenate(pieces))]


def _cut(hole: np.ndarray, ring: np.ndarray) -> np.ndarray:
    """Along the ring to its nearest corner, round the hole, and back the same way."""
    nearest = int(np.square(ring - hole[0]).sum(axis=1).argmin())
    way = ring[: nearest + 1]
    return np.concatenate([way, hole, hole[:1], way[::-1]])
