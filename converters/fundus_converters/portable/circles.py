"""Propose circles from a picture's edges, by a Hough transform that is a few matrix products."""

import cv2
import numpy as np

from fundus_converters.portable.picture import THUMBNAIL, Picture, matrix_of, separably
from fundus_converters.portable.tensors import Tensor, concatenate, constant, local_maxima

_CELLS = THUMBNAIL // 2
_RADII = np.geomspace(2.8, 0.62 * _CELLS, 20)
_FAINT_EDGE = 0.2  # of the toned picture's slope, at which an edge has half a vote


def proposed_circles(picture: Picture, count: int) -> Tensor:
    """Rows of x, y and radius: the circles that edges follow best."""
    votes = _ring_sums(*_edge_directions(picture.thumbnail)).transpose(0, 2, 1)
    peaks = votes * (votes >= local_maxima(votes))
    centres = np.arange(_CELLS) + 0.5
    circles = np.stack(np.meshgrid(centres, centres, _RADII, indexing="ij"), -1).reshape(-1, 3)
    return constant(circles * picture.size / _CELLS).take(peaks.reshape(-1).largest(count, indices=True))


def _edge_directions(thumbnail: Tensor) -> tuple[Tensor, Tensor]:
    """The cosine and sine of twice each edge's angle, so that it counts whichever side is brighter."""
    # A square root lifts a dark rim against a dark lens barrel to the strength of edges in the light.
    toned = (thumbnail + 4).apply("sqrt")
    smooth = matrix_of(lambda plane: cv2.GaussianBlur(plane, (3, 3), 0), THUMBNAIL)
    slope = np.gradient(smooth, axis=0)
    across, down = (slope @ toned) @ smooth.T, (smooth @ toned) @ slope.T
    xx, yy, xy = ((a * b).sum(1) for a, b in ((across, across), (down, down), (across, down)))
    strength = xx + yy + _FAINT_EDGE**2
    halve = np.kron(np.eye(_CELLS), [0.5, 0.5])
    return separably((xx - yy) / strength, halve), separably(2 * xy / strength, halve)


def _ring_sums(cosines: Tensor, sines: Tensor) -> Tensor:
    """For each centre and radius, how well edges run along that circle. Clutter cancels out.

    This is a convolution with rings as wide as the picture, so it is done on Hartley transforms.
    """
    offsets = np.fft.fftfreq(_CELLS, 1 / _CELLS)
    places = offsets[:, None, None] + 1j * offsets
    turn, radii = np.exp(2j * np.angle(places)), _RADII[:, None]
    rings = np.exp(-0.5 * ((abs(places) - radii) / np.maximum(0.6, 0.06 * radii)) ** 2) / radii**0.8
    # A ring's spectrum turns with direction just as the ring does, which leaves one real factor a radius.
    spectra = (np.fft.fft2(rings * turn, axes=(0, 2)) / turn).real
    return _hartley((_hartley(cosines) * turn.real + _hartley(sines) * turn.imag) * spectra)


def _hartley(planes: Tensor) -> Tensor:
    """Its own inverse."""
    angles = 2 * np.pi * np.outer(np.arange(_CELLS), np.arange(_CELLS)) / _CELLS
    cosine, sine = np.cos(angles), np.sin(angles)
    halves = concatenate([planes @ (cosine + sine), planes @ (cosine - sine)], 0)
    return np.hstack([cosine, sine]) / _CELLS @ halves
