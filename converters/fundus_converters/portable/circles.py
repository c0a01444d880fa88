"""Propose circles from a picture's edges, by a Hough transform that is a few matrix products."""

import math
from functools import partial

import cv2
import numpy as np

from fundus_converters.portable.picture import (
    THUMBNAIL,
    Picture,
    hartley,
    matrix_of,
    separably,
    toned_colours,
)
from fundus_converters.portable.tensors import Tensor, concatenate, constant, local_maxima, maximum

_SMALLEST, _LARGEST, _RATIO = 2.8, 0.62, 1.15  # radii in cells, and as a share of the picture
_FAINT_EDGE = 0.12  # of the toned picture's slope, at which an edge has half a vote


def proposed_circles(picture: Picture, count: int, cells: int) -> Tensor:
    """Rows of x, y and radius: the circles that edges follow best, with centres on a grid of these cells."""
    radii = np.geomspace(
        _SMALLEST, _LARGEST * cells, round(math.log(_LARGEST * cells / _SMALLEST, _RATIO)) + 1
    )
    votes = _ring_sums(*_edge_directions(picture.thumbnail, cells), radii).transpose(0, 2, 1)
    around = local_maxima(votes)
    larger = concatenate([around[..., 1:], around[..., -1]])
    smaller = concatenate([around[..., 0], around[..., :-1]])
    peaks = votes * (votes >= maximum(around, maximum(larger, smaller)))
    indices = peaks.reshape(-1).largest(count, indices=True).astype(np.float32).reshape(count, 1) + 0.5
    x, cell = (indices / np.array([cells * len(radii), len(radii)])).apply("floor").columns()
    radius = constant(radii).take(indices - cell * len(radii))
    return concatenate([x + 0.5, cell - x * cells + 0.5, radius]) * (picture.size / cells)


def _edge_directions(thumbnail: Tensor, cells: int) -> tuple[Tensor, Tensor]:
    """The cosine and sine of twice each edge's angle, so that it counts whichever side is brighter."""
    halve = np.kron(np.eye(cells), [0.5, 0.5])
    if 2 * cells < THUMBNAIL:
        shrink = partial(cv2.resize, dsize=(2 * cells, 2 * cells), interpolation=cv2.INTER_AREA)
        thumbnail = separably(thumbnail, matrix_of(shrink, THUMBNAIL))
    toned = toned_colours(thumbnail, 1)
    smooth = matrix_of(lambda plane: cv2.GaussianBlur(plane, (3, 3), 0), 2 * cells)
    slope = np.gradient(smooth, axis=0)
    across, down = (slope @ toned) @ smooth.T, (smooth @ toned) @ slope.T
    xx, yy = across * across, down * down
    # Lenses, mounts and pages are grey, so an edge of warmth has the larger vote.
    votes = np.array([[0.35], [0.65]]) / (xx + yy + _FAINT_EDGE**2)
    cosines, sines = (separably((part * votes).sum(1), halve) for part in (xx - yy, across * down))
    return cosines, 2 * sines


def _ring_sums(cosines: Tensor, sines: Tensor, radii: np.ndarray) -> Tensor:
    """For each centre and radius, how well edges run along that circle. Clutter cancels out.

    This is a convolution with rings as wide as the picture, so it is done on Hartley transforms.
    """
    cells = cosines.shape[0]
    offsets = np.fft.fftfreq(cells, 1 / cells)
    places = offsets[:, None, None] + 1j * offsets
    turn, radii = np.exp(2j * np.angle(places)), radii[:, None]
    rings = np.exp(-0.5 * ((abs(places) - radii) / np.maximum(0.6, 0.06 * radii)) ** 2) / radii
    # A ring's spectrum turns with direction just as the ring does, which leaves one real factor a radius.
    spectra = (np.fft.fft2(rings * turn, axes=(0, 2)) / turn).real
    return hartley((hartley(cosines) * turn.real + hartley(sines) * turn.imag) * spectra)
